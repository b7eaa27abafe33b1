// A work item is one panel of columns for one block of tiles. The block's input at all points stays
// in the thread's scratch memory from one item to the next, and the products never leave it.
//
// The transforms mix all pixels of a tile, so each output gets the rounding error of the tile's
// largest pixel, even one outside its window. A tile where that would show is computed directly.
#include <algorithm>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/products/winograd.h"
#include "compiler/cpu/schedules.h"
#include "ir/analysis/queries.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int64_t kWidth = sizeof(float);
/// With fewer tiles in a block, the weights would not arrive as fast as they are used.
constexpr int64_t kFewestTiles = 30;
constexpr int64_t kMostTiles = 48;
constexpr int64_t kItemsPerThread = 3;
constexpr int64_t kPrefetchBytes = 8 << 10;

// Magnitudes are compared as the bits of floats, in which a NaN is above all numbers.
constexpr int64_t kExponentUnit = int64_t{1} << 23;
/// A tile's largest magnitude may be 16 times that of each of its windows, and must be below 2^64.
constexpr int64_t kMostSpread = 4 * kExponentUnit;
constexpr int64_t kTooLarge = (127 + 64) * kExponentUnit;
/// Of a tile that is computed directly, this many outputs share each load of the weights.
constexpr int kDirectRows = 4;

/// Takes the values from `start` on, every second one, as the powers of x^2, and multiplies out
/// the product of `x^2 - p^2` over the pairs but `left_out`.
kir::Value along_pairs(const kir::Values& line, size_t start, std::span<const double> pairs,
                       double left_out) {
  std::vector<double> coefficients = {1};
  for (const double point : pairs) {
    if (point == left_out) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= point * point * coefficients[i + 1];
  }
  kir::Value sum = line[start + (2 * (coefficients.size() - 1))];
  for (size_t i = 0; i + 1 < coefficients.size(); ++i)
    sum = mul_add(line[start + (2 * i)], coefficients[i], sum);
  return sum;
}

kir::Values transform_input(const WinogradAxis& axis, const kir::Values& line) {
  if (axis.points() == 1) return line;
  kir::Values values = {along_pairs(line, 0, axis.pairs(), 0)};
  for (const double point : axis.pairs()) {
    const kir::Value even = along_pairs(line, 2, axis.pairs(), point);
    const kir::Value odd = along_pairs(line, 1, axis.pairs(), point);
    values.insert(values.end(), {mul_add(odd, point, even), mul_add(odd, -point, even)});
  }
  values.push_back(along_pairs(line, 1, axis.pairs(), 0));
  return values;
}

kir::Values transform_output(const WinogradAxis& axis, const kir::Values& line) {
  kir::Values outputs(axis.outputs);
  outputs.front() = line.front();
  outputs.back() = line.back();
  for (size_t pair = 0; pair < axis.pairs().size(); ++pair) {
    const kir::Value plus = line[(2 * pair) + 1];
    const kir::Value minus = line[(2 * pair) + 2];
    double power = 1;
    for (size_t i = 0; i < outputs.size(); ++i, power *= axis.pairs()[pair]) {
      const kir::Value term = i % 2 == 0 ? plus + minus : plus - minus;
      outputs[i] = outputs[i] ? mul_add(term, power, outputs[i]) : term * power;
    }
  }
  return outputs;
}

