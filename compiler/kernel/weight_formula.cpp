#include "compiler/kernel/weight_formula.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "ir/analysis/contents.h"
#include "ir/analysis/views.h"
#include "ir/builder.h"
#include "ir/narrow.h"
#include "passes/cleanup/simplify_rules.h"
#include "passes/cloning.h"
#include "passes/weight_facts.h"

namespace brz {
namespace {

constexpr size_t kMostTerms = 96;
constexpr int64_t kSmallestBlock = 16;
constexpr int64_t kMostLevels = 16;

IntegerRange range_of_type(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_narrow(dtype)) return {0, (1 << significant_bits(dtype)) - 1};
  if (byte_width(dtype) > 2) return {};
  const int64_t count = int64_t{1} << (8 * byte_width(dtype));
  return is_signed(dtype) ? IntegerRange{-count / 2, (count / 2) - 1} : IntegerRange{0, count - 1};
}

bool is_known(const IntegerRange& range) { return range.fits<int16_t>() || range.fits<uint16_t>(); }

/// Of an op on integers in these ranges, unless it wraps.
IntegerRange combined(Op op, const IntegerRange& a, const IntegerRange& b) {
  const bool are_natural = a.low >= 0 && b.low >= 0;
  const bool is_fixed_shift = b.low == b.high && b.low >= 0 && b.low < 16;
  switch (op) {
    case Op::add: return {a.low + b.low, a.high + b.high};
    case Op::sub: return {a.low - b.high, a.high - b.low};
    case Op::bit_and: return b.low >= 0 ? IntegerRange{0, b.high} : IntegerRange{};
    case Op::bit_or: {
      const auto width = std::bit_width(static_cast<uint64_t>(std::max(a.high, b.high)));
      return are_natural ? IntegerRange{0, (int64_t{1} << width) - 1} : IntegerRange{};
    }
    case Op::shl:
      return are_natural && is_fixed_shift ? IntegerRange{0, a.high << b.low} : IntegerRange{};
    case Op::shr:
      return is_fixed_shift ? IntegerRange{a.low >> b.low, a.high >> b.low} : IntegerRange{};
    default: return {};
  }
}

/// `x` in 16 bits if that holds it exactly, as it does for what was once stored so.
Value narrowed(Value x) {
  const std::optional<DType> dtype = exact_half_type(x);
  return dtype ? cast(x, *dtype) : x;
}

}  // namespace

std::optional<WeightFormula> WeightFormula::of(Value weights) {
  WeightFormula formula;
  const Index index = symbolic_index(weights.shape(), "w");
  formula.depth_ = index.back();
  if (formula.depth_.is_constant()) return std::nullopt;
  formula.root_ = formula.visit(weights, index, {});
  for (const size_t gate : formula.terms_[formula.root_].gates) {
    const std::optional<int64_t> bits = bits_of(formula.terms_[gate]);
    if (!bits || (formula.bits_ != 0 && *bits > formula.bits_)) continue;
    formula.bits_ = *bits;
    formula.codes_ = gate;
  }
  return formula.bits_ != 0 ? std::optional(std::move(formula)) : std::nullopt;
}

size_t WeightFormula::visit(Value x, Index index, Values views) {
  if (has_trait(x.op(), Trait::view)) views.push_back(x);
  for (; has_trait(x.op(), Trait::view); x = x.node->operands.front())
    index = operand_index(*x.node, index);
  const auto known = std::ranges::find_if(
      terms_, [&](const Term& term) { return term.value == x && term.index == index; });
  if (known != terms_.end()) return known - terms_.begin();

  Term term{Kind::source, x, std::move(index), std::move(views)};
  if (splat_value(x)) {
    term.kind = Kind::number;
  } else if (const std::optional<int64_t> block = block_of(term.index)) {
    term.kind = Kind::factor;
    term.block = *block;
  } else if (terms_.size() + term.views.size() < kMostTerms) {
    expand(term);
  }
  term.range = range_of(term);
  const auto varies = [&](size_t operand) { return !terms_[operand].gates.empty(); };
  if (term.kind == Kind::source || std::ranges::any_of(term.operands, varies))
    term.gates.push_back(terms_.size());
  terms_.push_back(std::move(term));
  return terms_.size() - 1;
}

