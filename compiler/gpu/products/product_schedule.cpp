// A block computes one tile of the result. Tiles of the operands pass through a ring of stages in
// shared memory: while one stage is multiplied, the copies into the others are under way. A
// convolution's left operand is gathered on the way, and is never stored.
#include "compiler/gpu/products/product_schedule.h"

#include <algorithm>

#include "compiler/gpu/products/product_epilogue.h"
#include "compiler/gpu/products/tile_arithmetic.h"
#include "compiler/gpu/products/tile_load.h"
#include "compiler/gpu/split_work.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

/// A shorter part of the depth would not repay the joining of the sums.
constexpr int kLeastPartDepth = 64;

/// A product's loop variables, and its operands in their terms.
struct ProductMatrices {
  explicit ProductMatrices(const Node& product) : shape(geometry_of(product)) {
    const Index variables = symbolic_index(
        {element_count(shape.batch), shape.row_count(), shape.columns, shape.depth()}, "p");
    point = {variables[0], variables[1], {}, {}, variables[2]};
    Shape depth_shape = shape.taps;
    depth_shape.push_back(shape.channels);
    point.tap = delinearize(variables[3], depth_shape);
    point.channel = point.tap.back();
    point.tap.pop_back();
    const ProductIndices indices(geometry_of(product), point);
    result = indices.result;
    sources = {{product.operands[0], indices.left.index, point.row, variables[3]},
               product.op == Op::packed_product
                   ? TileSource::decoded(product, point.column, variables[3])
                   : TileSource(product.operands[1], indices.right, point.column, variables[3])};
    ProductPoint by_taps = point;
    by_taps.tap = symbolic_index(shape.taps, "tap");
    sources[0].pad_with_zeros(ProductIndices(geometry_of(product), by_taps).left.conditions,
                              by_taps.tap, point.tap);
  }

  ProductShape shape;
  ProductPoint point;
  Index result;
  std::vector<TileSource> sources;  // left and right
};

class ProductSchedule {
 public:
  ProductSchedule(const Node& fusion, const Node& product, const ProductPlan& plan,
                  const Target& target)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        site_(frame_),
        product_(product),
        matrices_(product),
        tile_(plan.tile),
        depth_(static_cast<int>(tile_.depth_bytes / byte_width(product.operands[0].dtype()))),
        is_asynchronous_(target.ptx.has_asynchronous_copies()),
        thread_(bound_index(site_, tile_.threads, frame_.thread())),
        memory_(builder_.shared(0)),
        steps_(ceil_div(matrices_.shape.depth(), depth_)) {
    for (const TileSource& source : matrices_.sources) {
      const SharedTile tile{product.operands[0].dtype(),
                            loads_.empty() ? tile_.rows : tile_.columns, depth_,
                            source.is_along_depth, stage_bytes_};
      loads_.emplace_back(source, tile, thread_, is_asynchronous_);
      stage_bytes_ += tile.bytes();
    }
    arithmetic_ = (plan.uses_tensor_cores ? tensor_core_arithmetic : per_thread_arithmetic)(
        loads_[0].tile(), loads_[1].tile(), thread_, tile_.sharing_columns);
    find_own_tile(plan.wanted_blocks);
  }

