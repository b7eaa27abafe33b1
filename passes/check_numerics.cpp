#include "passes/check_numerics.h"

#include <limits>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis/contents.h"
#include "ir/builder.h"

namespace brz {
namespace {

std::string_view source_of(const Node& node) {
  return node.origin.sources.empty() ? std::string_view() : node.origin.sources.front();
}

bool comes_from_another(Value operand, const Node& user) {
  return operand.op() == Op::parameter || source_of(*operand.node) != source_of(user);
}

/// Whether it only spells out what the model says, such as the -inf of a mask.
bool is_literal(Value value) { return value.op() == Op::constant || splat_value(value); }

/// Bool scalars.
struct Flaws {
  Value has_nan;
  Value has_infinity;
};

class Checker {
 public:
  explicit Checker(Graph& graph) : graph_(graph) {}

  void run() {
    note_handed_on(graph_.body);
    check_region(graph_.body);
    graph_.origin = {};
  }

 private:
  void note_handed_on(const Region& region) {
    handed_on_.insert(region.results.begin(), region.results.end());
    for (const auto& node : region.nodes) {
      for (const Value operand : node->operands) {
        if (comes_from_another(operand, *node)) handed_on_.insert(operand);
      }
      if (!has_trait(node->op, Trait::control_flow)) continue;
      for (const Region& inner : node->regions) note_handed_on(inner);
    }
  }

  static Flaws find_flaws(Value x) {
    const auto any = [](Value each) { return reduce(each, Op::bit_or, all_axes(each.rank())); };
    return {any(not_equal(x, x)), any(equal(abs(x), std::numeric_limits<double>::infinity()))};
  }

  void check_region(Region& region) {
    const Graph::Insertion insertion(graph_, region);
    std::vector<std::unique_ptr<Node>> nodes = std::exchange(region.nodes, {});
    std::unordered_map<Value, Flaws> known;
    const auto flaws_of = [&](Value x) {
      if (!known.contains(x)) known[x] = find_flaws(x);
      return known[x];
    };
    for (size_t i = 0; &region == &graph_.body && i < region.parameters.size(); ++i) {
      const Value input = region.parameters[i]->result();
      graph_.origin = {{graph_.input_names[i]}};
      if (is_float(input.dtype())) check(~flaws_of(input).has_nan, "this input holds a NaN");
    }
    std::map<std::string_view, Values> reads;  // by source
    for (std::unique_ptr<Node>& owner : nodes) {
      Node& node = *region.nodes.emplace_back(std::move(owner));
      if (has_trait(node.op, Trait::control_flow)) {
        for (Region& inner : node.regions) check_region(inner);
        continue;
      }
      Values& read = reads[source_of(node)];
      for (const Value operand : node.operands) {
        if (is_float(operand.dtype()) && comes_from_another(operand, node)) read.push_back(operand);
      }
      graph_.origin = {node.origin.sources,
                       has_trait(node.op, Trait::opaque) ? Device() : node.origin.device};
      for (const Value result : node.results()) {
        if (!is_float(result.dtype()) || !handed_on_.contains(result) || is_literal(result))
          continue;
        const Flaws own = flaws_of(result);
        Flaws excused = {~own.has_nan, ~own.has_infinity};
        for (const Value operand : read) {
          excused.has_nan = excused.has_nan | flaws_of(operand).has_nan;
          excused.has_infinity = excused.has_infinity | flaws_of(operand).has_infinity;
        }
        check(excused.has_nan, "it makes a NaN");
        check(excused.has_infinity, "it makes an infinity");
      }
    }
  }

  Graph& graph_;
  std::unordered_set<Value> handed_on_;
};

}  // namespace

void insert_numeric_checks(Graph& graph) { Checker(graph).run(); }

}  // namespace brz
