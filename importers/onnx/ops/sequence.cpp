// Sequences and optionals.

#include "formulas/formulas.h"
#include "importers/onnx/rules.h"
#include "importers/onnx/structure_flow.h"

namespace brz::onnx {
namespace {

/// SequenceMap runs a loop over more tensors than this.
constexpr int64_t kMaxUnrolled = 16;

Structures empty_sequence(const OnnxNode& node) {
  return {make_list(node.graph(), node.dtype("dtype", DType::f32), {})};
}

Structures construct(const OnnxNode& node) {
  return {make_list(node.graph(), node.input(0).dtype(), node.inputs())};
}

Value sequence_length(const OnnxNode& node) {
  return size_value(node.graph(), length(node.list_input(0)));
}

Value sequence_at(const OnnxNode& node) {
  const List list = node.list_input(0);
  return item_at(list, node.integer_input(1));
}

Structures insert(const OnnxNode& node) {
  const List list = node.list_input(0);
  const Value tensor = node.input(1);
  return {node.has_input(2) ? inserted(list, node.integer_input(2), tensor)
                            : appended(list, tensor)};
}

Structures erase(const OnnxNode& node) {
  const List list = node.list_input(0);
  return {erased(list, node.has_input(1) ? node.integer_input(1) : Integer{-1, {}})};
}

Value concatenate(const OnnxNode& node) {
  return concatenated(node.list_input(0), node.integer("axis"), node.flag("new_axis"));
}

Structures split(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis(0, x.rank());
  if (!node.has_input(1) || node.input(1).rank() == 0) {
    const Size size = node.has_input(1) ? node.integer_input(1).size() : 1;
    // ONNX says that a size overrides `keepdims`, but PyTorch's `unbind` gives a size of 1 with it,
    // and ONNX Runtime then drops the axis.
    return {size == 1 && !node.flag("keepdims", true) ? unstack(x, axis)
                                                      : split_evenly(x, axis, size)};
  }
  const Value sizes = node.input_of_rank(1, 1);
  if (!is_static(sizes.shape())) return {split_by_sizes(x, axis, cast(sizes, DType::i64))};
  return {split_by_sizes(x, axis, node.shape_input(1))};
}

Structures map_sequences(const OnnxNode& node) {
  Graph& graph = node.graph();
  const Size count = length(node.list_input(0));
  Structures operands;
  for (int64_t i = 0; i < node.input_count(); ++i) {
    operands.push_back(node.structure(i).unwrapped(node.input_role(i)));
    if (const List* list = operands.back().if_list()) {
      require_equal(graph, length(*list), count, "its sequences differ in length");
    }
  }
  const auto step = [&](const Integer& position, Structures lists) {
    Structures arguments = operands;
    for (Structure& argument : arguments) {
      if (const List* list = argument.if_list()) argument = item_at(*list, position);
    }
    const Structures results = node.call_subgraph("body", arguments, position.value(graph));
    for (size_t i = 0; i < lists.size(); ++i) {
      lists[i] = appended(*lists[i].if_list(), results[i].tensor("an output of its body"));
    }
    return lists;
  };

  Structures lists(node.subgraph("body").outputs.size(), make_list(graph, DType::f32, {}));
  if (count.is_constant() && count.constant() <= kMaxUnrolled) {
    for (int64_t i = 0; i < count.constant(); ++i) lists = step({i, {}}, std::move(lists));
    return lists;
  }
  const Value yes = scalar(graph, DType::boolean, 1);
  const auto trip = [&](Value number, const Structures& states) {
    Structures results = step({std::nullopt, number}, states);
    results.insert(results.begin(), yes);
    return results;
  };
  return loop_structures(yes, Integer{count, {}}, lists, false, trip);
}

Structures make_optional(const OnnxNode& node) {
  if (!node.has_input(0)) return {Structure::absent(node.graph())};
  Structure optional = node.structure(0).unwrapped(node.input_role(0));
  optional.present = scalar(node.graph(), DType::boolean, 1);
  return {optional};
}

Value has_element(const OnnxNode& node) {
  if (node.has_input(0) && node.structure(0).present) return node.structure(0).present;
  return scalar(node.graph(), DType::boolean, node.has_input(0) ? 1 : 0);
}

Structures get_element(const OnnxNode& node) {
  return {node.structure(0).unwrapped(node.input_role(0))};
}

}  // namespace

Rules sequence_rules() {
  return {
      {"ConcatFromSequence", concatenate},
      {"Identity", [](const OnnxNode& node) { return Structures{node.structure(0)}; }},
      {"Optional", make_optional},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", empty_sequence},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", sequence_length},
      {"SequenceMap", map_sequences},
      {"SplitToSequence", split},
  };
}

}  // namespace brz::onnx
