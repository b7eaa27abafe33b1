// See weight_gradients.h. A work item takes its part's pixels a group at a time. It lists where
// each tap of each pixel lies in the input, and copies its columns of the result's gradient into
// panels. Then each register tile runs over the group: its rows are neighbouring channels of one
// tap.
#include <algorithm>

#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/products/weight_gradients.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"
#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"
#include "support/machine/cache_line.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int kTableLanes = 4;
/// The channels that are copied at once. No input has fewer.
constexpr int kCopied = 8;
constexpr int64_t kMostStripTiles = 8;

class GradientSchedule {
 public:
  GradientSchedule(const Node& fusion, const Node& node, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        node_(node),
        dtype_(node.type().dtype),
        width_(byte_width(dtype_)),
        window_(windows_of_gradient(node).window),
        pixels_(outer_shape(node.operands[1])),
        taps_(element_count(window_).constant()),
        channels_(node.operands[0].dim(-1).constant()),
        columns_(node.operands[1].dim(-1).constant()),
        blocks_(taps_, channels_, columns_, dtype_, target),
        tile_(blocks_.tile),
        group_(target.l1_bytes / 4 / panel_row_bytes()),
        part_(frame_.fresh_index(node.type().shape.front())),
        tap_(frame_.fresh_index(taps_)),
        channel_(frame_.fresh_index(channels_)),
        column_(frame_.fresh_index(columns_)),
        epilogue_(fusion, node,
                  joined(joined({part_}, delinearize(tap_, window_)), {channel_, column_}),
                  {part_, tap_, channel_, column_}) {
    blocks_.divide(std::max<int64_t>(estimate(extent_of(part_)), 1));
  }

  Kernel emit() {
    const int64_t block_tiles = taps_ * blocks_.most_tiles() * blocks_.most_panels();
    table_ = frame_.scratch((taps_ + 1) * table_stride() * kWord);
    panels_ = frame_.scratch(blocks_.most_panels() * panel_bytes());
    strip_ = frame_.scratch(group_ * strip_stride());
    sums_ = frame_.scratch(block_tiles * tile_bytes());
    zeros_ = frame_.zeros(std::max(channels_ * width_, tile_bytes()));
    const Shape counts = {extent_of(part_), blocks_.channel_blocks, blocks_.column_blocks};
    const Size item = frame_.fresh_index(element_count(counts));
    const Index place = delinearize(item, counts);
    builder_.for_each(frame_.first_item(), frame_.end_item(), [&](kir::Value position) {
      Site site(frame_);
      site.bind(item, position);
      site.define(part_, place[0]);
      const auto range = [&](size_t axis, int64_t count) {
        const auto [first, end] = even_part(place[axis], counts[axis], count);
        return Range{site.value(first), site.value(end)};
      };
      tiles_ = range(1, blocks_.tiles);
      own_panels_ = range(2, blocks_.panels);
      emit_item(site);
    });
    const Size cost = (part_length() + kTableLanes) * block_tiles * tile_.rows * tile_.vectors;
    return frame_.finish(element_count(counts), floor_div(cost, 2))
        .described(fmt::format("tiles {}x{}, over pixels", tile_.rows, tile_.columns()));
  }

 private:
  /// The address of a tile's channels of one of the group's pixels.
  using Rows = std::function<kir::Value(kir::Value pixel)>;

  struct Range {
    kir::Value first;
    kir::Value end;
  };

  const Size& part_length() const { return node_.sizes("part").front(); }
  int64_t table_stride() const { return group_ + kTableLanes; }
  int64_t panel_row_bytes() const { return tile_.columns() * width_; }
  /// One more line keeps the panels' rows out of each other's cache sets.
  int64_t panel_bytes() const { return (group_ * panel_row_bytes()) + kCacheLine; }
  int64_t tile_bytes() const { return tile_.rows * panel_row_bytes(); }

  /// The table has a row for each tap, and a last one for the gradient.
  kir::Value table_row(kir::Value number) const {
    return offset(table_, number, table_stride() * kWord);
  }
  kir::Value panel_at(kir::Value panel) const {
    return offset(panels_, panel - own_panels_.first, panel_bytes());
  }
  kir::Value sums_at(kir::Value panel, kir::Value tap, kir::Value channel) const {
    const kir::Value matrix = ((panel - own_panels_.first) * taps_) + tap;
    const kir::Value row = channel - (tiles_.first * tile_.rows);
    return offset(sums_, (matrix * (blocks_.most_tiles() * tile_.rows)) + row, panel_row_bytes());
  }

  /// Where a pixel's first channel lies in the input for `tap_`, and the conditions for that.
  std::pair<Location, Shape> input_at(const Index& pixel, const Size& tap) const {
    const Value x = node_.operands[0];
    const PartIndex place = window_index(node_, space_of(x), {pixel.begin() + 1, pixel.end()},
                                         delinearize(tap, window_));
    return {locate(x, image_shape(pixel.front(), place.index, 0)), place.conditions};
  }
  Location gradient_at(const Index& pixel) const {
    return locate(node_.operands[1], joined(pixel, {0}));
  }

  void emit_item(Site& site) {
    const kir::Value first = site.value(part_ * part_length());
    const kir::Value end =
        min(first + site.value(part_length()), site.value(element_count(pixels_)));
    // A part without pixels has one empty group, which makes its sums zero.
    builder_.for_steps(first, max(end, first + 1), group_, [&](kir::Value start) {
      const Range group = {start, max(min(start + group_, end), start)};
      builder_.when(group.first < group.end, [&] {
        fill_table(site, group);
        pack_panels(group.end - group.first);
      });
      multiply(site, group, equal(start, first));
    });
    emit_epilogue(site);
  }

  /// A line is the pixels that differ only on their last axis, so it takes no division to step
  /// through one. Its last vector may write entries of the next line, which then writes them again.
  void fill_table(const Site& site, const Range& group) {
    const Shape outer(pixels_.begin(), pixels_.end() - 1);
    const kir::Value length = site.value(max(pixels_.back(), 1));
    const auto number = [](kir::Value address) { return bitcast(address, Scalar::i64); };
    builder_.for_each(group.first / length, ((group.end - 1) / length) + 1, [&](kir::Value line) {
      Site in_line = Site::inside(site);
      const Index line_index = delinearize(in_line.bind_fresh(element_count(outer), line), outer);
      const kir::Value end = min((line + 1) * length, group.end);
      const auto fill = [&](const Site& in_row, kir::Value row, bool is_input) {
        const auto fill_vector = [&](kir::Value first) {
          Site at = Site::inside(in_row);
          at.spread(frame_.fresh_index(kTableLanes), 0, kTableLanes);
          const kir::Value own = min(first + builder_.iota({Scalar::i64, kTableLanes}), end - 1);
          const Index pixel =
              joined(line_index, {at.bind_fresh(pixels_.back(), own - (line * length))});
          const auto [location, conditions] =
              is_input ? input_at(pixel, tap_) : std::pair(gradient_at(pixel), Shape());
          kir::Value address = number(frame_.operand(location.parameter)) +
                               (convert(at.value(location.position), Scalar::i64) * width_);
          if (!conditions.empty()) address = select(at.holds(conditions), address, number(zeros_));
          builder_.store(offset(table_row(row), first - group.first, kWord),
                         splat(address, kTableLanes));
        };
        builder_.for_steps(max(line * length, group.first), end, kTableLanes, fill_vector, true);
      };
      in_line.for_each(tap_, [&](const Site& at) { fill(at, at.value(tap_), true); });
      fill(in_line, builder_.index(taps_), false);
    });
  }

  void pack_panels(kir::Value count) {
    const int64_t whole_panels = columns_ / tile_.columns();
    const kir::Type vector = {kir::memory_scalar(dtype_), tile_.lanes};
    builder_.for_each(builder_.index(0), count, [&](kir::Value pixel) {
      const kir::Value row =
          builder_.load({Scalar::ptr}, offset(table_row(builder_.index(taps_)), pixel, kWord));
      const auto copy = [&](kir::Value panel, int64_t columns) {
        const kir::Value from = offset(row, panel, panel_row_bytes());
        const kir::Value to = offset(panel_at(panel), pixel, panel_row_bytes());
        for (int64_t first = 0; first < tile_.columns(); first += tile_.lanes) {
          const kir::Value mask = first + tile_.lanes <= columns
                                      ? kir::Value()
                                      : builder_.iota({Scalar::i32, tile_.lanes}) < columns - first;
          builder_.store(offset(to, first, width_),
                         first < columns ? builder_.load(vector, offset(from, first, width_),
                                                         kir::Motion::none, mask)
                                         : builder_.zero(vector));
        }
      };
      builder_.for_each(own_panels_.first, min(own_panels_.end, whole_panels),
                        [&](kir::Value panel) { copy(panel, tile_.columns()); });
      if (whole_panels == blocks_.panels) return;
      builder_.when(own_panels_.end > whole_panels,
                    [&] { copy(builder_.index(whole_panels), columns_ % tile_.columns()); });
    });
  }

  void multiply(const Site& site, const Range& group, kir::Value is_first) {
    const kir::Value count = group.end - group.first;
    const kir::Value panels = own_panels_.end - own_panels_.first;
    builder_.for_each(builder_.index(0), builder_.index(taps_), [&](kir::Value tap) {
      builder_.for_steps(tiles_.first, tiles_.end, strip_tiles(), [&](kir::Value first_tile) {
        const kir::Value first = min(first_tile * tile_.rows, channels_ - strip_channels());
        if (copies_strips()) copy_strip(listed(tap, first), count);
        builder_.for_each(own_panels_.first, own_panels_.end, [&](kir::Value panel) {
          builder_.for_each(
              first_tile, min(first_tile + strip_tiles(), tiles_.end), [&](kir::Value tile) {
                const kir::Value row = (tap * (tiles_.end - tiles_.first)) + (tile - tiles_.first);
                fetch_next_group(site, group, (row * panels) + (panel - own_panels_.first));
                const kir::Value channel = tile * tile_.rows;
                const Rows in_strip = [&](kir::Value pixel) {
                  return offset(offset(strip_, channel - first, width_), pixel, strip_stride());
                };
                const auto run = [&](int64_t rows) {
                  emit_tile(static_cast<int>(rows),
                            copies_strips() ? in_strip : listed(tap, channel), panel_at(panel),
                            count, sums_at(panel, tap, channel), is_first);
                  return kir::Values();
                };
                if (channels_ % tile_.rows == 0) {
                  run(tile_.rows);
                  return;
                }
                builder_.branch(
                    tile < channels_ / tile_.rows, [&] { return run(tile_.rows); },
                    [&] { return run(channels_ % tile_.rows); });
              });
        });
      });
    });
  }

  /// Pixels that lie far apart would push each other out of the first-level cache. So the channels
  /// of a few tiles are copied to a strip, if it will be read more than once.
  bool copies_strips() const {
    return blocks_.most_panels() >= 2 && channels_ * width_ > 2 * kCacheLine;
  }
  int64_t strip_tiles() const {
    const int64_t strips = (blocks_.most_tiles() + kMostStripTiles - 1) / kMostStripTiles;
    return (blocks_.most_tiles() + strips - 1) / strips;
  }
  int64_t strip_channels() const {
    return std::min(channels_, (strip_tiles() * tile_.rows + kCopied - 1) / kCopied * kCopied);
  }
  int64_t strip_stride() const { return strip_channels() * width_; }

  Rows listed(kir::Value tap, kir::Value channel) {
    return [this, tap, channel](kir::Value pixel) {
      return offset(builder_.load({Scalar::ptr}, offset(table_row(tap), pixel, kWord)), channel,
                    width_);
    };
  }

  void copy_strip(const Rows& source, kir::Value count) {
    builder_.for_each(builder_.index(0), count, [&](kir::Value pixel) {
      const kir::Value from = source(pixel);
      const kir::Value to = offset(strip_, pixel, strip_stride());
      for (int64_t done = 0; done < strip_channels(); done += kCopied) {
        const int64_t first = std::min(done, strip_channels() - kCopied);
        builder_.store(
            offset(to, first, width_),
            builder_.load({kir::memory_scalar(dtype_), kCopied}, offset(from, first, width_)));
      }
    });
  }

  void emit_tile(int rows, const Rows& left_at, kir::Value panel, kir::Value count,
                 kir::Value place, kir::Value is_first) {
    Tile tile = tile_;
    tile.rows = rows;
    const Scalar scalar = kir::memory_scalar(dtype_);
    kir::Values carried = tile.zeros(builder_, scalar);
    carried.push_back(panel);
    const auto step = [&](kir::Value pixel, const kir::Values& state) {
      const kir::Value left = left_at(pixel);
      kir::Values next = tile.step(
          {state.begin(), state.end() - 1},
          [&](int row) { return builder_.load({scalar}, offset(left, row, width_)); },
          [&](int vector) {
            return builder_.load({scalar, tile.lanes},
                                 offset(state.back(), vector, tile.lanes * width_));
          });
      next.push_back(offset(state.back(), 1, panel_row_bytes()));
      return next;
    };
    kir::Values sums = builder_.for_loop(builder_.index(0), count, 1, carried, step);
    sums.pop_back();
    const kir::Value earlier = select(is_first, zeros_, place);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] = sums[i] + builder_.load(sums[i].type(), offset(earlier, i, tile.lanes * width_));
    tile.store(sums, place, tile.columns());
  }

