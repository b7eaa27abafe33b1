// See weight_gradients.h. A work item takes its part's pixels a group at a time. It copies its
// columns of the result's gradient into panels. Then each register tile runs over the group: its
// rows are neighbouring channels of one tap.
#include <algorithm>

#include "compiler/cpu/gradients/pixel_table.h"
#include "compiler/cpu/gradients/weight_gradients.h"
#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"
#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"
#include "support/machine/cache_line.h"

namespace brz {
namespace {

using kir::Scalar;

/// The channels that are copied at once. No input has fewer.
constexpr int kCopied = 8;
constexpr int64_t kMostStripTiles = 8;

class GradientSchedule {
 public:
  GradientSchedule(const Node& fusion, const Node& node, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        dtype_(node.type().dtype),
        width_(byte_width(dtype_)),
        channels_(node.operands[0].dim(-1).constant()),
        columns_(node.operands[1].dim(-1).constant()),
        blocks_(element_count(windows_of_gradient(node).window).constant(), channels_, columns_,
                dtype_, target),
        tile_(blocks_.tile),
        group_(std::max<int64_t>(target.l1_bytes / 4 / panel_row_bytes(), 1)),
        part_(frame_.fresh_index(node.type().shape.front())),
        table_(frame_, node, part_, group_),
        taps_(table_.taps()),
        tap_(frame_.fresh_index(taps_)),
        channel_(frame_.fresh_index(channels_)),
        column_(frame_.fresh_index(columns_)),
        epilogue_(fusion, node,
                  joined(joined({part_}, delinearize(tap_, table_.window())), {channel_, column_}),
                  {part_, tap_, channel_, column_}) {}

  Kernel emit() {
    panels_ = frame_.scratch(blocks_.most_panels() * panel_bytes());
    strip_ = frame_.scratch(group_ * strip_stride());
    sums_ = frame_.scratch(taps_ * blocks_.most_tiles() * blocks_.most_panels() * tile_bytes());
    zeros_ = frame_.zeros(tile_bytes());
    const Shape counts = joined({extent_of(part_)}, blocks_.counts_for_threads(extent_of(part_)));
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      site.define(part_, place[0]);
      const auto range = [&](size_t axis, int64_t count) {
        const auto [first, end] = even_part(place[axis], counts[axis], count);
        return Range{site.value(first), site.value(end)};
      };
      tiles_ = range(1, blocks_.tiles);
      own_panels_ = range(2, blocks_.panels);
      table_.for_groups(site, [&](kir::Value count, kir::Value is_first) {
        pack_panels(count);
        multiply(count, is_first);
      });
      emit_epilogue(site);
    });
    const Size tiles = ceil_div(blocks_.tiles, counts[1]) * ceil_div(blocks_.panels, counts[2]);
    const Size cost = (table_.part_length() + 4) * taps_ * tiles * tile_.rows * tile_.vectors;
    return frame_.finish(element_count(counts), floor_div(cost, 2))
        .described(fmt::format("tiles {}x{}, over pixels", tile_.rows, tile_.columns()));
  }

 private:
  /// The address of a tile's channels of one of the group's pixels.
  using Rows = std::function<kir::Value(kir::Value pixel)>;

  struct Range {
    kir::Value first;
    kir::Value end;

    kir::Value count() const { return end - first; }
  };

  int64_t panel_row_bytes() const { return tile_.columns() * width_; }
  /// One more line keeps the panels' rows out of each other's cache sets.
  int64_t panel_bytes() const { return (group_ * panel_row_bytes()) + kCacheLine; }
  int64_t tile_bytes() const { return tile_.rows * panel_row_bytes(); }

  kir::Value panel_at(kir::Value panel) const {
    return offset(panels_, panel - own_panels_.first, panel_bytes());
  }
  kir::Value sums_at(kir::Value panel, kir::Value tap, kir::Value channel) const {
    const kir::Value matrix = ((panel - own_panels_.first) * taps_) + tap;
    const kir::Value row = channel - (tiles_.first * tile_.rows);
    return offset(sums_, (matrix * (tiles_.count() * tile_.rows)) + row, panel_row_bytes());
  }

