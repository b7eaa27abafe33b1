#include "compiler/cpu/products/attention_scores.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/kernel/math/floats.h"
#include "compiler/kernel/product.h"
#include "compiler/kernel/scalar_ops.h"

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

bool has_monotonic_mask(const Attention& attention) {
  std::unordered_set<const Node*> followers = {attention.first_product};
  bool has_mask = false;
  for (const auto& node : attention.node.regions.front().nodes) {
    const auto follows = [&](Value operand) { return followers.contains(operand.node); };
    const auto found = std::ranges::find_if(node->operands, follows);
    if (found != node->operands.end()) {
      if (std::ranges::count_if(node->operands, follows) > 1 ||
          !is_monotonic_in(*node, found - node->operands.begin())) {
        return false;
      }
      followers.insert(node.get());
      has_mask = has_mask || node->op == Op::select || node->op == Op::add || node->op == Op::sub;
    }
    if (node.get() == attention.scores.node) break;
  }
  return has_mask;
}

}  // namespace

AttentionScores::AttentionScores(KernelFrame& frame, const Node& composite)
    : attention(composite),
      batch(frame.fresh_index(element_count(ProductShape(*attention.first_product).batch))),
      query(frame.fresh_index(ProductShape(*attention.first_product).row_count())),
      key(frame.fresh_index(attention.first_product->type().shape.back())),
      elements_(frame.region()),
      may_hide_keys_(has_monotonic_mask(attention)) {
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

kir::Value AttentionScores::end_of_seen(const Site& site, const KeyRange& keys, int lanes,
                                        kir::Value bound, kir::Value largest) {
  kir::Builder& builder = site.builder();
  // The row's largest score is at least the least that its first key can have.
  Site at_first = Site::inside(site);
  at_first.bind(key, keys.first);
  const kir::Value floor = max(largest, min(at(at_first, bound), at(at_first, -bound)));

  const auto step_back = [&](const kir::Values& end) {
    const kir::Value start = (end[0] - 1) & -lanes;
    Site here = Site::inside(site);
    here.spread(key, here.bind_fresh(ceil_div(extent_of(key), lanes), start / lanes) * lanes, lanes,
                mod(extent_of(key), lanes) == 0 ? kir::Value() : end[0] - start);
    const auto vanishes = [&](kir::Value product) {
      const kir::Value score = at(here, product);
      return equal(score, -kir::kInfinity) | (floor - score > kVanishingGap);
    };
    const kir::Value counts = splat(~(vanishes(bound) & vanishes(-bound)), lanes);
    const kir::Value is_seen = any(here.mask() ? here.mask() & counts : counts);
    return kir::Values{~is_seen & (start > keys.seen), select(is_seen, end[0], start)};
  };
  return builder.while_loop(keys.end > keys.seen, {keys.end}, step_back).front();
}

}  // namespace brz
