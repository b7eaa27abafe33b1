// Where elements lie in memory, and copying them from one arrangement to another.
#pragma once

#include <cstddef>

#include "interpreter/interpreter.h"

namespace brz::kernels {

/// The row-major strides, in elements. Axes of size 1 get 0, so that scaling them cannot overflow.
Ints strides_of(const Ints& dims);

/// A tensor seen as [outer, middle, inner].
struct AxisSplit {
  /// The middle stands for the `count` axes from `axis` on.
  AxisSplit(const Ints& dims, int64_t axis, int64_t count = 1);

  int64_t outer = 1;
  int64_t middle = 1;
  int64_t inner = 1;
};

/// Elements at `data + index * strides`.
struct Strided {
  std::byte* data;
  Ints strides;
};

inline Strided row_major(const Tensor& x) { return {x.data(), strides_of(x.dims())}; }

/// Copies one element for each index below `dims`.
void copy_strided(DType dtype, const Ints& dims, const Strided& from, const Strided& to,
                  RunContext& context);

/// A new tensor of the elements of `from`.
Tensor materialize(DType dtype, Ints dims, const Strided& from, RunContext& context);

/// A new tensor in which every element is `scalar`.
Tensor filled(Ints dims, const Tensor& scalar, RunContext& context);

/// Op::pad to a result of `dims`. An empty `interior` means none.
Tensor padded(const Tensor& x, const Tensor& scalar, Ints dims, const Ints& low,
              const Ints& interior, RunContext& context);

}  // namespace brz::kernels
