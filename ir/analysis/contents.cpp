#include "ir/analysis/contents.h"

#include <algorithm>
#include <cmath>

#include "ir/analysis/indexing.h"

namespace brz {
namespace {

constexpr int64_t kMaxElements = 64;

/// u64 is left out, since sizes cannot hold all its values.
bool is_tracked(const Type& type) {
  return !is_float(type.dtype) && !is_storage(type.dtype) && type.dtype != DType::u64 &&
         is_static(type.shape) && element_count(type.shape).constant() <= kMaxElements;
}

/// Whether an element of the type holds `size` with no wrapping. In i32 or i64, a symbolic size is
/// taken to fit: it is the size of a tensor, or `may_wrap` has cleared it.
bool fits(const Size& size, DType dtype) {
  if (size.is_constant()) return Tensor::from_ints(dtype, {}, {size.constant()}).int_at(0) == size;
  return dtype == DType::i64 || dtype == DType::i32 || dtype == DType::boolean;
}

/// Estimates the largest absolute value of a size, given that tensors must fit in memory.
class Magnitude {
 public:
  explicit Magnitude(DType dtype) : is_wide_(dtype == DType::i64) {}

  double of(const Size& size) const {
    double total = std::abs(static_cast<double>(size.offset()));
    for (const Term& term : size.terms()) total += of(term);
    return total;
  }

 private:
  static constexpr double kLongestAxis = 0x1p28;
  /// In i64, the axes in a product are taken to be one tensor's, so only one is the longest. These
  /// bound each other axis, and each further power of the same axis.
  static constexpr double kFurtherAxis = 0x1p7;
  static constexpr double kRepeatedAxis = 0x1p20;

  double of(const Term& term) const {
    double product = std::abs(static_cast<double>(term.coefficient));
    const Atom* previous_axis = nullptr;
    for (const AtomRef& atom : term.factors) {
      product *= of(*atom);
      const bool is_axis = is_wide_ && atom->highest > UINT32_MAX;
      if (!is_axis) continue;
      if (previous_axis != nullptr) {
        const bool repeats = compare_forms(*previous_axis, *atom) == 0;
        product *= (repeats ? kRepeatedAxis : kFurtherAxis) / kLongestAxis;
      }
      previous_axis = atom.get();
    }
    return product;
  }

  double of(const Atom& atom) const {
    double largest = atom.operands.empty() ? kLongestAxis : 0;
    for (const Size& operand : atom.operands) largest = std::max(largest, of(operand));
    if (atom.kind == Atom::Kind::floor_div && atom.operands[1].is_constant()) {
      largest = (of(atom.operands[0]) / of(atom.operands[1])) + 1;
    }
    const auto bound = [](int64_t end) { return std::abs(static_cast<double>(end)); };
    return std::min(largest, std::max(bound(atom.lowest), bound(atom.highest)));
  }

  bool is_wide_;
};

/// Whether an op that made `result` of these operands may have left the range of its type.
bool may_wrap(const Node& node, const Size& result, const Shape& operands) {
  const Op op = node.op == Op::reduce ? node.combiner().value_or(Op::add) : node.op;
  const DType dtype = node.type().dtype;
  const bool narrows =
      op == Op::cast && dtype == DType::i32 && node.operands[0].dtype() == DType::i64;
  if (result.is_constant() || !(narrows || op == Op::add || op == Op::sub || op == Op::mul)) {
    return false;
  }
  const Magnitude magnitude(dtype);
  const double reach = magnitude.of(result);
  if (reach < (dtype == DType::i64 ? 0x1p63 : 0x1p31)) return false;
  // An operand is known to fit, and so a result close to one is taken to fit, as in `n * m + 1`.
  constexpr double kSmallDifference = 0x1p16;
  const auto is_near = [&](const Size& operand) {
    return !operand.is_constant() && magnitude.of(result - operand) < kSmallDifference;
  };
  return narrows || std::ranges::none_of(operands, is_near);
}

/// 1 if `size` is above 0, and otherwise 0.
Size is_positive(const Size& size) { return min(max(size, 0), 1); }

Size is_nonzero(const Size& size) { return min(max(size, -size), 1); }

std::optional<Size> apply_scalar(Op op, DType dtype, const Shape& operands) {
  const Size& a = operands.front();
  const Size& b = operands.back();
  const bool logical = dtype == DType::boolean;
  const auto divides_plainly = [&] { return provably_nonnegative(a) && provably_le(1, b); };
  // A size divided by a size that it is a multiple of, as in `total / batch`, is taken to be the
  // other factor even where both are 0.
  const auto divides_exactly = [&] {
    return !b.is_constant() && provably_nonnegative(b) && mod(a, b) == 0;
  };
  switch (op) {
    case Op::neg: return -a;
    case Op::abs: return max(a, -a);
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div:
      return divides_plainly() || divides_exactly() ? std::optional(floor_div(a, b)) : std::nullopt;
    case Op::rem: return divides_plainly() ? std::optional(mod(a, b)) : std::nullopt;
    case Op::min: return min(a, b);
    case Op::max: return max(a, b);
    case Op::eq: return 1 - is_nonzero(a - b);
    case Op::ne: return is_nonzero(a - b);
    case Op::lt: return is_positive(b - a);
    case Op::le: return is_positive(b - a + 1);
    case Op::gt: return is_positive(a - b);
    case Op::ge: return is_positive(a - b + 1);
    case Op::bit_not: return logical ? std::optional(1 - a) : std::nullopt;
    case Op::bit_and: return logical ? std::optional(min(a, b)) : std::nullopt;
    case Op::bit_or: return logical ? std::optional(max(a, b)) : std::nullopt;
    case Op::select: return b + a * (operands[1] - b);
    case Op::cast: return logical ? is_nonzero(a) : a;
    default: return std::nullopt;
  }
}

/// Whether the formula is worth tracking. The op of a longer one stays in the graph, and runs.
bool is_short(const Size& size) {
  constexpr size_t kMaxTerms = 16;
  constexpr size_t kMaxDegree = 6;
  constexpr int kMaxDepth = 6;
  return size.terms().size() <= kMaxTerms &&
         std::ranges::all_of(size.terms(), [](const Term& term) {
           return term.factors.size() <= kMaxDegree &&
                  std::ranges::all_of(term.factors,
                                      [](const AtomRef& atom) { return atom->depth <= kMaxDepth; });
         });
}

class Evaluator {
 public:
  Evaluator(const Node& node, std::vector<Shape> operands)
      : node_(node), operands_(std::move(operands)) {}

