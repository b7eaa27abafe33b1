// A block takes a tile of queries through the keys, a tile at a time. Each row keeps its largest
// score so far, and its sums relative to that; a larger score scales them down. So the weights are
// used as they arise, and divided by their total only at the end. With few queries, as when
// decoding, several blocks share the keys.
#include <algorithm>
#include <limits>
#include <numbers>
#include <numeric>

#include "compiler/gpu/products/attention_operands.h"
#include "compiler/gpu/products/key_walk.h"
#include "compiler/gpu/products/product_epilogue.h"
#include "compiler/gpu/schedules.h"
#include "compiler/gpu/split_work.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr double kLowest = -std::numeric_limits<double>::infinity();
/// A shorter part of the keys would not repay the joining of the sums.
constexpr int kLeastPartKeys = 128;
/// With fewer queries or keys, skipping would not repay the launch that bounds the keys.
constexpr int kLeastSkippingLength = 512;

struct AttentionTile {
  int queries;
  int keys;
  int threads;
};

/// A maximum that ignores a NaN operand. The NaN still reaches the result, through its weight.
kir::Value larger(kir::Value a, kir::Value b) {
  return a.builder->ptx("max.f32 $0, $1, $2", {{Scalar::f32}}, {a, b}).front();
}

/// exp(score - largest), to within 2 ulps and the rounding of the difference.
kir::Value weight_of(kir::Value score, kir::Value largest) {
  const kir::Value exponent =
      (score - select(equal(largest, kLowest), 0, largest)) * std::numbers::log2e;
  return score.builder->ptx("ex2.approx.ftz.f32 $0, $1", {{Scalar::f32}}, {exponent}).front();
}

/// What a thread keeps for its rows.
struct RunningSums {
  RunningSums(const kir::Values& values, size_t rows)
      : largest(values.begin(), values.begin() + rows),
        weights(values.begin() + rows, values.begin() + (2 * rows)),
        sums(values.begin() + (2 * rows), values.end()) {}

  kir::Values flat() const {
    kir::Values values = largest;
    values.insert(values.end(), weights.begin(), weights.end());
    values.insert(values.end(), sums.begin(), sums.end());
    return values;
  }

  std::span<kir::Value> sums_of(size_t row) {
    const size_t columns = sums.size() / largest.size();
    return std::span(sums).subspan(row * columns, columns);
  }

  void raise(size_t row, kir::Value new_largest) {
    const kir::Value factor = weight_of(std::exchange(largest[row], new_largest), new_largest);
    weights[row] = weights[row] * factor;
    for (kir::Value& sum : sums_of(row)) sum = sum * factor;
  }

  kir::Values largest;
  kir::Values weights;  // the total of those of this thread's own columns
  kir::Values sums;
};

class AttentionSchedule {
 public:
  AttentionSchedule(const Node& fusion, const Node& composite, AttentionTile tile,
                    const Size& wanted_blocks, const Size& is_long, const Target& target)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        site_(frame_),
        scores_(frame_, composite),
        attention_(scores_.attention),
        operands_(frame_, scores_, tile.keys),
        shape_(*attention_.first_product),
        tile_(tile),
        dtype_(attention_.queries.dtype()),
        is_asynchronous_(target.ptx.has_asynchronous_copies()),
        thread_(bound_index(site_, tile.threads, frame_.thread())),
        stage_{builder_.shared(0), builder_.integer(Scalar::i32, 0)},
        steps_(ceil_div(shape_.columns, tile.keys)),
        skips_(scores_.may_hide_keys() ? is_long : 0) {
    lay_out_tiles(target.uses_tensor_cores(dtype_));
    find_own_tile(wanted_blocks);
  }

