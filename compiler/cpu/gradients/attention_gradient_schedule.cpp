// A work item is one head. It copies the keys and values into scratch memory, and takes a block of
// queries at a time through five products:
//
//     scores = q k'     of_weights = g v'     (the weights and of_scores follow, row by row)
//     dq = of_scores k     dk += of_scores' q     dv += weights' g
//
// So only a block of the scores is ever stored. The last keys are left out where no query of the
// block gives them a weight.
#include <algorithm>
#include <cmath>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/product_tile.h"
#include "compiler/cpu/schedules.h"
#include "compiler/cpu/transposed_loads.h"
#include "compiler/kernel/math.h"
#include "compiler/kernel/math/floats.h"
#include "formulas/attention.h"
#include "support/machine/cache_line.h"

namespace brz {
namespace {

using kir::kInfinity;
using kir::Scalar;

enum OperandNumber : uint8_t { kQueries, kKeys, kValues, kGradient };

constexpr int64_t kWidth = sizeof(float);
constexpr int64_t kLargestHead = 256;
/// More would push a block's queries out of the first-level cache, and skip fewer masked keys.
constexpr int64_t kBlockTiles = 8;
/// So many keys stay in that cache for all tiles of a block.
constexpr int64_t kKeysAtOnce = 128;
/// Products of such elements are finite, so a weight of 0 makes its terms 0.
constexpr double kModerate = 0x1p40;

/// In scratch memory. The distances count elements.
struct Matrix {
  kir::Value start;
  kir::Operand row_distance;
  kir::Operand column_distance = 1;

  kir::Value at(kir::Operand row, kir::Operand column) const {
    const kir::Value one = start.builder->index(1);
    return offset(offset(start, one * row_distance * row, kWidth), one * column_distance * column,
                  kWidth);
  }
  Matrix from(kir::Operand row, kir::Operand column) const {
    return {at(row, column), row_distance, column_distance};
  }
  Matrix transposed() const { return {start, column_distance, row_distance}; }
};

class AttentionGradientSchedule {
 public:
  AttentionGradientSchedule(const Node& fusion, const Node& node, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        elements_(frame_.region()),
        node_(node),
        how_(weighing_of(node, node.operands)),
        tile_(packed_tile(target)),
        block_(kBlockTiles * tile_.rows),
        queries_(node.operands[kQueries].dim(2)),
        keys_(node.operands[kKeys].dim(2)),
        batch_(frame_.fresh_index(node.operands[kQueries].dim(0))),
        head_(frame_.fresh_index(node.operands[kQueries].dim(1))),
        channel_(frame_.fresh_index(node.operands[kQueries].dim(3))),
        length_(round_up(extent_of(channel_), tile_.columns()).constant()),
        // A panel more than there are keys, and a line that keeps rows out of each other's sets.
        room_(round_up(keys_ + tile_.columns(), 2 * tile_.columns()) + (kCacheLine / kWidth)),
        key_panels_(frame_.scratch(room_ * length_ * kWidth)),
        value_panels_(frame_.scratch(room_ * length_ * kWidth)),
        key_rows_(reserve(room_, length_)),
        of_keys_(reserve(room_, length_)),
        of_values_(reserve(room_, length_)),
        query_rows_(reserve(block_, length_)),
        gradient_rows_(reserve(block_, length_)),
        of_queries_(reserve(block_, length_)),
        weights_(reserve(block_, room_)),
        of_scores_(reserve(block_, room_)) {}

  Kernel emit() {
    const Shape counts = {extent_of(batch_), extent_of(head_)};
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      site.bind(batch_, site.value(place[0]));
      site.bind(head_, site.value(place[1]));
      const kir::Value keys = site.value(keys_);
      const kir::Value largest =
          max(pack_panels(site, kKeys, key_panels_), pack_panels(site, kValues, value_panels_));
      copy_rows(site, kKeys, builder_.index(0), keys, key_rows_);
      for (const Matrix& sums : {of_keys_, of_values_}) clear(sums, keys + tile_.rows);
      builder_.for_steps(builder_.index(0), site.value(queries_), block_,
                         [&](kir::Value first) { emit_block(site, first, largest); });
      store_rows(site, of_keys_, site.value(queries_), keys);
      store_rows(site, of_values_, site.value(queries_ + keys_), keys);
    });
    const Size cost = (queries_ + tile_.rows) * room_ * (3 * length_ / tile_.lanes);
    return frame_.finish(element_count(counts), cost)
        .described(fmt::format("tiles {}x{}, skips masked keys", tile_.rows, tile_.columns()));
  }

