#include "passes/fold_scales.h"

#include <cmath>

#include "ir/builder.h"
#include "passes/constant_values.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// `product + bias`, where the bias may be absent. The product may be reshaped, but for its
/// channels.
struct Affine {
  Value product;
  Value bias;
  const Region* region;  // that it is in
};

/// The constant of one number per channel, or one in all, that `value` spreads over the last axis.
Value per_channel_constant(Value value) {
  const Size channels = value.dim(-1);
  if (value.op() == Op::broadcast) value = value.node->operands.front();
  if (value.op() != Op::constant) return {};
  const Tensor& tensor = value.node->tensor();
  if (tensor.count() != 1 && (tensor.count() != channels || value.dim(-1) != channels)) return {};
  return constant(value.graph(), tensor.reshaped({tensor.count()}));
}

/// Zero and infinite factors would move a NaN, and extreme ones could overflow the weights.
bool is_moderate(const Tensor& factors) {
  constexpr double kLimit = 1e20;
  for (int64_t i = 0; i < factors.count(); ++i) {
    const double magnitude = std::abs(factors.double_at(i));
    if (!(magnitude > 1 / kLimit && magnitude < kLimit)) return false;
  }
  return true;
}

class ScaleFolder {
 public:
  explicit ScaleFolder(Graph& graph) : rewriter_(graph) {}

  bool run() {
    return rewriter_.run([&](const Node& node) { return replace_with(visit(node)); });
  }

 private:
  Value visit(const Node& node) {
    constants_.visit(node);
    if (has_trait(node.op, Trait::product)) {
      const DType dtype = node.type().dtype;
      if (constants_.contains(node.operands[1]) && (dtype == DType::f32 || dtype == DType::f64)) {
        forms_[node.result()] = {node.result(), {}, &node.graph->insertion()};
      }
      return {};
    }
    if (node.op == Op::reshape) pass_through(node);
    if (node.op != Op::add && node.op != Op::sub && node.op != Op::mul && node.op != Op::div)
      return {};
    const size_t side =
        has_trait(node.op, Trait::commutative) && forms_.contains(node.operands[1]) ? 1 : 0;
    const auto found = forms_.find(node.operands[side]);
    // From inside a loop, the rewrite would repeat the product in each trip.
    if (found == forms_.end() || !rewriter_.has_one_use(found->first) ||
        found->second.region != &node.graph->insertion())
      return {};
    const Value number = per_channel_constant(node.operands[1 - side]);
    if (!number) return {};
    const std::optional<Affine> form = apply_constant(node.op, found->second, number);
    if (!form) return {};
    const Value product = reshape(form->product, node.type().shape);
    const Value result = form->bias ? product + form->bias : product;
    forms_[result] = *form;
    return result;
  }

  void pass_through(const Node& reshape) {
    const Value x = reshape.operands.front();
    const auto found = forms_.find(x);
    if (found != forms_.end() && rewriter_.has_one_use(x) && reshape.type().rank() > 0 &&
        reshape.type().shape.back() == x.dim(-1)) {
      forms_.emplace(reshape.result(), Affine(found->second));
    }
  }

  static std::optional<Affine> apply_constant(Op op, const Affine& form, Value number) {
    if (op == Op::add || op == Op::sub) {
      const Value term = op == Op::add ? number : -number;
      return Affine{form.product, form.bias ? form.bias + term : term, form.region};
    }
    if (!is_moderate(number.node->tensor())) return std::nullopt;
    const Node& product = *form.product.node;
    const Value weights = apply(op, product.operands[1], number);
    Node& scaled =
        product.graph->add({product.op, {product.operands[0], weights}, product.attributes});
    scaled.origin = product.origin;
    scaled.origin.add_sources(product.graph->origin);
    return Affine{scaled.result(), form.bias ? apply(op, form.bias, number) : Value(), form.region};
  }

  Rewriter rewriter_;
  ConstantValues constants_;
  std::unordered_map<Value, Affine> forms_;
};

}  // namespace

bool fold_scales(Graph& graph) { return ScaleFolder(graph).run(); }

}  // namespace brz
