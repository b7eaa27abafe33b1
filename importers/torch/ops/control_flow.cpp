// Branches, loops and assertions, and numbers that are read from tensors.
#include "formulas/reductions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Value as_condition(Value x) { return cast(reshape(x, {}), DType::boolean); }

Values condition(const AtenNode& node) {
  const Values operands = node.inputs(3);
  return branch(
      as_condition(node.input(0)), [&] { return node.call(1, operands); },
      [&] { return node.call(2, operands); });
}

/// The loop also counts its trips, which keeps their random numbers apart.
Values while_loop(const AtenNode& node) {
  const Values fixed = node.inputs(3);
  const auto call = [&](int graph, Values carried) {
    const Value trip = carried.back();
    carried.pop_back();
    carried.insert(carried.end(), fixed.begin(), fixed.end());
    return node.call(graph, carried, trip);
  };
  Values initial = node.inputs(2);
  initial.push_back(size_value(node.graph(), 0));
  return loop(as_condition(call(0, initial).at(0)), initial, [&](const Values& carried) {
    Values next = call(1, carried);
    next.push_back(carried.back() + 1);
    next.insert(next.begin(), as_condition(call(0, next).at(0)));
    return next;
  });
}

Values assertion(const AtenNode& node) {
  check_all(cast(node.input(0), DType::boolean),
            node.has(1) ? std::string(node.text(1)) : "an assertion has failed");
  return {};
}

Values range_assertion(const AtenNode& node) {
  const Value number = node.input(0);
  if (node.has("min")) check_all(number >= node.input("min"), "a number is below its range");
  if (node.has("max")) check_all(number <= node.input("max"), "a number is above its range");
  return {};
}

}  // namespace

Rules control_flow_rules() {
  return {
      {"cond", condition},
      {"sym_constrain_range sym_constrain_range_for_size", range_assertion},
      {"while_loop", while_loop},
      {"_assert_async _assert_async.msg _assert_scalar", assertion},
      // Tracing has checked that.
      {"_assert_tensor_metadata", [](const AtenNode&) { return Values(); }},
      {"_local_scalar_dense", [](const AtenNode& node) { return reshape(node.input(0), {}); }},
  };
}

}  // namespace brz::aten
