#include <cmath>
#include <concepts>
#include <type_traits>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

template <class T, class Function>
UnaryLoop loop(Function /*function*/) {
  return [](const void* input, void* output, int64_t count) {
    const auto* x = static_cast<const T*>(input);
    auto* out = static_cast<T*>(output);
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(Function()(x[i]));
  };
}

/// Both tails keep their relative accuracy, since the exponential never overflows.
template <class T>
T logistic(T x) {
  const T small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <std::floating_point T>
UnaryLoop loop_for(Op op) {
  switch (op) {
    case Op::neg: return loop<T>([](T x) { return -x; });
    case Op::abs: return loop<T>([](T x) { return std::abs(x); });
    case Op::sign: return loop<T>([](T x) { return std::abs(x) > 0 ? std::copysign(T{1}, x) : x; });
    case Op::floor: return loop<T>([](T x) { return std::floor(x); });
    case Op::ceil: return loop<T>([](T x) { return std::ceil(x); });
    case Op::round: return loop<T>([](T x) { return std::nearbyint(x); });
    case Op::sqrt: return loop<T>([](T x) { return std::sqrt(x); });
    case Op::exp: return loop<T>([](T x) { return std::exp(x); });
    case Op::expm1: return loop<T>([](T x) { return std::expm1(x); });
    case Op::log: return loop<T>([](T x) { return std::log(x); });
    case Op::log1p: return loop<T>([](T x) { return std::log1p(x); });
    case Op::sin: return loop<T>([](T x) { return std::sin(x); });
    case Op::cos: return loop<T>([](T x) { return std::cos(x); });
    case Op::tanh: return loop<T>([](T x) { return std::tanh(x); });
    case Op::erf: return loop<T>([](T x) { return std::erf(x); });
    case Op::logistic: return loop<T>([](T x) { return logistic(x); });
    default: return nullptr;
  }
}

template <std::integral T>
UnaryLoop loop_for(Op op) {
  using Bits = std::make_unsigned_t<T>;
  switch (op) {
    case Op::neg: return loop<T>([](T x) { return 0U - static_cast<Bits>(x); });
    case Op::abs:
      return loop<T>([](T x) { return x > 0 ? static_cast<Bits>(x) : 0U - static_cast<Bits>(x); });
    case Op::sign: return loop<T>([](T x) { return x > 0 ? 1 : -static_cast<int>(x != 0); });
    case Op::bit_not: return loop<T>([](T x) { return ~static_cast<Bits>(x); });
    default: return nullptr;
  }
}

}  // namespace

UnaryLoop unary_loop(Op op, DType dtype) {
  if (dtype == DType::boolean && op == Op::bit_not) {
    return loop<uint8_t>([](uint8_t x) { return x == 0; });
  }
  const UnaryLoop found = with_type(dtype, [&]<class T>(T) { return loop_for<T>(op); });
  if (found == nullptr) fail_internal("no loop computes {} of {}", op, dtype);
  return found;
}

}  // namespace brz::kernels