  Variant emit() {
    const size_t rows = scoring_->rows().size();
    kir::Values neutral(rows * (2 + summing_->columns().size()), builder_.real(Scalar::f32, 0));
    std::fill_n(neutral.begin(), rows, builder_.real(Scalar::f32, kLowest));
    const auto join = [&](const kir::Values& earlier, const kir::Values& later) {
      RunningSums a(earlier, rows);
      RunningSums b(later, rows);
      for (size_t row = 0; row < rows; ++row) {
        const kir::Value largest = larger(a.largest[row], b.largest[row]);
        a.raise(row, largest);
        b.raise(row, largest);
        a.weights[row] = a.weights[row] + b.weights[row];
      }
      for (size_t i = 0; i < a.sums.size(); ++i) a.sums[i] = a.sums[i] + b.sums[i];
      return a.flat();
    };
    const ProductPoint point = {scores_.batch, scores_.query, {}, 0, operands_.column};
    const Index result = ProductIndices(*attention_.last_product, point).result;
    const ProductEpilogue epilogue(attention_.node, point, result, *summing_,
                                   {tile_.queries, values_->tile().across}, thread_);
    split_->join(run_through_keys(neutral), neutral, join, [&](const kir::Values& total) {
      epilogue.emit(site_, stage_.memory, normalized(RunningSums(total, rows)), first_query_, 0);
    });
    const Size scratch_bytes = split_->scratch_bytes(neutral);
    Kernel kernel = frame_.finish_grid(split_->blocks(), tile_.threads);
    kernel.function.dynamic_shared_bytes =
        static_cast<int>(std::max(shared_bytes_, epilogue.shared_bytes()));
    Variant variant = one_launch(std::move(kernel), scratch_bytes);
    if (skips_ != 0) {
      variant.steps.insert(
          variant.steps.begin(),
          {key_bounds_kernel(frame_.fusion(), attention_.node, tile_.keys, skips_)});
      variant.scratch_bytes = extent_of(scores_.batch) * steps_ * skips_ * byte_width(DType::f32);
    }
    return variant;
  }

 private:
  SharedTile reserve(SharedTile tile) {
    tile.start = shared_bytes_;
    shared_bytes_ += tile.bytes();
    return tile;
  }

  void lay_out_tiles(bool uses_tensor_cores) {
    queries_ = reserve({dtype_, tile_.queries, operands_.key_tile.depth, true});
    keys_.emplace(operands_.keys, reserve(operands_.key_tile), thread_, is_asynchronous_);
    values_.emplace(operands_.values, reserve(operands_.value_tile), thread_, is_asynchronous_);
    weights_ = reserve({dtype_, tile_.queries, tile_.keys, true});
    // All threads of a row are neighbours in one warp.
    threads_per_row_ = uses_tensor_cores ? 4 : 8;
    const auto arithmetic = [&](const SharedTile& left, const SharedTile& right) {
      return uses_tensor_cores ? tensor_core_arithmetic(left, right, thread_, 1)
                               : per_thread_arithmetic(left, right, thread_, threads_per_row_);
    };
    scoring_ = arithmetic(queries_, keys_->tile());
    summing_ = arithmetic(weights_, values_->tile());
  }

  void find_own_tile(const Size& wanted_blocks) {
    const Shape counts = {extent_of(scores_.batch), ceil_div(shape_.row_count(), tile_.queries)};
    const Index& place =
        split_.emplace(site_, thread_, counts, steps_, kLeastPartKeys / tile_.keys, wanted_blocks)
            .tile();
    site_.define(scores_.batch, place[0]);
    // Under a causal mask the last queries take the longest, so their blocks start first.
    const Size tile = skips_ == 0
                          ? place[1]
                          : bound_index(site_, counts[1], site_.value(counts[1] - 1 - place[1]));
    first_query_ = tile * tile_.queries;
    walk_.emplace(site_, scores_,
                  KeyWalk::Block{thread_, first_query_, tile_.keys, split_->end_step(),
                                 stage_.memory, queries_, scoring_.get()},
                  skips_);
  }

  /// The queries are read only once, so they may be computed on the way.
  void load_queries() {
    const int lanes = std::gcd<int>(shape_.channels.constant(), kVectorBytes / byte_width(dtype_));
    const Shape vectors = {queries_.across, queries_.depth / lanes};
    const int64_t count = element_count(vectors).constant();
    std::vector<std::pair<Index, kir::Value>> loaded;
    for (int64_t first = 0; first < count; first += tile_.threads) {
      const Index own = delinearize(mod(thread_ + first, count), vectors);
      Site at = Site::inside(site_);
      const Size vectors_in_head = floor_div(shape_.channels, lanes);
      at.bind(scores_.query,
              min(at.value(first_query_ + own[0]), at.value(shape_.row_count() - 1)));
      const Size vector =
          bound_index(at, vectors_in_head, at.value(min(own[1], vectors_in_head - 1)));
      at.spread(operands_.channel, vector * lanes, lanes);
      const kir::Value element = splat(scores_.query_at(at, operands_.channel), lanes);
      loaded.emplace_back(own, select(at.holds({vectors_in_head - 1 - own[1]}), element, 0));
    }
    for (const auto& [own, element] : loaded) {
      builder_.store(stage_.address(site_, queries_, own[0], own[1] * lanes),
                     kir::to_memory(dtype_, element), {}, lanes * byte_width(dtype_));
    }
  }

