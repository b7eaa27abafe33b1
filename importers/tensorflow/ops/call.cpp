// Calls, and the control flow that is made of functions.
#include "importers/tensorflow/flow/control_flow.h"
#include "importers/tensorflow/flow/replicas.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

using Kind = Datum::Kind;

/// As in Python: a scalar is true unless it is zero or empty, and anything else unless it is empty.
Value truth_of(Value x) {
  if (x.rank() > 0) return size_value(x.graph(), element_count(x.shape())) > 0;
  return x.dtype() == DType::boolean ? x : not_equal(x, 0);
}

Data call(const TfNode& node) { return node.scope().call(node.function("f"), node.data()); }

/// Notes in each optional which branch has made it.
Data results_of_branch(const TfNode& node, Data results, int64_t number) {
  for (Datum& result : results) {
    if (result.kind != Kind::optional && result.kind != Kind::choice) continue;
    Data parts(number + 2);
    parts.front() = size_value(node.graph(), number);
    parts.back() = std::move(result);
    result = {Kind::choice, std::move(parts)};
  }
  return results;
}

Data run_branch(const TfNode& node, const FunctionRef& function, int64_t number) {
  return results_of_branch(node, node.scope().call(function, node.data(1), {}, number), number);
}

/// The replicas can meet in a branch only if all take it. So their Ifs become one, which `node`
/// builds for all.
void join_branches(const TfNode& node, std::span<const TfNode> peers) {
  const Value predicate = truth_of(node.input(0));
  for (const TfNode& peer : peers) {
    check(equal(truth_of(peer.input(0)), predicate),
          "the replicas take different branches, and so never meet at their collective op");
  }
  const auto side = [&](std::string_view function, int64_t number) {
    return results_of_branch(node, Scope::call_together(peers, function, number), number);
  };
  const Data all = choose(
      node.scope().state(), predicate, [&] { return side("then_branch", 0); },
      [&] { return side("else_branch", 1); });
  std::span<const Datum> others = all;
  for (const TfNode& peer : peers) {
    const auto own = others.first(std::min(peer.integers("Tout").size(), others.size()));
    peer.scope().made_by_peers()[&peer.proto()] = Data(own.begin(), own.end());
    others = others.subspan(own.size());
  }
}

Data if_else(const TfNode& node) {
  auto& made = node.scope().made_by_peers();
  if (node.scope().task().meets_other_replicas && !made.contains(&node.proto())) {
    if (const std::vector<TfNode> peers = peers_of(node); peers.size() > 1)
      join_branches(node, peers);
  }
  if (auto results = made.extract(&node.proto())) return std::move(results.mapped());
  return choose(
      node.scope().state(), truth_of(node.input(0)),
      [&] { return run_branch(node, node.function("then_branch"), 0); },
      [&] { return run_branch(node, node.function("else_branch"), 1); });
}

/// Halving the range keeps the nesting shallow.
Data choose_among(const TfNode& node, Value index, int64_t first, int64_t end) {
  if (end - first == 1) return run_branch(node, node.functions("branches")[first], first);
  const int64_t middle = (first + end) / 2;
  return choose(
      node.scope().state(), index < middle,
      [&] { return choose_among(node, index, first, middle); },
      [&] { return choose_among(node, index, middle, end); });
}

Data switch_case(const TfNode& node) {
  const int64_t count = std::ssize(node.functions("branches"));
  if (count == 0) fail_invalid("it has no branches");
  // The last branch also serves every index that is out of range.
  const Value index = node.scalar_input(0);
  return choose_among(node, select(index < 0, count - 1, index), 0, count);
}

/// For each argument, whether the function gives anything else in its place.
std::vector<bool> changed_arguments(const Body& body, size_t count) {
  std::vector<bool> changes(count, true);
  for (size_t i = 0; i < std::min(count, body.results.size()); ++i) {
    const Task* task = &body.tasks[body.results[i].task];
    while (task->node != nullptr && task->node->op == "Identity" && !task->inputs.empty()) {
      task = &body.tasks[task->inputs.front().task];
    }
    changes[i] = task->node != nullptr || task != body.tasks.data() + i;
  }
  return changes;
}

