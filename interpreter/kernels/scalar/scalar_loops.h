// The arithmetic of the scalar ops, as loops over rows of elements. The output may be one of the
// inputs, but may not overlap one in any other way. No loop takes 16-bit floats: widen them first.
#pragma once

#include <cstdint>

#include "ir/op.h"
#include "ir/tensor.h"

namespace brz::kernels {

using UnaryLoop = void (*)(const void* x, void* out, int64_t count);
using BinaryLoop = void (*)(const void* a, const void* b, void* out, int64_t count);

UnaryLoop unary_loop(Op op, DType dtype);
BinaryLoop binary_loop(Op op, DType dtype);

/// The scalar that a combiner leaves other elements unchanged by.
Tensor identity_of(Op combine, DType dtype);

}  // namespace brz::kernels