  /// Starts the copy of one step's tile, and gives a function that finishes this thread's share of
  /// the copy. A barrier must follow that.
  std::function<void()> fetch(Site& site, const TileLoad& load, kir::Value step) const {
    const Size variable = bound_index(site, steps_ + 2, walk_->tile_of(step));
    const TileCorner corner = operands_.corner(&load == &*keys_ ? operands_.keys : operands_.values,
                                               variable, step < split_->end_step());
    const kir::Values held = load.begin(site, corner, stage_);
    if (is_asynchronous_) commit_copies(builder_);
    return [this, &site, &load, held] {
      load.finish(site, held, stage_);
      if (is_asynchronous_) wait_for_copies(builder_, 0);
    };
  }

  void multiply(const Site& site, const TileArithmetic& arithmetic, kir::Values& sums) const {
    kir::Values ahead = arithmetic.read_ahead(site, stage_);
    arithmetic.multiply(site, stage_, sums, ahead, {});
  }

  kir::Values run_through_keys(const kir::Values& neutral) {
    const std::function<void()> first_keys = fetch(site_, *keys_, split_->first_step());
    load_queries();
    first_keys();
    barrier(builder_);
    // The step is carried after the sums.
    const auto with_step = [](kir::Values values, kir::Value step) {
      values.push_back(step);
      return values;
    };
    const auto take_step = [&](kir::Values carried) {
      Site at = Site::inside(site_);
      const kir::Value step = carried.back();
      carried.pop_back();
      RunningSums running(carried, scoring_->rows().size());
      const std::function<void()> values = fetch(at, *values_, step);
      kir::Values scores(running.largest.size() * scoring_->columns().size(), neutral.back());
      multiply(at, *scoring_, scores);
      apply_formula(at, step, scores);
      store_weights(at, scores, running);
      values();
      const kir::Value next = walk_->agree_on_next(step, running.largest);
      const std::function<void()> next_keys = fetch(at, *keys_, next);
      multiply(at, *summing_, running.sums);
      next_keys();
      barrier(builder_);
      carried = with_step(running.flat(), next);
      carried.insert(carried.begin(), next < split_->end_step());
      return carried;
    };
    kir::Values total = builder_.while_loop(split_->first_step() < split_->end_step(),
                                            with_step(neutral, split_->first_step()), take_step);
    total.pop_back();
    return total;
  }

  /// From the products to the scores, which are -inf beyond the last key.
  void apply_formula(Site& site, kir::Value step, kir::Values& scores) {
    const Size variable = walk_->enter_step(site, step);
    auto score = scores.begin();
    for (const Size& row : scoring_->rows()) {
      for (const Size& column : scoring_->columns()) {
        Site at = Site::inside(site);
        const kir::Value exists = walk_->enter_score(at, variable, row, column);
        *score = select(exists, scores_.at(at, *score), kLowest);
        ++score;
      }
    }
  }

  kir::Value across_row(kir::Value x,
                        const std::function<kir::Value(kir::Value, kir::Value)>& combine) const {
    for (int distance = 1; distance < threads_per_row_; distance *= 2)
      x = combine(x, exchange(x, Exchange::butterfly, distance));
    return x;
  }

  void store_weights(const Site& site, const kir::Values& scores, RunningSums& running) const {
    const Shape& columns = scoring_->columns();
    // A factor on all weights, which cancels when they are divided by their total. It keeps small
    // weights from vanishing in f16, and the sums of the other types from overflowing.
    const kir::Value common_factor =
        dtype_ == DType::f16 ? builder_.real(Scalar::f32, 0x1p15)
                             : 1 / convert(site.value(max(shape_.columns, 1)), Scalar::f32);
    const size_t run = columns[1] - columns[0] == 1 && mod(columns[0], 2) == 0 ? 2 : 1;
    for (size_t row = 0; row < running.largest.size(); ++row) {
      const auto own = std::span(scores).subspan(row * columns.size(), columns.size());
      running.raise(
          row, across_row(std::accumulate(own.begin(), own.end(), running.largest[row], larger),
                          larger));
      for (size_t first = 0; first < own.size(); first += run) {
        kir::Values weights;
        for (const kir::Value score : own.subspan(first, run)) {
          weights.push_back(weight_of(score, running.largest[row]) * common_factor);
          running.weights[row] = running.weights[row] + weights.back();
        }
        builder_.store(stage_.address(site, weights_, scoring_->rows()[row], columns[first]),
                       kir::to_memory(dtype_, kir::rounded(dtype_, vector_of(weights))), {},
                       std::ssize(weights) * byte_width(dtype_));
      }
    }
  }

