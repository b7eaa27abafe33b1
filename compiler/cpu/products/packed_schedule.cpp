// A work item is one panel of packed weights for one block of rows.
//
// A few rows wait for memory, so they multiply each weight as it is decoded. For many, a stretch of
// the panel is first decoded into scratch memory. Rows of bytes meet the codes as they are.
#include <algorithm>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/products/integer_products.h"
#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/packed_weights.h"
#include "formulas/numbers/blocks.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int64_t kWidth = sizeof(float);
/// So many rows multiply weights as they are decoded, this many at a time.
constexpr int64_t kFewRows = 8;
constexpr int kRowsTogether = 4;
/// The rows of a block share the work of decoding.
constexpr int64_t kBlockTiles = 32;
constexpr int64_t kFewestTiles = 8;
constexpr int64_t kDecodedBytes = 64 << 10;
/// How far ahead of its use a panel is fetched. The next one follows it in memory.
constexpr int64_t kFetchAhead = 2048;

enum class Rows : uint8_t { one, few, many };

class PackedSchedule {
 public:
  PackedSchedule(const Node& fusion, const Node& product, const HostTarget& target, Rows rows)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        elements_(frame_.region()),
        target_(target),
        product_(product),
        dot_(geometry_of(product)),
        weights_(under_views(dot_.operands[1])),
        kind_(rows),
        is_rounded_(product.integer("is_rounded") != 0),
        bits_(product.integer("bits")),
        tile_(packed_tile(target)),
        rows_(ProductShape(dot_).row_count()),
        row_(frame_.fresh_index(rows_)),
        column_(frame_.fresh_index(dot_.type().shape.back())),
        panel_(frame_.fresh_index(floor_div(weights_.dim(0), tile_.columns()))),
        span_(frame_.fresh_index(floor_div(weights_.dim(1), span_length()))),
        epilogue_(fusion, product, at(0).result, {row_, column_}) {
    elements_.enter(product);
  }

  Kernel emit() {
    const Size tiles = ceil_div(rows_, tile_.rows);
    const Size wanted = ceil_div(2 * KernelFrame::threads(), extent_of(panel_));
    const Size blocks = kind_ != Rows::many ? Size(1)
                                            : max(ceil_div(tiles, kBlockTiles),
                                                  min(wanted, floor_div(tiles, kFewestTiles)));
    sums_ = frame_.scratch((kBlockTiles + 1) * tile_.rows * panel_bytes());
    if (kind_ == Rows::many && !is_rounded_) decoded_ = frame_.scratch(kDecodedBytes);
    for_each_item(Site(frame_), {blocks, extent_of(panel_)}, [&](Site& site, const Index& place) {
      site.bind(panel_, site.value(place[1]));
      const auto [first, end] = even_part(place[0], blocks, tiles);
      first_row_ = site.value(kind_ == Rows::many ? first * tile_.rows : 0);
      end_row_ = site.value(kind_ == Rows::one ? 1 : min(end * tile_.rows, rows_));
      if (is_rounded_) {
        multiply_bytes(site);
      } else if (kind_ == Rows::many) {
        multiply_decoded(site);
      } else {
        multiply_while_decoding(site);
      }
    });
    const Size rows = kind_ == Rows::one ? 1 : ceil_div(rows_, max(blocks, 1));
    const Size cost = floor_div((rows + 3) * weights_.dim(1), is_rounded_ ? 3 : 1);
    const char* how = kind_ == Rows::many && !is_rounded_ ? "decoded by panel" : "read in place";
    return frame_.finish(blocks * extent_of(panel_), cost + rows * epilogue_.operations())
        .described(
            fmt::format("{}-bit weights {}{}", bits_, how, is_rounded_ ? ", rows of bytes" : ""));
  }

 private:
  int64_t span_length() const { return product_.integer("span"); }
  int64_t panel_bytes() const { return tile_.columns() * kWidth; }
  kir::Type vector() const { return {Scalar::f32, tile_.lanes}; }
  ProductIndices at(const Size& depth) const { return {dot_, {0, row_, {}, depth, column_}}; }
  kir::Value sums_of(kir::Value row) const {
    return offset(sums_, row - first_row_, panel_bytes());
  }

