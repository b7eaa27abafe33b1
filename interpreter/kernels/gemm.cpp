#include "interpreter/kernels/gemm.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/gemm_tiles.h"
#include "interpreter/kernels/poller.h"

namespace brz::kernels {
namespace {

/// Each sum adds up blocks of this many terms, in order. That alone fixes its bits.
constexpr int64_t kDepthBlock = 128;
constexpr int64_t kMaxBlockRows = 32 * kTileRows;

/// One thread's work at a time: some rows of `c`, one tile wide.
template <class T>
class Block {
 public:
  Block(const Gemm& gemm, TileKernel<T> kernel, RunContext& context)
      : gemm_(gemm), kernel_(kernel), poller_(context) {}

  /// `b` and `c` point at the block's first column.
  void run(const T* a, const T* b, T* c, int64_t first_row, int64_t end_row, int64_t columns) {
    const bool dense = gemm_.row_offsets.empty();
    for (int64_t k = 0; k < gemm_.depth; k += kDepthBlock) {
      Tile<T> tile{.b = b + k * gemm_.row_stride,
                   .b_stride = gemm_.row_stride,
                   .depth = std::min(kDepthBlock, gemm_.depth - k),
                   .accumulate = k > 0};
      poller_.count((end_row - first_row) * tile.depth);
      if (dense) std::iota(offsets_.begin(), offsets_.begin() + tile.depth, k);
      tile.a_offsets = dense ? offsets_.data() : &gemm_.depth_offsets[k];
      if (columns < kernel_.columns || end_row - first_row > kTileRows) pack(tile, columns);
      for (int64_t row = first_row; row < end_row; row += kTileRows) {
        tile.rows = std::min(kTileRows, end_row - row);
        for (int64_t i = 0; i < tile.rows; ++i) {
          tile.a[i] = a + (dense ? (row + i) * gemm_.depth : gemm_.row_offsets[row + i]);
        }
        run_tile(tile, c + row * gemm_.row_stride, columns);
      }
    }
  }

 private:
  /// Copies the tile's part of `b` to where it stays in the first-level cache, at full width.
  void pack(Tile<T>& tile, int64_t columns) {
    if (columns < kernel_.columns) std::fill_n(panel_.begin(), tile.depth * kernel_.columns, T{});
    for (int64_t k = 0; k < tile.depth; ++k) {
      std::copy_n(tile.b + k * tile.b_stride, columns, &panel_[k * kernel_.columns]);
    }
    tile.b = panel_.data();
    tile.b_stride = kernel_.columns;
  }

  void run_tile(Tile<T>& tile, T* c, int64_t columns) {
    if (columns == kernel_.columns) {
      tile.c = c;
      tile.c_stride = gemm_.row_stride;
      return kernel_.run(tile);
    }
    Tile<T> narrow = tile;
    narrow.c = edge_.data();
    narrow.c_stride = kernel_.columns;
    narrow.accumulate = false;
    kernel_.run(narrow);
    for (int64_t row = 0; row < tile.rows; ++row) {
      const T* sums = &edge_[row * kernel_.columns];
      T* out = c + row * gemm_.row_stride;
      for (int64_t i = 0; i < columns; ++i) out[i] = tile.accumulate ? out[i] + sums[i] : sums[i];
    }
  }

  static constexpr int64_t kMaxColumns = kMaxTileBytes / sizeof(T);

  alignas(64) std::array<T, kDepthBlock * kMaxColumns> panel_;
  std::array<T, kTileRows * kMaxColumns> edge_;
  std::array<int64_t, kDepthBlock> offsets_;
  const Gemm& gemm_;
  TileKernel<T> kernel_;
  Poller poller_;
};

template <class T>
void multiply_blocks(const Gemm& gemm, const T* a, const T* b, T* c, RunContext& context) {
  const TileKernel<T> kernel = choose_tile_kernel<T>(gemm.columns);
  const int64_t across = block_count(gemm.columns, kernel.columns);
  const int64_t even_height = block_count(gemm.rows, block_count(gemm.rows, kMaxBlockRows));
  const int64_t height = block_count(even_height, kTileRows) * kTileRows;
  const int64_t down = block_count(gemm.rows, height);
  const int64_t cost = 2 * height * gemm.depth;
  parallel_for(context, gemm.batches * down * across, cost, [&](int64_t begin, int64_t end) {
    Block<T> block(gemm, kernel, context);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % across * kernel.columns;
      const int64_t row = task / across % down * height;
      const int64_t batch = task / across / down;
      block.run(a + batch * gemm.a_batch_stride, b + batch * gemm.b_batch_stride + column,
                c + batch * gemm.c_batch_stride + column, row, std::min(row + height, gemm.rows),
                std::min(kernel.columns, gemm.columns - column));
    }
  });
}

}  // namespace

void multiply(const Gemm& gemm, const Tensor& a, const Tensor& b, const Tensor& c,
              RunContext& context) {
  with_product_type(c.dtype(), [&]<class T>(T) {
    multiply_blocks<T>(gemm, a.elements<T>(), b.elements<T>(), c.elements<T>(), context);
  });
}

}  // namespace brz::kernels
