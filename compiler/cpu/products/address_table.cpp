#include "compiler/cpu/products/address_table.h"

#include "runtime/cpu/abi.h"

namespace brz {

PixelLine::PixelLine(const Site& site, Size axis, kir::Value number, kir::Value first,
                     kir::Value stop)
    : length(std::move(axis)),
      start(number * site.value(length)),
      begin(max(start, first)),
      end(min(start + site.value(length), stop)) {}

void list_addresses(KernelFrame& frame, const Site& site, const PixelLine& line, kir::Value stop,
                    kir::Value entries, kir::Value zeros,
                    const std::function<PixelPlace(Site&, const Size&)>& place_of) {
  using kir::Scalar;
  kir::Builder& builder = frame.builder();
  const auto number = [](kir::Value address) { return bitcast(address, Scalar::i64); };
  const auto list_vector = [&](kir::Value pixel) {
    Site at = Site::inside(site);
    at.spread(frame.fresh_index(kTableLanes), 0, kTableLanes);
    const kir::Value own = min(pixel + builder.iota({Scalar::i64, kTableLanes}), line.end - 1);
    const auto [location, conditions] = place_of(at, at.bind_fresh(line.length, own - line.start));
    kir::Value address =
        number(frame.operand(location.source)) +
        (convert(at.value(location.position), Scalar::i64) * byte_width(location.source.dtype()));
    if (!conditions.empty()) address = select(at.holds(conditions), address, number(zeros));
    builder.store(offset(entries, pixel - line.begin, kWord), splat(address, kTableLanes));
  };
  builder.for_steps(line.begin, stop, kTableLanes, list_vector, true);
}

}  // namespace brz