void WeightFormula::expand(Term& term) {
  const Node& node = *term.value.node;
  if (has_trait(node.op, Trait::elementwise)) {
    term.kind = Kind::operation;
    // It stands for no view, and bounds the depth of the walk.
    Values views = term.views;
    views.emplace_back();
    for (const Value operand : node.operands)
      term.operands.push_back(visit(operand, term.index, views));
  } else if (node.op == Op::gather && node.operands.size() == 2 && node.operands[0].rank() == 1 &&
             node.type().dtype == DType::f32 && provably_le(node.operands[0].dim(0), kMostLevels)) {
    const size_t position = visit(node.operands[1], term.index, term.views);
    const IntegerRange& range = terms_[position].range;
    if (range.low < 0 || !provably_lt(range.high, node.operands[0].dim(0))) return;
    term.kind = Kind::lookup;
    term.operands = {position};
  }
  bool is_first = true;
  for (const size_t operand : term.operands) {
    const std::vector<size_t>& gates = terms_[operand].gates;
    if (gates.empty()) continue;
    if (std::exchange(is_first, false)) term.gates = gates;
    std::erase_if(term.gates, [&](size_t gate) { return std::ranges::count(gates, gate) == 0; });
  }
}

std::optional<int64_t> WeightFormula::block_of(const Index& index) const {
  const auto uses = [](const Index& positions, const Size& variable) {
    return std::ranges::any_of(positions, [&](const Size& position) {
      return uses_symbol(position, *variable.as_symbol());
    });
  };
  if (!uses(index, depth_)) return 0;
  std::optional<int64_t> largest;
  for (int64_t block = kSmallestBlock; provably_lt(block, extent_of(depth_)); block *= 2) {
    const Index parts = symbolic_index({ceil_div(extent_of(depth_), block), block}, "part");
    Index split;
    for (const Size& position : index)
      split.push_back(substitute(position, *depth_.as_symbol(), (parts[0] * block) + parts[1]));
    if (uses(split, parts[1])) break;
    largest = block;
  }
  return largest;
}

IntegerRange WeightFormula::range_of(const Term& term) const {
  const DType dtype = term.value.dtype();
  if (is_float(dtype)) return {};
  const IntegerRange whole = range_of_type(dtype);
  IntegerRange range;
  if (term.kind == Kind::number) {
    const int64_t number = splat_value(term.value).value().int_at(0);
    if (is_integer(dtype)) range = {number, number};
  } else if (term.kind == Kind::source && term.value.op() == Op::constant) {
    // The folder unpacks small weights.
    if (dtype == DType::i8 || dtype == DType::u8) range = range_of_integers(term.value);
  } else if (term.kind == Kind::operation && term.operands.size() == 2) {
    const IntegerRange& a = terms_[term.operands[0]].range;
    const IntegerRange& b = terms_[term.operands[1]].range;
    if (is_known(b) && (is_known(a) || term.value.op() == Op::bit_and))
      range = combined(term.value.op(), a, b);
  } else if (term.value.op() == Op::cast || term.value.op() == Op::bitcast) {
    if (term.kind == Kind::operation) range = terms_[term.operands[0]].range;
  }
  const bool wraps = range.low < (is_unsigned(dtype) ? 0 : whole.low) || range.high > whole.high;
  return wraps || !is_known(range) ? whole : range;
}

std::optional<int64_t> WeightFormula::bits_of(const Term& term) {
  const DType dtype = term.value.dtype();
  if (is_float(dtype)) {
    const bool is_half =
        byte_width(dtype) == 2 || (term.kind == Kind::source && exact_half_type(term.value));
    return is_half ? std::optional(16) : std::nullopt;
  }
  if (is_storage(dtype) || !is_known(term.range)) return std::nullopt;
  for (const int64_t bits : {2, 4, 8}) {
    if (term.range.high - term.range.low < (1 << bits)) return bits;
  }
  return std::nullopt;
}

Value WeightFormula::shown(const Term& term, Value value) {
  for (const Value view : std::views::reverse(term.views)) {
    if (view) value = with_views_of(view, value);
  }
  return value;
}

WeightFormula::Codes WeightFormula::codes() const {
  const Term& term = terms_[codes_];
  return {shown(term, narrowed(term.value)), bits_, term.range.low};
}

std::vector<size_t> WeightFormula::used_factors() const {
  std::vector<bool> is_used(terms_.size());
  is_used[root_] = true;
  std::vector<size_t> used;
  for (size_t i = root_ + 1; i-- > 0;) {
    if (!is_used[i] || i == codes_) continue;
    for (const size_t operand : terms_[i].operands) is_used[operand] = true;
    if (terms_[i].kind == Kind::factor || terms_[i].kind == Kind::lookup) used.push_back(i);
  }
  return used;
}