  kir::Value address_in(const Site& site, size_t operand, const Index& index) {
    const Location place = locate(product_.operands[operand], index);
    return site.address(frame_.operand(place.source), place.source.dtype(), place.position);
  }

  kir::Value codes_at(const Site& site, const Size& panel, const Size& depth) {
    const Size step = bits_ < 16 ? floor_div(depth, codes_per_step(bits_)) : depth;
    return address_in(site, is_rounded_ ? 3 : 1, {panel, step, 0});
  }

  int64_t code_bytes(int64_t depth) const { return depth * tile_.columns() * bits_ / 8; }

  void fetch_ahead(const Site& site, const Size& depth, int64_t length) {
    const kir::Value codes = codes_at(site, panel_, depth);
    for (int64_t line = 0; line < code_bytes(length); line += kCacheLine)
      builder_.prefetch(offset(codes, kFetchAhead + line, 1));
  }

  /// One vector of the panel, of the weights or of a value of their shape.
  kir::Value vector_of(const Site& site, Value value, int number, const Size& depth) {
    Site here = Site::inside(site);
    const Size within = frame_.fresh_index(tile_.columns());
    here.spread(within, int64_t{number} * tile_.lanes, tile_.lanes);
    const Index index = {(panel_ * tile_.columns()) + within, depth};
    for (const auto& node : product_.regions.front().nodes) {
      if (node->op == Op::gather)
        here.remember(node->result(), std::nullopt, level(here, *node, index));
    }
    return splat(elements_.compute(here, value, index), tile_.lanes);
  }

  /// From a table of 16, which fits the registers.
  kir::Value level(Site& site, const Node& lookup, const Index& index) {
    const kir::Value codes = splat(elements_.compute(site, lookup.operands[1], index), tile_.lanes);
    const size_t operand = parameter_position(product_.regions.front(), lookup.operands[0]).value();
    const kir::Value table = address_in(site, operand, {0});
    if (!target_.is_x86() || tile_.lanes < 8) return builder_.gather(Scalar::f32, table, codes);
    const auto among = [&](int64_t first) {
      const kir::Value levels =
          builder_.load(vector(), offset(table, first, kWidth), kir::Motion::anywhere);
      const char* name =
          tile_.lanes == 8 ? "llvm.x86.avx2.permps" : "llvm.x86.avx512.permvar.sf.512";
      return builder_.intrinsic(name, {vector()}, {levels, codes}).front();
    };
    return tile_.lanes == 8 ? select((codes << 28) < 0, among(8), among(0)) : among(0);
  }

  using Step = std::function<kir::Values(const Site&, const Size& depth, kir::Values)>;

  /// Folds `step` over those spans, `length` of the depth at a time.
  kir::Values for_steps(const Site& site, kir::Value first, kir::Value end, int64_t length,
                        const kir::Values& initial, const Step& step) {
    const auto in_span = [&](kir::Value number, const kir::Values& carried) {
      Site inner = Site::inside(site);
      inner.bind(span_, number);
      const Size within = frame_.fresh_index(span_length() / length);
      const auto body = [&](Site& here, const kir::Values& values) {
        return step(here, (span_ * span_length()) + (within * length), values);
      };
      if (within.is_constant()) return body(inner, carried);
      return emit_loops(inner, std::array{Loop{.variable = within, .is_unrolled = is_rounded_}},
                        carried, body);
    };
    return builder_.for_loop(first, end, 1, initial, in_span, true);
  }

  kir::Values for_all_steps(const Site& site, int64_t length, const kir::Values& initial,
                            const Step& step) {
    return for_steps(site, builder_.index(0), site.value(extent_of(span_)), length, initial, step);
  }

  /// Those past the block's end repeat its last.
  kir::Values row_starts(const Site& site, kir::Value first, int count) {
    kir::Values starts;
    for (int below = 0; below < count; ++below) {
      Site in_row = Site::inside(site);
      in_row.bind(row_, min(first + below, end_row_ - 1));
      starts.push_back(address_in(in_row, 0, at(0).left.index));
    }
    return starts;
  }