  /// A block's rows lie too far apart for the processor to foresee them, so each of its tiles
  /// fetches a few of the next group's.
  void fetch_next_group(const Site& site, const Range& group, kir::Value tile) {
    constexpr int64_t kMostPixels = 4;
    const int64_t tiles =
        taps_ * (blocks_.tiles / blocks_.channel_blocks) * (blocks_.panels / blocks_.column_blocks);
    const int64_t share = (group_ + tiles - 1) / tiles;
    if (share > kMostPixels || provably_le(element_count(pixels_), group_)) return;
    const kir::Value first = group.end + (tile * share);
    const kir::Value end =
        min(min(first + share, group.end + group_), site.value(element_count(pixels_)));
    builder_.for_each(first, end, [&](kir::Value number) {
      Site at = Site::inside(site);
      const Index pixel = delinearize(at.bind_fresh(element_count(pixels_), number), pixels_);
      const auto fetch = [&](const Location& row, kir::Value start, int64_t count) {
        const kir::Value address =
            offset(at.address(frame_.operand(row.parameter), dtype_, row.position), start, width_);
        for (int64_t line = 0; line <= count * width_; line += kCacheLine)
          builder_.prefetch(offset(address, line, 1));
      };
      fetch(input_at(pixel, taps_ - 1).first, tiles_.first * tile_.rows,
            blocks_.most_tiles() * tile_.rows);
      fetch(gradient_at(pixel), own_panels_.first * tile_.columns(),
            (blocks_.most_panels() * tile_.columns()) - 1);
    });
  }

