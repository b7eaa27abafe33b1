#include "compiler/kernel/packed_weights.h"

#include <algorithm>

#include "compiler/kernel/panels.h"
#include "formulas/formulas.h"
#include "formulas/numbers/blocks.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"

namespace brz {
namespace {

/// The longest stretch of the depth for which a kernel loads the factors once.
constexpr int64_t kLongestSpan = 32;
constexpr int64_t kFewestWeights = 32 << 10;

using Picking = std::function<Value(Value)>;

/// `[..., columns, steps]` as `[..., panel, step, column]`, and back.
Value to_panels(Value rows, int64_t width) { return stored_panels(move_axis(rows, -1, -2), width); }
Value from_panels(Value panels) {
  const Shape stack = sub_shape(panels.shape(), 0, panels.rank() - 3);
  return reshape(move_axis(panels, -1, -2),
                 joined(stack, {panels.dim(-3) * panels.dim(-1), panels.dim(-2)}));
}

/// In a shape that ends in whole words: how many bits of its word lie below each code, or above it.
Value shifts_in_words(Graph& graph, const Shape& shape, int64_t bits, bool counts_above = false) {
  const int64_t count = codes_per_step(bits);
  Shape shifts;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t below = (i % 4 * 8) + (i / 4 * bits);
    shifts.emplace_back(counts_above ? 32 - bits - below : below);
  }
  // Unlike a constant, these become the immediates of a kernel's instructions.
  const Value word =
      graph.add({Op::sizes, {}, {{"values", shifts}}, {{DType::i32, {count}}}}).result();
  Shape split = shape;
  split.back() = floor_div(split.back(), count);
  return reshape(broadcast_to(word, joined(split, {count})), shape);
}

/// What `rounded_to_bytes` has made `x` of: i8 `[..., group, 16]`, and f32 `[..., group, 1]`.
std::optional<std::pair<Value, Value>> bytes_and_steps(Value x) {
  const Node& product = *without_reshapes(x).node;
  if (product.op != Op::mul || product.type().rank() < 2 ||
      product.type().shape.back() != kRoundedGroup || mod(x.dim(-1), kRoundedGroup) != 0) {
    return std::nullopt;
  }
  const Node& widening = *product.operands[0].node;
  const Node& spreading = *product.operands[1].node;
  if (widening.op != Op::cast || widening.operands[0].dtype() != DType::i8 ||
      spreading.op != Op::broadcast ||
      spreading.operands[0].shape() != joined(outer_shape(product.result()), {1})) {
    return std::nullopt;
  }
  return std::pair(widening.operands[0], spreading.operands[0]);
}

}  // namespace

struct PackedWeights::Panels {
  Values stored;  // the codes, and then the factors
  Ints blocks;    // of each factor
  int64_t bits;
  int64_t lowest;  // what a stored code of 0 stands for
  bool is_signed;  // whether they are in two's complement instead
  int64_t span;
  Size depth;  // in whole spans

  /// These make `[columns, depth]` of `panels`, which stand for the stored ones, through `pick`.
  Value codes(const Values& panels, const Picking& pick) const {
    const Value rows = pick(from_panels(panels[0]));
    if (bits == 16) return rows;
    const Value words = repeat(rows, rows.rank() - 1, codes_per_step(bits));
    const Value shifts = shifts_in_words(words.graph(), words.shape(), bits, is_signed);
    if (is_signed) return shift_right(shift_left(words, shifts), 32 - bits);
    const Value codes = shift_right(words, shifts) & ((1 << bits) - 1);
    return lowest == 0 ? codes : codes + lowest;
  }

  Values factors(const Values& panels, const Picking& pick) const {
    Values factors(panels.begin() + 1, panels.end());
    for (size_t i = 0; i < factors.size(); ++i) {
      if (factors[i].rank() == 1) continue;
      const int64_t block = blocks[i] != 0 ? blocks[i] : depth.constant();
      factors[i] = over_blocks(pick(from_panels(factors[i])), -1, block, depth);
    }
    return factors;
  }
};

std::optional<PackedWeights> PackedWeights::of(Value weights, const Packing& packing) {
  if (accumulator_dtype(weights.dtype()) != DType::f32 ||
      !provably_le(kFewestWeights, element_count(weights.shape())) ||
      !provably_le(packing.width, weights.dim(-2))) {
    return std::nullopt;
  }
  std::optional<WeightFormula> formula = WeightFormula::of(weights);
  if (!formula || formula->bits() > packing.most_bits) return std::nullopt;
  return PackedWeights(std::move(*formula), weights.type(), packing);
}