  void multiply_while_decoding(const Site& site) {
    const Tile tile{kind_ == Rows::one ? 1 : kRowsTogether, tile_.vectors, tile_.lanes};
    // One row takes turns among two sets of sums, or each would wait for the one before.
    const auto sets = static_cast<size_t>(kind_ == Rows::one ? 2 : 1);
    const auto count = static_cast<int64_t>(tile.rows) * tile.vectors;
    const int64_t length = codes_per_step(bits_);
    const auto multiply_rows = [&](kir::Value first) {
      const kir::Values starts = row_starts(site, first, tile.rows);
      const auto multiply = [&](const Site& here, const Size& depth, kir::Values sums) {
        fetch_ahead(here, depth, length);
        for (int64_t i = 0; i < length; ++i) {
          const kir::Values next = tile.step(
              {sums.begin(), sums.begin() + count},
              [&](int row) {
                return builder_.load({Scalar::f32},
                                     here.address(starts[row], DType::f32, depth + i));
              },
              [&](int number) { return vector_of(here, weights_, number, depth + i); });
          sums.erase(sums.begin(), sums.begin() + count);
          sums.insert(sums.end(), next.begin(), next.end());
        }
        return sums;
      };
      kir::Values sums =
          for_all_steps(site, length, kir::Values(sets * count, builder_.zero(vector())), multiply);
      for (int64_t i = count; i < std::ssize(sums); ++i)
        sums[i - count] = sums[i - count] + sums[i];
      sums.resize(count);
      tile.store(sums, sums_of(first), tile.columns());
    };
    builder_.for_steps(first_row_, end_row_, tile.rows, multiply_rows);
    finish_rows(site, first_row_, end_row_);
  }

  /// A long depth takes several passes, each of which adds to the sums of the one before.
  void multiply_decoded(const Site& site) {
    const Size spans = extent_of(span_);
    const Size passes = ceil_div(spans, kDecodedBytes / panel_bytes() / span_length());
    const Size pass = frame_.fresh_index(passes);
    site.for_each(pass, [&](Site& inner) {
      const auto [first_span, end_span] = even_part(pass, passes, spans);
      const kir::Value first = inner.value(first_span * span_length());
      const kir::Value end = inner.value(end_span * span_length());
      const kir::Value decoded = offset(decoded_, -first, panel_bytes());
      decode(inner, inner.value(first_span), inner.value(end_span), decoded);

      // Each tile fetches a part of the codes that come next.
      const kir::Value tiles = (end_row_ - first_row_ + (tile_.rows - 1)) / tile_.rows;
      const kir::Value share = (((end - first) * code_bytes(1)) + tiles - 1) / tiles;
      const auto next_tile = [&](const kir::Values& carried) {
        const kir::Value row = carried[0];
        builder_.for_steps(builder_.index(0), share, kCacheLine, [&](kir::Value line) {
          builder_.prefetch(offset(carried[1], line, 1));
        });
        const auto run = [&](int height) {
          multiply_tile(inner, {height, tile_.vectors, tile_.lanes}, row, {first, end}, decoded,
                        passes != 1);
          return kir::Values{min(row + height, end_row_)};
        };
        // Two low tiles take less time than a whole one and a low one.
        const kir::Value left = end_row_ - row;
        const int low = tile_.free_rows();
        const kir::Value after =
            builder_.branch((left <= low) | ((left > tile_.rows) & (left <= 2 * low)),
                            [&] { return run(low); }, [&] { return run(tile_.rows); })[0];
        builder_.when(inner.holds({pass + 1 - passes}), [&] { finish_rows(site, row, after); });
        return kir::Values{after < end_row_, after, offset(carried[1], share, 1)};
      };
      builder_.while_loop(first_row_ < end_row_,
                          {first_row_, codes_at(inner, panel_, end_span * span_length())},
                          next_tile);
    });
  }

