// The innermost loop of matrix products: a few rows by a few vectors of sums, held in registers.
#pragma once

#include <array>
#include <cstdint>

namespace brz::kernels {

inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kMaxTileBytes = 256;  // of one row

/// c[row, column] = sum over k of a[row][a_offsets[k]] * b[k * b_stride + column], for all of
/// the kernel's columns.
template <class T>
struct Tile {
  std::array<const T*, kTileRows> a;
  const int64_t* a_offsets;
  const T* b;
  int64_t b_stride;
  int64_t depth;
  T* c;
  int64_t c_stride;
  int64_t rows;
  bool accumulate;  // adds the sums to `c`
};

template <class T>
struct TileKernel {
  int64_t columns;
  void (*run)(const Tile<T>& tile);
};

/// The best kernel that this CPU has for a product of `columns` columns. T is float, double,
/// uint32_t or uint64_t.
template <class T>
TileKernel<T> choose_tile_kernel(int64_t columns);

}  // namespace brz::kernels
