#include "passes/restructure/fold_scales.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/analysis/views.h"
#include "ir/analysis/work.h"
#include "ir/builder.h"
#include "passes/constant_values.h"
#include "passes/rewriter.h"
#include "passes/weight_facts.h"

namespace brz {
namespace {

/// `product + bias`, where the bias may be absent. The product may be reshaped, but for its
/// channels.
struct Affine {
  Value product;
  Value bias;
  const Region* region;  // that holds the product
  Value weights;         // as the model has them
  /// By channel, or one for all: what the weights have been multiplied by, and the bias.
  std::vector<double> scales = {1};
  std::vector<double> biases = {0};
};

/// `op` on each channel's pair.
std::vector<double> combined(Op op, const std::vector<double>& left, const Tensor& right) {
  std::vector<double> results(std::max<int64_t>(std::ssize(left), right.count()));
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const double a = left[i % left.size()];
    const double b = right.double_at(i % right.count());
    results[i] = op == Op::add ? a + b : (op == Op::sub ? a - b : (op == Op::mul ? a * b : a / b));
  }
  return results;
}

/// The constant of one number per channel, or one in all, that `value` spreads over the last axis.
Value per_channel_constant(Value value) {
  const Size channels = value.dim(-1);
  if (value.op() == Op::broadcast) value = value.node->operands.front();
  if (value.op() != Op::constant) return {};
  const Tensor& tensor = value.node->tensor();
  if (tensor.count() != 1 && (tensor.count() != channels || value.dim(-1) != channels)) return {};
  return constant(value.graph(), tensor.reshaped({tensor.count()}));
}

/// Far enough from the ends of f32 that nothing overflows or vanishes on the way.
bool is_moderate(double number) {
  constexpr double kLimit = 1e25;
  return std::abs(number) > 1 / kLimit && std::abs(number) < kLimit;
}

bool is_power_of_two(double number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5;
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
        forms_[node.result()] = {node.result(), {}, &node.graph->insertion(), node.operands[1]};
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
    if (!number || number.node->tensor().count() == 0) return {};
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

  const WeightFacts& facts(const Affine& form) {
    auto known = facts_.find(form.weights);
    if (known == facts_.end()) known = facts_.emplace(form.weights, facts_of(form.weights)).first;
    return known->second;
  }

  /// Whether two biases cancel. The first one's rounding would then show in the result, and a model
  /// may rely on it: adding and subtracting 1.5 * 2^23 rounds to a whole number.
  bool cancels(const Affine& before, const std::vector<double>& sums) {
    constexpr double kMostLost = 64;
    const Node& product = *before.product.node;
    const double usual_size =
        facts(before).largest * std::sqrt(estimate(terms_per_element(product)));
    for (size_t i = 0; i < sums.size(); ++i) {
      const double of_product = usual_size * std::abs(before.scales[i % before.scales.size()]);
      const double first = std::abs(before.biases[i % before.biases.size()]);
      if (!(std::abs(sums[i]) < kLargestBias) ||
          first > kMostLost * std::max(std::abs(sums[i]), of_product)) {
        return true;
      }
    }
    return false;
  }

  bool may_scale(const Affine& scaled) {
    const WeightFacts& weights = facts(scaled);
    const auto is_safe = [&](double scale) {
      const bool loses_weights = std::abs(scale) < 1 && std::abs(scale) * weights.smallest <
                                                            std::numeric_limits<float>::min();
      return is_moderate(scale) && !loses_weights && is_moderate(scale * weights.largest) &&
             (!weights.is_hand_made || is_power_of_two(scale));
    };
    for (size_t i = 0; i < scaled.scales.size(); ++i) {
      // A sum of zeros is +0 whatever the weights' signs, and a negative factor makes it -0.
      if (scaled.scales[i] < 0 && scaled.biases[i % scaled.biases.size()] == 0) return false;
    }
    const auto is_small = [](double bias) { return std::abs(bias) < kLargestBias; };
    // A scale would no longer fit operands of 16 bits.
    return !is_widened(scaled.product.node->operands[0]) &&
           std::ranges::all_of(scaled.scales, is_safe) &&
           std::ranges::all_of(scaled.biases, is_small);
  }

  std::optional<Affine> apply_constant(Op op, const Affine& form, Value number) {
    Affine next = form;
    next.biases = combined(op, form.biases, number.node->tensor());
    if (op == Op::add || op == Op::sub) {
      if (form.bias && cancels(form, next.biases)) return std::nullopt;
      const Value term = op == Op::add ? number : -number;
      next.bias = form.bias ? form.bias + term : term;
      return next;
    }
    next.scales = combined(op, form.scales, number.node->tensor());
    if (!may_scale(next)) return std::nullopt;
    const Node& product = *form.product.node;
    const Value weights = apply(op, product.operands[1], number);
    Node& scaled =
        product.graph->add({product.op, {product.operands[0], weights}, product.attributes});
    scaled.origin = product.origin;
    scaled.origin.add_sources(product.graph->origin);
    next.product = scaled.result();
    if (form.bias) next.bias = apply(op, form.bias, number);
    return next;
  }

  static constexpr double kLargestBias = 1e30;

  Rewriter rewriter_;
  ConstantValues constants_;
  std::unordered_map<Value, Affine> forms_;
  std::unordered_map<Value, WeightFacts> facts_;
};

}  // namespace

bool fold_scales(Graph& graph) { return ScaleFolder(graph).run(); }

}  // namespace brz
