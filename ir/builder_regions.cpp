// The parts of the builder that make regions or define symbols.

#include "ir/analysis/contents.h"
#include "ir/builder.h"

namespace brz {
namespace {

Value as_scalar(Value x) { return reshape(x, {}); }

void expect_same_kind(std::string_view what, const Type& a, const Type& b) {
  if (a.dtype != b.dtype) fail_invalid("{} is {} and then {}", what, a, b);
  if (a.rank() != b.rank()) fail_unsupported("{} changes its rank, from {} to {}", what, a, b);
}

/// `type` with a fresh symbol for each size that `varies`.
template <class Varies>
Type loosen(Graph& graph, Type type, std::vector<std::string>& symbols, const Varies& varies) {
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (!varies(axis)) continue;
    symbols.push_back(graph.fresh_symbol("n"));
    type.shape[axis] = Size::symbol(symbols.back());
  }
  return type;
}

}  // namespace

Values branch(Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false) {
  Graph& graph = condition.graph();
  const Origin origin = graph.origin;
  Node node{Op::branch, {as_scalar(condition)}};
  node.regions.resize(2);
  for (const bool taken : {true, false}) {
    Region& region = node.regions[taken ? 0 : 1];
    const Graph::Insertion insertion(graph, region);
    region.results = taken ? if_true() : if_false();
    graph.origin = origin;
  }
  const Values& first = node.regions[0].results;
  const Values& second = node.regions[1].results;
  if (first.size() != second.size()) {
    fail_invalid("the branches have {} and {} results", first.size(), second.size());
  }
  for (size_t i = 0; i < first.size(); ++i) {
    expect_same_kind("a result of the branches", first[i].type(), second[i].type());
    node.types.push_back(loosen(graph, first[i].type(), node.defines, [&](int64_t axis) {
      return first[i].dim(axis) != second[i].dim(axis);
    }));
  }
  return graph.add(std::move(node)).results();
}

Values loop(Value condition, const Values& initial,
            const std::function<Values(const Values&)>& body) {
  Graph& graph = condition.graph();
  const Origin origin = graph.origin;
  std::vector<std::vector<bool>> varies;
  for (const Value value : initial) varies.emplace_back(value.rank(), false);
  const auto carried_type = [&](size_t i, std::vector<std::string>& symbols) {
    return loosen(graph, initial[i].type(), symbols, [&](int64_t axis) { return varies[i][axis]; });
  };

  Region region;
  for (bool settled = false; !settled;) {
    region = {};
    const Graph::Insertion insertion(graph, region);
    Values carried;
    for (size_t i = 0; i < initial.size(); ++i) {
      std::vector<std::string> symbols;
      Type type = carried_type(i, symbols);
      carried.push_back(graph.add_parameter(std::move(type), std::move(symbols)));
    }
    region.results = body(carried);
    graph.origin = origin;
    if (region.results.size() != initial.size() + 1) {
      fail_invalid("the loop's body gives {} values, not {}", region.results.size(),
                   initial.size() + 1);
    }
    region.results[0] = as_scalar(region.results[0]);
    settled = true;
    for (size_t i = 0; i < initial.size(); ++i) {
      const Value next = region.results[i + 1];
      expect_same_kind("a carried value", initial[i].type(), next.type());
      for (int64_t axis = 0; axis < next.rank(); ++axis) {
        if (varies[i][axis] || next.dim(axis) == carried[i].dim(axis)) continue;
        varies[i][axis] = true;
        settled = false;
      }
    }
  }

  Node node{Op::loop, initial};
  node.operands.insert(node.operands.begin(), as_scalar(condition));
  node.regions.push_back(std::move(region));
  for (size_t i = 0; i < initial.size(); ++i) node.types.push_back(carried_type(i, node.defines));
  return graph.add(std::move(node)).results();
}

void check(Value condition, std::string message) {
  condition.graph().add({Op::check, {as_scalar(condition)}, {{"message", std::move(message)}}});
}

void require_nonnegative(Graph& graph, const Size& slack, std::string message) {
  if (provably_nonnegative(slack)) return;
  if (provably_lt(slack, 0)) fail_invalid("{}", message);
  check(size_value(graph, slack) >= 0, std::move(message));
}

Size to_size(Value x, std::string_view hint) {
  const Value number = cast(as_scalar(x), DType::i64);
  if (const std::optional<Shape> contents = known_contents(number)) return contents->front();
  const std::string symbol = x.graph().fresh_symbol(hint);
  x.graph().add({.op = Op::bind_size, .operands = {number}, .defines = {symbol}});
  return Size::symbol(symbol);
}

Values composite(Op kind, Attributes attributes, const Values& operands,
                 const std::function<Values(const Values&)>& decomposition) {
  Graph& graph = operands.front().graph();
  Node node{kind, operands, std::move(attributes)};
  Region& region = node.regions.emplace_back();
  {
    const Graph::Insertion insertion(graph, region);
    Values parameters;
    for (const Value operand : operands) parameters.push_back(graph.add_parameter(operand.type()));
    region.results = decomposition(parameters);
  }
  for (const auto& inner : region.nodes) {
    node.defines.insert(node.defines.end(), inner->defines.begin(), inner->defines.end());
  }
  return graph.add(std::move(node)).results();
}

}  // namespace brz
