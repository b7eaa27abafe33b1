#include <algorithm>
#include <cmath>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"

namespace brz::kernels {
namespace {

/// Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size, Poller& poller) {
  // The exponent is kept apart, since the product of the pivots may leave the range on its way.
  double fraction = 1;
  int exponent = 0;
  for (int64_t column = 0; column < size; ++column) {
    double* top = matrix + column * size;
    double* largest = top;
    for (double* row = top + size; row < matrix + size * size; row += size) {
      if (std::abs(row[column]) > std::abs(largest[column]) || std::isnan(row[column])) {
        largest = row;
      }
    }
    if (largest != top) {
      std::swap_ranges(top + column, top + size, largest + column);
      fraction = -fraction;
    }
    const double pivot = top[column];
    int shift = 0;
    fraction = std::frexp(fraction * pivot, &shift);
    if (std::isfinite(fraction)) exponent += shift;
    // A singular matrix is not done yet: a NaN elsewhere in it must reach the result.
    for (double* row = top + size; row < matrix + size * size; row += size) {
      poller.count(size - column);
      const double factor = pivot == 0 ? 0 : row[column] / pivot;
      for (int64_t i = column + 1; i < size; ++i) row[i] -= factor * top[i];
    }
  }
  return fraction == 0 ? 0 : std::ldexp(fraction, exponent);
}

}  // namespace

Tensor det(const Call& call) {
  const Tensor& x = call.operand(0);
  const Tensor result = Tensor::allocate(DType::f64, call.result_dims());
  if (result.count() == 0) return call.allocate_result();
  const int64_t size = x.dims().back();
  const int64_t count = size * size;
  parallel_for(call.context, result.count(), count * size + 16, [&](int64_t begin, int64_t end) {
    Poller poller(call.context);
    std::vector<double> matrix(count);
    for (int64_t i = begin; i < end; ++i) {
      if (count > 0) {
        convert_elements(x.dtype(), x.data() + i * count * byte_width(x.dtype()), DType::f64,
                         matrix.data(), count);
      }
      result.elements<double>()[i] = determinant(matrix.data(), size, poller);
    }
  });
  return convert(result, x.dtype(), call.context);
}

}  // namespace brz::kernels
