#include "compiler/cpu/gradients/pixel_table.h"

#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"

namespace brz {

using kir::Scalar;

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

void PixelTable::fill_line(const Site& site, kir::Value line, kir::Value first,
                           kir::Value end) const {
  const Shape outer(pixels_.begin(), pixels_.end() - 1);
  const PixelLine pixels(site, pixels_.back(), line, first, end);
  Site in_line = Site::inside(site);
  const Index line_index = delinearize(in_line.bind_fresh(element_count(outer), line), outer);
  const auto fill_row = [&](const Site& in_row, kir::Value row,
                            const std::function<PixelPlace(const Index&)>& place_of) {
    list_addresses(
        frame_, in_row, pixels, pixels.end, entry(row, pixels.begin - first), zeros_,
        [&](Site&, const Size& position) { return place_of(joined(line_index, {position})); });
  };
  const Value x = node_.operands[0];
  const Size tap = frame_.fresh_index(taps());
  in_line.for_each(tap, [&](const Site& at_tap) {
    fill_row(at_tap, at_tap.value(tap), [&](const Index& pixel) {
      const PartIndex place = window_index(node_, space_of(x), {pixel.begin() + 1, pixel.end()},
                                           delinearize(tap, window_));
      return PixelPlace{locate(x, image_shape(pixel.front(), place.index, 0)), place.conditions};
    });
  });
  fill_row(in_line, frame_.builder().index(taps()), [&](const Index& pixel) {
    return PixelPlace{locate(node_.operands[1], joined(pixel, {0}))};
  });
}

}  // namespace brz
