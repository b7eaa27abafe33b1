// A convolution whose groups have one channel or a few, so that a vector holds whole groups. A work
// item is a stretch of one output row. It is made a few pixels at a time, so that neighbours share
// the inputs and weights that they load.
#include <algorithm>
#include <map>

#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int64_t kMostPixels = 8;
constexpr int64_t kMaxUnrolledTaps = 7;
constexpr int64_t kMaxEpilogueOperations = 256;
constexpr int64_t kTilesPerItem = 16;
constexpr int kTableLanes = 4;

class DepthwiseSchedule {
 public:
  DepthwiseSchedule(const Node& fusion, const Node& conv, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        conv_(conv),
        dtype_(conv.type().dtype),
        lanes_(static_cast<int>(target.vector_bytes / byte_width(accumulator_dtype(dtype_)))),
        index_(frame_.fresh_indices(conv.type().shape)),
        epilogue_(fusion, conv, index_, index_),
        stride_(conv.integers("strides").back()),
        dilation_(conv.integers("dilations").back()),
        outer_taps_(conv.operands[1].shape().begin(), conv.operands[1].shape().end() - 2) {
    if (provably_le(outer_taps_.back(), kMaxUnrolledTaps))
      inner_taps_ = std::exchange(outer_taps_.back(), 1).constant();
    outer_tap_ = frame_.fresh_index(element_count(outer_taps_));
    choose_pixels(target);
    for (const Value operand : conv.operands) {
      const Index index = symbolic_index(operand.shape(), "i");
      if (stride_along(locate(operand, index).position, index.back()) != 1)
        fail_internal("an operand of {} is not packed", describe(conv));
    }
  }

  Kernel emit() {
    const Shape& shape = conv_.type().shape;
    const Size tiles = ceil_div(width(), pixels_);
    const int64_t item_tiles = std::clamp<int64_t>(estimate(tiles), 1, kTilesPerItem);
    table_length_ =
        round_up(column_of((item_tiles * pixels_) - 1, inner_taps_ - 1) + 1, kTableLanes)
            .constant();
    zeros_ = frame_.zeros(shape.back() * byte_width(dtype_));
    table_ = frame_.scratch(extent_of(outer_tap_) * table_length_ * sizeof(int64_t));

    Shape counts(shape.begin(), shape.end() - 1);
    counts.back() = ceil_div(tiles, item_tiles);
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      for (size_t axis = 0; axis + 1 < place.size(); ++axis)
        site.bind(index_[axis], site.value(place[axis]));
      const Size first = place.back() * item_tiles;
      fill_table(site, first * pixels_);
      builder_.for_each(
          builder_.index(0), site.value(min(tiles - first, item_tiles)), [&](kir::Value tile) {
            emit_pixels(site, (site.value(first) + tile) * pixels_,
                        offset(table_, tile, pixels_ * stride_ * int64_t{sizeof(int64_t)}));
          });
    });
    return frame_
        .finish(element_count(counts), ceil_div(shape.back(), lanes_) * item_tiles * pixels_ *
                                           (extent_of(outer_tap_) * inner_taps_ * group_size() + 2))
        .described(fmt::format("depthwise, {} pixels", pixels_));
  }

 private:
  const Size& width() const { return conv_.result().dim(-2); }
  int64_t group_size() const { return conv_.operands[1].dim(-2).constant(); }
  const Size& channel() const { return index_.back(); }
  int64_t column_of(int64_t pixel, int64_t tap) const {
    return (pixel * stride_) + (tap * dilation_);
  }

  void choose_pixels(const HostTarget& target) {
    const int64_t most = std::clamp<int64_t>(
        std::min(target.vector_registers - inner_taps_ - 1,
                 kMaxEpilogueOperations / std::max<int64_t>(epilogue_.operations(), 1)),
        1, kMostPixels);
    // A tile takes about as long as two more pixels would, for the weights that it loads.
    const auto cost = [&](int64_t pixels) {
      return estimate(ceil_div(width(), pixels)) * (pixels + 2);
    };
    for (int64_t pixels = 2; pixels <= most; ++pixels) {
      if (cost(pixels) <= cost(pixels_)) pixels_ = pixels;
    }
  }

  /// For each outer tap, the address of each input pixel that the item reads, or that of zeros.
  void fill_table(const Site& site, const Size& first_pixel) {
    const Value input = conv_.operands[0];
    const Shape space(input.shape().begin() + 1, input.shape().end() - 1);
    Index output(index_.begin() + 1, index_.end() - 1);
    output.back() = first_pixel;
    const Index start =
        window_index(conv_, space, output, delinearize(outer_tap_, outer_taps_)).index;
    const auto number = [](kir::Value address) { return bitcast(address, Scalar::i64); };
    const auto fill = [&](Site& at, kir::Value column) {
      Index pixel = {index_[0]};
      kir::Value inside = builder_.integer(Scalar::i1, 1);
      for (size_t axis = 0; axis < space.size(); ++axis) {
        kir::Value position = at.value(start[axis]);
        if (axis + 1 == space.size())
          position = position + column + builder_.iota({Scalar::i64, kTableLanes});
        inside = inside & unsigned_lt(position, at.value(space[axis]));
        pixel.push_back(at.bind_fresh(space[axis], position));
      }
      pixel.emplace_back(0);
      const Location place = locate(input, pixel);
      const kir::Value address =
          number(frame_.operand(place.source)) +
          (convert(at.value(place.position), Scalar::i64) * byte_width(dtype_));
      builder_.store(offset(at.address(table_, DType::i64, outer_tap_ * table_length_), column,
                            sizeof(int64_t)),
                     select(inside, address, number(zeros_)));
    };
    builder_.for_each(builder_.index(0), site.value(extent_of(outer_tap_)), [&](kir::Value tap) {
      builder_.for_steps(builder_.index(0), builder_.index(table_length_), kTableLanes,
                         [&](kir::Value column) {
                           Site at = Site::inside(site);
                           at.bind(outer_tap_, tap);
                           fill(at, column);
                         });
    });
  }

  void emit_pixels(const Site& site, kir::Value first_pixel, kir::Value table) {
    const Size channels = extent_of(channel());
    builder_.for_each(
        builder_.index(0), site.value(ceil_div(channels, lanes_)), [&](kir::Value number) {
          // The last vector may overlap the one before it, and needs no mask.
          const Size vector = frame_.fresh_index(ceil_div(channels, lanes_));
          const Size first = vector * lanes_;
          Site at = Site::inside(site);
          at.bind(vector, number);
          at.spread(channel(), mod(channels, lanes_) == 0 ? first : min(first, channels - lanes_),
                    lanes_);
          const kir::Values zeros(pixels_,
                                  splat(builder_.real(kir::register_scalar(dtype_), 0), lanes_));
          const kir::Values sums = builder_.for_loop(
              builder_.index(0), site.value(extent_of(outer_tap_)), 1, zeros,
              [&](kir::Value tap, kir::Values partial) {
                Site in_tap = Site::inside(at);
                in_tap.bind(outer_tap_, tap);
                for (int64_t number = 0; number < group_size(); ++number)
                  partial = add_taps(in_tap, table, number, std::move(partial));
                return partial;
              },
              true);
          for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
            const kir::Value position = first_pixel + pixel;
            const bool always = provably_le(pixel, mod(width() - 1, pixels_));
            builder_.when(always ? builder_.integer(Scalar::i1, 1) : position < site.value(width()),
                          [&] {
                            Site in_pixel = Site::inside(at);
                            const Size tile_start = in_pixel.bind_fresh(width(), first_pixel);
                            in_pixel.define(index_[index_.size() - 2], tile_start + pixel);
                            epilogue_.emit(in_pixel, kir::rounded(dtype_, sums[pixel]));
                          });
          }
        });
  }

  /// The products with the channel of each group that has that `number` in it.
  kir::Values add_taps(const Site& site, kir::Value table, int64_t number, kir::Values sums) {
    Ints own_group;
    for (int lane = 0; lane < lanes_; ++lane)
      own_group.push_back(lane - (lane % group_size()) + number);
    std::map<int64_t, std::vector<std::pair<int64_t, kir::Value>>> uses;  // by input column
    for (int64_t inner = 0; inner < inner_taps_; ++inner) {
      Index tap = delinearize(outer_tap_, outer_taps_);
      tap.back() += inner;
      tap.insert(tap.end(), {number, channel()});
      const Location place = locate(conv_.operands[1], tap);
      const kir::Value weight =
          site.load(frame_.operand(place.source), dtype_, place.position, kir::Motion::none);
      for (int64_t pixel = 0; pixel < pixels_; ++pixel)
        uses[column_of(pixel, inner)].emplace_back(pixel, weight);
    }
    table = site.address(table, DType::i64, outer_tap_ * table_length_);
    for (const auto& [column, users] : uses) {
      const kir::Value address =
          builder_.load({Scalar::ptr}, offset(table, column, sizeof(int64_t)));
      kir::Value input = site.load(address, dtype_, channel(), kir::Motion::none);
      if (group_size() > 1) input = shuffle(input, own_group);
      for (const auto& [pixel, weight] : users) sums[pixel] = mul_add(input, weight, sums[pixel]);
    }
    return sums;
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  const Node& conv_;
  DType dtype_;
  int lanes_;
  Index index_;
  Epilogue epilogue_;
  // On the last spatial axis.
  int64_t stride_;
  int64_t dilation_;
  int64_t inner_taps_ = 1;  // which are written out

  Shape outer_taps_;
  Size outer_tap_;
  int64_t pixels_ = 1;
  int64_t table_length_ = 0;
  kir::Value zeros_;
  kir::Value table_;
};

}  // namespace

bool suits_depthwise_schedule(const Node& conv, const HostTarget& target) {
  constexpr int64_t kMaxStep = 64;  // the table has an entry for each column between two taps
  constexpr int64_t kLargestGroup = 8;
  if (conv.op != Op::conv || !is_static(conv.operands[1].shape())) return false;
  const DType dtype = conv.type().dtype;
  const int64_t lanes = target.vector_bytes / byte_width(accumulator_dtype(dtype));
  const int64_t channels = conv.operands[1].dim(-1).constant();
  const int64_t group_size = conv.operands[1].dim(-2).constant();
  return is_float(dtype) && element_count(conv.operands[1].shape()) != 0 &&
         conv.integer("groups") > 1 && channels == group_size * conv.integer("groups") &&
         channels >= lanes && lanes % group_size == 0 && group_size <= kLargestGroup &&
         std::max(conv.integers("strides").back(), conv.integers("dilations").back()) <= kMaxStep;
}

Kernel schedule_depthwise(const Node& fusion, const Node& conv, const HostTarget& target) {
  return DepthwiseSchedule(fusion, conv, target).emit();
}

}  // namespace brz
