#include "formulas/loops.h"

#include <algorithm>

#include "formulas/formulas.h"
#include "ir/analysis/contents.h"
#include "ir/analysis/queries.h"

namespace brz {
namespace {

Values tail(const Values& values, size_t first) { return {values.begin() + first, values.end()}; }

struct Preview {
  bool always_continues = false;
  bool has_fixed_rows = true;
  std::vector<Type> rows;  // with 0 for a size that only a trip finds out
};

/// Builds a trip and throws it away, since the stacked outputs need their types before the loop.
Preview preview(Graph& graph, const Values& initial, const Trip& trip) {
  Region scratch;
  const Graph::Insertion insertion(graph, scratch);
  const Value number = graph.add_parameter({DType::i64, {}});
  Values states;
  for (const Value value : initial) states.push_back(graph.add_parameter(value.type()));
  const Values results = trip(number, states);
  if (results.size() <= states.size()) {
    fail_invalid("its body has too few outputs for {} carried values", states.size());
  }

  std::vector<std::string> inner_symbols;
  for_each_node(scratch, [&](const Node& inner) {
    inner_symbols.insert(inner_symbols.end(), inner.defines.begin(), inner.defines.end());
  });
  Preview found;
  const std::optional<Shape> condition = known_contents(results.front());
  found.always_continues = condition == Shape{1};
  for (size_t i = 0; i < states.size(); ++i) {
    if (results[i + 1].type() != states[i].type()) found.always_continues = false;
  }
  for (const Value row : tail(results, states.size() + 1)) {
    for (Size& size : found.rows.emplace_back(row.type()).shape) {
      const auto is_used = [&](const std::string& symbol) { return uses_symbol(size, symbol); };
      if (std::ranges::none_of(inner_symbols, is_used)) continue;
      size = 0;
      found.has_fixed_rows = false;
    }
  }
  return found;
}

}  // namespace

Values conditional_loop(Value condition, const std::optional<Integer>& limit, const Values& initial,
                        bool has_rows, const Trip& trip) {
  Graph& graph = condition.graph();
  const Preview shape = has_rows ? preview(graph, initial, trip) : Preview();
  // With the number of trips known beforehand, rows are written in place. Otherwise stacks grow.
  std::optional<Size> trips;
  if (limit && shape.always_continues && shape.has_fixed_rows &&
      known_contents(condition) == Shape{1}) {
    trips = limit->known ? max(*limit->known, 0) : to_size(maximum(limit->computed, 0));
  }
  const Value last = limit ? limit->value(graph) : Value();
  const auto may_run = [&](Value wanted, Value number) {
    return last ? wanted & (number < last) : wanted;
  };

  Values carried = {size_value(graph, 0)};
  carried.insert(carried.end(), initial.begin(), initial.end());
  const size_t first_stack = carried.size();
  for (const Type& row : shape.rows) {
    carried.push_back(full(graph, {row.dtype, joined({trips.value_or(0)}, row.shape)}, 0));
  }
  const Value starts = may_run(condition, carried.front());
  if (trips == 0 || known_contents(starts) == Shape{0}) return tail(carried, 1);

  const auto body = [&](const Values& values) {
    const Value number = values.front();
    Values next = trip(number, Values(values.begin() + 1, values.begin() + first_stack));
    if (next.size() != values.size()) {
      fail_invalid("its body gives {} values where {} are needed", next.size() - 1,
                   values.size() - 1);
    }
    for (size_t i = first_stack; i < values.size(); ++i) {
      const Value stack = values[i];
      next[i] = trips ? scatter(stack, next[i], {number}, 0, false)
                      : concat({reshape(stack, joined({stack.dim(0)}, next[i].shape())),
                                unsqueeze(next[i], {0})},
                               0);
    }
    const Value wanted = reshape(next.front(), {});
    next.front() = number + 1;
    next.insert(next.begin(), may_run(wanted, next.front()));
    return next;
  };
  return tail(loop(starts, carried, body), 1);
}

Values counted_loop(Graph& graph, const Size& count, const Values& initial, bool has_rows,
                    const Trip& trip) {
  const Value yes = scalar(graph, DType::boolean, 1);
  const auto continuing = [&](Value number, const Values& states) {
    Values results = trip(number, states);
    results.insert(results.begin(), yes);
    return results;
  };
  return conditional_loop(yes, Integer{count, {}}, initial, has_rows, continuing);
}

}  // namespace brz
