#include "passes/restructure/keep_quantized.h"

#include <algorithm>
#include <cmath>

#include "formulas/formulas.h"
#include "ir/analysis/contents.h"
#include "ir/analysis/indexing.h"
#include "ir/analysis/integer_ranges.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"
#include "ir/analysis/work.h"
#include "passes/cloning.h"
#include "passes/constant_values.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// An f32 value that is `cast(steps) * scale`, under views. Both have the value's own shape.
struct Scaled {
  Value steps;  // i32
  Value scale;
  IntegerRange range;
};

std::optional<Scaled> as_scaled(Value x) {
  const Value source = under_views(x);
  if (source.op() != Op::mul || x.dtype() != DType::f32) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Value converted = source.node->operands[side];
    if (converted.op() != Op::cast || !is_integer(converted.node->operands[0].dtype())) continue;
    const Value steps = cast(converted.node->operands[0], DType::i32);
    const IntegerRange range = range_of_integers(steps);
    if (byte_width(converted.node->operands[0].dtype()) > 4 || range.magnitude() > UINT8_MAX)
      continue;
    return Scaled{with_views_of(x, steps), with_views_of(x, source.node->operands[1 - side]),
                  range};
  }
  return std::nullopt;
}

/// `scale` with size 1 on these axes, if it does not vary along them; or no value.
Value across(Value scale, const Ints& axes) {
  Index index = symbolic_index(scale.shape(), "i");
  const Index variables = index;
  for (Value view = scale; has_trait(view.op(), Trait::view); view = view.node->operands[0])
    index = operand_index(*view.node, index);
  for (const int64_t axis : axes) {
    const std::string* variable = variables[axis].as_symbol();
    const auto varies = [&](const Size& position) { return uses_symbol(position, *variable); };
    if (variable != nullptr &&
        (std::ranges::any_of(index, varies) || !provably_le(1, scale.dim(axis))))
      return {};
    scale = slice_axis(scale, axis, 0, 1);
  }
  return scale;
}

/// The one number that all of `scale` is, or no value.
Value single(Value scale) {
  const Value source = under_views(scale);
  return element_count(source.shape()) == 1 ? reshape(source, {}) : Value();
}

Value integer_product(const Node& node) {
  const std::optional<Scaled> left = as_scaled(node.operands[0]);
  const std::optional<Scaled> right = left ? as_scaled(node.operands[1]) : std::nullopt;
  if (!right) return {};
  const int64_t largest = std::max<int64_t>(left->range.magnitude() * right->range.magnitude(), 1);
  if (!provably_le(terms_per_element(node), INT32_MAX / largest)) return {};
  const Value left_scale = single(left->scale);
  Value right_scale = single(right->scale);
  const int64_t rank = right->scale.rank();
  if (!right_scale) right_scale = across(right->scale, all_axes(rank - 1));
  if (!left_scale || !right_scale) return {};
  const Value sums =
      node.graph->add({node.op, {left->steps, right->steps}, node.attributes}).result();
  return cast(sums, DType::f32) * (left_scale * flattened(right_scale));
}

/// A positive scale keeps the order. A window that lies wholly in the padding would give -inf.
Value integer_maximum(const Node& node) {
  if (node.combiner() != Op::max) return {};
  const std::optional<Scaled> x = as_scaled(node.operands[0]);
  const std::optional<Tensor> scale = x ? splat_value(x->scale) : std::nullopt;
  if (!scale || !(scale->double_at(0) > 0) || !std::isfinite(scale->double_at(0))) return {};
  const Ints& window = node.integers("window");
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Size padding = max(node.sizes("low")[axis], node.sizes("high")[axis]);
    // An empty axis has windows only if its padding makes one.
    const bool may_be_padding_alone =
        !provably_lt(padding, window[axis]) || node.integers("dilations")[axis] != 1 ||
        !(provably_le(1, x->steps.dim(axis)) ||
          provably_lt(node.sizes("low")[axis] + node.sizes("high")[axis], window[axis]));
    if (may_be_padding_alone) return {};
  }
  const Value maxima =
      reduce_window(computed_in(x->steps, DType::i16), Op::max, window, sliding_of(node));
  return cast(maxima, DType::f32) * scale->double_at(0);
}

/// Divides a sum of scaled integers and constants, term by term.
class Requantizer {
 public:
  Requantizer(const ConstantValues& constants, double scale)
      : constants_(constants), scale_(scale) {}

  /// No value if `x` is no such sum. Bounds on it, as a ReLU sets, are divided too.
  Value divided(Value x) {
    const Value source = under_views(x);
    if (constants_.contains(source)) return with_views_of(x, source / scale_);
    const Values& parts = source.node->operands;
    if (--nodes_left_ < 0) return {};
    if (source.op() == Op::mul) {
      for (const size_t side : {0, 1}) {
        if (parts[side].op() == Op::cast && is_integer(parts[side].node->operands[0].dtype()) &&
            constants_.contains(under_views(parts[1 - side])))
          return with_views_of(x, parts[side] * divided(parts[1 - side]));
      }
    }
    if (source.op() != Op::add && source.op() != Op::min && source.op() != Op::max) return {};
    const Value left = divided(parts[0]);
    const Value right = left ? divided(parts[1]) : Value();
    return right ? with_views_of(x, apply(source.op(), left, right)) : Value();
  }

 private:
  const ConstantValues& constants_;
  double scale_;
  int nodes_left_ = 8;
};

Value requantized(const Node& rounding, const ConstantValues& constants) {
  // So that no term overflows or vanishes by itself.
  constexpr double kLeastScale = 0x1p-40;
  const Value quotient = rounding.operands[0];
  if (quotient.op() != Op::div || quotient.dtype() != DType::f32 || constants.contains(quotient))
    return {};
  const std::optional<Tensor> scale = splat_value(quotient.node->operands[1]);
  if (!scale || !(scale->double_at(0) > kLeastScale && scale->double_at(0) < 1 / kLeastScale))
    return {};
  const Value steps =
      Requantizer(constants, scale->double_at(0)).divided(quotient.node->operands[0]);
  return steps ? apply(Op::round, steps) : Value();
}

}  // namespace

bool keep_quantized(Graph& graph, const std::function<bool(const Node&)>& is_wanted) {
  const bool has_products = rewrite(graph, [&](const Node& node) -> Replacement {
    if (has_trait(node.op, Trait::product) && is_wanted(node))
      return replace_with(integer_product(node));
    return replace_with(node.op == Op::reduce_window ? integer_maximum(node) : Value());
  });
  // Only a model with products of integers is taken to be a quantized one.
  bool is_quantized = false;
  for_each_node(graph.body, [&](const Node& node) {
    is_quantized =
        is_quantized || (has_trait(node.op, Trait::product) && node.type().dtype == DType::i32);
  });
  if (!is_quantized) return has_products;
  ConstantValues constants;
  const bool has_scales = rewrite(graph, [&](const Node& node) {
    constants.visit(node);
    return replace_with(node.op == Op::round ? requantized(node, constants) : Value());
  });
  return has_products || has_scales;
}

}  // namespace brz