 private:
  kir::Type vector() const { return {Scalar::f32, tile_.lanes}; }

  Matrix reserve(const Size& rows, const Size& columns) {
    return {frame_.scratch(rows * columns * kWidth), Site(frame_).value(columns)};
  }

  kir::Value no_magnitudes() const { return builder_.zero({Scalar::i32, tile_.lanes}); }

  /// Runs `body` at the vector of a head that starts at `first`, with a mask for its end.
  void at_channels(const Site& site, int64_t first, const std::function<void(Site&)>& body) const {
    const int64_t left = extent_of(channel_).constant() - first;
    if (left <= 0) return;
    Site at = Site::inside(site);
    at.spread(channel_, first, tile_.lanes,
              left < tile_.lanes ? builder_.index(left) : kir::Value());
    body(at);
  }

  /// A row past the last repeats that one, and channels past the last are 0.
  kir::Value load(const Site& site, OperandNumber number, kir::Value row, int64_t first_channel) {
    const Value operand = node_.operands[number];
    kir::Value loaded = builder_.zero(vector());
    at_channels(site, first_channel, [&](Site& at) {
      const Size own = at.bind_fresh(operand.dim(2), min(row, at.value(operand.dim(2) - 1)));
      const Size sharers = floor_div(extent_of(head_), max(operand.dim(1), 1));
      const Index index = {batch_, floor_div(head_, max(sharers, 1)), own, channel_};
      loaded = splat(elements_.compute(at, operand, index), tile_.lanes);
      if (at.mask()) loaded = select(at.mask(), loaded, 0);
    });
    return loaded;
  }

  /// Gives the largest magnitudes, as the next one does.
  kir::Value copy_rows(const Site& site, OperandNumber number, kir::Value first, kir::Value count,
                       const Matrix& to) {
    const auto copy = [&](kir::Value row, kir::Values largest) {
      for (int64_t channel = 0; channel < length_; channel += tile_.lanes) {
        const kir::Value loaded = load(site, number, first + row, channel);
        builder_.store(to.at(row, channel), loaded);
        largest[0] = max(largest[0], magnitude_bits(loaded));
      }
      return largest;
    };
    return builder_.for_loop(builder_.index(0), count, 1, {no_magnitudes()}, copy)[0];
  }

  /// The panel that starts at `key`, with a row for each channel.
  Matrix panel_of(kir::Value panels, kir::Value key) const {
    return {offset(panels, key, length_ * kWidth), tile_.columns()};
  }

  kir::Value pack_panels(const Site& site, OperandNumber number, kir::Value panels) {
    const auto pack = [&](kir::Value key, kir::Values largest) {
      const kir::Value within = key & (tile_.columns() - 1);
      for (int64_t first = 0; first < extent_of(channel_).constant(); first += tile_.lanes) {
        kir::Values square;
        for (int i = 0; i < tile_.lanes; ++i) {
          square.push_back(load(site, number, key + i, first));
          largest[0] = max(largest[0], magnitude_bits(square.back()));
        }
        store_transposed(square, panel_of(panels, key - within).at(first, within),
                         tile_.columns() * kWidth);
      }
      return largest;
    };
    return builder_.for_loop(builder_.index(0), site.value(round_up(keys_, tile_.columns())),
                             tile_.lanes, {no_magnitudes()}, pack)[0];
  }

  void clear(const Matrix& matrix, kir::Value rows) {
    builder_.for_steps(builder_.index(0), rows * length_, tile_.lanes, [&](kir::Value place) {
      builder_.store(matrix.at(0, place), builder_.zero(vector()));
    });
  }