  std::optional<Size> element(int64_t position) const {
    if (has_trait(node_.op, Trait::elementwise)) {
      Shape elements;
      for (const Shape& operand : operands_) elements.push_back(operand[position]);
      return computed(node_.op, elements);
    }
    Index index = delinearize(position, node_.type().shape);
    if (has_trait(node_.op, Trait::view)) return at(0, operand_index(node_, index));
    switch (node_.op) {
      case Op::concat: return concatenated(std::move(index));
      case Op::gather: return gathered(index);
      case Op::reduce: return node_.type().rank() == 0 ? reduced() : std::nullopt;
      default: return std::nullopt;
    }
  }

 private:
  std::optional<Size> computed(Op op, const Shape& operands) const {
    std::optional<Size> result = apply_scalar(op, node_.type().dtype, operands);
    if (!result || !is_short(*result) || may_wrap(node_, *result, operands)) return std::nullopt;
    return result;
  }

  std::optional<Size> at(size_t operand, const Index& index) const {
    const Shape& shape = node_.operands[operand].shape();
    for (size_t i = 0; i < shape.size(); ++i) {
      if (!index[i].is_constant() || !provably_le(0, index[i]) ||
          !provably_lt(index[i], shape[i])) {
        return std::nullopt;
      }
    }
    return operands_[operand][linearize(index, shape).constant()];
  }

  std::optional<Size> concatenated(Index index) const {
    const int64_t axis = node_.integer("axis");
    size_t part = 0;
    while (!provably_lt(index[axis], node_.operands[part].dim(axis))) {
      index[axis] = index[axis] - node_.operands[part++].dim(axis);
    }
    return at(part, index);
  }

  std::optional<Size> gathered(const Index& index) const {
    const int64_t axis = node_.integer("axis");
    const auto rest = index.begin() + axis + node_.operands[1].rank();
    Index picks;
    for (size_t i = 1; i < operands_.size(); ++i) {
      std::optional<Size> pick = at(i, Index(index.begin() + axis, rest));
      if (!pick) return std::nullopt;
      if (node_.integer("wrap") != 0 && provably_lt(*pick, 0)) {
        *pick += node_.operands[0].dim(axis + std::ssize(picks));
      }
      picks.push_back(*pick);
    }
    return at(0, picked_index(node_, index, picks));
  }

  std::optional<Size> reduced() const {
    const Shape& elements = operands_.front();
    if (elements.empty()) return std::nullopt;
    std::optional<Size> total = elements.front();
    for (size_t i = 1; total && i < elements.size(); ++i) {
      total = computed(node_.combiner().value_or(Op::add), {*total, elements[i]});
    }
    return total;
  }

  const Node& node_;
  std::vector<Shape> operands_;
};

}  // namespace

std::optional<Shape> known_contents(Value value) {
  if (value.op() == Op::sizes) {
    const Shape& elements = value.node->sizes("values");
    const bool exact = std::ranges::all_of(elements, [&](const Size& size) {
      if (value.dtype() != DType::boolean) return fits(size, value.dtype());
      return provably_le(0, size) && provably_le(size, 1);
    });
    return exact ? std::optional(elements) : std::nullopt;
  }
  if (value.op() != Op::constant || !is_tracked(value.type())) return std::nullopt;
  return to_shape(value.node->tensor().to_ints());
}

std::optional<Shape> infer_contents(const Node& node) {
  if (node.types.size() != 1 || node.operands.empty() || !node.regions.empty() ||
      has_trait(node.op, Trait::effect) || !is_tracked(node.type())) {
    return std::nullopt;
  }
  std::vector<Shape> operands;
  for (const Value operand : node.operands) {
    std::optional<Shape> contents = known_contents(operand);
    if (!contents) return std::nullopt;
    operands.push_back(std::move(*contents));
  }
  const Evaluator evaluator(node, std::move(operands));
  Shape contents;
  try {
    for (int64_t i = 0; i < element_count(node.type().shape).constant(); ++i) {
      const std::optional<Size> element = evaluator.element(i);
      if (!element || !fits(*element, node.type().dtype)) return std::nullopt;
      contents.push_back(*element);
    }
  } catch (const Error&) {
    return std::nullopt;  // it overflowed, and the op will wrap
  }
  return contents;
}

std::optional<Tensor> splat_value(Value value) {
  // Asking this of each link of a long chain must not take quadratic time.
  constexpr int kMaxViews = 16;
  for (int views = 0; views < kMaxViews && has_trait(value.op(), Trait::view); ++views) {
    value = value.node->operands.front();
  }
  if (value.op() != Op::constant || value.node->tensor().count() != 1) return std::nullopt;
  return value.node->tensor().reshaped({});
}

std::optional<double> splat_number(Value value) {
  const std::optional<Tensor> splat = splat_value(value);
  return splat ? std::optional(splat->double_at(0)) : std::nullopt;
}

}  // namespace brz
