// A work item takes a block of queries through the keys, a block at a time. Each row keeps its
// largest score so far, and its sums relative to that; a larger score scales them down. So the
// weights are used as they arise, and divided by their total only at the end.
//
// With many queries, each block of keys and values is first copied into panels. With few, as when
// decoding, that would cost more than the arithmetic, and they are read where they lie. The heads
// that share them are the rows of one tile.
#include <algorithm>
#include <numeric>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/products/seen_keys.h"
#include "compiler/cpu/schedules.h"
#include "compiler/cpu/transposed_loads.h"
#include "compiler/kernel/math.h"
#include "compiler/kernel/math/floats.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

using kir::kInfinity;
using kir::Scalar;

constexpr int64_t kWidth = sizeof(float);
constexpr int64_t kFewQueries = 8;
/// The keys of a block. Read in place, they stay in the first-level cache for all rows.
constexpr int64_t kPackedKeys = 256;
constexpr int64_t kKeysInPlace = 64;
/// The register tiles of a block of queries. With fewer, copying the keys would take a large share.
constexpr int64_t kMostTiles = 24;
constexpr int64_t kFewestTiles = 4;
constexpr int kMostVectors = 8;

/// The height of a tile for few queries, which come in multiples of the heads that share keys.
int rows_in_place(const Size& queries) {
  constexpr int64_t kMostRows = 4;
  int64_t heads = queries.offset();
  for (const Term& term : queries.terms()) heads = std::gcd(heads, term.coefficient);
  heads = std::max<int64_t>(heads, 1);
  return static_cast<int>(ceil_div(heads, ceil_div(heads, kMostRows)).constant());
}

class AttentionSchedule {
 public:
  AttentionSchedule(const Node& fusion, const Node& composite, const HostTarget& target, bool packs)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        scores_(frame_, composite),
        attention_(scores_.attention),
        packs_(packs),
        lanes_(target.vector_bytes / static_cast<int>(kWidth)),
        tile_{packs ? std::min((target.vector_registers - 3) / 2, 8) : rows_in_place(queries()), 2,
              lanes_},
        most_vectors_(std::min((target.vector_registers - 1) / (tile_.rows + 1), kMostVectors)),
        block_keys_(packs ? kPackedKeys : kKeysInPlace),
        channel_(frame_.fresh_index(attention_.queries.dim(-1))),
        column_(frame_.fresh_index(composite.type().shape.back())),
        query_length_(round_up(extent_of(channel_), lanes_).constant()),
        sums_length_(round_up(extent_of(column_), tile_.columns()).constant()) {}

  Kernel emit() {
    const Size batches = extent_of(scores_.batch);
    const Size tiles = ceil_div(queries(), tile_.rows);
    const Size wanted = ceil_div(2 * KernelFrame::threads(), max(batches, 1));
    const Size blocks =
        max(ceil_div(tiles, kMostTiles), min(wanted, floor_div(tiles, kFewestTiles)));
    reserve_scratch();
    for_each_item(Site(frame_), {batches, blocks}, [&](Site& site, const Index& place) {
      site.bind(scores_.batch, site.value(place[0]));
      const auto [first, end] = even_part(place[1], blocks, tiles);
      first_query_ = site.value(first * tile_.rows);
      rows_ = site.value((end - first) * tile_.rows);
      emit_item(site);
    });
    const Size rows = ceil_div(tiles, max(blocks, 1)) * tile_.rows;
    return frame_
        .finish(batches * blocks,
                (rows + 2) * (keys() + lanes_) * ((query_length_ + sums_length_) / lanes_))
        .described(packs_ ? fmt::format("tiles {}x{}{}", tile_.rows, tile_.columns(),
                                        scores_.may_hide_keys() ? ", skips masked keys" : "")
                          : fmt::format("{} rows in place", tile_.rows));
  }

 private:
  Size queries() const { return extent_of(scores_.query); }
  Size keys() const { return extent_of(scores_.key); }
  kir::Type vector() const { return {Scalar::f32, lanes_}; }
  int64_t panel_bytes() const { return tile_.columns() * kWidth; }