  void store_rows(const Site& site, const Matrix& from, kir::Value first, kir::Value count) {
    const Shape& shape = node_.type().shape;
    builder_.for_each(builder_.index(0), count, [&](kir::Value row) {
      for (int64_t channel = 0; channel < length_; channel += tile_.lanes) {
        at_channels(site, channel, [&](Site& at) {
          const Index index = {batch_, at.bind_fresh(shape[1], first + row), head_, channel_};
          at.store(frame_.result(0), node_.type().dtype, frame_.position_in_result(0, index),
                   builder_.load(vector(), from.at(row, channel)));
        });
      }
    });
  }

  /// One register tile of a product.
  void multiply(const Matrix& left, const Matrix& right, kir::Value depth, const Matrix& to,
                bool adds) {
    const auto step = [&](kir::Value at, const kir::Values& sums) {
      const Matrix column = left.from(0, at);
      const Matrix row = right.from(at, 0);
      return tile_.step(
          sums, [&](int below) { return builder_.load({Scalar::f32}, column.at(below, 0)); },
          [&](int i) { return builder_.load(vector(), row.at(0, i * tile_.lanes)); });
    };
    kir::Values sums = builder_.for_loop(builder_.index(0), depth, 1,
                                         tile_.zeros(builder_, Scalar::f32), step, true);
    for (int i = 0; adds && i < std::ssize(sums); ++i) {
      const kir::Value place = to.at(i / tile_.vectors, i % tile_.vectors * tile_.lanes);
      sums[i] = sums[i] + builder_.load(vector(), place);
    }
    tile_.store(sums, to.start, to.row_distance);
  }

  /// The products of a block's rows with the first `keys` keys or values.
  void multiply_by_panels(const Matrix& left, kir::Value rows, kir::Value panels, kir::Value keys,
                          const Matrix& to) {
    builder_.for_steps(builder_.index(0), keys, tile_.columns(), [&](kir::Value key) {
      builder_.for_steps(builder_.index(0), rows, tile_.rows, [&](kir::Value row) {
        multiply(left.from(row, 0), panel_of(panels, key),
                 builder_.index(extent_of(channel_).constant()), to.from(row, key), false);
      });
    });
  }

  /// The rows of `right` and of `sums` are heads.
  void add_product(const Matrix& left, kir::Value rows, const Matrix& right, kir::Value depth,
                   const Matrix& sums) {
    builder_.for_steps(builder_.index(0), rows, tile_.rows, [&](kir::Value row) {
      builder_.for_steps(builder_.index(0), builder_.index(length_), tile_.columns(),
                         [&](kir::Value channel) {
                           multiply(left.from(row, 0), right.from(0, channel), depth,
                                    sums.from(row, channel), true);
                         });
    });
  }

  void emit_block(const Site& site, kir::Value first, kir::Value largest) {
    const kir::Value rows = min(site.value(queries_) - first, block_);
    const kir::Value whole_tiles = (rows + (tile_.rows - 1)) / tile_.rows * tile_.rows;
    largest = max(largest, copy_rows(site, kQueries, first, whole_tiles, query_rows_));
    largest = max(largest, copy_rows(site, kGradient, first, whole_tiles, gradient_rows_));
    const kir::Value may_skip =
        from_bits(largest_lane(largest)) * std::max(std::abs(how_.boost), 1.0F) < kModerate;
    const kir::Value keys = site.value(keys_);
    const bool skips_later_keys = how_.is_causal && !how_.bias;
    const kir::Value scored =
        skips_later_keys ? select(may_skip, min(first + rows, keys), keys) : keys;

    multiply_by_panels(query_rows_, rows, key_panels_, scored, weights_);
    const auto weigh = [&](kir::Value row, const kir::Values& so_far) {
      return kir::Values{max(so_far[0], weigh_row(site, first + row, weights_.at(row, 0), scored))};
    };
    const kir::Value weighted =
        builder_.for_loop(builder_.index(0), rows, 1, {builder_.index(0)}, weigh)[0];
    const kir::Value seen = select(may_skip, min(weighted, scored), scored);
    multiply_by_panels(gradient_rows_, rows, value_panels_, seen, of_scores_);
    builder_.for_each(builder_.index(0), rows, [&](kir::Value row) {
      through_softmax(site, first + row, weights_.at(row, 0), of_scores_.at(row, 0), seen);
    });

    clear(of_queries_, whole_tiles);
    builder_.for_steps(builder_.index(0), seen, kKeysAtOnce, [&](kir::Value key) {
      add_product(of_scores_.from(0, key), rows, key_rows_.from(key, 0),
                  min(seen - key, kKeysAtOnce), of_queries_);
    });
    store_rows(site, of_queries_, first, rows);
    // Their last tiles may reach a few keys further.
    builder_.for_each(builder_.index(0), rows, [&](kir::Value row) {
      for (const Matrix& matrix : {weights_, of_scores_})
        builder_.store(matrix.at(row, seen), builder_.zero({Scalar::f32, wide().lanes}));
    });
    add_product(of_scores_.transposed(), seen, query_rows_, rows, of_keys_);
    add_product(weights_.transposed(), seen, gradient_rows_, rows, of_values_);
  }

