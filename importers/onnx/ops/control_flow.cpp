// If, Loop and Scan.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "importers/onnx/rules.h"
#include "importers/onnx/structure_flow.h"

namespace brz::onnx {
namespace {

/// Thrown out of a branch that cannot run with these sizes.
struct ImpossibleBranch : Error {
  ImpossibleBranch(const Error& cause, bool is_then) : Error(cause), is_then(is_then) {}
  bool is_then;
};

Structures taken_branch(const OnnxNode& node, bool is_then) {
  return node.call_subgraph(is_then ? "then_branch" : "else_branch", {});
}

Structures both_branches(const OnnxNode& node) {
  const auto build = [&](bool is_then) {
    try {
      return taken_branch(node, is_then);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid) throw;
      throw ImpossibleBranch(error, is_then);
    }
  };
  Structures first;
  const auto build_second = [&] {
    Structures second = build(false);
    if (first.size() == second.size() &&
        !std::ranges::equal(first, second, std::not_fn(differ_in_rank))) {
      throw Undecided(node.input(0));
    }
    return second;
  };
  return branch_structures(node.scalar_input(0), [&] { return first = build(true); }, build_second);
}

/// A branch need not make sense for sizes with which it is never taken.
Structures if_else(const OnnxNode& node) {
  const Value condition = node.scalar_input(0);
  if (const std::optional<bool> known = node.known_outcome(condition)) {
    return taken_branch(node, *known);
  }
  try {
    return both_branches(node);
  } catch (const ImpossibleBranch& impossible) {
    check(impossible.is_then ? ~condition : condition, impossible.what());
    return taken_branch(node, !impossible.is_then);
  }
}

Structures general_loop(const OnnxNode& node) {
  const Value yes = scalar(node.graph(), DType::boolean, 1);
  Structures initial;
  for (int64_t i = 2; i < node.input_count(); ++i) initial.push_back(node.structure(i));
  const GraphProto& body = node.subgraph("body");
  if (body.inputs.size() != initial.size() + 2 || body.outputs.size() <= initial.size()) {
    fail_invalid("its body has {} inputs and {} outputs, which does not fit {} carried values",
                 body.inputs.size(), body.outputs.size(), initial.size());
  }
  const auto trip = [&](Value number, const Structures& states) {
    Structures arguments = {number, yes};
    arguments.insert(arguments.end(), states.begin(), states.end());
    Structures results = node.call_subgraph("body", arguments, number);
    // Without a condition to start from, the body's is ignored, unless nothing else ends the loop.
    if (!node.has_input(1) && node.has_input(0)) results.front() = yes;
    return results;
  };
  return loop_structures(node.has_input(1) ? node.scalar_input(1) : yes,
                         node.has_input(0) ? std::optional(node.integer_input(0)) : std::nullopt,
                         initial, body.outputs.size() > initial.size() + 1, trip);
}

Ints per_sequence(const OnnxNode& node, std::string_view name, size_t count) {
  Ints values = node.integers(name, Ints(count, 0));
  if (values.size() != count)
    fail_invalid("'{}' has {} entries, not {}", name, values.size(), count);
  return values;
}

/// Gives the last states, and the outputs of all steps with the steps on their first axis.
Values scan_steps(const OnnxNode& node, Values operands, int64_t state_count,
                  Value batch_item = {}) {
  Values sequences(operands.begin() + state_count, operands.end());
  operands.resize(state_count);
  const Ints axes = per_sequence(node, "scan_input_axes", sequences.size());
  const Ints directions = per_sequence(
      node, node.opset() < 9 ? "directions" : "scan_input_directions", sequences.size());
  for (size_t i = 0; i < sequences.size(); ++i) {
    Value& sequence = sequences[i];
    sequence = move_axis(sequence, axes[i], 0);
    sequence = with_shape(sequence, joined({sequences[0].dim(0)}, row_shape(sequence)));
    if (directions[i] != 0) sequence = reverse(sequence, 0);
  }
  const Value first_trip =
      batch_item ? batch_item * size_value(node.graph(), sequences[0].dim(0)) : Value();
  const auto step = [&](Value number, Values arguments) {
    for (const Value sequence : sequences) arguments.push_back(pick(sequence, 0, number));
    return node.call_on_tensors("body", arguments, first_trip ? first_trip + number : number);
  };
  return counted_loop(node.graph(), sequences[0].dim(0), operands,
                      node.subgraph("body").outputs.size() > operands.size(), step);
}

/// Opset 8 scans each item of a batch.
Values scan_batch(const OnnxNode& node, int64_t state_count) {
  if (node.has_input(0)) fail_unsupported("sequence lengths in a Scan are not supported");
  const auto scan_item = [&](Value number, const Values& /*states*/) {
    Values operands;
    for (int64_t i = 1; i < node.input_count(); ++i) {
      operands.push_back(pick(node.input_of_min_rank(i, 1), 0, number));
    }
    return scan_steps(node, operands, state_count, number);
  };
  return counted_loop(node.graph(), node.input_of_min_rank(1, 1).dim(0), {}, true, scan_item);
}

Values scan_sequences(const OnnxNode& node) {
  const int64_t operand_count = node.input_count() - (node.opset() < 9 ? 1 : 0);
  const int64_t sequence_count = node.integer("num_scan_inputs");
  if (sequence_count < 1 || sequence_count > operand_count) {
    fail_invalid("it cannot scan {} of its {} inputs", sequence_count, operand_count);
  }
  const int64_t state_count = operand_count - sequence_count;
  if (node.opset() < 9) return scan_batch(node, state_count);

  Values results = scan_steps(node, node.inputs(), state_count);
  const size_t stack_count = results.size() - state_count;
  const Ints axes = per_sequence(node, "scan_output_axes", stack_count);
  const Ints directions = per_sequence(node, "scan_output_directions", stack_count);
  for (size_t i = 0; i < stack_count; ++i) {
    Value& stack = results[state_count + i];
    stack = move_axis(directions[i] != 0 ? reverse(stack, 0) : stack, 0, axes[i]);
  }
  return results;
}

}  // namespace

Rules control_flow_rules() {
  return {
      {"If", if_else},
      {"Loop", general_loop},
      {"Scan", scan_sequences},
  };
}

}  // namespace brz::onnx
