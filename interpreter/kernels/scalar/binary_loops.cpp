#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

template <class T, class Result = T, class Function>
BinaryLoop loop(Function /*function*/) {
  return [](const void* first, const void* second, void* output, int64_t count) {
    const auto* a = static_cast<const T*>(first);
    const auto* b = static_cast<const T*>(second);
    auto* out = static_cast<Result*>(output);
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(Function()(a[i], b[i]));
  };
}

/// An unsigned type whose arithmetic wraps, because it is not promoted to `int`.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
constexpr bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <class T>
T divide(T a, T b) {
  if (b == 0) return 0;
  return static_cast<T>(is_minus_one(b) ? 0 - static_cast<Wrapping<T>>(a)
                                        : static_cast<Wrapping<T>>(a / b));
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  // The bits of a negative exponent have its parity, which is all that 1 and -1 depend on.
  Wrapping<T> result = 1;
  auto square = static_cast<Wrapping<T>>(base);
  for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits /= 2) {
    if (bits % 2 != 0) result *= square;
    square *= square;
  }
  return static_cast<T>(result);
}

template <class T>
T shift_right(T a, T b) {
  constexpr unsigned kBits = 8 * sizeof(T);
  const auto amount = static_cast<std::make_unsigned_t<T>>(b);
  if (amount < kBits) return static_cast<T>(a >> amount);
  return std::is_signed_v<T> ? static_cast<T>(a >> (kBits - 1)) : 0;
}

template <class T>
BinaryLoop comparison_loop(Op op) {
  switch (op) {
    case Op::eq: return loop<T, uint8_t>([](T a, T b) { return a == b; });
    case Op::ne: return loop<T, uint8_t>([](T a, T b) { return a != b; });
    case Op::lt: return loop<T, uint8_t>([](T a, T b) { return a < b; });
    case Op::le: return loop<T, uint8_t>([](T a, T b) { return a <= b; });
    case Op::gt: return loop<T, uint8_t>([](T a, T b) { return a > b; });
    case Op::ge: return loop<T, uint8_t>([](T a, T b) { return a >= b; });
    default: return nullptr;
  }
}

template <std::floating_point T>
BinaryLoop loop_for(Op op) {
  switch (op) {
    case Op::add: return loop<T>([](T a, T b) { return a + b; });
    case Op::sub: return loop<T>([](T a, T b) { return a - b; });
    case Op::mul: return loop<T>([](T a, T b) { return a * b; });
    case Op::div: return loop<T>([](T a, T b) { return a / b; });
    case Op::rem: return loop<T>([](T a, T b) { return std::fmod(a, b); });
    case Op::pow: return loop<T>([](T a, T b) { return std::pow(a, b); });
    case Op::atan2: return loop<T>([](T a, T b) { return std::atan2(a, b); });
    case Op::min: return loop<T>([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case Op::max: return loop<T>([](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    default: return comparison_loop<T>(op);
  }
}

/// The ops that treat signed and unsigned integers alike.
template <class T>
BinaryLoop bits_loop(Op op) {
  using Wide = Wrapping<T>;
  switch (op) {
    case Op::add: return loop<T>([](Wide a, Wide b) { return a + b; });
    case Op::sub: return loop<T>([](Wide a, Wide b) { return a - b; });
    case Op::mul: return loop<T>([](Wide a, Wide b) { return a * b; });
    case Op::bit_and: return loop<T>([](Wide a, Wide b) { return a & b; });
    case Op::bit_or: return loop<T>([](Wide a, Wide b) { return a | b; });
    case Op::bit_xor: return loop<T>([](Wide a, Wide b) { return a ^ b; });
    case Op::shl: return loop<T>([](Wide a, Wide b) { return b < 8 * sizeof(T) ? a << b : 0; });
    default: return nullptr;
  }
}

template <std::integral T>
BinaryLoop loop_for(Op op) {
  if (const BinaryLoop found = bits_loop<std::make_unsigned_t<T>>(op)) return found;
  switch (op) {
    case Op::div: return loop<T>([](T a, T b) { return divide(a, b); });
    case Op::rem: return loop<T>([](T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case Op::pow: return loop<T>([](T a, T b) { return power(a, b); });
    case Op::min: return loop<T>([](T a, T b) { return b < a ? b : a; });
    case Op::max: return loop<T>([](T a, T b) { return b > a ? b : a; });
    case Op::shr: return loop<T>([](T a, T b) { return shift_right(a, b); });
    default: return comparison_loop<T>(op);
  }
}

template <class T>
T identity_number(Op combine) {
  using Limits = std::numeric_limits<T>;
  switch (combine) {
    case Op::mul: return 1;
    case Op::min: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    case Op::max: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    case Op::bit_and: return static_cast<T>(-1);
    default: return 0;
  }
}

}  // namespace

BinaryLoop binary_loop(Op op, DType dtype) {
  // Equal texts have equal bits.
  const BinaryLoop found = with_type(dtype == DType::string ? DType::u64 : dtype,
                                     [&]<class T>(T) { return loop_for<T>(op); });
  if (found == nullptr) fail_internal("no loop computes {} of {}", op, dtype);
  return found;
}

Tensor identity_of(Op combine, DType dtype) {
  Tensor identity = Tensor::allocate(dtype, {});
  with_type(dtype, [&]<class T>(T) { *identity.elements<T>() = identity_number<T>(combine); });
  if (dtype == DType::boolean) *identity.data() &= std::byte{1};
  return identity;
}

}  // namespace brz::kernels