  /// Passes over a row take a panel's width at a time.
  kir::Type wide() const { return {Scalar::f32, static_cast<int>(tile_.columns())}; }
  kir::Value scale() const { return builder_.real(Scalar::f32, node_.real("scale")); }

  /// Folds `body` over the first `count` elements of a row. It gets their position.
  kir::Value fold_row(kir::Value count, kir::Value initial,
                      const std::function<kir::Value(kir::Value, kir::Value)>& body) {
    return builder_.for_loop(builder_.index(0), count, wide().lanes, {initial},
                             [&](kir::Value key, const kir::Values& so_far) {
                               return kir::Values{body(key, so_far[0])};
                             })[0];
  }

  /// A panel's width of one query's keys.
  struct Scores {
    Site& site;
    kir::Value first;
    Index index;  // in the bias and the masks
  };

  /// The same as `fold_row`, for a body that reads the bias or the masks.
  kir::Value fold_scores(const Site& site, kir::Value query, kir::Value count, kir::Value initial,
                         const std::function<kir::Value(const Scores&, kir::Value)>& body) {
    const int lanes = wide().lanes;
    const Size key = frame_.fresh_index(keys_);
    Site in_row = Site::inside(site);
    const Index index = {batch_, head_, in_row.bind_fresh(queries_, query), key};
    return emit_trips(in_row, {key, lanes}, builder_.index(0), (count + (lanes - 1)) / lanes,
                      {initial}, [&](Site& at, const kir::Values& so_far) {
                        const kir::Value first = at.value(at.run_of(key).value().first);
                        return kir::Values{body({at, first, index}, so_far[0])};
                      })[0];
  }

  kir::Value read(const Scores& at, Value operand) {
    return splat(elements_.compute(at.site, operand, at.index), wide().lanes);
  }

  kir::Value after_dropout(const Scores& at, kir::Value x) {
    if (how_.boost != 1) x = x * how_.boost;
    for (const Value mask : how_.kept) x = select(read(at, mask), x, 0);
    return x;
  }

