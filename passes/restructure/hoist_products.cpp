#include "passes/restructure/hoist_products.h"

#include <algorithm>
#include <unordered_set>

#include "ir/analysis/contents.h"
#include "ir/analysis/invariants.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "passes/cloning.h"

namespace brz {
namespace {

/// A trip with this many rows makes good use of the weights by itself.
constexpr int64_t kManyRows = 32;
/// A loop may be there to save memory, so the products must be small, or not many times their
/// input.
constexpr int64_t kSmallBytes = 16 << 20;
constexpr int64_t kMaxGrowth = 8;

bool is_number(Value value, int64_t number) { return known_contents(value) == Shape{number}; }

class ProductHoister {
 public:
  explicit ProductHoister(Node& loop)
      : loop_(loop), body_(loop.regions.front()), invariants_(body_) {
    for (size_t i = 0; i < body_.parameters.size(); ++i) {
      const Node& parameter = *body_.parameters[i];
      const Node& next = *body_.results[i + 1].node;
      if (is_number(loop.operands[i + 1], 0) && next.op == Op::add &&
          next.operands[0].node == &parameter && is_number(next.operands[1], 1)) {
        counters_.insert(&parameter);
      }
    }
  }

  /// What it hoists goes to the region being built.
  bool run() {
    bool changed = false;
    for (std::unique_ptr<Node>& node : std::exchange(body_.nodes, {})) {
      if (const Node* rows = node->op == Op::dot ? rows_to_hoist(*node) : nullptr) {
        hoist(*node, *rows);
        changed = true;
      }
      body_.nodes.push_back(std::move(node));
    }
    return changed;
  }

 private:
  bool is_fixed(Value value) const { return invariants_.contains(value); }

  /// Whether the value moves by one in each trip, up or down.
  bool follows_counter(Value value) const {
    const Values& operands = value.node->operands;
    if (is_fixed(value)) return false;
    if (value.op() == Op::cast || value.op() == Op::reshape) return follows_counter(operands[0]);
    if (value.op() != Op::add && value.op() != Op::sub) return counters_.contains(value.node);
    return is_fixed(operands[0]) ? follows_counter(operands[1])
                                 : is_fixed(operands[1]) && follows_counter(operands[0]);
  }

  /// Whether the condition holds until a counter has passed half of `count`.
  bool lasts_for(Value condition, const Size& count) const {
    const Values& operands = condition.node->operands;
    if (condition.op() == Op::bit_and) {
      return lasts_for(operands[0], count) && lasts_for(operands[1], count);
    }
    if (condition.op() != Op::lt || !follows_counter(operands[0])) return false;
    const std::optional<Shape> limit = known_contents(operands[1]);
    return limit && provably_le(count, limit->front() * 2);
  }

  /// The gather that gives the product its rows, if hoisting pays.
  const Node* rows_to_hoist(const Node& product) const {
    const Node& rows = *without_reshapes(product.operands[0]).node;
    const Value weights = product.operands[1];
    if (rows.op != Op::gather || rows.operands.size() != 2 || weights.rank() != 2) return nullptr;
    const Value sequence = rows.operands[0];
    const int64_t axis = rows.integer("axis");
    if (!is_fixed(weights) || !is_fixed(sequence) || axis == sequence.rank() - 1 ||
        sequence.dim(-1) != weights.dim(0) || !follows_counter(rows.operands[1]) ||
        !lasts_for(body_.results.front(), sequence.dim(axis))) {
      return nullptr;
    }
    const auto row_count = [](const Shape& shape) {
      return element_count(Shape(shape.begin(), shape.end() - 1));
    };
    const Size bytes = row_count(sequence.shape()) * weights.dim(1) * byte_width(weights.dtype());
    const bool is_modest =
        provably_le(bytes, kSmallBytes) || provably_le(weights.dim(1), weights.dim(0) * kMaxGrowth);
    return is_modest && !provably_le(kManyRows, row_count(rows.type().shape)) ? &rows : nullptr;
  }

  Value outside(Value value) {
    if (!invariants_.is_inside(value)) return value;
    if (!copies_.contains(value)) {
      for (const Value operand : value.node->operands) outside(operand);
      clone_node(*value.node, copies_);
    }
    return copies_[value];
  }

  void hoist(Node& product, const Node& rows) {
    Graph& graph = *loop_.graph;
    const Origin former = std::exchange(graph.origin, product.origin);
    const Value sequence = outside(rows.operands[0]);
    const Value all = dot(sequence, outside(product.operands[1]));
    const Graph::Insertion insertion(graph, body_);
    product.op = Op::reshape;
    product.operands = {graph.add({Op::gather, {all, rows.operands[1]}, rows.attributes}).result()};
    graph.origin = former;
  }

  Node& loop_;
  Region& body_;
  LoopInvariants invariants_;
  std::unordered_set<const Node*> counters_;  // the carried values that count trips from 0
  ValueMap copies_;
};

bool hoist_in(Graph& graph, Region& region) {
  const Graph::Insertion insertion(graph, region);
  bool changed = false;
  for (std::unique_ptr<Node>& node : std::exchange(region.nodes, {})) {
    for (Region& inner : node->regions) changed |= hoist_in(graph, inner);
    if (node->op == Op::loop) changed |= ProductHoister(*node).run();
    region.nodes.push_back(std::move(node));
  }
  return changed;
}

}  // namespace

bool hoist_products(Graph& graph) { return hoist_in(graph, graph.body); }

}  // namespace brz