  void reserve_scratch() {
    const int64_t rows = kMostTiles * tile_.rows;
    queries_ = frame_.scratch(rows * query_length_ * kWidth);
    sums_ = frame_.scratch(rows * sums_length_ * kWidth);
    largest_ = frame_.scratch(rows * kWidth);
    totals_ = frame_.scratch(rows * lanes_ * kWidth);
    weights_ = frame_.scratch(tile_.rows * block_keys_ * kWidth);
    factors_ = frame_.scratch(tile_.rows * kWidth);
    if (attention_.is_filled) no_value_ = frame_.zeros(sums_length_ * kWidth);
    if (!packs_) return;
    keys_ = frame_.scratch(block_keys_ * query_length_ * kWidth);
    values_ = frame_.scratch(block_keys_ * sums_length_ * kWidth);
  }

  /// The rows that fill up the last tile repeat a real one.
  void enter_row(Site& site, kir::Value row) const {
    site.bind(scores_.query, min(first_query_ + row, site.value(queries() - 1)));
  }

  /// Folds `body` over the vectors of a head, whose lanes beyond its end are masked.
  kir::Values for_vectors(const Site& site, const Size& variable, const kir::Values& initial,
                          const LoopBody& body) const {
    Site inner = Site::inside(site);
    return emit_loops(inner, std::array{Loop{variable, lanes_}}, initial, body);
  }

  /// The address of the vector of a scratch row that `site` is at.
  static kir::Value vector_in(const Site& site, kir::Value row, const Size& variable) {
    return site.address(row, DType::f32, site.run_of(variable).value().first);
  }

  /// Where the key or the value that `site` is at starts, and the type of its elements.
  std::pair<kir::Value, DType> start_of(const Site& site, const Node& product,
                                        const ProductPoint& point) {
    const Location place =
        locate(attention_.outside(product.operands[1]), ProductIndices(product, point).right);
    const DType dtype = place.source.dtype();
    return {site.address(frame_.operand(place.source), dtype, place.position), dtype};
  }
  std::pair<kir::Value, DType> key_start(const Site& site) {
    return start_of(site, *attention_.first_product, {scores_.batch, 0, {}, 0, scores_.key});
  }
  std::pair<kir::Value, DType> value_start(const Site& site) {
    return start_of(site, *attention_.last_product, {scores_.batch, 0, {}, scores_.key, 0});
  }
  /// A key beyond the last stands for that one.
  kir::Value load_key(const Site& site, kir::Value key) {
    Site at = Site::inside(site);
    at.bind(scores_.key, min(key, site.value(keys() - 1)));
    const auto [start, dtype] = key_start(at);
    return site.load(start, dtype, channel_, kir::Motion::none);
  }
  kir::Value load_value(const Site& site) {
    auto [start, dtype] = value_start(site);
    if (attention_.is_filled) start = select(scores_.is_filled_at(site), start, no_value_);
    return site.load(start, dtype, column_, kir::Motion::none);
  }

  void emit_item(const Site& site) {
    const kir::Value largest_query = start_rows(site);
    builder_.for_steps(builder_.index(0), site.value(keys()), block_keys_, [&](kir::Value first) {
      first_key_ = first;
      const kir::Value count = min(site.value(keys()) - first, block_keys_);
      kir::Value
          bound;  // on the block's products; not finite if one of them or of the values is not
      if (packs_) {
        const auto number = [](kir::Value bits) { return from_bits(largest_lane(bits)); };
        bound = scores_.product_bound(number(largest_query), number(pack_keys(site, count)));
        bound = bound + (number(pack_values(site, count)) * 0);
      }
      builder_.for_steps(
          builder_.index(0), rows_, tile_.rows,
          [&](kir::Value row) {
            const kir::Value seen =
                packs_ && scores_.may_hide_keys() ? seen_keys(site, row, count, bound) : count;
            builder_.when(seen > 0, [&] { attend(site, row, seen); });
          },
          true);
    });
    finish_rows(site);
  }

