#include "compiler/gpu/products/tile_arithmetic.h"

#include <algorithm>

#include "compiler/gpu/products/tensor_cores.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

class PerThread final : public TileArithmetic {
 public:
  PerThread(const SharedTile& left, const SharedTile& right, const Size& thread, int threads_across)
      : left_(left),
        right_(right),
        run_(static_cast<int>(std::min<int64_t>(kVectorBytes / left.width(), 4))) {
    // A warp is 4 threads down and 8 across if it can be, since it then reads the fewest bytes.
    const int threads_down = static_cast<int>(extent_of(thread).constant()) / threads_across;
    const int warp_across = std::clamp(8, kWarp / std::min(threads_down, kWarp), threads_across);
    const int warp_down = kWarp / warp_across;
    const Index place = delinearize(
        thread, {threads_down / warp_down, threads_across / warp_across, warp_down, warp_across});
    rows_ = share(left, place[0] * warp_down + place[2], threads_down);
    columns_ = share(right, place[1] * warp_across + place[3], threads_across);
  }

  void multiply(const Site& site, const Stage& stage, kir::Values& sums, kir::Values& /*ahead*/,
                const std::function<Stage()>& next_stage) const override {
    for (int first = 0; first < left_.depth; first += run_) {
      const std::vector<kir::Values> left = read(site, stage, left_, rows_, first);
      const std::vector<kir::Values> right = read(site, stage, right_, columns_, first);
      for (int depth = 0; depth < run_; ++depth) {
        auto sum = sums.begin();
        for (const kir::Value a : left[depth]) {
          for (const kir::Value b : right[depth]) *sum = mul_add(a, b, *sum), ++sum;
        }
      }
    }
    if (next_stage) next_stage();
  }

 private:
  /// How many of a thread's rows or columns lie side by side, so that one load takes them.
  int run_across(const SharedTile& tile, int count) const {
    return tile.is_along_depth ? 1 : std::min(run_, count);
  }

  Shape share(const SharedTile& tile, const Size& member, int members) const {
    const int count = tile.across / members;
    const int run = run_across(tile, count);
    Shape places;
    for (int i = 0; i < count; ++i) places.push_back((i / run * members + member) * run + i % run);
    return places;
  }

  /// For each of `run_` depths from `first` on, the elements at `places`.
  std::vector<kir::Values> read(const Site& site, const Stage& stage, const SharedTile& tile,
                                const Shape& places, int first) const {
    const int count = static_cast<int>(places.size());
    const int across = run_across(tile, count);
    const int along = tile.is_along_depth ? run_ : 1;
    const int lanes = across * along;
    std::vector<kir::Values> elements(run_, kir::Values(count));
    for (int depth = 0; depth < run_; depth += along) {
      for (int i = 0; i < count; i += across) {
        const kir::Values vector = scalars_of(kir::from_memory(
            tile.dtype, site.builder().load({kir::memory_scalar(tile.dtype), lanes},
                                            stage.address(site, tile, places[i], first + depth),
                                            kir::Motion::none, {}, lanes * tile.width())));
        for (int lane = 0; lane < lanes; ++lane)
          elements[depth + (lane % along)][i + (lane / along)] = vector[lane];
      }
    }
    return elements;
  }

  SharedTile left_;
  SharedTile right_;
  int run_;
};

class TensorCores final : public TileArithmetic {
 public:
  TensorCores(const SharedTile& left, const SharedTile& right, const Size& thread, int warps_across)
      : lane_(mod(thread, kWarp)) {
    const int warps_down = static_cast<int>(extent_of(thread).constant()) / kWarp / warps_across;
    const Index warp = delinearize(floor_div(thread, kWarp), {warps_down, warps_across});
    const int height = left.across / warps_down;
    const int width = right.across / warps_across;
    left_ = {left, Side::left, warp[0] * height, height / kGroup};
    right_ = {right, Side::right, warp[1] * width, width / kGroup};
    for (int group = 0; group < left_.groups; ++group)
      rows_.push_back(left_.place(group, floor_div(lane_, 4)));
    for (int i = 0; i < 2 * right_.groups; ++i)
      columns_.push_back(right_.place(i / 2, mod(lane_, 4) * 2 + i % 2));
  }

  kir::Values read_ahead(const Site& site, const Stage& stage) const override {
    return read(site, stage, 0);
  }

  /// Each slice is read while the one before it is multiplied.
  void multiply(const Site& site, const Stage& stage, kir::Values& sums, kir::Values& ahead,
                const std::function<Stage()>& next_stage) const override {
    const auto slices = static_cast<int>(left_.tile.depth * left_.tile.width() / kSliceBytes);
    for (int slice = 1; slice <= slices; ++slice) {
      const kir::Values words = ahead;
      if (slice < slices) {
        ahead = read(site, stage, slice);
      } else if (next_stage) {
        ahead = read(site, next_stage(), 0);
      }
      const size_t on_left = static_cast<size_t>(2) * left_.groups;
      multiply_groups(left_.tile.dtype, std::span(words).first(on_left),
                      std::span(words).subspan(on_left), sums);
    }
  }

 private:
  kir::Values read(const Site& site, const Stage& stage, int slice) const {
    kir::Values words = left_.load(site, stage, lane_, slice);
    std::ranges::copy(right_.load(site, stage, lane_, slice), std::back_inserter(words));
    return words;
  }

  Size lane_;
  WarpOperand left_{};
  WarpOperand right_{};
};

}  // namespace

std::unique_ptr<TileArithmetic> per_thread_arithmetic(const SharedTile& left,
                                                      const SharedTile& right, const Size& thread,
                                                      int threads_across) {
  return std::make_unique<PerThread>(left, right, thread, threads_across);
}

std::unique_ptr<TileArithmetic> tensor_core_arithmetic(const SharedTile& left,
                                                       const SharedTile& right, const Size& thread,
                                                       int warps_across) {
  return std::make_unique<TensorCores>(left, right, thread, warps_across);
}

}  // namespace brz::gpu
