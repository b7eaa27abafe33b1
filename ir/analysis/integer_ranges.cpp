#include "ir/analysis/integer_ranges.h"

#include "ir/analysis/views.h"

namespace brz {
namespace {

template <class T>
IntegerRange range_of(std::span<const T> values) {
  T low = 0;
  T high = 0;
  for (const T value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high};
}

IntegerRange range_of(const Tensor& tensor) {
  const auto count = static_cast<size_t>(tensor.count());
  if (tensor.dtype() == DType::i8) return range_of<int8_t>({tensor.elements<int8_t>(), count});
  if (tensor.dtype() == DType::i32)
    return range_of<int32_t>({tensor.aligned().elements<int32_t>(), count});
  return range_of<uint8_t>({tensor.elements<uint8_t>(), count});
}

IntegerRange range_of(Value x, int steps) {
  x = under_views(x);
  const Values& operands = x.node->operands;
  if (x.op() == Op::constant) return range_of(x.node->tensor());
  if (x.op() == Op::cast && byte_width(operands[0].dtype()) == 1) {
    const Value bytes = under_views(operands[0]);
    if (bytes.op() == Op::constant) return range_of(bytes.node->tensor());
    return is_signed(bytes.dtype()) ? IntegerRange{-128, 127} : IntegerRange{0, 255};
  }
  if (x.op() != Op::sub || steps == 0) return {};
  const IntegerRange a = range_of(operands[0], steps - 1);
  const IntegerRange b = range_of(operands[1], steps - 1);
  const IntegerRange difference{a.low - b.high, a.high - b.low};
  return difference.fits<int32_t>() ? difference : IntegerRange{};
}

}  // namespace

IntegerRange range_of_integers(Value x) { return range_of(x, 3); }

}  // namespace brz
