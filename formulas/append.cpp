#include "formulas/append.h"

#include "formulas/formulas.h"

namespace brz {
namespace {

Value written_from(Value x, Value rows, Value starts, int64_t axis) {
  const Value places = full(x.graph(), {DType::i64, sub_shape(rows.shape(), 0, axis + 1)}, 0);
  Values positions;
  for (int64_t i = 0; i <= axis; ++i) positions.push_back(index_along(places, i));
  positions.back() = positions.back() + along_axis(starts, 0, axis + 1);
  return scatter(x, rows, positions, 0, false);
}

}  // namespace

Value append(Value x, Value rows, Value starts, const Appending& how) {
  const int64_t axis = how.axis;
  Values operands = {x, rows};
  if (starts) operands.push_back(starts);
  const Size size = x.dim(axis) == how.kept ? how.length : max(x.dim(axis), how.length);
  const auto lengthened = [&](Value part, const Size& length) {
    Shape high(part.rank(), 0);
    high[axis] = length - part.dim(axis);
    return pad(part, 0, Shape(part.rank(), 0), high);
  };
  const Attributes attributes = {
      {"axis", axis}, {"kept", Shape{how.kept}}, {"length", Shape{how.length}}};
  return composite(Op::append, attributes, operands, [&](const Values& in) {
    const Value kept = slice_axis(in[0], axis, 0, how.kept);
    const Value written = starts ? written_from(lengthened(kept, how.length), in[1], in[2], axis)
                                 : concat({kept, in[1]}, axis);
    return Values{lengthened(written, size)};
  })[0];
}

}  // namespace brz