std::vector<WeightFormula::Factor> WeightFormula::factors() const {
  std::vector<Factor> factors;
  for (const size_t used : used_factors()) {
    const Term& term = terms_[used];
    if (term.kind == Kind::lookup) {
      const Value table = term.value.node->operands[0];
      factors.push_back({pad(table, 0, {0}, {kMostLevels - table.dim(0)}), 0});
      continue;
    }
    const Value all = shown(term, narrowed(term.value));
    const Size blocks = term.block == 0 ? 1 : ceil_div(all.dim(-1), term.block);
    factors.push_back(
        {slice_axis(all, -1, 0, blocks, std::max<int64_t>(term.block, 1)), term.block});
  }
  return factors;
}

class WeightFormula::Evaluation {
 public:
  Evaluation(const WeightFormula& formula, Value codes, Shape shape, const Values& factors)
      : formula_(formula), codes_(codes), shape_(std::move(shape)) {
    for (const size_t used : formula.used_factors()) factors_[used] = factors[factors_.size()];
  }

  Value of(size_t position) {
    if (!values_.contains(position)) values_[position] = build(position);
    return values_.at(position);
  }

 private:
  Value build(size_t position) {
    const Term& term = formula_.terms_[position];
    const DType dtype = term.value.dtype();
    if (position == formula_.codes_) return cast(codes_, dtype);
    if (term.kind == Kind::factor) return cast(factors_.at(position), dtype);
    if (term.kind == Kind::number)
      return broadcast_to(
          constant(term.value.graph(), splat_value(term.value).value().reshaped({})), shape_);
    // Codes skip their own narrow type, whose vectors are slow.
    const auto wide = [&](size_t operand) {
      return operand == formula_.codes_ ? codes_ : of(operand);
    };
    if (term.kind == Kind::lookup)
      return gather(factors_.at(position), {cast(wide(term.operands[0]), DType::i32)}, 0, false);
    if (term.value.op() == Op::cast) return cast(wide(term.operands[0]), dtype);
    Values operands;
    for (const size_t operand : term.operands) operands.push_back(of(operand));
    return rebuild_elementwise(*term.value.node, operands);
  }

  const WeightFormula& formula_;
  Value codes_;
  Shape shape_;
  std::map<size_t, Value> factors_;
  std::map<size_t, Value> values_;
};

Value WeightFormula::evaluate(Value codes, const Values& factors) const {
  return Evaluation(*this, codes, codes.shape(), factors).of(root_);
}

std::optional<size_t> WeightFormula::coded_operand(const Term& term) const {
  const auto is_coded = [&](size_t operand) { return !terms_[operand].gates.empty(); };
  if (std::ranges::count_if(term.operands, is_coded) != 1) return std::nullopt;
  return std::ranges::find_if(term.operands, is_coded) - term.operands.begin();
}

bool WeightFormula::is_affine() const {
  bool is_below_zero_point = false;
  for (size_t position = root_; position != codes_;) {
    const Term& term = terms_[position];
    const Op op = term.value.op();
    const std::optional<size_t> side = coded_operand(term);
    const bool fits =
        op == Op::cast || (op == Op::mul && !is_below_zero_point) || (op == Op::sub && side == 0);
    if (!side || !fits || term.value.dtype() != DType::f32) return false;
    is_below_zero_point = is_below_zero_point || op == Op::sub;
    position = term.operands[*side];
  }
  return bits_ < 16;
}

WeightFormula::Affine WeightFormula::affine(const Type& type, const Values& factors) const {
  Evaluation evaluation(*this, {}, type.shape, factors);
  Affine parts;
  for (size_t position = root_; position != codes_;) {
    const Term& term = terms_[position];
    const size_t side = coded_operand(term).value();
    if (term.value.op() != Op::cast) {
      const Value other = evaluation.of(term.operands[1 - side]);
      Value& part = term.value.op() == Op::mul ? parts.scale : parts.zero;
      part = part ? apply(term.value.op() == Op::mul ? Op::mul : Op::add, part, other) : other;
    }
    position = term.operands[side];
  }
  Graph& graph = terms_[root_].value.graph();
  return {parts.zero ? parts.zero : full(graph, type, 0),
          parts.scale ? parts.scale : full(graph, type, 1)};
}

}  // namespace brz
