// The gradient of a depthwise convolution's weights. A work item takes some channels through its
// part's pixels, a group at a time. A vector holds channels, and the sums of several taps stay in
// registers, so that they share the gradient that they load.
#include <algorithm>

#include "compiler/cpu/gradients/pixel_table.h"
#include "compiler/cpu/gradients/weight_gradients.h"
#include "compiler/cpu/loops.h"
#include "compiler/cpu/products/epilogue.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"
#include "formulas/formulas.h"

namespace brz {
namespace {

/// What a group reads of an item's channels stays in the first-level cache for all taps.
constexpr int64_t kGroupPixels = 32;
constexpr int64_t kMostVectors = 16;
constexpr int64_t kMostTaps = 12;

class DepthwiseGradientSchedule {
 public:
  DepthwiseGradientSchedule(const Node& fusion, const Node& node, const HostTarget& target)
      : frame_(fusion, target),
        builder_(frame_.builder()),
        width_(byte_width(node.type().dtype)),
        vector_{kir::memory_scalar(node.type().dtype),
                static_cast<int>(target.vector_bytes / width_)},
        part_(frame_.fresh_index(node.type().shape.front())),
        table_(frame_, node, part_, kGroupPixels),
        tap_(frame_.fresh_index(table_.taps())),
        channel_(frame_.fresh_index(node.type().shape.back())),
        epilogue_(fusion, node,
                  joined(joined({part_}, delinearize(tap_, table_.window())), {0, channel_}),
                  {part_, tap_, channel_}),
        sums_(frame_.scratch(kMostVectors * table_.taps() * vector_bytes())),
        zeros_(frame_.zeros(table_.taps() * vector_bytes())) {}

  Kernel emit() {
    const Size vectors = ceil_div(extent_of(channel_), vector_.lanes);
    const Shape counts = {extent_of(part_), ceil_div(vectors, kMostVectors)};
    for_each_item(Site(frame_), counts, [&](Site& site, const Index& place) {
      site.define(part_, place[0]);
      const auto [first, end] = even_part(place[1], counts[1], vectors);
      const auto for_vectors = [&](const std::function<void(Site&, kir::Value)>& body) {
        builder_.for_each(site.value(first), site.value(end), [&](kir::Value number) {
          Site at = Site::inside(site);
          // The last vector may overlap the one before it, and needs no mask.
          const Size start = at.bind_fresh(vectors, number) * vector_.lanes;
          at.spread(channel_, min(start, extent_of(channel_) - vector_.lanes), vector_.lanes);
          body(at, offset(sums_, number - site.value(first), table_.taps() * vector_bytes()));
        });
      };
      table_.for_groups(site, [&](kir::Value count, kir::Value is_first) {
        for_vectors([&](const Site& at, kir::Value sums) {
          add_group(at.value(at.run_of(channel_).value().first), count,
                    select(is_first, zeros_, sums), sums);
        });
      });
      for_vectors([&](const Site& at, kir::Value sums) {
        at.for_each(tap_, [&](Site& at_tap) {
          epilogue_.emit(at_tap,
                         builder_.load(vector_, offset(sums, at_tap.value(tap_), vector_bytes())));
        });
      });
    });
    const Size cost = (table_.part_length() + 1) * table_.taps() * ceil_div(vectors, counts[1]);
    return frame_.finish(element_count(counts), cost).described("depthwise, over pixels");
  }

 private:
  int64_t vector_bytes() const { return vector_.lanes * width_; }

  /// `earlier` and `sums` have a vector for each tap.
  void add_group(kir::Value channel, kir::Value count, kir::Value earlier, kir::Value sums) {
    const auto load = [&](kir::Value row) {
      return builder_.load(vector_, offset(row, channel, width_));
    };
    const auto add_taps = [&](kir::Value first_tap, int64_t taps) {
      const auto step = [&](kir::Value pixel, kir::Values added) {
        const kir::Value gradient = load(table_.gradient(pixel));
        for (int64_t i = 0; i < taps; ++i)
          added[i] = mul_add(load(table_.input(first_tap + i, pixel)), gradient, added[i]);
        return added;
      };
      const kir::Values added = builder_.for_loop(builder_.index(0), count, 1,
                                                  kir::Values(taps, builder_.zero(vector_)), step);
      for (int64_t i = 0; i < taps; ++i) {
        builder_.store(
            offset(sums, first_tap + i, vector_bytes()),
            added[i] + builder_.load(vector_, offset(earlier, first_tap + i, vector_bytes())));
      }
    };
    const int64_t at_once = ceil_div(table_.taps(), ceil_div(table_.taps(), kMostTaps)).constant();
    const int64_t whole = table_.taps() / at_once * at_once;
    builder_.for_steps(builder_.index(0), builder_.index(whole), at_once,
                       [&](kir::Value first_tap) { add_taps(first_tap, at_once); });
    if (whole < table_.taps()) add_taps(builder_.index(whole), table_.taps() - whole);
  }

  KernelFrame frame_;
  kir::Builder& builder_;
  int64_t width_;
  kir::Type vector_;
  Size part_;
  PixelTable table_;
  Size tap_;
  Size channel_;
  Epilogue epilogue_;
  kir::Value sums_;   // by vector of the item, and tap
  kir::Value zeros_;  // what the first group adds to
};

}  // namespace

Kernel schedule_depthwise_gradient(const Node& fusion, const Node& gradient,
                                   const HostTarget& target) {
  return DepthwiseGradientSchedule(fusion, gradient, target).emit();
}

}  // namespace brz