  kir::Values normalized(RunningSums running) const {
    const UndefinedRows undefined = attention_.undefined_rows;
    for (size_t row = 0; row < running.weights.size(); ++row) {
      const kir::Value total =
          across_row(running.weights[row], [](kir::Value a, kir::Value b) { return a + b; });
      const kir::Value has_no_weights =
          undefined == UndefinedRows::stay ? ~site_.holds({shape_.columns - 1}) : equal(total, 0);
      const kir::Value factor = select(has_no_weights, 0, 1 / total);
      for (kir::Value& sum : running.sums_of(row)) {
        sum = sum * factor;
        if (undefined == UndefinedRows::zero) sum = select(is_nan(total), 0, sum);
      }
    }
    return running.sums;
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Site site_;
  AttentionScores scores_;
  const Attention& attention_;
  KeysAndValues operands_;
  ProductShape shape_;  // of the scores
  AttentionTile tile_;
  DType dtype_;  // of the tiles
  bool is_asynchronous_;
  Size thread_;
  Stage stage_;
  Size steps_;
  /// 1 for the sizes at which tiles may be skipped, and otherwise 0. Such a kernel must not split
  /// its keys, since the bounds take its scratch memory.
  Size skips_;

  int64_t shared_bytes_ = 0;
  SharedTile queries_{};
  std::optional<TileLoad> keys_;
  std::optional<TileLoad> values_;
  SharedTile weights_{};
  int threads_per_row_ = 0;
  std::unique_ptr<TileArithmetic> scoring_;
  std::unique_ptr<TileArithmetic> summing_;

  std::optional<SplitWork> split_;
  std::optional<KeyWalk> walk_;
  Size first_query_;  // of this block
};

}  // namespace

Variants schedule_attention(const Node& fusion, const Node& composite, const Target& target) {
  const Attention attention(composite);
  const ProductShape shape(*attention.first_product);
  const DType dtype = attention.queries.dtype();
  const int head =
      std::max(padded_head(shape.channels), padded_head(composite.type().shape.back()));
  const bool uses_tensor_cores = target.uses_tensor_cores(dtype);
  const auto lines_in = [&](int64_t bytes, int fewest, int most) {
    return std::clamp(static_cast<int>(bytes / (head * byte_width(dtype))), fewest, most);
  };
  // These fit the registers, and the 99 KiB of shared memory that all GPUs from sm_80 on have.
  AttentionTile large = {lines_in(32 << 10, 32, 64), lines_in(16 << 10, 16, 64), 4 * kWarp};
  if (uses_tensor_cores && head * byte_width(dtype) <= 128) large.queries = 128;
  if (uses_tensor_cores && large.queries < 64) large.threads = 2 * kWarp;
  if (!target.ptx.has_asynchronous_copies()) large.queries = lines_in(8 << 10, 16, 64);
  const AttentionTile small = {uses_tensor_cores ? 16 : 8,
                               lines_in(8 << 10, 16, uses_tensor_cores ? 64 : 32), kWarp};
  // A small tile's block is one warp, so each processor needs several blocks.
  const Size wanted = 4 * target.processors;

  const Size is_long =
      min(floor_div(min(shape.row_count(), shape.columns), kLeastSkippingLength), 1);

  Variants variants;
  const Size large_blocks = element_count(shape.batch) * ceil_div(shape.row_count(), large.queries);
  variants.add(
      {2 * large_blocks - target.processors, shape.row_count() - 1 - large.queries / 2},
      [&] { return AttentionSchedule(fusion, composite, large, 0, is_long, target).emit(); });
  variants.add(
      {}, [&] { return AttentionSchedule(fusion, composite, small, wanted, 0, target).emit(); });
  return variants;
}

}  // namespace brz::gpu