  /// Gives the largest magnitudes in the queries.
  kir::Value start_rows(const Site& site) {
    const auto start = [&](kir::Value row, const kir::Values& so_far) {
      builder_.store(offset(largest_, row, kWidth), builder_.real(Scalar::f32, -kInfinity));
      builder_.store(offset(totals_, row, lanes_ * kWidth), builder_.zero(vector()));
      for (int64_t column = 0; column < sums_length_; column += lanes_)
        builder_.store(offset(sums_of(row), column, kWidth), builder_.zero(vector()));
      Site in_row = Site::inside(site);
      enter_row(in_row, row);
      if (attention_.sink) {
        const kir::Value sink = scores_.sink_at(in_row);
        builder_.store(offset(largest_, row, kWidth), sink);
        // The product keeps a sink that is not finite from passing for a number.
        const kir::Value weight =
            select(equal(sink, -kInfinity), 0, (sink * 0) + weight_scale(site));
        builder_.store(offset(totals_, row, lanes_ * kWidth), weight);
      }
      return for_vectors(in_row, channel_, so_far, [&](Site& at, const kir::Values& largest) {
        kir::Value query = splat(scores_.query_at(at, channel_), lanes_);
        if (at.mask()) query = select(at.mask(), query, 0);
        builder_.store(vector_in(at, query_of(row), channel_), query);
        return kir::Values{max(largest[0], magnitude_bits(query))};
      });
    };
    return builder_.for_loop(builder_.index(0), rows_, 1, {builder_.zero({Scalar::i32, lanes_})},
                             start, true)[0];
  }

  kir::Value query_of(kir::Value row) const {
    return offset(queries_, row, query_length_ * kWidth);
  }
  kir::Value sums_of(kir::Value row) const { return offset(sums_, row, sums_length_ * kWidth); }

  /// As `[panel, channel, key]`. Gives the largest magnitudes.
  kir::Value pack_keys(const Site& site, kir::Value count) {
    const auto pack = [&](kir::Value key, const kir::Values& so_far) {
      const kir::Value within = key & (tile_.columns() - 1);
      const kir::Value panel =
          offset(offset(keys_, key - within, query_length_ * kWidth), within, kWidth);
      return for_vectors(site, channel_, so_far, [&](Site& at, kir::Values largest) {
        kir::Values square;
        for (int i = 0; i < lanes_; ++i) {
          square.push_back(load_key(at, first_key_ + key + i));
          largest[0] = max(largest[0], magnitude_bits(square.back()));
        }
        const kir::Value channel = at.value(at.run_of(channel_).value().first);
        store_transposed(square, offset(panel, channel, panel_bytes()), panel_bytes());
        return largest;
      });
    };
    return builder_.for_loop(builder_.index(0), (count + (tile_.columns() - 1)) & -tile_.columns(),
                             lanes_, {builder_.zero({Scalar::i32, lanes_})}, pack, true)[0];
  }

  /// As `[panel, key, column]`. Gives the largest magnitudes.
  kir::Value pack_values(const Site& site, kir::Value count) {
    const auto pack = [&](kir::Value key, kir::Values largest) {
      Site in_key = Site::inside(site);
      in_key.bind(scores_.key, first_key_ + key);
      for (int64_t column = 0; column < sums_length_; column += lanes_) {
        const kir::Value value = values_from(in_key, column);
        const int64_t within = column % tile_.columns();
        const kir::Value panel =
            offset(values_, ((column - within) * block_keys_) + within, kWidth);
        builder_.store(offset(panel, key, panel_bytes()), value);
        largest[0] = max(largest[0], magnitude_bits(value));
      }
      return largest;
    };
    return builder_.for_loop(builder_.index(0), count, 1, {builder_.zero({Scalar::i32, lanes_})},
                             pack, true)[0];
  }

  /// One vector of the value that `site` is at, with zeros beyond its end.
  kir::Value values_from(const Site& site, int64_t column) {
    const int64_t left = extent_of(column_).constant() - column;
    if (left <= 0) return builder_.zero(vector());
    Site at = Site::inside(site);
    at.spread(column_, column, lanes_, left < lanes_ ? builder_.index(left) : kir::Value());
    return load_value(at);
  }

  /// How many keys of the block remain without those at its end that no row of the tile sees.
  kir::Value seen_keys(const Site& site, kir::Value first_row, kir::Value count, kir::Value bound) {
    const auto raise = [&](kir::Value number, const kir::Values& seen) {
      // Under a causal mask the last row sees the most, and spares the others their search.
      const kir::Value row = first_row + (tile_.rows - 1) - number;
      const auto search = [&] {
        Site in_row = Site::inside(site);
        enter_row(in_row, row);
        const kir::Value largest = builder_.load({Scalar::f32}, offset(largest_, row, kWidth));
        return kir::Values{end_of_seen(scores_, in_row,
                                       {first_key_, first_key_ + seen[0], first_key_ + count},
                                       static_cast<int>(tile_.columns()), bound, largest) -
                           first_key_};
      };
      return builder_.branch(seen[0] < count, search, [&] { return kir::Values(seen); });
    };
    return builder_.for_loop(builder_.index(0), builder_.index(tile_.rows), 1,
                             {select(bound < kInfinity, 0, count)}, raise, true)[0];
  }

