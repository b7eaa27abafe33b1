#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/scalar/cast.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

int64_t element_cost(Op op) { return has_trait(op, Trait::costly) ? 20 : 1; }

/// Room for the result's elements before they are rounded to 16 bits.
Tensor wide_result(const Call& call) {
  const DType dtype = accumulator_dtype(call.result_dtype());
  if (call.spare != nullptr && call.spare->dtype() == dtype) return *call.spare;
  return Tensor::allocate(dtype, call.operand(0).dims());
}

}  // namespace

Tensor unary(const Call& call) {
  const Tensor x = widen(call.operand(0), call.context);
  const Tensor result = wide_result(call);
  const UnaryLoop loop = unary_loop(call.node.op, x.dtype());
  const int64_t width = byte_width(x.dtype());
  parallel_elements(call.context, x.count(), element_cost(call.node.op),
                    [&](int64_t begin, int64_t end) {
                      loop(x.data() + begin * width, result.data() + begin * width, end - begin);
                    });
  return convert(result, call.result_dtype(), call.context);
}

Tensor binary(const Call& call) {
  const Tensor a = widen(call.operand(0), call.context);
  const Tensor b = widen(call.operand(1), call.context);
  const Tensor result = wide_result(call);
  const BinaryLoop loop = binary_loop(call.node.op, a.dtype());
  const int64_t width = byte_width(a.dtype());
  const int64_t result_width = byte_width(result.dtype());
  parallel_elements(call.context, a.count(), element_cost(call.node.op),
                    [&](int64_t begin, int64_t end) {
                      loop(a.data() + begin * width, b.data() + begin * width,
                           result.data() + begin * result_width, end - begin);
                    });
  return convert(result, call.result_dtype(), call.context);
}

Tensor select(const Call& call) {
  Tensor result = Tensor::allocate(call.result_dtype(), call.operand(0).dims());
  with_bits(result.dtype(), [&]<class T>(T) {
    parallel_elements(call.context, result.count(), 1, [&](int64_t begin, int64_t end) {
      const auto* condition = call.operand(0).elements<uint8_t>();
      const T* if_true = call.operand(1).elements<T>();
      const T* if_false = call.operand(2).elements<T>();
      T* out = result.elements<T>();
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) {
        // Loading both sides leaves no branch to mispredict.
        const T first = if_true[i];
        const T second = if_false[i];
        out[i] = condition[i] != 0 ? first : second;
      }
    });
  });
  return result;
}

}  // namespace brz::kernels
