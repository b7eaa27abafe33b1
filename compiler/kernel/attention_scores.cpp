#include "compiler/kernel/attention_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/contents.h"

namespace brz {
namespace {

/// In f32, exp is 0 from -104 down.
constexpr double kVanishingGap = 110;

bool is_monotonic_in(const Node& node, size_t operand) {
  switch (node.op) {
    case Op::div: return operand == 0;
    case Op::select: return operand != 0;
    case Op::cast: return is_float(node.type().dtype);
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::min:
    case Op::max:
    case Op::neg:
    case Op::tanh: return true;
    default: return has_trait(node.op, Trait::view);
  }
}

/// Whether the result rises with the operand, and is no finite number where that is +inf.
bool rises_without_limit(const Node& node, size_t operand) {
  switch (node.op) {
    case Op::mul:
    case Op::div: {
      const std::optional<Tensor> factor = splat_value(node.operands[1 - operand]);
      return factor && factor->double_at(0) > 0 && std::isfinite(factor->double_at(0));
    }
    case Op::sub: return operand == 0;
    case Op::min:
    case Op::neg:
    case Op::tanh: return false;
    default: return true;
  }
}

}  // namespace

AttentionScores::Mask AttentionScores::find_mask(const Attention& attention) {
  std::unordered_set<const Node*> followers = {attention.first_product};
  bool has_mask = false;
  bool rises = true;
  for (const auto& node : attention.node.regions.front().nodes) {
    const auto follows = [&](Value operand) { return followers.contains(operand.node); };
    const auto found = std::ranges::find_if(node->operands, follows);
    if (found != node->operands.end()) {
      const size_t operand = found - node->operands.begin();
      if (std::ranges::count_if(node->operands, follows) > 1 || !is_monotonic_in(*node, operand))
        return Mask::none;
      followers.insert(node.get());
      has_mask = has_mask || node->op == Op::select || node->op == Op::add || node->op == Op::sub;
      rises = rises && rises_without_limit(*node, operand);
    }
    if (node.get() == attention.scores.node) break;
  }
  if (!has_mask) return Mask::none;
  return rises ? Mask::upper_bound : Mask::either_bound;
}

AttentionScores::AttentionScores(KernelFrame& frame, const Node& composite)
    : attention(composite),
      batch(frame.fresh_index(element_count(ProductShape(*attention.first_product).batch))),
      query(frame.fresh_index(ProductShape(*attention.first_product).row_count())),
      key(frame.fresh_index(attention.first_product->type().shape.back())),
      elements_(frame.region()),
      mask_(find_mask(attention)) {
  elements_.enter(composite);
}

kir::Value AttentionScores::query_at(Site& site, const Size& channel) {
  const ProductIndices indices(*attention.first_product, {batch, query, {}, channel, 0});
  return elements_.compute(site, attention.queries, indices.left.index);
}

kir::Value AttentionScores::at(const Site& site, kir::Value product) {
  Site inner = Site::inside(site);
  inner.remember(attention.first_product->result(), std::nullopt,
                 kir::rounded(attention.first_product->type().dtype, product));
  const Shape flat = {extent_of(batch), extent_of(query), extent_of(key)};
  return elements_.compute(inner, attention.scores,
                           reshape_index({batch, query, key}, flat, attention.scores.shape()));
}

kir::Value AttentionScores::sink_at(Site& site) {
  const Shape rows = {extent_of(batch), extent_of(query)};
  return elements_.compute(site, attention.sink,
                           reshape_index({batch, query}, rows, attention.sink.shape()));
}

kir::Value AttentionScores::is_filled_at(const Site& site) {
  Site inner = Site::inside(site);
  const ProductIndices indices(*attention.last_product, {batch, 0, {}, key, 0});
  return elements_.compute(inner, attention.is_filled, indices.right);
}

kir::Value AttentionScores::product_bound(kir::Value largest_query, kir::Value largest_key) const {
  // The factor of 2 leaves room for all rounding.
  return largest_query * largest_key * (2 * attention.queries.dim(-1).constant());
}

kir::Value AttentionScores::has_no_weight(const Site& site, kir::Value bound, kir::Value largest) {
  // Only -inf is below the lowest number, and it has no weight even in a row of nothing else.
  const kir::Value limit = max(largest - kVanishingGap, std::numeric_limits<float>::lowest());
  const kir::Value vanishes = at(site, bound) < limit;
  return mask_ == Mask::upper_bound ? vanishes : vanishes & (at(site, -bound) < limit);
}

}  // namespace brz
