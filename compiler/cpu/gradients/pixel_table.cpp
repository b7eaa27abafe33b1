#include "compiler/cpu/gradients/pixel_table.h"

#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"

namespace brz {
namespace {

using kir::Scalar;

constexpr int kLanes = PixelTable::kOverrun;

}  // namespace

PixelTable::PixelTable(KernelFrame& frame, const Node& node, Size part, int64_t most_pixels)
    : frame_(frame),
      node_(node),
      part_(std::move(part)),
      most_pixels_(most_pixels),
      window_(windows_of_gradient(node).window),
      pixels_(outer_shape(node.operands[1])),
      table_(frame.scratch((taps() + 1) * (most_pixels + kOverrun) * kWord)),
      zeros_(frame.zeros(node.operands[0].dim(-1) * byte_width(node.type().dtype))) {}

kir::Value PixelTable::entry(kir::Value row, kir::Value pixel) const {
  return offset(offset(table_, row, (most_pixels_ + kOverrun) * kWord), pixel, kWord);
}

kir::Value PixelTable::input(kir::Value tap, kir::Value pixel) const {
  return frame_.builder().load({Scalar::ptr}, entry(tap, pixel));
}

kir::Value PixelTable::gradient(kir::Value pixel) const {
  return input(frame_.builder().index(taps()), pixel);
}

void PixelTable::for_groups(const Site& site,
                            const std::function<void(kir::Value, kir::Value)>& body) const {
  kir::Builder& builder = frame_.builder();
  const kir::Value begin = site.value(part_ * part_length());
  const kir::Value stop =
      min(begin + site.value(part_length()), site.value(element_count(pixels_)));
  const kir::Value length = site.value(max(pixels_.back(), 1));
  builder.for_steps(begin, max(stop, begin + 1), most_pixels_, [&](kir::Value first) {
    const kir::Value end = max(min(first + most_pixels_, stop), first);
    builder.when(first < end, [&] {
      builder.for_each(first / length, ((end - 1) / length) + 1,
                       [&](kir::Value line) { fill_line(site, line, first, end); });
    });
    body(end - first, equal(first, begin));
  });
}

/// A line is the pixels that differ only on their last axis, so it takes no division to step
/// through one. Its last vector may write entries of the next line, which then writes them again.
void PixelTable::fill_line(const Site& site, kir::Value line, kir::Value first,
                           kir::Value end) const {
  kir::Builder& builder = frame_.builder();
  const auto number = [](kir::Value address) { return bitcast(address, Scalar::i64); };
  const Shape outer(pixels_.begin(), pixels_.end() - 1);
  const kir::Value start = line * site.value(pixels_.back());
  const kir::Value stop = min(start + site.value(pixels_.back()), end);
  Site in_line = Site::inside(site);
  const Index line_index = delinearize(in_line.bind_fresh(element_count(outer), line), outer);
  using Place = std::pair<Location, Shape>;  // with the conditions for not being padding
  const auto fill_row = [&](const Site& in_row, kir::Value row,
                            const std::function<Place(const Index&)>& place_of) {
    const auto fill_vector = [&](kir::Value pixel) {
      Site at = Site::inside(in_row);
      at.spread(frame_.fresh_index(kLanes), 0, kLanes);
      const kir::Value own = min(pixel + builder.iota({Scalar::i64, kLanes}), stop - 1);
      const auto [location, conditions] =
          place_of(joined(line_index, {at.bind_fresh(pixels_.back(), own - start)}));
      kir::Value address =
          number(frame_.operand(location.parameter)) +
          (convert(at.value(location.position), Scalar::i64) * byte_width(node_.type().dtype));
      if (!conditions.empty()) address = select(at.holds(conditions), address, number(zeros_));
      builder.store(entry(row, pixel - first), splat(address, kLanes));
    };
    builder.for_steps(max(start, first), stop, kLanes, fill_vector, true);
  };
  const Value x = node_.operands[0];
  const Size tap = frame_.fresh_index(taps());
  in_line.for_each(tap, [&](const Site& at_tap) {
    fill_row(at_tap, at_tap.value(tap), [&](const Index& pixel) {
      const PartIndex place = window_index(node_, space_of(x), {pixel.begin() + 1, pixel.end()},
                                           delinearize(tap, window_));
      return Place(locate(x, image_shape(pixel.front(), place.index, 0)), place.conditions);
    });
  });
  fill_row(in_line, builder.index(taps()), [&](const Index& pixel) {
    return Place(locate(node_.operands[1], joined(pixel, {0})), {});
  });
}

}  // namespace brz