  /// Takes a tile of rows through the first `count` keys of the block.
  void attend(const Site& site, kir::Value first_row, kir::Value count) {
    if (packs_) {
      multiply_by_panels(first_row, count);
    } else {
      multiply_in_place(site, first_row, count);
    }
    // In two loops, so that one row's largest score is found while the next row is worked on.
    for (const auto step : {&AttentionSchedule::score_row, &AttentionSchedule::weigh_row}) {
      builder_.for_each(builder_.index(0), builder_.index(tile_.rows), [&](kir::Value below) {
        (this->*step)(site, first_row + below, below, count);
      });
    }
    if (packs_) {
      builder_.for_steps(
          builder_.index(0), builder_.index(sums_length_), tile_.columns(),
          [&](kir::Value column) {
            const kir::Value panel = offset(values_, column, block_keys_ * kWidth);
            add_values(tile_, offset(sums_of(first_row), column, kWidth), count,
                       [&](kir::Value key, int i) {
                         return builder_.load(vector(), offset(offset(panel, key, panel_bytes()), i,
                                                               lanes_ * kWidth));
                       });
          },
          true);
      return;
    }
    const int64_t vectors = ceil_div(extent_of(column_), lanes_).constant();
    const int64_t most = tile_.rows == 1 ? kMostVectors : most_vectors_;
    for (int64_t first = 0; first < vectors; first += most) {
      const Tile tile{tile_.rows, static_cast<int>(std::min(vectors - first, most)), lanes_};
      add_values(tile, offset(sums_of(first_row), first, lanes_ * kWidth), count,
                 [&](kir::Value key, int i) {
                   if ((first + i) * lanes_ * kWidth % kCacheLine == 0)
                     fetch(site, key + block_keys_, false, (first + i) * lanes_);
                   Site at = Site::inside(site);
                   at.bind(scores_.key, first_key_ + key);
                   return values_from(at, (first + i) * lanes_);
                 });
    }
  }

  void multiply_by_panels(kir::Value first_row, kir::Value count) {
    builder_.for_steps(
        builder_.index(0), count, tile_.columns(),
        [&](kir::Value key) {
          const kir::Value panel = offset(keys_, key, query_length_ * kWidth);
          const auto step = [&](kir::Value channel, const kir::Values& sums) {
            const kir::Value query = offset(query_of(first_row), channel, kWidth);
            const kir::Value keys = offset(panel, channel, panel_bytes());
            return tile_.step(
                sums,
                [&](int row) {
                  return builder_.load({Scalar::f32}, offset(query, row, query_length_ * kWidth));
                },
                [&](int i) { return builder_.load(vector(), offset(keys, i, lanes_ * kWidth)); });
          };
          tile_.store(
              builder_.for_loop(builder_.index(0), builder_.index(extent_of(channel_).constant()),
                                1, tile_.zeros(builder_, Scalar::f32), step, true),
              offset(weights_, key, kWidth), block_keys_);
        },
        true);
  }

  /// Each key's products lie along the lanes of a vector of its own, until those are transposed.
  void multiply_in_place(const Site& site, kir::Value row, kir::Value count) {
    builder_.for_steps(
        builder_.index(0), count, lanes_,
        [&](kir::Value key) {
          const Tile tile{tile_.rows, std::min(tile_.rows == 1 ? kMostVectors : 4, lanes_), lanes_};
          std::vector<kir::Values> parts(tile.rows);
          for (int first = 0; first < lanes_; first += tile.vectors) {
            for (int i = 0; i < tile.vectors; ++i) {
              for (int64_t column = 0; column < extent_of(column_).constant();
                   column += kCacheLine / kWidth)
                fetch(site, key + (first + i), true, column);
            }
            const auto step = [&](Site& at, kir::Values sums) {
              kir::Values queries;
              for (int below = 0; below < tile.rows; ++below)
                queries.push_back(
                    builder_.load(vector(), vector_in(at, query_of(row + below), channel_)));
              for (int i = 0; i < tile.vectors; ++i) {
                const kir::Value part = load_key(at, first_key_ + key + (first + i));
                for (int below = 0; below < tile.rows; ++below) {
                  kir::Value& sum = sums[(below * tile.vectors) + i];
                  sum = mul_add(queries[below], part, sum);
                }
              }
              return sums;
            };
            const kir::Values sums =
                for_vectors(site, channel_, tile.zeros(builder_, Scalar::f32), step);
            for (size_t i = 0; i < sums.size(); ++i) parts[i / tile.vectors].push_back(sums[i]);
          }
          for (int below = 0; below < tile.rows; ++below) {
            builder_.store(offset(weights_, key + (below * block_keys_), kWidth),
                           totals_of_lanes(std::move(parts[below])));
          }
        },
        true);
  }

