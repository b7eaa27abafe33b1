// Blocked matrix products. The left matrix is addressed through offsets, so that a convolution is
// one too, without copying its windows.
#pragma once

#include <cstdint>

#include "interpreter/interpreter.h"

namespace brz::kernels {

/// For each batch, c[rows, columns] = a[rows, depth] b[depth, columns]. No count is 0, and offsets
/// and strides are in elements.
struct Gemm {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// a[row, k] is at `row_offsets[row] + depth_offsets[k]`. If both are empty `a` is dense.
  Ints row_offsets;
  Ints depth_offsets;
  int64_t row_stride;  // of both b and c
  int64_t a_batch_stride;
  int64_t b_batch_stride;
  int64_t c_batch_stride;
};

/// The tensors are all f32, f64, u32 or u64.
void multiply(const Gemm& gemm, const Tensor& a, const Tensor& b, const Tensor& c,
              RunContext& context);

/// `visit(T{})` for the C++ type of f32, f64, u32 or u64.
template <class Visit>
void with_product_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    case DType::u32: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

}  // namespace brz::kernels