  Variant emit() {
    const DType sum_dtype = accumulator_dtype(product_.type().dtype);
    const kir::Values zeros(arithmetic_->rows().size() * arithmetic_->columns().size(),
                            builder_.zero({kir::register_scalar(sum_dtype)}));
    const ProductEpilogue epilogue(product_, matrices_.point, matrices_.result, *arithmetic_,
                                   {tile_.rows, tile_.columns}, thread_);
    const auto add = [](kir::Values sums, const kir::Values& more) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] + more[i];
      return sums;
    };
    split_->join(run_through_depth(zeros), zeros, add, [&](const kir::Values& sums) {
      epilogue.emit(site_, memory_, sums, corner_[0], corner_[1]);
    });
    const Size scratch_bytes = split_->scratch_bytes(zeros);
    Kernel kernel = frame_.finish_grid(split_->blocks(), tile_.threads);
    kernel.function.dynamic_shared_bytes =
        static_cast<int>(std::max(tile_.stages * stage_bytes_, epilogue.shared_bytes()));
    kernel.function.resident_blocks = tile_.resident_blocks;
    return one_launch(std::move(kernel), scratch_bytes);
  }

 private:
  void find_own_tile(const Size& wanted_blocks) {
    const ProductShape& shape = matrices_.shape;
    Shape counts = {element_count(shape.batch), ceil_div(shape.row_count(), tile_.rows),
                    ceil_div(shape.columns, tile_.columns)};
    // Blocks that run together go through the smaller operand, and share a tile of the larger one.
    const bool rows_first = estimate(shape.row_count()) < estimate(shape.columns);
    if (rows_first) std::swap(counts[1], counts[2]);
    Index place =
        split_.emplace(site_, thread_, counts, steps_, kLeastPartDepth / depth_, wanted_blocks)
            .tile();
    if (rows_first) std::swap(place[1], place[2]);
    site_.define(matrices_.point.batch, place[0]);
    corner_ = {place[1] * tile_.rows, place[2] * tile_.columns};
  }

  Stage stage_at(kir::Value offset) const { return {memory_, offset}; }

  /// Starts the copies of one step's tiles. The function that it gives finishes them.
  std::function<void()> fetch(Site& site, kir::Value step, const Stage& stage) const {
    const kir::Value is_real = step < split_->end_step();
    const Size variable =
        bound_index(site, steps_ + tile_.stages, unsigned_convert(step, Scalar::i64));
    std::vector<kir::Values> held;
    for (size_t side = 0; side < loads_.size(); ++side) {
      held.push_back(
          loads_[side].begin(site, {corner_[side], variable * depth_, variable, is_real}, stage));
    }
    if (is_asynchronous_) commit_copies(builder_);
    return [this, &site, held, stage] {
      for (size_t side = 0; side < loads_.size(); ++side)
        loads_[side].finish(site, held[side], stage);
    };
  }

  void wait_for_stage(int pending) const {
    if (is_asynchronous_) wait_for_copies(builder_, pending);
    barrier(builder_);
  }

  kir::Values run_through_depth(const kir::Values& zeros) {
    const int lead = tile_.stages - 1;
    builder_.for_each(builder_.index(0), builder_.index(lead), [&](kir::Value position) {
      Site at = Site::inside(site_);
      const kir::Value number = convert(position, Scalar::i32);
      fetch(at, split_->first_step() + number, stage_at(number * stage_bytes_))();
    });
    wait_for_stage(lead - 1);

    // The loop carries its step, the stages that it reads and fills, the sums, and what is read
    // ahead.
    constexpr size_t kCounters = 3;
    const kir::Value zero = builder_.integer(Scalar::i32, 0);
    kir::Values state = {split_->first_step(), zero, like(zero, lead * stage_bytes_)};
    state.insert(state.end(), zeros.begin(), zeros.end());
    std::ranges::copy(arithmetic_->read_ahead(site_, stage_at(zero)), std::back_inserter(state));
    state = builder_.while_loop(
        split_->first_step() < split_->end_step(), state, [&](const kir::Values& carried) {
          Site at = Site::inside(site_);
          const kir::Value step = carried[0];
          const kir::Value reading = carried[1];
          const kir::Value next =
              select(equal(reading, lead * stage_bytes_), 0, reading + stage_bytes_);
          const auto first_sum = carried.begin() + kCounters;
          kir::Values sums(first_sum, first_sum + std::ssize(zeros));
          kir::Values ahead(first_sum + std::ssize(zeros), carried.end());
          const std::function<void()> finish_fetch = fetch(at, step + lead, stage_at(carried[2]));
          arithmetic_->multiply(at, stage_at(reading), sums, ahead, [&] {
            finish_fetch();
            wait_for_stage(lead - 1);
            return stage_at(next);
          });
          kir::Values result = {step + 1 < split_->end_step(), step + 1, next, reading};
          result.insert(result.end(), sums.begin(), sums.end());
          result.insert(result.end(), ahead.begin(), ahead.end());
          return result;
        });
    // The epilogue takes the stages' memory.
    wait_for_stage(0);
    return {state.begin() + kCounters, state.begin() + kCounters + std::ssize(zeros)};
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Site site_;
  const Node& product_;
  ProductMatrices matrices_;
  ProductTile tile_;
  int depth_;  // of a step
  bool is_asynchronous_;
  Size thread_;
  kir::Value memory_;
  Size steps_;
  int64_t stage_bytes_ = 0;
  std::vector<TileLoad> loads_;
  std::unique_ptr<TileArithmetic> arithmetic_;

  std::optional<SplitWork> split_;
  Shape corner_;  // this block's first row and column
};

}  // namespace

int64_t narrowest_load(const Node& product) {
  const ProductMatrices matrices(product);
  return std::min(matrices.sources[0].piece_bytes(), matrices.sources[1].piece_bytes());
}

Variant schedule_tiles(const Node& fusion, const Node& product, const ProductPlan& plan,
                       const Target& target) {
  return ProductSchedule(fusion, product, plan, target).emit();
}

}  // namespace brz::gpu
