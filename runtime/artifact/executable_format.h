// An executable as bytes. Unlike the text form this is exact, is read without inferring a type, and
// is free to change: with kPlanVersion.
#pragma once

#include <functional>

#include "runtime/artifact/encoding.h"
#include "runtime/executable.h"

namespace brz {

/// Keeps the elements of a constant somewhere, and gives a number to find them by.
using StoreConstant = std::function<int64_t(const Tensor&)>;
using FindConstant = std::function<Tensor(int64_t number, DType dtype, Ints dims)>;

/// Smaller constants are written into the encoding itself, and do not go to a StoreConstant.
inline constexpr int64_t kLeastStoredBytes = 256;

void encode_graph(const Graph& graph, const StoreConstant& store, Encoder& out);
void encode_executable(const Executable& executable, const StoreConstant& store, Encoder& out);
Executable decode_executable(Decoder& in, const FindConstant& find);

}  // namespace brz