Data while_loop(const TfNode& node) {
  Scope& scope = node.scope();
  Library& library = scope.state().library;
  const auto decide = [&](Data data, Value trip) -> Turn {
    const Data answer = scope.call(node.function("cond"), data, trip);
    if (answer.size() != 1 || !answer.front().tensor)
      fail_invalid("its condition must give one tensor");
    return {truth_of(answer.front().tensor), std::move(data)};
  };
  const FunctionRef& body = node.function("body");
  return repeat(
      scope.state(), decide(node.data(), {}),
      changed_arguments(library.schedule_of(library.function(body.name)).body, node.input_count()),
      [&](Value number, const Data& data) {
        return decide(scope.call(body, data, number), number);
      });
}

Data optional_of(const TfNode& node, bool has_value) {
  Data parts = node.data();
  parts.insert(parts.begin(), scalar(node.graph(), DType::boolean, has_value ? 1 : 0));
  return {Datum(Kind::optional, std::move(parts))};
}

/// `read` of the optional that the datum is, or that its branch has made.
Data read_optional(const TfNode& node, const Datum& datum,
                   const std::function<Data(const Datum&)>& read, int64_t first = 0) {
  if (datum.kind == Kind::optional || datum.kind == Kind::nothing) return read(datum);
  if (datum.kind != Kind::choice) {
    fail_invalid("{} is {}, but must be an optional", node.input_role(0), describe(datum.kind));
  }
  const auto this_one = [&] { return read_optional(node, datum.parts[first + 1], read); };
  if (first + 2 == std::ssize(datum.parts)) return this_one();
  return choose(node.scope().state(), equal(datum.parts.front().tensor, first), this_one,
                [&] { return read_optional(node, datum, read, first + 1); });
}

Value flag_of(const TfNode& node, const Datum& optional) {
  return optional.parts.empty() ? scalar(node.graph(), DType::boolean, 0)
                                : optional.parts.front().tensor;
}

Data has_value(const TfNode& node) {
  return read_optional(node, node.datum(0),
                       [&](const Datum& optional) { return Data{flag_of(node, optional)}; });
}

Data optional_value(const TfNode& node) {
  const std::string message = "the optional has no value";
  const Datum* datum = &node.datum(0);
  // A branch of a gradient reads what the same branch of its If has kept.
  const std::optional<int64_t> branch = node.scope().gradient_branch();
  if (branch && datum->kind == Kind::choice && *branch + 1 < std::ssize(datum->parts)) {
    check(equal(datum->parts.front().tensor, *branch), message);
    datum = &datum->parts[*branch + 1];
  }
  return read_optional(node, *datum, [&](const Datum& optional) {
    check(flag_of(node, optional), message);
    if (optional.parts.size() < 2) return Data(node.integers("output_types").size());
    return Data(optional.parts.begin() + 1, optional.parts.end());
  });
}

}  // namespace

Rules call_rules() {
  return {
      {"Case", switch_case},
      // It stands where one branch lacks what only the gradient of the other one reads.
      {"FakeParam", [](const TfNode& /*node*/) { return Data(1); }},
      {"If", if_else},
      {"OptionalFromValue", [](const TfNode& node) { return optional_of(node, true); }},
      {"OptionalGetValue", optional_value},
      {"OptionalHasValue", has_value},
      {"OptionalNone", [](const TfNode& node) { return optional_of(node, false); }},
      {"PartitionedCall", call},
      {"StatefulPartitionedCall", call},
      {"StatelessCase", switch_case},
      {"StatelessIf", if_else},
      {"StatelessWhile", while_loop},
      {"ToBool", [](const TfNode& node) { return truth_of(node.input(0)); }},
      {"While", while_loop},
  };
}

}  // namespace brz::tf