PackedWeights::Panels PackedWeights::pack() const {
  const int64_t width = packing_.width;
  const auto [codes, bits, lowest] = formula_.codes();
  Panels panels{.stored = {Value()},
                .bits = bits,
                .lowest = lowest,
                .is_signed = lowest == -(1 << (bits - 1)),
                .span = codes_per_step(bits)};
  int64_t smallest_block = 0;
  for (const auto& [value, block] : formula_.factors()) {
    panels.stored.push_back(value.rank() == 1 ? value : to_panels(value, width));
    panels.blocks.push_back(block);
    if (block != 0) smallest_block = smallest_block == 0 ? block : std::min(smallest_block, block);
  }
  if (bits < 16) panels.span = kRoundedGroup;
  if (smallest_block != 0) panels.span = std::min(smallest_block, kLongestSpan);
  Value padded = padded_axis(codes, -1, panels.span);
  panels.depth = padded.dim(-1);
  if (bits < 16) {
    const int64_t count = codes_per_step(bits);
    padded = reshape(padded, joined(outer_shape(padded), {floor_div(panels.depth, count), count}));
    const Value fields =
        (cast(padded, DType::i32) - (panels.is_signed ? 0 : lowest)) & ((1 << bits) - 1);
    padded = reduce(shift_left(fields, shifts_in_words(codes.graph(), fields.shape(), bits)),
                    Op::bit_or, {-1});
  }
  panels.stored[0] = to_panels(padded, width);
  return panels;
}

Value PackedWeights::product(Value left, const std::optional<Size>& matrix) const {
  const Panels panels = pack();
  const auto rounded = bytes_and_steps(left);
  const bool is_rounded = rounded && panels.bits <= 4 && panels.lowest == 0 &&
                          panels.depth == left.dim(-1) && formula_.is_affine() &&
                          packing_.multiplies_bytes;
  Values operands;
  if (is_rounded) {
    const Shape groups = {element_count(outer_shape(left)), floor_div(panels.depth, kRoundedGroup)};
    const Value bytes = reshape(rounded->first, joined(groups, {kRoundedGroup}));
    const Value steps = reshape(rounded->second, groups);
    const Value sums = reduce(cast(bytes, DType::f32), Op::add, {2}) * steps;
    for (const Value part : {bytes, steps, sums}) operands.push_back(stored(move_axis(part, 1, 0)));
  } else {
    const Value rows = padded_axis(left, -1, panels.span);
    operands.push_back(has_plain_rows(rows) ? rows : stored(rows));
  }
  const auto first_panel = std::ssize(operands);
  for (const Value part : panels.stored)
    operands.push_back(matrix && part.rank() > 1 ? take(part, 0, *matrix) : part);

  const Attributes attributes = {{"bits", panels.bits}, {"span", panels.span}};
  const auto multiply = [&](const Values& in) {
    const Values own(in.begin() + first_panel, in.end());
    const Value codes = panels.codes(own, std::identity());
    const Values factors = panels.factors(own, std::identity());
    Value rows = in[0];
    Value weights;
    if (is_rounded) {
      rows =
          reshape(move_axis(cast(in[0], DType::f32) * unsqueeze(in[1], {2}), 0, 1), left.shape());
      const auto [zero, scale] = formula_.affine({DType::f32, codes.shape()}, factors);
      weights = (cast(codes, DType::f32) - zero) * scale;
    } else {
      weights = cast(formula_.evaluate(codes, factors), left.dtype());
    }
    return Values{dot(rows, move_axis(slice_axis(weights, 0, 0, type_.shape.end()[-2]), 0, 1))};
  };
  return composite(Op::packed_product, with_flag(attributes, "is_rounded", is_rounded), operands,
                   multiply)[0];
}

Value PackedWeights::rows(const Node& gather) const {
  const Panels panels = pack();
  const Picking pick = [&](Value all) {
    return gathered_from_panels(gather, slice_axis(all, 0, 0, type_.shape[0]));
  };
  const Value whole =
      formula_.evaluate(panels.codes(panels.stored, pick), panels.factors(panels.stored, pick));
  return slice_axis(whole, -1, 0, type_.shape[1]);
}

}  // namespace brz
