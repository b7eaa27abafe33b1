#include <numeric>
#include <utility>

#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/scalar/cast.h"

namespace brz::kernels {

Tensor iota(const Call& call) {
  Ints dims = call.result_dims();
  if (element_count(to_shape(dims)) == 0) return call.allocate_result();
  const int64_t axis = call.node.integer("axis");
  const Tensor indices = Tensor::allocate(DType::i64, {dims[axis]});
  std::iota(indices.elements<int64_t>(), indices.elements<int64_t>() + dims[axis], int64_t{0});
  const Tensor line = convert(indices, call.result_dtype(), call.context);
  Strided from{line.data(), Ints(dims.size())};
  from.strides[axis] = 1;
  return materialize(line.dtype(), std::move(dims), from, call.context);
}

Tensor sizes(const Call& call) {
  const Ints values = call.sizes.evaluate(call.node.sizes("values"));
  Tensor result = call.allocate_result();
  convert_elements(DType::i64, values.data(), result.dtype(), result.data(), result.count());
  return result;
}

}  // namespace brz::kernels
