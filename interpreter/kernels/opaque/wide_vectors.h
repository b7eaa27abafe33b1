// Runs a loop with AVX2 where the CPU has that, and in its portable form elsewhere.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace brz::kernels {

inline constexpr int kVectorBytes = 32;

/// A comparison of two of these gives -1 in each lane where it holds, and else 0.
template <class T>
struct Lanes {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kCount = kVectorBytes / sizeof(T);
};

inline constexpr int kMaskBits = 32;

/// Bit i tells whether `values[i]` is above the limit. T has 4 or 8 bytes.
template <class T>
[[gnu::always_inline]] inline uint32_t mask_above(T limit, const T* values) {
  constexpr int kLanes = Lanes<T>::kCount;
  using Bits = typename Lanes<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>::Vector;
  Bits lane_bits = {};
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) lane_bits[lane] = 1U << lane;
  Bits bits = {};
#pragma GCC unroll 8
  for (int first = 0; first < kMaskBits; first += kLanes) {
    typename Lanes<T>::Vector some;
    std::memcpy(&some, values + first, sizeof some);
    bits |= some > limit ? lane_bits << first : Bits{};
  }
  uint32_t mask = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) mask |= bits[lane];
  return mask;
}

#ifdef __x86_64__
template <auto Loop, class... Arguments>
[[gnu::target("avx2")]] auto run_with_avx2(Arguments... arguments) {
  return Loop(arguments...);
}
#endif

/// `Loop` is a function that is `always_inline`. It should get all it needs by value: without
/// strict aliasing, what lies behind a reference is read again after each store. Both forms give
/// the same results, since neither may fuse or reorder float arithmetic.
template <auto Loop, class... Arguments>
auto with_wide_vectors(Arguments... arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return run_with_avx2<Loop>(arguments...);
#endif
  return Loop(arguments...);
}

}  // namespace brz::kernels
