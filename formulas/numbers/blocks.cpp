#include "formulas/numbers/blocks.h"

#include "formulas/formulas.h"
#include "formulas/numbers/packing.h"

namespace brz {

Value over_blocks(Value parameter, int64_t axis, int64_t block, const Size& length) {
  axis = normalize_axis(axis, parameter.rank());
  if (parameter.dim(axis) == 1 && provably_le(length, block)) {
    Shape shape = parameter.shape();
    shape[axis] = length;
    return broadcast_to(parameter, shape);
  }
  return slice_axis(repeat(parameter, axis, block), axis, 0, length);
}

Value unpacked_codes(Value bytes, int64_t bits, const Size& count) {
  if (bits < 1 || bits > 8) fail_invalid("codes cannot have {} bits", bits);
  const Value codes = regroup_bits(bytes, 8, static_cast<int>(bits), count);
  // Codes that cross bytes are joined by a reduction, which hides how small they are.
  return 8 % bits == 0 ? codes : codes & ((1 << bits) - 1);
}

Value rounded_to_bytes(Value x) {
  const Value groups =
      reshape(x, joined(outer_shape(x), {floor_div(x.dim(-1), kRoundedGroup), kRoundedGroup}));
  const Value step = reduce(abs(groups), Op::max, {-1}, true) / INT8_MAX;
  const Value bytes = cast(apply(Op::round, groups / step), DType::i8);
  return reshape(cast(bytes, DType::f32) * step, x.shape());
}

}  // namespace brz
