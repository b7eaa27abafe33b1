#include "interpreter/kernels/scalar/cast.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/scalar/float16.h"

namespace brz::kernels {
namespace {

bool is_16_bit_float(DType dtype) { return accumulator_dtype(dtype) != dtype; }

template <class To, class From>
To convert_number(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);
}

/// A double that rounds to a 16-bit float as `x` does: bits that it cannot hold leave a sticky bit.
template <class Wide>
double for_narrowing(Wide x) {
  if constexpr (std::is_integral_v<Wide>) {
    constexpr uint64_t kLowBits = (1U << 11U) - 1;
    const bool negative = std::cmp_less(x, 0);
    uint64_t magnitude = negative ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x);
    if (std::bit_width(magnitude) > 53 && (magnitude & kLowBits) != 0) {
      magnitude = (magnitude & ~kLowBits) | (kLowBits + 1);
    }
    return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
  } else {
    return x;
  }
}

template <class To, class From, class Convert>
void transform(const void* source, void* target, int64_t count, const Convert& convert) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  for (int64_t i = 0; i < count; ++i) to[i] = convert(from[i]);
}

template <class Wide>
void load(DType dtype, const void* source, Wide* target, int64_t count) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (is_16_bit_float(dtype)) {
      return transform<Wide, uint16_t>(source, target, count,
                                       [=](uint16_t x) { return from_float16_bits(dtype, x); });
    }
  }
  with_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> == std::is_integral_v<Wide>) {
      transform<Wide, T>(source, target, count, [](T x) { return static_cast<Wide>(x); });
    }
  });
}

template <class Wide>
void store(const Wide* source, DType dtype, void* target, int64_t count) {
  if (dtype == DType::boolean) {
    transform<uint8_t, Wide>(source, target, count, [](Wide x) { return x != 0; });
  } else if (is_16_bit_float(dtype)) {
    transform<uint16_t, Wide>(source, target, count,
                              [=](Wide x) { return to_float16_bits(dtype, for_narrowing(x)); });
  } else {
    with_type(dtype, [&]<class T>(T) {
      transform<T, Wide>(source, target, count, [](Wide x) { return convert_number<T>(x); });
    });
  }
}

/// `Wide` holds every value of `from`, so only the second step rounds.
template <class Wide>
void convert_through(DType from, const void* source, DType to, void* target, int64_t count) {
  constexpr int64_t kChunk = 256;
  std::array<Wide, kChunk> chunk;
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t length = std::min(kChunk, count - done);
    load(from, static_cast<const std::byte*>(source) + done * byte_width(from), chunk.data(),
         length);
    store(chunk.data(), to, static_cast<std::byte*>(target) + done * byte_width(to), length);
  }
}

}  // namespace

void convert_elements(DType from, const void* source, DType to, void* target, int64_t count) {
  if (from == DType::f16 && to == DType::f32) {
    transform<float, uint16_t>(source, target, count, [](uint16_t x) { return from_f16(x); });
  } else if (from == DType::bf16 && to == DType::f32) {
    transform<float, uint16_t>(source, target, count, [](uint16_t x) { return from_bf16(x); });
  } else if (from == DType::f32 && to == DType::f16) {
    transform<uint16_t, float>(source, target, count, [](float x) { return to_f16(x); });
  } else if (from == DType::f32 && to == DType::bf16) {
    transform<uint16_t, float>(source, target, count, [](float x) { return to_bf16(x); });
  } else if (is_float(from)) {
    convert_through<double>(from, source, to, target, count);
  } else if (from == DType::u64) {
    convert_through<uint64_t>(from, source, to, target, count);
  } else {
    convert_through<int64_t>(from, source, to, target, count);
  }
}

Tensor convert(const Tensor& x, DType dtype, RunContext& context) {
  if (x.dtype() == dtype) return x;
  Tensor result = Tensor::allocate(dtype, x.dims());
  parallel_elements(context, x.count(), 2, [&](int64_t begin, int64_t end) {
    convert_elements(x.dtype(), x.data() + begin * byte_width(x.dtype()), dtype,
                     result.data() + begin * byte_width(dtype), end - begin);
  });
  return result;
}

}  // namespace brz::kernels