  /// Turns a row of products into weights, with 0 for the keys that fill up its last panel. Gives
  /// the end of the last panel that has a weight other than 0.
  kir::Value weigh_row(const Site& site, kir::Value query, kir::Value row, kir::Value count) {
    const int lanes = wide().lanes;
    const auto score = [&](const Scores& at, kir::Value so_far) {
      const kir::Value place = offset(row, at.first, kWidth);
      kir::Value scores = builder_.load(wide(), place) * scale();
      if (how_.bias) scores = scores + read(at, how_.bias);
      if (how_.visible) scores = select(read(at, how_.visible), scores, how_.hidden_score);
      if (how_.is_causal) {
        const kir::Value last = convert(min(max(query - at.first, -1), lanes), Scalar::i32);
        scores = select(builder_.iota({Scalar::i32, lanes}) <= last, scores, -kInfinity);
      }
      if (at.site.mask()) scores = select(at.site.mask(), scores, -kInfinity);
      builder_.store(place, scores);
      // A NaN is passed over here, and reaches all weights through their total.
      return max(so_far, scores);
    };
    const kir::Value lowest = splat(builder_.real(Scalar::f32, -kInfinity), lanes);
    kir::Value shift = largest_lane(fold_scores(site, query, count, lowest, score));
    if (how_.zeroes_hidden_rows) shift = select(equal(shift, -kInfinity), 0, shift);
    const kir::Value total = sum_of_lanes(
        fold_row(count, builder_.zero(wide()), [&](kir::Value first, kir::Value so_far) {
          const kir::Value place = offset(row, first, kWidth);
          const kir::Value powers = exp(builder_.load(wide(), place) - shift);
          builder_.store(place, powers);
          return so_far + powers;
        }));
    const kir::Value factor = select(equal(total, 0), 0, 1 / total);
    return fold_row(count, builder_.index(0), [&](kir::Value first, kir::Value end) {
      const kir::Value place = offset(row, first, kWidth);
      const kir::Value weights = builder_.load(wide(), place) * factor;
      builder_.store(place, weights);
      return select(any(not_equal(weights, 0)), first + lanes, end);
    });
  }

  /// Turns the gradient of a row's weights into that of its products, and drops weights out.
  void through_softmax(const Site& site, kir::Value query, kir::Value weights, kir::Value gradient,
                       kir::Value count) {
    const auto load = [&](kir::Value row, const Scores& at) {
      return builder_.load(wide(), offset(row, at.first, kWidth));
    };
    const auto add_terms = [&](const Scores& at, kir::Value so_far) {
      const kir::Value left = convert(min(count - at.first, wide().lanes), Scalar::i32);
      return select(builder_.iota({Scalar::i32, wide().lanes}) < left,
                    mul_add(load(weights, at), after_dropout(at, load(gradient, at)), so_far),
                    so_far);
    };
    const kir::Value mean =
        sum_of_lanes(fold_scores(site, query, count, builder_.zero(wide()), add_terms));
    fold_scores(site, query, count, mean, [&](const Scores& at, kir::Value unused) {
      const kir::Value weight = load(weights, at);
      kir::Value of_scores = weight * (after_dropout(at, load(gradient, at)) - mean) * scale();
      if (how_.visible) of_scores = select(read(at, how_.visible), of_scores, 0);
      builder_.store(offset(gradient, at.first, kWidth), of_scores);
      if (how_.boost != 1 || !how_.kept.empty())
        builder_.store(offset(weights, at.first, kWidth), after_dropout(at, weight));
      return unused;
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Elements elements_;
  const Node& node_;
  Weighing how_;
  Tile tile_;
  int64_t block_;  // of queries
  Size queries_;
  Size keys_;
  // The loop variables.
  Size batch_;
  Size head_;
  Size channel_;
  // The sizes of a head and of the keys in scratch memory.
  int64_t length_;
  Size room_;

  // Of the head.
  kir::Value key_panels_;
  kir::Value value_panels_;
  Matrix key_rows_;
  Matrix of_keys_;
  Matrix of_values_;
  // Of the block.
  Matrix query_rows_;
  Matrix gradient_rows_;
  Matrix of_queries_;
  Matrix weights_;    // first the products
  Matrix of_scores_;  // first the gradient of the weights
};

}  // namespace

bool suits_attention_gradient_schedule(const Node& gradient, const HostTarget& /*target*/) {
  const Size& head = gradient.type().shape.back();
  return gradient.type().dtype == DType::f32 && head.is_constant() && head.constant() > 1 &&
         head.constant() <= kLargestHead && !provably_le(gradient.operands[kKeys].dim(2), 1);
}

Kernel schedule_attention_gradient(const Node& fusion, const Node& gradient,
                                   const HostTarget& target) {
  return AttentionGradientSchedule(fusion, gradient, target).emit();
}

}  // namespace brz