  void decode(const Site& site, kir::Value first_span, kir::Value end_span, kir::Value decoded) {
    const int64_t length = codes_per_step(bits_);
    for_steps(site, first_span, end_span, length, {},
              [&](const Site& here, const Size& depth, const kir::Values&) {
                for (int64_t i = 0; i < length; ++i) {
                  for (int number = 0; number < tile_.vectors; ++number) {
                    const Size place =
                        ((depth + i) * tile_.columns()) + (int64_t{number} * tile_.lanes);
                    builder_.store(here.address(decoded, DType::f32, place),
                                   vector_of(here, weights_, number, depth + i));
                  }
                }
                return kir::Values();
              });
  }

  void multiply_tile(const Site& site, const Tile& tile, kir::Value row,
                     std::pair<kir::Value, kir::Value> depths, kir::Value decoded,
                     bool has_passes) {
    const kir::Values starts = row_starts(site, row, tile.rows);
    kir::Values initial = tile.zeros(builder_, Scalar::f32);
    const auto count = std::ssize(initial);
    initial.push_back(offset(decoded, depths.first, panel_bytes()));
    const auto step = [&](kir::Value depth, const kir::Values& carried) {
      kir::Values next = tile.step(
          {carried.begin(), carried.begin() + count},
          [&](int below) {
            return builder_.load({Scalar::f32}, offset(starts[below], depth, kWidth));
          },
          [&](int number) {
            return builder_.load(vector(), offset(carried.back(), number, tile.lanes * kWidth));
          });
      next.push_back(offset(carried.back(), 1, panel_bytes()));
      return next;
    };
    kir::Values sums = builder_.for_loop(depths.first, depths.second, 1, initial, step, true);
    sums.resize(count);
    for (int64_t i = 0; has_passes && i < count; ++i) {
      const kir::Value earlier =
          builder_.load(vector(), offset(sums_of(row), i, tile.lanes * kWidth));
      sums[i] = sums[i] + select(depths.first > 0, earlier, 0);
    }
    tile.store(sums, sums_of(row), tile.columns());
  }

  /// The codes of a group stay in registers while all rows pass. Only one row keeps its sums there.
  void multiply_bytes(const Site& site) {
    const Tile one_row{1, tile_.vectors, tile_.lanes};
    const kir::Values zeros = one_row.zeros(builder_, Scalar::f32);
    if (kind_ == Rows::one) {
      const auto step = [&](const Site& here, const Size& depth, kir::Values sums) {
        return add_group(here, load_group(here, depth), depth, first_row_, std::move(sums));
      };
      one_row.store(for_all_steps(site, kRoundedGroup, zeros, step), sums_, 0);
    } else {
      builder_.for_each(first_row_, end_row_,
                        [&](kir::Value row) { one_row.store(zeros, sums_of(row), 0); });
      for_all_steps(
          site, kRoundedGroup, {}, [&](const Site& here, const Size& depth, const kir::Values&) {
            const std::vector<Codes> codes = load_group(here, depth);
            builder_.for_steps(
                first_row_, end_row_, 1,
                [&](kir::Value row) {
                  kir::Values sums;
                  for (int number = 0; number < tile_.vectors; ++number)
                    sums.push_back(builder_.load(
                        vector(), offset(sums_of(row), number, tile_.lanes * kWidth)));
                  one_row.store(add_group(here, codes, depth, row, sums), sums_of(row), 0);
                },
                true);
            return kir::Values();
          });
    }
    finish_rows(site, first_row_, end_row_);
  }

  /// Of one vector of columns, in one group.
  struct Codes {
    kir::Values bytes;  // four steps in depth to a lane
    kir::Value minus_zero;
    kir::Value scale;
  };

