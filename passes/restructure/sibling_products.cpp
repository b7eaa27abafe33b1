#include "passes/restructure/sibling_products.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr size_t kMostSiblings = 8;
/// Each sibling's columns must start on a multiple of this, or loads of them would be narrow.
constexpr int64_t kVectorBytes = 16;

struct Sibling {
  const Node* product;
  const Node* last;  // the addition of its bias, or the product
  Value bias;
};

struct Family {
  std::vector<Sibling> siblings;
  Value merged;
};

bool is_weight(Value x) {
  while (has_trait(x.op(), Trait::view) && used_symbols(*x.node).empty()) x = x.node->operands[0];
  return x.op() == Op::constant;
}

/// A copy of a weight and its views, since the original may stand later in the graph.
Value repeated(Value x) {
  ValueMap copies;
  for (const Value operand : x.node->operands) copies[operand] = repeated(operand);
  return clone_node(*x.node, copies).result();
}

class Merger {
 public:
  explicit Merger(const Graph& graph) {
    for_each_node(graph.body, [&](const Node& node) {
      for (const Value operand : node.operands) users_[operand].push_back(&node);
      for (const Region& region : node.regions) note_results(region);
    });
    note_results(graph.body);
    find_families(graph.body);
  }

  bool has_work() const { return !family_of_.empty(); }

  Value visit(const Node& node) {
    const auto found = family_of_.find(&node);
    if (found == family_of_.end()) return {};
    Family& family = *found->second;
    Size start = 0;
    auto own = family.siblings.begin();
    for (; own->last != &node; ++own) start += own->product->type().shape.back();
    if (!family.merged) family.merged = merge(family, own->product->operands[0]);
    return slice_axis(family.merged, node.type().rank() - 1, start, node.type().shape.back());
  }

 private:
  void note_results(const Region& region) {
    for (const Value result : region.results) users_[result].push_back(nullptr);
  }

  /// The node as a sibling, if it is a dot with weights and only views read its result. After a
  /// merge, any other reader could not be its epilogue, and would become a kernel of its own.
  std::optional<Sibling> as_sibling(const Node& node) {
    if (node.op != Op::dot || node.operands[1].rank() != 2 || !is_weight(node.operands[1]) ||
        is_weight(node.operands[0]) ||
        mod(node.operands[1].dim(1) * byte_width(node.type().dtype), kVectorBytes) != 0) {
      return std::nullopt;
    }
    Sibling sibling{&node, &node};
    const std::vector<const Node*>& users = users_[node.result()];
    if (users.size() == 1 && users[0] != nullptr && users[0]->op == Op::add &&
        users[0]->origin.same_placement(node.origin)) {
      const Value other = users[0]->operands[users[0]->operands[0].node == &node ? 1 : 0];
      const Value bias = other.op() == Op::broadcast ? other.node->operands[0] : other;
      if (is_weight(bias) && bias.rank() > 0 && bias.dim(-1) == node.type().shape.back() &&
          element_count(bias.shape()) == bias.dim(-1)) {
        sibling = {&node, users[0], bias};
      }
    }
    const bool is_only_viewed = std::ranges::all_of(
        users_[sibling.last->result()],
        [](const Node* user) { return user != nullptr && has_trait(user->op, Trait::view); });
    return is_only_viewed ? std::optional(sibling) : std::nullopt;
  }

  void find_families(const Region& region) {
    std::unordered_map<Value, Family*> by_operand;
    std::unordered_set<const Node*> here;
    for (const auto& node : region.nodes) here.insert(node.get());
    for (const auto& node : region.nodes) {
      for (const Region& inner : node->regions) find_families(inner);
      const std::optional<Sibling> sibling = as_sibling(*node);
      if (!sibling || !here.contains(sibling->last)) continue;
      Family*& family = by_operand[node->operands[0]];
      if (family == nullptr || family->siblings.size() == kMostSiblings)
        family = &families_.emplace_back();
      if (!family->siblings.empty() &&
          !family->siblings.front().product->origin.same_placement(node->origin)) {
        continue;
      }
      family->siblings.push_back(*sibling);
      if (family->siblings.size() == 1) continue;
      for (const Sibling& each : family->siblings) family_of_[each.last] = family;
    }
  }

  static Value merge(const Family& family, Value left) {
    Values weights;
    Values biases;
    for (const Sibling& sibling : family.siblings) {
      weights.push_back(repeated(sibling.product->operands[1]));
      const Type row = {left.dtype(), {weights.back().dim(1)}};
      // Adding -0 changes nothing.
      biases.push_back(sibling.bias ? reshape(repeated(sibling.bias), row.shape)
                                    : full(left.graph(), row, -0.0));
    }
    const Value product = dot(left, concat(weights, 1));
    const auto has_bias = [](const Sibling& sibling) { return static_cast<bool>(sibling.bias); };
    return std::ranges::any_of(family.siblings, has_bias) ? product + concat(biases, 0) : product;
  }

  std::unordered_map<Value, std::vector<const Node*>> users_;  // null for a region's result
  std::deque<Family> families_;
  std::unordered_map<const Node*, Family*> family_of_;  // by the last node of each sibling
};

}  // namespace

bool merge_sibling_products(Graph& graph) {
  Merger merger(graph);
  return merger.has_work() &&
         rewrite(graph, [&](const Node& node) { return replace_with(merger.visit(node)); });
}

}  // namespace brz