  /// Row by row, as the result lies.
  void emit_epilogue(const Site& site) {
    const Size panel = frame_.fresh_index(blocks_.panels);
    const kir::Value end = min(tiles_.end * tile_.rows, channels_);
    site.for_each(tap_, [&](const Site& at_tap) {
      builder_.for_each(tiles_.first * tile_.rows, end, [&](kir::Value channel) {
        builder_.for_each(own_panels_.first, own_panels_.end, [&](kir::Value number) {
          Site row = Site::inside(at_tap);
          row.bind(channel_, channel);
          row.bind(panel, number);
          epilogue_.emit_panel(
              row, tile_, column_, panel * tile_.columns(),
              [&](const auto& visit) { visit(row, sums_at(number, row.value(tap_), channel)); });
        });
      });
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  const Node& node_;
  DType dtype_;
  int64_t width_;
  Shape window_;
  Shape pixels_;  // the batch and the places
  int64_t taps_;
  int64_t channels_;
  int64_t columns_;
  GradientBlocks blocks_;
  Tile tile_;
  int64_t group_;  // so many pixels that a panel of them stays in the first-level cache

  // The loop variables of the result.
  Size part_;
  Size tap_;
  Size channel_;
  Size column_;
  Epilogue epilogue_;

  kir::Value table_;
  kir::Value panels_;
  kir::Value strip_;
  kir::Value sums_;
  kir::Value zeros_;  // what a tap in the padding reads, and what the first group adds to
  // Of the item being written.
  Range tiles_;
  Range own_panels_;
};

}  // namespace

Kernel schedule_weight_gradient(const Node& fusion, const Node& gradient,
                                const HostTarget& target) {
  return GradientSchedule(fusion, gradient, target).emit();
}

}  // namespace brz
