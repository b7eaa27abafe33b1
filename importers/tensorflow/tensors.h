// Turns TensorFlow's element types and tensors into Braze's, borrowing elements where possible.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "ir/graph.h"

namespace brz::tf {

std::optional<DType> find_dtype(int64_t type);
/// Throws an error that names the type if Braze lacks it.
DType to_dtype(int64_t type);

/// A TensorProto, whose bytes live as long as `owner`.
Value load_tensor(Graph& graph, std::string_view proto, const std::shared_ptr<const void>& owner);

/// The type of the parts of a complex type, and nothing for any other.
std::optional<DType> part_dtype(int64_t type);
/// A TensorProto of complex numbers, with their parts on one more axis.
Value load_complex_tensor(Graph& graph, std::string_view proto);

}  // namespace brz::tf