  void pack_panels(kir::Value count) {
    const int64_t whole_panels = columns_ / tile_.columns();
    const kir::Type vector = {kir::memory_scalar(dtype_), tile_.lanes};
    builder_.for_each(builder_.index(0), count, [&](kir::Value pixel) {
      const kir::Value row = table_.gradient(pixel);
      const kir::Value later_row = table_.gradient(pixel + PixelTable::kOverrun);
      const auto copy = [&](kir::Value panel, int64_t columns) {
        builder_.prefetch(offset(later_row, panel, panel_row_bytes()));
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

  void multiply(kir::Value count, kir::Value is_first) {
    const kir::Value share = (count / max(own_panels_.count() * strip_tiles(), 1)) + 1;
    builder_.for_each(builder_.index(0), builder_.index(taps_), [&](kir::Value tap) {
      builder_.for_steps(tiles_.first, tiles_.end, strip_tiles(), [&](kir::Value first_tile) {
        const kir::Value first = min(first_tile * tile_.rows, channels_ - strip_channels());
        if (copies_strips()) copy_strip(listed(tap, first), count);
        const kir::Value end_tile = min(first_tile + strip_tiles(), tiles_.end);
        const kir::Value ends_tap = equal(end_tile, tiles_.end);
        const Rows next_strip = listed(select(ends_tap, min(tap + 1, taps_ - 1), tap),
                                       select(ends_tap, tiles_.first, end_tile) * tile_.rows);
        builder_.for_each(own_panels_.first, own_panels_.end, [&](kir::Value panel) {
          builder_.for_each(first_tile, end_tile, [&](kir::Value tile) {
            const kir::Value turn =
                ((panel - own_panels_.first) * strip_tiles()) + (tile - first_tile);
            if (copies_strips())
              fetch_strip(next_strip, {turn * share, min((turn + 1) * share, count)});
            const kir::Value channel = tile * tile_.rows;
            const Rows in_strip = [&](kir::Value pixel) {
              return offset(offset(strip_, channel - first, width_), pixel, strip_stride());
            };
            const auto run = [&](int64_t rows) {
              emit_tile(static_cast<int>(rows), copies_strips() ? in_strip : listed(tap, channel),
                        panel_at(panel), count, sums_at(panel, tap, channel), is_first);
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
      return offset(table_.input(tap, pixel), channel, width_);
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

  /// A strip's rows lie too far apart for the processor to foresee them, so each tile of the strip
  /// before it fetches a few.
  void fetch_strip(const Rows& source, const Range& pixels) {
    builder_.for_each(pixels.first, pixels.end, [&](kir::Value pixel) {
      const kir::Value row = source(pixel);
      for (int64_t line = 0; line <= strip_stride(); line += kCacheLine)
        builder_.prefetch(offset(row, line, 1));
    });
  }

  /// In the order in which the result lies. PyTorch's has the columns outside, and the taps inside.
  void emit_epilogue(const Site& site) {
    const Size panel = frame_.fresh_index(blocks_.panels);
    std::vector<std::pair<Size, Range>> loops = {
        {tap_, {builder_.index(0), builder_.index(taps_)}},
        {channel_, {tiles_.first * tile_.rows, min(tiles_.end * tile_.rows, channels_)}},
        {panel, own_panels_}};
    if (!epilogue_.stores_along(column_, tile_.lanes)) std::ranges::reverse(loops);
    const std::function<void(const Site&, size_t)> emit_from = [&](const Site& at, size_t depth) {
      if (depth == loops.size()) {
        const kir::Value sums = sums_at(at.value(panel), at.value(tap_), at.value(channel_));
        epilogue_.emit_panel(at, tile_, column_, panel * tile_.columns(),
                             [&](const auto& visit) { visit(at, sums); });
        return;
      }
      const auto& [variable, range] = loops[depth];
      builder_.for_each(range.first, range.end, [&](kir::Value number) {
        Site inner = Site::inside(at);
        inner.bind(variable, number);
        emit_from(inner, depth + 1);
      });
    };
    emit_from(site, 0);
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  DType dtype_;
  int64_t width_;
  int64_t channels_;
  int64_t columns_;
  GradientBlocks blocks_;
  Tile tile_;
  int64_t group_;  // so many pixels that a panel of them stays in the first-level cache
  Size part_;
  PixelTable table_;
  int64_t taps_;

  // With `part_`, the loop variables of the result.
  Size tap_;
  Size channel_;
  Size column_;
  Epilogue epilogue_;

  kir::Value panels_;
  kir::Value strip_;
  kir::Value sums_;
  kir::Value zeros_;  // what the first group adds to
  // Of the item being written.
  Range tiles_;
  Range own_panels_;
};

}  // namespace

Kernel schedule_weight_gradient(const Node& fusion, const Node& gradient,
                                const HostTarget& target) {
  if (gradient.integer("groups") > 1) return schedule_depthwise_gradient(fusion, gradient, target);
  return GradientSchedule(fusion, gradient, target).emit();
}

}  // namespace brz
