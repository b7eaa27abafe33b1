// A work item is one panel of columns for one block of rows. Its sums are made a register tile at a
// time, and left in scratch memory, from where a small loop runs the epilogue on them.
#include <algorithm>
#include <numeric>

#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/products/integer_products.h"
#include "compiler/cpu/products/left_rows.h"
#include "compiler/cpu/products/panel_copy.h"
#include "compiler/cpu/products/winograd.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

using kir::Scalar;

/// A kernel gets at least this many work items if it can, so that threads share it evenly.
constexpr int64_t kWantedItems = 64;
/// The rows of a block that meets all panels in turn: so few that its results stay in the cache.
constexpr int64_t kShortBlockRows = 64;

/// Up to this many rows, a panel that must be copied meets all of them at once.
constexpr int64_t kRowsForOneCopy = 1024;

/// With fewer tiles in a block, starting it would take a noticeable time.
constexpr int64_t kFewestTiles = 4;
/// One row in this many is not worth saving.
constexpr int64_t kNegligibleShare = 64;

kir::Value divide(kir::Operand a, kir::Operand b) {
  return binary(kir::Opcode::unsigned_div, a, b);
}

class ProductSchedule {
 public:
  ProductSchedule(const Node& fusion, const Node& product, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        product_(product),
        target_(target),
        in_(frame_, product),
        left_rows_(frame_, in_),
        rows_(in_.shape.row_count()),
        tile_(product.op == Op::winograd ? WinogradPlan::of(product).tile
                                         : choose_tile(product, target)),
        scalar_(kir::memory_scalar(product.type().dtype)),
        width_(byte_width(product.type().dtype)),
        operand_dtype_(product.operands[0].dtype()),
        panel_(frame_.fresh_index(ceil_div(in_.shape.columns, tile_.columns()))),
        epilogue_(fusion, product, in_.result, {in_.batch, in_.row, in_.column}) {
    // Whole panels may be read without masks if they are whole rows of what is stored.
    const Size lane = frame_.fresh_index(tile_.columns());
    const Size start = with(in_.right.position, in_.column, panel_ * tile_.columns() + lane) - lane;
    right_is_packed_ = in_.per_step > 1 || (in_.right.source.rank() > 0 &&
                                            in_.right.source.dim(-1) == tile_.columns() &&
                                            mod(start, tile_.columns()) == 0);
    left_is_far_ = bytes_of(product.operands[0]) > target.l2_bytes / 2;
    result_is_far_ = bytes_of(product.result()) > target.l2_bytes / 2;
    choose_passes();
  }

  Kernel emit() {
    const Size blocks = choose_blocks();
    reserve_scratch();
    const Size panels = extent_of(panel_);
    const Shape counts = {extent_of(in_.batch), panels * blocks};
    const Size item = frame_.fresh_index(element_count(counts) + 1);
    const Index place = delinearize(item, counts);
    const auto block_of = [&](kir::Value position) {
      Site site(frame_);
      site.bind(item, position);
      const kir::Value by_panels = site.holds({panel_preference()});
      const auto part = [&](size_t axis) {
        if (builder_.known(by_panels) == 1)
          return site.value(delinearize(place[1], {panels, blocks})[axis]);
        const kir::Value by_blocks = site.value(delinearize(place[1], {blocks, panels})[1 - axis]);
        if (builder_.known(by_panels) == 0) return by_blocks;
        return select(by_panels, site.value(delinearize(place[1], {panels, blocks})[axis]),
                      by_blocks);
      };
      const Size block = site.bind_fresh(blocks + 1, part(1));
      const auto [first, end] = even_part(block, blocks, ceil_div(rows_, tile_.rows));
      return Block{site.value(place[0]), part(0), site.value(first * tile_.rows),
                   site.value(min(end * tile_.rows, rows_)), by_panels};
    };
    builder_.for_each(frame_.first_item(), frame_.end_item(), [&](kir::Value position) {
      emit_block(block_of(position), block_of(position + 1));
    });
    return frame_.finish(element_count(counts), cost_of(ceil_div(rows_, max(blocks, 1))))
        .described(fmt::format(
            "tiles {}x{}{}{}{}{}", tile_.rows, tile_.columns(), copy_ ? ", copies panels" : "",
            tile_.is_along_depth ? ", along the depth" : "",
            skips_padding() ? ", skips padding" : "", is_guarded() ? ", guarded" : ""));
  }

  Kernel emit(const RowRanges& ranges) {
    block_rows_ = round_up(ranges.most_rows, tile_.rows).constant();
    has_whole_tiles_ = ranges.granule % tile_.rows == 0;
    left_is_far_ = left_is_far_ && !ranges.reads_from_cache;
    result_is_far_ = result_is_far_ && !ranges.writes_to_cache;
    reserve_scratch();
    Site site(frame_);
    const Size first = site.bind_fresh(extent_of(in_.batch) * rows_, frame_.first_item());
    const Index place = delinearize(first, {extent_of(in_.batch), rows_});
    const kir::Value row = site.value(place[1]);
    const kir::Value end_row = row + (frame_.end_item() - frame_.first_item());
    builder_.for_each(builder_.index(0), site.value(extent_of(panel_)), [&](kir::Value panel) {
      const kir::Value no = builder_.integer(Scalar::i1, 0);
      emit_block({site.value(place[0]), panel, row, end_row, no},
                 {site.value(place[0]), panel + 1, row, end_row, no});
    });
    return frame_.finish(extent_of(first),
                         ceil_div(cost_of(tile_.rows) * extent_of(panel_), tile_.rows));
  }

 private:
  struct Block {
    kir::Value batch;
    kir::Value panel;
    kir::Value first_row;
    kir::Value end_row;
    /// Whether the items take all blocks of one panel before the next, or the other way round.
    kir::Value by_panels;
  };

  /// An address that moves with each step.
  struct Stream {
    kir::Value start;
    kir::Value advance;
    int64_t reach = 0;  // the bytes to fetch from it
  };

  /// Not negative if the right operand is the larger, so that threads should divide its panels;
  /// otherwise they divide the rows. A convolution's result counts with its rows, since the next
  /// layer divides it the same way.
  Size panel_preference() const {
    const auto bytes = [](Value value) { return value.type().bytes(); };
    const Size excess = bytes(in_.geometry.operands[1]) - bytes(in_.geometry.operands[0]) -
                        (in_.geometry.op == Op::conv ? bytes(product_.result()) : 0) - 1;
    return copies_panels() ? max(excess, kRowsForOneCopy - rows_) : excess;
  }

  bool copies_panels() const { return product_.integer("copies_panels") != 0; }
  bool skips_padding() const {
    return !in_.left_conditions.empty() && in_.geometry.integer("skips_padding") != 0;
  }
  int64_t panel_row_bytes() const { return tile_.columns() * width_; }
  /// What one step takes from a panel.
  int64_t step_bytes() const { return width_ * tile_.vectors * tile_.lanes; }
  Size depth() const { return extent_of(in_.segment) * extent_of(in_.step); }
  static int64_t bytes_of(Value value) { return estimate(value.type().bytes()); }

  /// The cycles for that many rows of one panel. Fewer than 4 rows still wait for the panel.
  Size cost_of(const Size& rows) const {
    return (max(rows, 4) * floor_div(depth(), 2) + rows * (4 + (epilogue_.operations() / 2))) *
           tile_.vectors;
  }

  /// So that each pass's part of the panel stays in the second-level cache while all tiles of a
  /// block use it.
  int64_t most_steps() const { return std::max<int64_t>(target_.l2_bytes / 4 / step_bytes(), 1); }

  /// Cuts a long depth into passes.
  void choose_passes() {
    const int64_t most = most_steps();
    const Size steps = extent_of(in_.step);
    const int64_t segments = std::max<int64_t>(most / std::max<int64_t>(estimate(steps), 1), 1);
    passes_ = max(in_.segment.is_constant() ? ceil_div(steps, most)
                                            : ceil_div(extent_of(in_.segment), segments),
                  1);
  }

  /// Of the segments if there are several, and otherwise of the steps.
  std::pair<Size, Size> range_of(const Size& pass) const {
    return even_part(pass, passes_, extent_of(in_.segment.is_constant() ? in_.step : in_.segment));
  }

  /// A block's rows of the left operand stay in the second-level cache. Gives the number of blocks.
  Size choose_blocks() {
    const Size tiles = ceil_div(rows_, tile_.rows);
    const int64_t row_bytes =
        std::max<int64_t>(estimate(in_.shape.channels), 1) * byte_width(operand_dtype_);
    const bool is_short =
        estimate(panel_preference()) < 0 && bytes_of(product_.operands[1]) <= target_.l2_bytes / 2;
    const int64_t most_rows = target_.l1_bytes / 2 / panel_row_bytes();
    // Each block may have to copy its panel.
    const int64_t rows = copies_panels() ? most_rows
                                         : std::min(is_short ? kShortBlockRows : most_rows,
                                                    target_.l2_bytes / 4 / row_bytes);
    const int64_t most_tiles = std::max(rows / tile_.rows, kFewestTiles);
    // Unless a thread can keep a panel's copy for its next block, more blocks mean more copies.
    const bool copies_for_each_block = copies_panels() && (passes_ != 1 || !in_.rows_lie_evenly);
    const Size wanted = ceil_div(copies_for_each_block ? KernelFrame::threads() : kWantedItems,
                                 max(extent_of(in_.batch) * extent_of(panel_), 1));
    Size blocks = max(ceil_div(tiles, most_tiles), min(wanted, ceil_div(tiles, kFewestTiles)));
    const Size block_tiles = ceil_div(tiles, max(blocks, 1));
    block_rows_ = (block_tiles.is_constant() ? block_tiles.constant() : most_tiles) * tile_.rows;
    return blocks;
  }

  void reserve_scratch() {
    left_rows_.reserve(block_rows_ + tile_.rows);
    if (copies_panels()) copy_.emplace(frame_, in_, tile_, panel_, most_steps());
    sums_ = frame_.scratch(((passes_ == 1 ? tile_.rows : block_rows_) + tile_.rows) *
                           panel_row_bytes());
    if (passes_ != 1) no_sums_ = frame_.zeros(tile_.rows * panel_row_bytes());
  }

  void emit_block(const Block& block, const Block& next) {
    block_ = block;
    next_ = next;
    Site site(frame_);
    site.bind(in_.batch, block.batch);
    site.bind(panel_, block.panel);
    left_rows_.enter_block(site, block.first_row, block.end_row, tile_.rows);
    const Size pass = frame_.fresh_index(passes_);
    builder_.for_each(builder_.index(0), site.value(passes_), [&](kir::Value number) {
      Site inner = Site::inside(site);
      inner.bind(pass, number);
      if (copy_) {
        const auto [first, end] = range_of(pass);
        copy_->hold(inner, inner.value(first), inner.value(end));
      }
      builder_.for_steps(block.first_row, block.end_row, tile_.rows, [&](kir::Value row) {
        if (copy_) copy_->fetch_next(inner, tile_number(row), tiles_sharing_panel(site));
        emit_rows(inner, pass, row);
        builder_.when(equal(number + 1, site.value(passes_)), [&] { emit_epilogue(site, row); });
      });
    });
  }

  /// The tiles that one thread takes through a panel before the next, and a tile's place among
  /// them.
  kir::Value tiles_sharing_panel(const Site& site) const {
    const kir::Value rows =
        select(block_.by_panels, site.value(rows_), block_.end_row - block_.first_row);
    return max(divide(rows, tile_.rows), 2);
  }
  kir::Value tile_number(kir::Value row) const {
    return divide(row - select(block_.by_panels, 0, block_.first_row), tile_.rows);
  }

  /// The sums of the rows from `first` on that one tile has room for.
  void emit_rows(Site& site, const Size& pass, kir::Value first) {
    const auto run = [&](kir::Value row, int height, bool may_overhang) {
      Tile tile = tile_;
      tile.rows = height;
      kir::Values sums = emit_tile(site, pass, row, tile, may_overhang);
      if (tile.is_along_depth) {
        for (kir::Value& sum : sums) sum = sum_of_lanes(sum);
      }
      tile = tile.of_totals();
      if (passes_ != 1) {
        const kir::Value earlier = select(site.value(pass) > 0, sums_of(first, row), no_sums_);
        for (size_t i = 0; i < sums.size(); ++i)
          sums[i] =
              sums[i] + builder_.load(sums[i].type(), offset(earlier, i, tile.lanes * width_));
      }
      tile.store(sums, sums_of(first, row), tile.columns());
      return kir::Values();
    };
    const Size left_over = mod(rows_, tile_.rows);
    // A tile of its own for the last rows doubles the code, so it must save some time.
    if (has_whole_tiles_ &&
        (left_over == 0 || (!in_.rows_lie_evenly &&
                            provably_le((tile_.rows - left_over) * kNegligibleShare, rows_)))) {
      run(first, tile_.rows, false);
      return;
    }
    builder_.branch(
        first + tile_.rows <= block_.end_row, [&] { return run(first, tile_.rows, false); },
        [&] {
          if (has_whole_tiles_ && left_over.is_constant())
            return run(first, static_cast<int>(left_over.constant()), false);
          return builder_.for_loop(
              first, block_.end_row, tile_.free_rows(), {},
              [&](kir::Value row, const kir::Values&) { return run(row, tile_.free_rows(), true); },
              true);
        });
  }

  /// The address of the sums of `row`, which is in the tile that starts at row `first`.
  kir::Value sums_of(kir::Value first, kir::Value row) const {
    return offset(sums_, row - (passes_ == 1 ? first : block_.first_row), panel_row_bytes());
  }

  kir::Values emit_tile(Site& site, const Size& pass, kir::Value row, const Tile& tile,
                        bool may_overhang) {
    const kir::Values zeros = tile.zeros(builder_, scalar_);
    const Size steps = extent_of(in_.step);
    const auto [first, last] = range_of(pass);
    const kir::Value begin = site.value(first);
    const kir::Value end = site.value(last);
    const auto starts_at = [&](const Site& at) {
      kir::Values starts;
      for (int below = 0; below < tile.rows; ++below)
        starts.push_back(left_rows_.start(at, row, below, may_overhang));
      return starts;
    };
    if (in_.segment.is_constant())
      return emit_steps(site, row, tile, starts_at(site), begin, end, zeros);
    const kir::Values starts = left_rows_.vary_by_segment() ? kir::Values() : starts_at(site);
    const auto segment = [&](kir::Value number, const kir::Values& sums) {
      Site inner = Site::inside(site);
      inner.bind(in_.segment, number);
      const kir::Values own_starts = starts.empty() ? starts_at(inner) : starts;
      const auto multiply = [&] {
        return emit_steps(inner, row, tile, own_starts, builder_.index(0), site.value(steps), sums);
      };
      if (!skips_padding()) return multiply();
      return builder_.branch(left_rows_.any_inside(own_starts), multiply,
                             [&] { return kir::Values(sums); });
    };
    return builder_.for_loop(begin, end, 1, zeros, segment, true);
  }

  kir::Values emit_steps(Site& site, kir::Value row, const Tile& tile, const kir::Values& starts,
                         kir::Value begin, kir::Value end, const kir::Values& initial) {
    const auto run = [&](const kir::Values& sums, kir::Value kept_bits) {
      return emit_products(site, row, tile, starts, {begin, end}, sums, kept_bits);
    };
    if (!is_guarded()) return run(initial, {});
    const auto one_by_one = [&] {
      constexpr int64_t kEvenBytes = 0x00FF00FF;
      return builder_.for_loop(
          builder_.index(0), builder_.index(2), 1, initial,
          [&](kir::Value half, const kir::Values& sums) {
            return run(sums, kEvenBytes << convert(half * 8, Scalar::i32));
          },
          true);
    };
    return builder_.branch(may_saturate(site, starts, begin, end), one_by_one,
                           [&] { return run(initial, {}); });
  }

  /// See `bounds_of_panels`.
  bool is_guarded() const {
    return product_.op == Op::interleaved_product && product_.operands.size() == 3;
  }

  kir::Value may_saturate(const Site& site, const kir::Values& starts, kir::Value begin,
                          kir::Value end) {
    // The bounds lie as the panels do, with one column for all.
    const Size place =
        floor_div(with(with(in_.right.position, in_.column, panel_ * tile_.columns()), in_.step, 0),
                  tile_.columns());
    const kir::Value bounds = site.address(frame_.operand(product_.operands[2]), DType::i8, place);
    const kir::Type words = {Scalar::i32, tile_.lanes};
    const auto scan = [&](kir::Value wanted, const kir::Values& so_far) {
      // The last vector may overlap the one before it.
      const kir::Value step = min(wanted, site.value(extent_of(in_.step) - tile_.lanes));
      const kir::Value bound = builder_.load(words, offset(bounds, step, width_));
      const kir::Value distance = site.value(in_.left_offset) + (step * width_);
      kir::Value lowest = so_far[0];
      for (const kir::Value start : starts)
        lowest = lowest_bound(builder_.load(words, offset(start, distance, 1)), bound, lowest);
      return kir::Values{lowest};
    };
    const kir::Values zero = {builder_.zero({Scalar::i16, 2 * tile_.lanes})};
    return any(equal(builder_.for_loop(begin, end, tile_.lanes, zero, scan, true)[0], INT16_MIN));
  }

  /// With `kept_bits`, only those of each word of the left operand count.
  kir::Values emit_products(Site& site, kir::Value row, const Tile& tile, const kir::Values& starts,
                            std::pair<kir::Value, kir::Value> steps, const kir::Values& initial,
                            kir::Value kept_bits) {
    const auto [begin, end] = steps;
    // Addresses that move in odd strides are carried along, which takes one instruction each.
    Site at_begin = Site::inside(site);
    at_begin.bind(in_.step, begin);
    const Stream right = stream_right(at_begin);
    const Stream ahead =
        tile.rows == tile_.rows && !kept_bits ? stream_next_operand(at_begin, row) : Stream();
    kir::Values carried = initial;
    for (const Stream& stream : {right, ahead}) {
      if (stream.start) carried.push_back(stream.start);
    }
    const auto multiply = [&](kir::Value step, const kir::Values& state) {
      Site inner = Site::inside(site);
      inner.bind(in_.step, step);
      for (int64_t line = 0; line < ahead.reach; line += kCacheLine)
        builder_.prefetch(offset(state.back(), line, 1));
      // In words where that fits an addressing mode, so that the steps need no other counter.
      const bool in_words =
          !tile.is_along_depth && in_.left_offset == 0 && in_.left_stride == in_.per_step;
      const kir::Value distance =
          in_words ? step : inner.value(in_.left_offset + in_.step * in_.left_stride);
      kir::Values next = tile.step(
          {state.begin(), state.begin() + std::ssize(initial)},
          [&](int below) {
            return builder_.load(
                {scalar_, tile.is_along_depth ? tile.lanes : 1},
                offset(starts[below], distance, in_words ? width_ : byte_width(operand_dtype_)));
          },
          [&](int vector) {
            if (!right.start) return load_right(inner, vector);
            return builder_.load({scalar_, tile.lanes},
                                 offset(state[initial.size()], vector, tile.lanes * width_));
          },
          [&](kir::Value element, kir::Value vector, kir::Value sum) {
            if (in_.per_step == 1 || tile.is_along_depth) return mul_add(element, vector, sum);
            return add_packed_products(splat(kept_bits ? element & kept_bits : element, tile.lanes),
                                       vector, sum, in_.per_step, target_);
          });
      for (const Stream& stream : {right, ahead}) {
        if (stream.start) next.push_back(offset(state[next.size()], stream.advance, 1));
      }
      return next;
    };
    kir::Values sums =
        builder_.for_loop(begin, end, 1, carried, multiply, provably_le(1, extent_of(in_.step)));
    sums.resize(initial.size());
    return sums;
  }

  /// The panel's rows as a stream; an empty one unless they are whole, and lie evenly.
  Stream stream_right(const Site& site) {
    if (copy_) return {copy_->address_at(site), builder_.index(step_bytes())};
    const Size position = with(in_.right.position, in_.column, panel_ * tile_.columns());
    const std::optional<Size> stride = stride_along(position, in_.step);
    if (!right_is_packed_ || !stride) return {};
    return {site.address(frame_.operand(in_.right.source), operand_dtype_, position),
            site.value(*stride * byte_width(operand_dtype_))};
  }

  kir::Value load_right(const Site& site, int vector) {
    const kir::Value base = frame_.operand(in_.right.source);
    const Size first = panel_ * tile_.columns() + int64_t{vector} * tile_.of_totals().lanes;
    if (right_is_packed_) {
      return builder_.load(
          {scalar_, tile_.lanes},
          site.address(base, operand_dtype_, with(in_.right.position, in_.column, first)));
    }
    const bool whole = provably_le(first + tile_.lanes, in_.shape.columns);
    Site at = Site::inside(site);
    at.spread(in_.column, first, tile_.lanes,
              whole ? kir::Value() : site.value(in_.shape.columns - first));
    return at.load(base, operand_dtype_, in_.right.position, kir::Motion::none);
  }

  /// The tiles that share a panel, or a block, fetch the next one between them. So the larger
  /// operand comes from memory while there is arithmetic to do.
  Stream stream_next_operand(const Site& site, kir::Value row) {
    const auto fetch = [&](kir::Value start, kir::Value tile, kir::Value advance, int64_t most) {
      const kir::Value steps =
          (tile * site.value(depth())) + site.value(in_.segment * extent_of(in_.step) + in_.step);
      return Stream{offset(start, steps * advance, 1), advance, std::max<int64_t>(most, 1)};
    };
    const Size panels = extent_of(panel_);
    const int64_t most_tiles = estimate(floor_div(rows_, tile_.rows));
    const bool panels_follow =
        copy_ ? stride_along(in_.right.position, in_.column) == depth() : right_is_packed_;
    if (panels_follow && panels != 1 && most_tiles > 1 &&
        (builder_.known(block_.by_panels) == 1 ||
         bytes_of(product_.operands[1]) > target_.l2_bytes / 4)) {
      const kir::Value tiles = tiles_sharing_panel(site);
      const Size next = with(
          with(with(in_.right.position, in_.column, (panel_ + 1) * tile_.columns()), in_.step, 0),
          in_.segment, 0);
      return fetch(site.address(frame_.operand(in_.right.source), operand_dtype_, next),
                   tile_number(row), divide(tiles + (step_bytes() - 1), tiles),
                   step_bytes() / std::min<int64_t>(most_tiles, rows_.is_constant() ? 4 : 2));
    }
    if (builder_.known(block_.by_panels) != 1 && left_is_far_ && in_.rows_lie_evenly &&
        in_.segment.is_constant() && panels.is_constant() &&
        stride_along(in_.left_start, in_.row) == depth() * in_.per_step) {
      const int64_t advance = ceil_div(tile_.rows * width_, panels).constant();
      const kir::Value done =
          (block_.panel * (block_.end_row - block_.first_row)) + (row - block_.first_row);
      return fetch(left_rows_.start(site, block_.end_row, 0, false), divide(done, tile_.rows),
                   builder_.index(advance), advance);
    }
    return {};
  }

  void emit_epilogue(const Site& site, kir::Value first) {
    epilogue_.emit_panel(site, tile_.of_totals(), in_.column, panel_ * tile_.columns(),
                         [&](const auto& visit) {
                           const kir::Value end = min(first + tile_.rows, block_.end_row);
                           const int together = std::gcd(visit.rows_at_once, tile_.rows);
                           const auto finish_rows = [&](kir::Value top) {
                             builder_.interleave(together, [&](int64_t below) {
                               // Past the end, the last row is done twice.
                               const kir::Value row = below == 0 ? top : min(top + below, end - 1);
                               if (result_is_far_) prefetch_next_results(row);
                               Site in_row = Site::inside(site);
                               in_row.bind(in_.row, row);
                               visit(in_row, sums_of(first, row));
                             });
                           };
                           builder_.for_steps(first, end, together, finish_rows, true);
                         });
  }

  /// A panel's rows lie too far apart for the processor to foresee them.
  void prefetch_next_results(kir::Value row) {
    Site site(frame_);
    site.bind(in_.batch, next_.batch);
    site.bind(in_.row, row + (next_.first_row - block_.first_row));
    site.bind(panel_, next_.panel);
    epilogue_.prefetch(site, tile_.of_totals(), in_.row, in_.column, panel_ * tile_.columns());
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  const Node& product_;
  const HostTarget& target_;
  ProductOperands in_;
  LeftRows left_rows_;
  Size rows_;
  Tile tile_;
  Scalar scalar_;
  int64_t width_;  // of a sum, and of what one step takes from a row or a column
  DType operand_dtype_;
  Size panel_;
  Epilogue epilogue_;
  bool right_is_packed_ = false;
  std::optional<PanelCopy> copy_;
  // "Far" is likely to lie beyond the second-level cache, and so worth prefetching.
  bool left_is_far_ = false;
  bool result_is_far_ = false;

  Size passes_;
  int64_t block_rows_ = 0;
  bool has_whole_tiles_ = true;  // in each block but the last

  kir::Value sums_;
  kir::Value no_sums_;  // what the first pass adds to
  Block block_;         // being written
  Block next_;
};

}  // namespace

Kernel schedule_product(const Node& fusion, const Node& product, const HostTarget& target,
                        const std::optional<RowRanges>& ranges) {
  ProductSchedule schedule(fusion, product, target);
  return ranges ? schedule.emit(*ranges) : schedule.emit();
}

}  // namespace brz