  /// A cache lies in main memory. So reading a key fetches its value, and reading that fetches the
  /// key a block further on, a line at a time.
  void fetch(const Site& site, kir::Value key, bool is_value, const Size& position) {
    Site ahead = Site::inside(site);
    ahead.bind(scores_.key, first_key_ + key);
    const auto [start, dtype] = is_value ? value_start(ahead) : key_start(ahead);
    builder_.prefetch(ahead.address(start, dtype, position));
  }

  /// Turns the row's products into scores, and raises its largest score.
  void score_row(const Site& site, kir::Value row, kir::Value below, kir::Value count) {
    const auto lanes = static_cast<int>(tile_.columns());
    const kir::Value scores =
        offset(offset(weights_, below, block_keys_ * kWidth), -first_key_, kWidth);
    const kir::Value earlier = builder_.load({Scalar::f32}, offset(largest_, row, kWidth));
    Site in_row = Site::inside(site);
    enter_row(in_row, row);
    const kir::Values largest =
        emit_trips(in_row, {scores_.key, lanes}, first_key_ / lanes,
                   (first_key_ + count + (lanes - 1)) / lanes, {splat(earlier, lanes)},
                   [&](Site& at, const kir::Values& so_far) {
                     const kir::Value address = vector_in(at, scores, scores_.key);
                     kir::Value score =
                         splat(scores_.at(at, builder_.load({Scalar::f32, lanes}, address)), lanes);
                     if (at.mask()) score = select(at.mask(), score, -kInfinity);
                     builder_.store(address, score);
                     // A NaN is passed over here, and reaches the result through its weight.
                     return kir::Values{max(so_far[0], score)};
                   });
    builder_.store(offset(largest_, row, kWidth), largest_lane(largest[0]));
    builder_.store(offset(factors_, below, kWidth), earlier);
  }

  /// A power of two on all weights keeps their sums from overflowing, and cancels at the end.
  kir::Value weight_scale(const Site& site) const {
    constexpr int64_t kExponentBits = 0x7F800000;
    const kir::Value share = 1 / convert(site.value(max(keys(), 1)), Scalar::f32);
    return bitcast(bitcast(share, Scalar::i32) & kExponentBits, Scalar::f32);
  }

  /// Turns its scores into weights, and notes the factor by which the earlier ones shrink.
  void weigh_row(const Site& site, kir::Value row, kir::Value below, kir::Value count) {
    const kir::Value largest = builder_.load({Scalar::f32}, offset(largest_, row, kWidth));
    const kir::Value shift = select(equal(largest, -kInfinity), 0, largest);
    const kir::Value earlier = builder_.load({Scalar::f32}, offset(factors_, below, kWidth));
    const kir::Value factor = exp(earlier - shift);
    builder_.store(offset(factors_, below, kWidth), factor);
    const kir::Value scale = weight_scale(site);
    const kir::Value scores = offset(weights_, below, block_keys_ * kWidth);
    const auto weigh = [&](kir::Value key, kir::Values total) {
      kir::Values weights(tile_.vectors);
      builder_.interleave(tile_.vectors, [&](int64_t i) {
        const kir::Value address = offset(offset(scores, key, kWidth), i, lanes_ * kWidth);
        weights[i] = exp(builder_.load(vector(), address) - shift) * scale;
        builder_.store(address, weights[i]);
      });
      return kir::Values{total[0] +
                         std::accumulate(weights.begin() + 1, weights.end(), weights[0])};
    };
    const kir::Value added = builder_.for_loop(builder_.index(0), count, tile_.columns(),
                                               {builder_.zero(vector())}, weigh, true)[0];
    const kir::Value total = offset(totals_, row, lanes_ * kWidth);
    builder_.store(total, mul_add(builder_.load(vector(), total), factor, added));
  }