class WinogradSchedule {
 public:
  WinogradSchedule(const Node& fusion, const Node& conv, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        conv_(conv),
        plan_(WinogradPlan::of(conv)),
        tile_(plan_.tile),
        channels_(conv.operands[1].dim(2).constant()),
        padded_channels_(round_up(channels_, tile_.lanes).constant()),
        tile_counts_({conv.type().shape[0]}),
        panel_(frame_.fresh_index(conv.operands[1].dim(0))) {
    for (size_t axis = 0; axis < plan_.axes.size(); ++axis) {
      tile_counts_.push_back(plan_.axes[axis].tile_count(conv.type().shape[axis + 1]));
      points_.emplace_back(plan_.axes[axis].points());
    }
    const int64_t fitting = target.l2_bytes / 2 / (plan_.points() * padded_channels_ * kWidth);
    block_tiles_ = round_up(std::clamp(fitting, kFewestTiles, kMostTiles), tile_.rows).constant();
    blocks_ = ceil_div(tile_count(), block_tiles_);
    if (blocks_.is_constant() && blocks_ != 0)
      block_tiles_ = round_up(ceil_div(tile_count(), blocks_), tile_.rows).constant();
    // Small blocks wait for the weights, so they are only for threads that would else be idle.
    blocks_ =
        max(blocks_, min(ceil_div(tile_count(), tile_.rows),
                         ceil_div(kItemsPerThread * KernelFrame::threads(), extent_of(panel_))));
  }

  Kernel emit() {
    const kir::Value held_block = frame_.memo();
    zeros_ = frame_.zeros(padded_channels_ * kWidth);
    inputs_ = make_planes(padded_channels_);
    sums_ = make_planes(tile_.columns());
    magnitudes_ = frame_.scratch(plan_.points() * tile_.lanes * kWidth);
    pixels_ = frame_.scratch(plan_.points() * sizeof(int64_t));
    is_direct_ = frame_.scratch(block_tiles_);
    const Shape counts = {blocks_, extent_of(panel_)};
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      site.bind(panel_, site.value(place[1]));
      const auto [first, end] = even_part(place[0], blocks_, ceil_div(tile_count(), tile_.rows));
      first_tile_ = site.value(first) * tile_.rows;
      tiles_ = (site.value(end) * tile_.rows) - first_tile_;
      const kir::Value block = site.value(place[0] + 1);
      builder_.when(not_equal(builder_.load({Scalar::i64}, held_block), block), [&] {
        builder_.for_each(builder_.index(0), tiles_, [&](kir::Value row) { read_tile(site, row); });
        builder_.store(held_block, block);
      });
      multiply(site);
      write_tiles(site);
    });
    return frame_
        .finish(element_count(counts),
                plan_.points() * block_tiles_ * tile_.vectors * channels_ / 2)
        .described(fmt::format("Winograd {}, tiles {}x{}", join(conv_.integers("outputs"), "x"),
                               tile_.rows, tile_.columns()));
  }

 private:
  /// A matrix for each point, with a row for each tile of the block.
  struct Planes {
    kir::Value start;
    int64_t row_length = 0;
    int64_t stride = 0;

    kir::Value at(kir::Value point, kir::Value row) const {
      return offset(offset(start, point, stride * kWidth), row, row_length * kWidth);
    }
  };

  Planes make_planes(int64_t row_length) {
    // An odd number of lines apart, the planes do not compete for the same sets of the cache.
    const int64_t bytes =
        (ceil_div(block_tiles_ * row_length * kWidth, kCacheLine).constant() | 1) * kCacheLine;
    return {frame_.scratch(plan_.points() * bytes), row_length, bytes / kWidth};
  }

  Size tile_count() const { return element_count(tile_counts_); }
  kir::Type vector_type() const { return {Scalar::f32, tile_.lanes}; }

  /// The image, and the first output on each axis.
  kir::Values origin_of(const Site& outer, kir::Value tile) {
    Site site = Site::inside(outer);
    const Size number = site.bind_fresh(tile_count(), tile);
    const Index place = delinearize(number, tile_counts_);
    kir::Values origin = {site.value(place[0])};
    for (size_t i = 0; i < plan_.axes.size(); ++i) {
      const WinogradAxis& axis = plan_.axes[i];
      origin.push_back(
          site.value(floor_div(place[i + 1], axis.dilation) * axis.outputs * axis.dilation +
                     mod(place[i + 1], axis.dilation)));
    }
    return origin;
  }

  /// Visits the start of each line along `axis`, among the points below `extents`.
  void for_lines(const Site& outer, Shape extents, size_t axis,
                 const std::function<void(Site&, const Index&)>& visit) {
    extents[axis] = 1;
    const Size line = frame_.fresh_index(element_count(extents));
    outer.for_each(line, [&](Site& site) { visit(site, delinearize(line, extents)); });
  }

  using Transform = kir::Values (*)(const WinogradAxis&, const kir::Values&);

  /// Transforms the first `length` elements from `row` on, in place.
  void transform_along(const Site& outer, const Planes& planes, const Shape& extents, size_t axis,
                       kir::Value row, kir::Value length, Transform transform) {
    if (points_[axis] == 1) return;
    Index next(points_.size(), 0);
    next[axis] = 1;
    const int64_t spacing = linearize(next, points_).constant() * planes.stride * kWidth;
    for_lines(outer, extents, axis, [&](Site& site, const Index& start) {
      const kir::Value first = planes.at(site.value(linearize(start, points_)), row);
      builder_.for_steps(
          builder_.index(0), length, tile_.lanes,
          [&](kir::Value element) {
            const kir::Value address = offset(first, element, kWidth);
            kir::Values line;
            for (int64_t i = 0; i < plan_.axes[axis].points(); ++i)
              line.push_back(builder_.load(vector_type(), offset(address, i, spacing)));
            store_line(address, spacing, transform(plan_.axes[axis], line));
          },
          true);
    });
  }

  void store_line(kir::Value address, int64_t spacing, const kir::Values& line) {
    for (size_t i = 0; i < line.size(); ++i) builder_.store(offset(address, i, spacing), line[i]);
  }

  /// The channels of an input pixel, which may lie in the padding.
  kir::Value pixel_at(const Site& outer, const kir::Values& origin, const Index& point) {
    const Value input = conv_.operands[0];
    Site site = Site::inside(outer);
    Index index = {frame_.fresh_index(input.dim(0))};
    site.bind(index[0], origin[0]);
    kir::Value inside = builder_.integer(Scalar::i1, 1);
    for (size_t i = 0; i < point.size(); ++i) {
      const kir::Value position =
          origin[i + 1] + site.value(point[i] * plan_.axes[i].dilation - plan_.axes[i].low);
      index.push_back(site.bind_fresh(input.shape()[i + 1], position));
      inside = inside & unsigned_lt(position, site.value(input.shape()[i + 1]));
    }
    index.emplace_back(0);
    const Location pixel = locate(input, index);
    return select(inside, site.address(frame_.operand(pixel.source), DType::f32, pixel.position),
                  zeros_);
  }

  void read_tile(const Site& outer, kir::Value row) {
    // The rows that fill up the last register tile repeat a real one, as garbage could be slow.
    const kir::Values origin =
        origin_of(outer, min(first_tile_ + row, outer.value(tile_count() - 1)));
    const size_t last = points_.size() - 1;
    for_lines(outer, points_, last, [&](Site& site, Index point) {
      const kir::Value first = inputs_.at(site.value(linearize(point, points_)), row);
      kir::Values pixels;
      for (int64_t i = 0; i < plan_.axes[last].points(); ++i) {
        point[last] = i;
        pixels.push_back(pixel_at(site, origin, point));
      }
      const kir::Values largest = builder_.for_loop(
          builder_.index(0), builder_.index(padded_channels_ / tile_.lanes), 1,
          kir::Values(pixels.size(), builder_.zero({Scalar::i32, tile_.lanes})),
          [&](kir::Value vector, kir::Values so_far) {
            // The last vector may overlap the one before it, and needs no mask.
            kir::Value channel = vector * tile_.lanes;
            if (channels_ != padded_channels_) channel = min(channel, channels_ - tile_.lanes);
            kir::Values line;
            for (size_t i = 0; i < pixels.size(); ++i) {
              line.push_back(builder_.load(vector_type(), offset(pixels[i], channel, kWidth)));
              so_far[i] = max(so_far[i], bitcast(abs(line.back()), Scalar::i32));
            }
            store_line(offset(first, channel, kWidth), inputs_.stride * kWidth,
                       transform_input(plan_.axes[last], line));
            return so_far;
          },
          true);
      for (int64_t i = 0; i < std::ssize(largest); ++i) {
        point[last] = i;
        builder_.store(
            site.address(magnitudes_, DType::i32, linearize(point, points_) * tile_.lanes),
            largest[i]);
      }
    });
    builder_.store(offset(is_direct_, row, 1), convert(is_uneven(outer, origin), Scalar::i8));
    for (size_t axis = 0; axis < last; ++axis)
      transform_along(outer, inputs_, points_, axis, row, builder_.index(channels_),
                      transform_input);
  }

  kir::Value magnitudes_at(kir::Operand point) {
    return builder_.load({Scalar::i32, tile_.lanes},
                         offset(magnitudes_, point, tile_.lanes * kWidth));
  }

  static kir::Value are_far_apart(kir::Value highest, kir::Value lowest) {
    // Zero is any number of times smaller than the least subnormal number.
    const kir::Value allowed = select(equal(lowest, 0), 0, like(lowest, kMostSpread));
    return (highest >= kTooLarge) | (highest - lowest > allowed);
  }

  /// Whether the tile, whose magnitudes have just been noted, must be computed directly. Each
  /// window holds one of a few points, which mostly settle that.
  kir::Value is_uneven(const Site& site, const kir::Values& origin) {
    kir::Value highest = magnitudes_at(0);
    for (int64_t point = 1; point < plan_.points(); ++point)
      highest = max(highest, magnitudes_at(point));
    Ints few = {0};
    for (const WinogradAxis& axis : plan_.axes) {
      for (const int64_t outer : std::exchange(few, {})) {
        for (int64_t first = 0; first < axis.outputs; first += axis.taps)
          few.push_back((outer * axis.points()) + std::min(first + axis.taps, axis.outputs) - 1);
      }
    }
    highest = largest_lane(highest);
    kir::Value lowest = highest;
    for (const int64_t point : few) lowest = min(lowest, largest_lane(magnitudes_at(point)));
    const kir::Value may_be = are_far_apart(highest, lowest);
    return builder_
        .branch(
            may_be, [&] { return kir::Values{has_uneven_windows(site, origin)}; },
            [&] { return kir::Values{may_be}; })
        .front();
  }

  kir::Value has_uneven_windows(const Site& site, const kir::Values& origin) {
    // In place, each point's vector gives way to one number.
    builder_.for_each(builder_.index(0), builder_.index(plan_.points()), [&](kir::Value point) {
      builder_.store(offset(magnitudes_, point, kWidth), largest_lane(magnitudes_at(point)));
    });
    kir::Values windows;
    for (int64_t point = 0; point < plan_.points(); ++point)
      windows.push_back(builder_.load({Scalar::i32}, offset(magnitudes_, point, kWidth)));
    // Axis by axis from the last, each point takes the largest of the window that starts there.
    // Windows beyond the result's edge repeat the first one.
    int64_t inner = 1;
    for (size_t number = plan_.axes.size(); number-- > 0;) {
      const WinogradAxis& axis = plan_.axes[number];
      const kir::Value left = site.value(conv_.type().shape[number + 1]) - origin[number + 1];
      kir::Values next;
      for (int64_t line = 0; line < std::ssize(windows); line += axis.points() * inner) {
        for (int64_t i = 0; i < axis.outputs * inner; ++i) {
          kir::Value largest = windows[line + i];
          for (int64_t tap = 1; tap < axis.taps; ++tap)
            largest = max(largest, windows[line + i + (tap * inner)]);
          next.push_back(i < inner ? largest
                                   : select(left > i / inner * axis.dilation, largest,
                                            next[next.size() - inner]));
        }
      }
      windows = std::move(next);
      inner *= axis.outputs;
    }
    kir::Value highest = windows.front();
    kir::Value lowest = highest;
    for (const kir::Value window : windows) {
      highest = max(highest, window);
      lowest = min(lowest, window);
    }
    return are_far_apart(highest, lowest);
  }

  /// Puts a tile's outputs, summed tap by tap, in the place of the interpolated ones.
  void compute_directly(const Site& outer, kir::Value row, const kir::Values& origin) {
    Shape outputs;
    Shape taps;
    for (const WinogradAxis& axis : plan_.axes) {
      outputs.emplace_back(axis.outputs);
      taps.emplace_back(axis.taps);
    }
    const auto count_off = [&](Site& site, const Shape& shape, kir::Value number) {
      const Size variable = site.bind_fresh(element_count(shape), number);
      return delinearize(variable, shape);
    };
    builder_.for_each(builder_.index(0), builder_.index(plan_.points()), [&](kir::Value point) {
      Site site = Site::inside(outer);
      builder_.store(offset(pixels_, point, sizeof(int64_t)),
                     pixel_at(site, origin, count_off(site, points_, point)));
    });
    const Tile group = {std::min(tile_.rows, kDirectRows), tile_.vectors, tile_.lanes};
    const int64_t step_bytes = tile_.columns() * kWidth;
    const int64_t tap_count = element_count(taps).constant();
    const kir::Value panel = offset(frame_.operand(without_reshapes(conv_.operands[2])),
                                    outer.value(panel_), tap_count * channels_ * step_bytes);
    const kir::Value end = outer.value(element_count(outputs));
    builder_.for_loop(
        builder_.index(0), end, group.rows, {},
        [&](kir::Value first, const kir::Values&) {
          Site site = Site::inside(outer);
          kir::Values starts;  // the point at which each output's window starts
          for (int i = 0; i < group.rows; ++i)
            starts.push_back(
                site.value(linearize(count_off(site, outputs, min(first + i, end - 1)), points_)));
          const auto add_tap = [&](kir::Value tap, const kir::Values& so_far) {
            Site at = Site::inside(site);
            const kir::Value shift = at.value(linearize(count_off(at, taps, tap), points_));
            kir::Values pixels;
            for (const kir::Value start : starts)
              pixels.push_back(
                  builder_.load({Scalar::ptr}, offset(pixels_, start + shift, sizeof(int64_t))));
            const auto step = [&](kir::Value channel, const kir::Values& sums) {
              const kir::Value weights = offset(panel, (tap * channels_) + channel, step_bytes);
              return group.step(
                  sums,
                  [&](int i) {
                    return builder_.load({Scalar::f32}, offset(pixels[i], channel, kWidth));
                  },
                  [&](int vector) {
                    return builder_.load(vector_type(),
                                         offset(weights, vector, tile_.lanes * kWidth));
                  });
            };
            return builder_.for_loop(builder_.index(0), builder_.index(channels_), 1, so_far, step,
                                     true);
          };
          const kir::Values sums =
              builder_.for_loop(builder_.index(0), builder_.index(tap_count), 1,
                                group.zeros(builder_, Scalar::f32), add_tap, true);
          for (int i = 0; i < group.rows; ++i) {
            const auto own = sums.begin() + (i * group.vectors);
            group.store({own, own + group.vectors}, sums_.at(starts[i], row), 0);
          }
          return kir::Values();
        },
        true);
  }

  void multiply(const Site& site) {
    const int64_t step_bytes = tile_.columns() * kWidth;
    const int64_t point_bytes = channels_ * step_bytes;
    const kir::Value panel = offset(frame_.operand(without_reshapes(conv_.operands[1])),
                                    site.value(panel_), plan_.points() * point_bytes);
    // The register tiles of one point fetch the weights of a later one between them.
    const int64_t ahead = round_up(kPrefetchBytes, point_bytes).constant();
    const int64_t advance = ceil_div(step_bytes, block_tiles_ / tile_.rows).constant();
    builder_.for_each(builder_.index(0), builder_.index(plan_.points()), [&](kir::Value point) {
      const kir::Value weights = offset(panel, point, point_bytes);
      const kir::Value groups = binary(kir::Opcode::unsigned_div, tiles_, tile_.rows);
      builder_.for_each(builder_.index(0), groups, [&](kir::Value group) {
        const kir::Value rows = inputs_.at(point, group * tile_.rows);
        const kir::Value fetched = offset(offset(weights, ahead, 1), group, channels_ * advance);
        const auto step = [&](kir::Value channel, const kir::Values& sums) {
          for (int64_t line = 0; line < advance; line += kCacheLine)
            builder_.prefetch(offset(offset(fetched, channel, advance), line, 1));
          return tile_.step(
              sums,
              [&](int row) {
                return builder_.load({Scalar::f32}, offset(offset(rows, channel, kWidth), row,
                                                           padded_channels_ * kWidth));
              },
              [&](int vector) {
                return builder_.load(vector_type(), offset(offset(weights, channel, step_bytes),
                                                           vector, tile_.lanes * kWidth));
              });
        };
        tile_.store(builder_.for_loop(builder_.index(0), builder_.index(channels_), 1,
                                      tile_.zeros(builder_, Scalar::f32), step, true),
                    sums_.at(point, group * tile_.rows), tile_.columns());
      });
    });
  }

  void write_tiles(const Site& site) {
    Shape extents = points_;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      transform_along(site, sums_, extents, axis, builder_.index(0), tiles_ * tile_.columns(),
                      transform_output);
      extents[axis] = plan_.axes[axis].outputs;
    }
    builder_.for_each(
        builder_.index(0), min(tiles_, site.value(tile_count()) - first_tile_),
        [&](kir::Value row) {
          builder_.when(not_equal(builder_.load({Scalar::i8}, offset(is_direct_, row, 1)), 0),
                        [&] { compute_directly(site, row, origin_of(site, first_tile_ + row)); });
        });
    const Index index = frame_.fresh_indices(conv_.type().shape);
    Epilogue(frame_.fusion(), conv_, index, index)
        .emit_panel(site, tile_, index.back(), panel_ * tile_.columns(), [&](const auto& visit) {
          builder_.for_each(builder_.index(0), min(tiles_, site.value(tile_count()) - first_tile_),
                            [&](kir::Value row) {
                              const kir::Values origin = origin_of(site, first_tile_ + row);
                              Site in_tile = Site::inside(site);
                              in_tile.bind(index[0], origin[0]);
                              for_outputs(in_tile, index, origin, 0, builder_.index(0),
                                          [&](const Site& at, kir::Value point) {
                                            visit(at, sums_.at(point, row));
                                          });
                            });
        });
  }

  /// Visits a tile's outputs on the axes from `number` on, each with the point where it lies.
  void for_outputs(const Site& outer, const Index& index, const kir::Values& origin, size_t number,
                   kir::Value point, const std::function<void(const Site&, kir::Value)>& visit) {
    if (number == plan_.axes.size()) {
      visit(outer, point);
      return;
    }
    const WinogradAxis& axis = plan_.axes[number];
    const Size size = extent_of(index[number + 1]);
    kir::Value count = builder_.index(axis.outputs);
    if (mod(size, axis.outputs * axis.dilation) != 0) {
      const kir::Value left = outer.value(size + axis.dilation - 1) - origin[number + 1];
      count = min(axis.dilation == 1 ? left : left / axis.dilation, count);
    }
    builder_.for_each(builder_.index(0), count, [&](kir::Value output) {
      Site site = Site::inside(outer);
      site.bind(index[number + 1], origin[number + 1] + (output * axis.dilation));
      for_outputs(site, index, origin, number + 1, (point * axis.points()) + output, visit);
    });
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  const Node& conv_;
  WinogradPlan plan_;
  Tile tile_;
  int64_t channels_;
  int64_t padded_channels_;
  Shape tile_counts_;  // the images, and the tiles on each axis
  Shape points_;       // on each axis
  Size panel_;
  int64_t block_tiles_;
  Size blocks_;

  kir::Value zeros_;
  Planes inputs_;
  Planes sums_;
  // Scratch memory: by point of the tile at hand, its pixel's largest magnitudes and its address;
  // and by tile of the block, whether it is computed directly.
  kir::Value magnitudes_;
  kir::Value pixels_;
  kir::Value is_direct_;
  // Of the item being written. The number is a multiple of the register tile's rows.
  kir::Value first_tile_;
  kir::Value tiles_;
};

}  // namespace

Kernel schedule_winograd(const Node& fusion, const Node& conv, const HostTarget& target) {
  return WinogradSchedule(fusion, conv, target).emit();
}

}  // namespace brz