  std::vector<Codes> load_group(const Site& site, const Size& depth) {
    constexpr int64_t kEachByte = 0x01010101;
    fetch_ahead(site, depth, kRoundedGroup);
    const Value zero = weights_.node->operands[0].node->operands[1];
    std::vector<Codes> group;
    for (int number = 0; number < tile_.vectors; ++number) {
      Codes& codes =
          group.emplace_back(Codes{{},
                                   -vector_of(site, zero, number, depth),
                                   vector_of(site, weights_.node->operands[1], number, depth)});
      for (int64_t within = 0; within < kRoundedGroup; within += 4) {
        const kir::Value row = codes_at(site, panel_, depth + within);
        const kir::Value words =
            builder_.load({Scalar::i32, tile_.lanes}, offset(row, number, tile_.lanes * kWidth),
                          kir::Motion::reuse);
        const int64_t shift = within % codes_per_step(bits_) / 4 * bits_;
        codes.bytes.push_back((words >> shift) & (kEachByte * ((1 << bits_) - 1)));
      }
    }
    return group;
  }

  kir::Values add_group(const Site& site, const std::vector<Codes>& group, const Size& depth,
                        kir::Value row, kir::Values sums) {
    Site in_row = Site::inside(site);
    in_row.bind(row_, row);
    const Size number = floor_div(depth, kRoundedGroup);
    const auto spread = [&](Scalar scalar, size_t operand, const Index& index) {
      return splat(builder_.load({scalar}, address_in(in_row, operand, index)), tile_.lanes);
    };
    // Step by step for all vectors, which takes the fewest registers.
    kir::Values products(sums.size());
    for (int64_t step = 0; step < kRoundedGroup / 4; ++step) {
      const kir::Value bytes = spread(Scalar::i32, 0, {number, row_, 4 * step});
      for (size_t i = 0; i < sums.size(); ++i)
        products[i] = add_small_products(group[i].bytes[step], bytes, products[i], target_);
    }
    for (kir::Value& sum : products) sum = convert(widened_sums(sum, target_), Scalar::f32);
    const kir::Value step = spread(Scalar::f32, 1, {number, row_});
    const kir::Value total = spread(Scalar::f32, 2, {number, row_});
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] =
          mul_add(mul_add(products[i], step, group[i].minus_zero * total), group[i].scale, sums[i]);
    return sums;
  }

  void finish_rows(const Site& site, kir::Value first, kir::Value end) {
    epilogue_.emit_panel(site, tile_, column_, panel_ * tile_.columns(), [&](const auto& visit) {
      const int together = kind_ == Rows::many ? visit.rows_at_once : 1;
      builder_.for_steps(first, end, together, [&](kir::Value top) {
        builder_.interleave(together, [&](int64_t below) {
          // Past the end, the last row is done twice.
          const kir::Value row = below == 0 ? top : min(top + below, end - 1);
          Site in_row = Site::inside(site);
          in_row.bind(row_, row);
          visit(in_row, sums_of(row));
        });
      });
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  Elements elements_;
  const HostTarget& target_;
  const Node& product_;
  const Node& dot_;
  Value weights_;  // [columns, depth], in whole panels and spans
  Rows kind_;
  bool is_rounded_;
  int64_t bits_;
  Tile tile_;
  Size rows_;
  // The loop variables.
  Size row_;
  Size column_;
  Size panel_;
  Size span_;
  Epilogue epilogue_;

  kir::Value sums_;
  kir::Value decoded_;
  // Of the item being written.
  kir::Value first_row_;
  kir::Value end_row_;
};

}  // namespace

Kernels schedule_packed_product(const Node& fusion, const Node& product, const HostTarget& target) {
  const Size rows = ProductShape(geometry_of(product)).row_count();
  Kernels kernels;
  // Whether the case takes all sizes, so that no other is needed.
  const auto add_case = [&](Rows kind, const Shape& conditions) {
    if (std::ranges::any_of(conditions, [](const Size& slack) { return provably_lt(slack, 0); }))
      return false;
    kernels.push_back(PackedSchedule(fusion, product, target, kind).emit());
    if (std::ranges::all_of(conditions, provably_nonnegative)) return true;
    kernels.back().call.conditions = conditions;
    return false;
  };
  if (add_case(Rows::one, {rows - 1, 1 - rows})) return kernels;
  if (product.integer("is_rounded") == 0 && add_case(Rows::few, {kFewRows - rows})) return kernels;
  add_case(Rows::many, {});
  return kernels;
}

}  // namespace brz