  /// `load` gives a vector of a key's value.
  void add_values(const Tile& tile, kir::Value sums, kir::Value count,
                  const std::function<kir::Value(kir::Value, int)>& load) {
    const auto step = [&](kir::Value key, const kir::Values& so_far) {
      const kir::Value weights = offset(weights_, key, kWidth);
      return tile.step(
          so_far,
          [&](int row) {
            return builder_.load({Scalar::f32}, offset(weights, row, block_keys_ * kWidth));
          },
          [&](int i) { return load(key, i); });
    };
    const kir::Values added = builder_.for_loop(builder_.index(0), count, 1,
                                                tile.zeros(builder_, Scalar::f32), step, true);
    for (int row = 0; row < tile.rows; ++row) {
      const kir::Value factor = builder_.load({Scalar::f32}, offset(factors_, row, kWidth));
      for (int i = 0; i < tile.vectors; ++i) {
        const kir::Value address = offset(sums, (row * sums_length_) + (i * lanes_), kWidth);
        builder_.store(address, mul_add(builder_.load(vector(), address), factor,
                                        added[(row * tile.vectors) + i]));
      }
    }
  }

  void finish_rows(const Site& site) {
    const ProductPoint point = {scores_.batch, scores_.query, {}, 0, column_};
    Epilogue epilogue(frame_.fusion(), attention_.node,
                      ProductIndices(*attention_.last_product, point).result,
                      {scores_.batch, scores_.query, column_});
    const UndefinedRows undefined = attention_.undefined_rows;
    builder_.for_each(
        builder_.index(0), min(rows_, site.value(queries()) - first_query_), [&](kir::Value row) {
          const kir::Value total =
              sum_of_lanes(builder_.load(vector(), offset(totals_, row, lanes_ * kWidth)));
          const kir::Value has_no_weights =
              undefined == UndefinedRows::stay ? ~site.holds({keys() - 1}) : equal(total, 0);
          const kir::Value factor = select(has_no_weights, 0, 1 / total);
          Site in_row = Site::inside(site);
          in_row.bind(scores_.query, first_query_ + row);
          for_vectors(in_row, column_, {}, [&](Site& at, const kir::Values&) {
            const kir::Value mean = kir::rounded(
                attention_.node.type().dtype,
                builder_.load(vector(), vector_in(at, sums_of(row), column_)) * factor);
            epilogue.emit(at,
                          undefined == UndefinedRows::zero ? select(is_nan(total), 0, mean) : mean);
            return kir::Values();
          });
        });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  AttentionScores scores_;
  const Attention& attention_;
  bool packs_;
  int lanes_;
  Tile tile_;
  int most_vectors_;  // of a value, that a tile of several rows takes at a time
  int64_t block_keys_;
  Size channel_;  // of a query and a key
  Size column_;   // of a value
  // Those two sizes in scratch memory.
  int64_t query_length_;
  int64_t sums_length_;

  // Scratch memory, by row of the item.
  kir::Value queries_;
  kir::Value sums_;
  kir::Value largest_;
  kir::Value totals_;  // of the weights, as a vector
  // By row of the tile.
  kir::Value weights_;  // first the products, and then the scores
  kir::Value factors_;  // first the largest score before this block
  kir::Value no_value_;
  // The block's panels.
  kir::Value keys_;
  kir::Value values_;

  // Of the item and the block being written. The rows are whole tiles.
  kir::Value first_query_;
  kir::Value rows_;
  kir::Value first_key_;
};

}  // namespace

Kernels schedule_attention(const Node& fusion, const Node& composite, const HostTarget& target) {
  const Size queries = ProductShape(*Attention(composite).first_product).row_count();
  const bool are_few = provably_le(queries, kFewQueries);
  Kernels kernels;
  if (!are_few && !provably_lt(kFewQueries, queries)) {
    kernels.push_back(AttentionSchedule(fusion, composite, target, false).emit());
    kernels.back().call.conditions = {kFewQueries - queries};
  }
  kernels.push_back(AttentionSchedule(fusion, composite, target, !are_few).emit());
  return kernels;
}

}  // namespace brz
