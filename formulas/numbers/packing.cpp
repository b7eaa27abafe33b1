#include "formulas/numbers/packing.h"

#include <numeric>

#include "formulas/formulas.h"

namespace brz {
namespace {

Value fit_length(Value x, const Size& length) { return pad_axis(x, 0, -1, 0, length - x.dim(-1)); }

/// x[..., n] as [..., count, group], cut or filled up with zeros.
Value in_groups(Value x, const Size& count, int64_t group) {
  return reshape(fit_length(x, count * group), joined(outer_shape(x), {count, group}));
}

/// The first `length` elements of the last two axes, as one.
Value ungrouped(Value x, const Size& length) {
  return fit_length(
      reshape(x, joined(sub_shape(x.shape(), 0, x.rank() - 2), {x.dim(-2) * x.dim(-1)})), length);
}

Value place_values(Graph& graph, int64_t radix, int64_t group) {
  Ints powers = {1};
  while (std::ssize(powers) < group) powers.push_back(powers.back() * radix);
  return constant(graph, Tensor::from_ints(DType::u64, {group}, powers));
}

}  // namespace

Value regroup_bits(Value words, int from_bits, int to_bits, const Size& count) {
  const int widest = std::max(from_bits, to_bits);
  DType dtype = widest <= 32 ? DType::u32 : DType::u64;
  if (widest <= 8) dtype = DType::u8;
  // A piece is the most bits that never cross the end of either kind of word.
  const int piece = std::gcd(from_bits, to_bits);
  const auto offsets = [&](int bits) {
    return iota(words.graph(), {dtype, {bits / piece}}, 0) * piece;
  };
  Value pieces = cast(words, dtype);
  if (from_bits > piece) {
    pieces = shift_right(unsqueeze(pieces, {-1}), offsets(from_bits)) & ((1U << piece) - 1);
    pieces = ungrouped(pieces, count * (to_bits / piece));
  }
  if (to_bits == piece) return fit_length(pieces, count);
  return reduce(shift_left(in_groups(pieces, count, to_bits / piece), offsets(to_bits)), Op::bit_or,
                {-1});
}

Value join_digits(Value digits, int64_t radix, int64_t group) {
  if (group == 1) return digits;
  const Value groups = in_groups(cast(digits, DType::u64), ceil_div(digits.dim(-1), group), group);
  return reduce(groups * place_values(digits.graph(), radix, group), Op::add, {-1});
}

Value split_digits(Value numbers, int64_t radix, int64_t group, const Size& count) {
  if (group == 1) return fit_length(cast(numbers, DType::u8), count);
  const Value above =
      unsqueeze(cast(numbers, DType::u64), {-1}) / place_values(numbers.graph(), radix, group);
  return ungrouped(cast(apply(Op::rem, above, radix), DType::u8), count);
}

}  // namespace brz
