// The graph's element types and scalar ops in the loop IR.
#pragma once

#include "compiler/kernel/loop_builder.h"
#include "ir/op.h"
#include "ir/tensor.h"

namespace brz::kir {

/// In registers a bool is an i1, and a 16-bit float is an f32.
Scalar register_scalar(DType dtype);
Scalar memory_scalar(DType dtype);
Value from_memory(DType dtype, Value stored);
Value to_memory(DType dtype, Value x);

/// The first element of `tensor`.
Value constant(Builder& builder, const Tensor& tensor);

/// An element-wise op other than a cast, on operands of type `dtype`.
Value apply(Op op, DType dtype, const Values& operands);
Value cast(Value x, DType from, DType to);
Value reinterpret(Value x, DType from, DType to);
/// Rounds a result that was computed in `accumulator_dtype(dtype)`.
Value rounded(DType dtype, Value x);

/// What `combine` leaves every value unchanged with. For a float sum that is -0.
Value identity(Builder& builder, Op combine, DType dtype);

}  // namespace brz::kir
