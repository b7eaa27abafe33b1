// A block takes a tile of queries through the keys, a tile at a time. Each row keeps its largest
// score so far, and its sums relative to that; a larger score scales them down. So the weights are
// used as they arise, and divided by their total only at the end. With few queries, as when
// decoding, several blocks share the keys.
#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <numeric>

#include "compiler/gpu/products/product_epilogue.h"
#include "compiler/gpu/products/tile_load.h"
#include "compiler/gpu/schedules.h"
#include "compiler/gpu/split_work.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/attention.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

using kir::Scalar;

constexpr double kLowest = -std::numeric_limits<double>::infinity();
/// A shorter part of the keys would not repay the joining of the sums.
constexpr int kLeastPartKeys = 128;

struct AttentionTile {
  int queries;
  int keys;
  int threads;
};

int padded_head(const Size& size) {
  return static_cast<int>(std::max<uint64_t>(std::bit_ceil<uint64_t>(size.constant()), 16));
}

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
                    const Size& wanted_blocks, const Target& target)
      : frame_(fusion, Processor::gpu),
        builder_(frame_.builder()),
        site_(frame_),
        elements_(frame_.region()),
        attention_(composite),
        shape_(*attention_.first_product),
        tile_(tile),
        dtype_(attention_.queries.dtype()),
        is_asynchronous_(target.ptx.has_asynchronous_copies()),
        thread_(bound_index(site_, tile.threads, frame_.thread())),
        stage_{builder_.shared(0), builder_.integer(Scalar::i32, 0)},
        batch_(frame_.fresh_index(element_count(shape_.batch))),
        query_(frame_.fresh_index(shape_.row_count())),
        key_(frame_.fresh_index(shape_.columns)),
        steps_(ceil_div(shape_.columns, tile.keys)) {
    elements_.enter(composite);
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
    const ProductPoint point = {batch_, query_, {}, 0, value_column_};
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
    return one_launch(std::move(kernel), scratch_bytes);
  }

 private:
  SharedTile reserve(int across, int depth, bool is_along_depth) {
    const SharedTile tile{dtype_, across, depth, is_along_depth, shared_bytes_};
    shared_bytes_ += tile.bytes();
    return tile;
  }

  void lay_out_tiles(bool uses_tensor_cores) {
    const Node& first = *attention_.first_product;
    const Node& last = *attention_.last_product;
    channel_ = frame_.fresh_index(shape_.channels);
    value_column_ = frame_.fresh_index(last.type().shape.back());
    const TileSource keys(attention_.outside(first.operands[1]),
                          ProductIndices(first, {batch_, 0, {}, channel_, key_}).right, key_,
                          channel_);
    const TileSource values(attention_.outside(last.operands[1]),
                            ProductIndices(last, {batch_, 0, {}, key_, value_column_}).right,
                            value_column_, key_);
    const int head = padded_head(shape_.channels);
    queries_ = reserve(tile_.queries, head, true);
    keys_.emplace(keys, reserve(tile_.keys, head, keys.is_along_depth), thread_, is_asynchronous_);
    values_.emplace(
        values, reserve(padded_head(extent_of(value_column_)), tile_.keys, values.is_along_depth),
        thread_, is_asynchronous_);
    weights_ = reserve(tile_.queries, tile_.keys, true);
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
    const Shape counts = {extent_of(batch_), ceil_div(shape_.row_count(), tile_.queries)};
    const Index& place =
        split_.emplace(site_, thread_, counts, steps_, kLeastPartKeys / tile_.keys, wanted_blocks)
            .tile();
    site_.define(batch_, place[0]);
    first_query_ = place[1] * tile_.queries;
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
      at.bind(query_, min(at.value(first_query_ + own[0]), at.value(shape_.row_count() - 1)));
      const Size vector =
          bound_index(at, vectors_in_head, at.value(min(own[1], vectors_in_head - 1)));
      at.spread(channel_, vector * lanes, lanes);
      const Index index =
          ProductIndices(*attention_.first_product, {batch_, query_, {}, channel_, 0}).left.index;
      const kir::Value element = splat(elements_.compute(at, attention_.queries, index), lanes);
      loaded.emplace_back(own, select(at.holds({vectors_in_head - 1 - own[1]}), element, 0));
    }
    for (const auto& [own, element] : loaded) {
      builder_.store(stage_.address(site_, queries_, own[0], own[1] * lanes),
                     kir::to_memory(dtype_, element), {}, lanes * byte_width(dtype_));
    }
  }

  /// Starts the copy of one step's tile, and gives a function that finishes and waits for the copy.
  std::function<void()> fetch(Site& site, const TileLoad& load, kir::Value step) const {
    const Size variable = bound_index(site, steps_ + 2, unsigned_convert(step, Scalar::i64));
    TileCorner corner = {variable * tile_.keys, 0, variable, step < split_->end_step()};
    if (&load == &*values_) std::swap(corner.across, corner.depth);
    const kir::Values held = load.begin(site, corner, stage_);
    if (is_asynchronous_) commit_copies(builder_);
    return [this, &site, &load, held] {
      load.finish(site, held, stage_);
      if (is_asynchronous_) wait_for_copies(builder_, 0);
      barrier(builder_);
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
    const auto take_step = [&](kir::Value position, const kir::Values& carried) {
      Site at = Site::inside(site_);
      const kir::Value step = convert(position, Scalar::i32);
      RunningSums running(carried, scoring_->rows().size());
      const std::function<void()> values = fetch(at, *values_, step);
      kir::Values scores(running.largest.size() * scoring_->columns().size(), neutral.back());
      multiply(at, *scoring_, scores);
      apply_formula(at, position, scores);
      store_weights(at, scores, running);
      values();
      const std::function<void()> next_keys = fetch(at, *keys_, step + 1);
      multiply(at, *summing_, running.sums);
      next_keys();
      return running.flat();
    };
    return builder_.for_loop(convert(split_->first_step(), Scalar::i64),
                             convert(split_->end_step(), Scalar::i64), 1, neutral, take_step);
  }

  /// From the products to the scores, which are -inf beyond the last key.
  void apply_formula(Site& site, kir::Value step, kir::Values& scores) {
    const Size first_key = bound_index(site, steps_, step) * tile_.keys;
    const kir::Value last =
        convert(min(site.value(shape_.columns - first_key), tile_.keys), Scalar::i32) - 1;
    const Shape flat = {extent_of(batch_), extent_of(query_), extent_of(key_)};
    const Index index = reshape_index({batch_, query_, key_}, flat, attention_.scores.shape());
    const Node& product = *attention_.first_product;
    const bool has_tail = mod(shape_.columns, tile_.keys) != 0;
    auto score = scores.begin();
    for (const Size& row : scoring_->rows()) {
      Site in_row = Site::inside(site);
      in_row.bind(query_, min(site.value(first_query_ + row), site.value(shape_.row_count() - 1)));
      for (const Size& column : scoring_->columns()) {
        Site at = Site::inside(in_row);
        const kir::Value own = convert(site.value(column - column.offset()), Scalar::i32);
        const kir::Value inside = min(own + column.offset(), last);
        at.define(key_, first_key + (has_tail ? bound_index(at, tile_.keys,
                                                            unsigned_convert(inside, Scalar::i64))
                                              : column));
        at.remember(product.result(), std::nullopt, kir::rounded(product.type().dtype, *score));
        *score = elements_.compute(at, attention_.scores, index);
        if (has_tail) *score = select(last - own >= column.offset(), *score, kLowest);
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
  Elements elements_;
  Attention attention_;
  ProductShape shape_;  // of the scores
  AttentionTile tile_;
  DType dtype_;  // of the tiles
  bool is_asynchronous_;
  Size thread_;
  Stage stage_;

  // The loop variables.
  Size batch_;
  Size query_;
  Size key_;
  Size channel_;
  Size value_column_;
  Size steps_;

  int64_t shared_bytes_ = 0;
  SharedTile queries_{};
  std::optional<TileLoad> keys_;
  std::optional<TileLoad> values_;
  SharedTile weights_{};
  int threads_per_row_ = 0;
  std::unique_ptr<TileArithmetic> scoring_;
  std::unique_ptr<TileArithmetic> summing_;

  std::optional<SplitWork> split_;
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

  Variants variants;
  const Size large_blocks = element_count(shape.batch) * ceil_div(shape.row_count(), large.queries);
  variants.add({2 * large_blocks - target.processors, shape.row_count() - 1 - large.queries / 2},
               [&] { return AttentionSchedule(fusion, composite, large, 0, target).emit(); });
  variants.add({},
               [&] { return AttentionSchedule(fusion, composite, small, wanted, target).emit(); });
  return variants;
}

}  // namespace brz::gpu
