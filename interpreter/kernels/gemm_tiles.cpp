// Wider instructions are enabled per function, and only in functions local to this file, so the
// linker can never pick them for code that runs on a CPU without them.
#include "interpreter/kernels/gemm_tiles.h"

#include <cstring>
#include <type_traits>

namespace brz::kernels {
namespace {

template <class T, int kBytes>
struct Simd {
  using Vector [[gnu::vector_size(kBytes)]] = T;
};

template <class T, int kBytes, int kVectors, int kRows>
[[gnu::always_inline]] inline void multiply_rows(const Tile<T>& tile, int64_t first_row) {
  using Vector = typename Simd<T, kBytes>::Vector;
  constexpr int64_t kLanes = kBytes / sizeof(T);
  Vector sums[kRows][kVectors] = {};  // NOLINT(*-avoid-c-arrays): std::array drops the attributes
  for (int64_t k = 0; k < tile.depth; ++k) {
    const int64_t offset = tile.a_offsets[k];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const T a = tile.a[first_row + row][offset];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        Vector b;
        std::memcpy(&b, tile.b + k * tile.b_stride + v * kLanes, kBytes);
        sums[row][v] += a * b;
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      T* c = tile.c + (first_row + row) * tile.c_stride + v * kLanes;
      Vector sum = sums[row][v];
      if (tile.accumulate) {
        Vector earlier;
        std::memcpy(&earlier, c, kBytes);
        sum += earlier;
      }
      std::memcpy(c, &sum, kBytes);
    }
  }
}

template <class T, int kBytes, int kVectors>
[[gnu::always_inline]] inline void multiply(const Tile<T>& tile) {
  if (tile.rows == kTileRows) return multiply_rows<T, kBytes, kVectors, kTileRows>(tile, 0);
  int64_t row = 0;
  for (; row + 2 <= tile.rows; row += 2) multiply_rows<T, kBytes, kVectors, 2>(tile, row);
  if (row < tile.rows) multiply_rows<T, kBytes, kVectors, 1>(tile, row);
}

template <class T>
void multiply_portably(const Tile<T>& tile) {
  multiply<T, 16, 2>(tile);
}

#ifdef __x86_64__
template <class T, int kVectors>
[[gnu::target("avx2,fma")]] void multiply_avx2(const Tile<T>& tile) {
  multiply<T, 32, kVectors>(tile);
}

template <class T, int kVectors>
[[gnu::target("avx512f,fma")]] void multiply_avx512(const Tile<T>& tile) {
  multiply<T, 64, kVectors>(tile);
}
#endif

}  // namespace

template <class T>
TileKernel<T> choose_tile_kernel([[maybe_unused]] int64_t columns) {
  constexpr int64_t kLanes = 16 / sizeof(T);
#ifdef __x86_64__
  if constexpr (!std::is_same_v<T, uint64_t>) {
    if (__builtin_cpu_supports("avx512f") && columns > 4 * kLanes) {
      if (columns > 8 * kLanes) return {16 * kLanes, multiply_avx512<T, 4>};
      return {8 * kLanes, multiply_avx512<T, 2>};
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      if (columns > 2 * kLanes) return {4 * kLanes, multiply_avx2<T, 2>};
      return {2 * kLanes, multiply_avx2<T, 1>};
    }
  }
#endif
  return {2 * kLanes, multiply_portably<T>};
}

template TileKernel<float> choose_tile_kernel(int64_t);
template TileKernel<double> choose_tile_kernel(int64_t);
template TileKernel<uint32_t> choose_tile_kernel(int64_t);
template TileKernel<uint64_t> choose_tile_kernel(int64_t);

}  // namespace brz::kernels
