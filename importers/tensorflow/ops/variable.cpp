// Variables of both kinds: resources, and the references of TensorFlow 1.
#include "formulas/formulas.h"
#include "importers/tensorflow/interface.h"
#include "importers/tensorflow/ops/arrays/array_ops.h"
#include "importers/tensorflow/ops/variable_access.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"

namespace brz::tf {
namespace {

const Variable& variable_at(const TfNode& node, int64_t index) {
  const Variable* variable = node.resources().find_variable(node.datum(index));
  if (variable == nullptr) {
    fail_invalid("{} is {}, but must be a variable", node.input_role(index),
                 describe(node.datum(index).kind));
  }
  node.scope().place_with(*variable);
  return *variable;
}

Data declare(const TfNode& node) {
  Port port = variable_port(*node.scope().task().node);
  port.dtype = node.dtype("dtype");
  Origin& origin = node.graph().origin;
  if (node.scope().state().has_devices && origin.group.empty())
    origin.group = origin.sources.front();
  return {node.resources().declare({std::move(port), origin, node.op() != "VarHandleOp"})};
}

Value is_initialized(const TfNode& node) {
  if (node.datum(0).tensor) return scalar(node.graph(), DType::boolean, 1);
  return node.resources().is_set(variable_at(node, 0));
}

Value shape_of_variable(const TfNode& node) {
  return cast(shape_value(node.graph(), read_variable(node, 0).shape()),
              node.dtype("out_type", DType::i32));
}

Data assigned(const TfNode& node, Value value) {
  write_variable(node, 0, value);
  return updated_variable(node);
}

template <Op op>
Data assign_with(const TfNode& node) {
  const Value old = read_variable(node, 0);
  return assigned(node, apply(op, old, with_shape(node.input(1), old.shape())));
}

Value gather_rows(const TfNode& node) {
  const int64_t batch_dims = node.integer("batch_dims", 0);
  return gather_with_batches(read_variable(node, 0), node.input(1), batch_dims, batch_dims);
}

Value gather_nd(const TfNode& node) {
  const Value data = read_variable(node, 0);
  const Value indices = node.input_of_min_rank(1, 1);
  Values each;
  for (int64_t i = 0; i < static_size(indices.dim(-1), "the length of an index"); ++i) {
    each.push_back(take(indices, indices.rank() - 1, i));
  }
  if (!each.empty()) return gather(data, each, 0, false);
  return broadcast_to(data, joined(outer_shape(indices), data.shape()));
}

/// `combine` is `copy` to replace the elements.
template <Op combine, bool has_whole_indices>
Data scatter_with(const TfNode& node) {
  const Value data = read_variable(node, 0);
  const Value indices = has_whole_indices ? node.input(1) : unsqueeze(node.input(1), {-1});
  Value updates = node.input(2);
  if (!has_whole_indices && updates.rank() == 0 && data.rank() > 0) {
    updates = broadcast_to(updates, joined(node.input(1).shape(), row_shape(data)));
  }
  if (combine == Op::sub) return assigned(node, scatter_nd(data, indices, -updates, Op::add));
  if (combine == Op::div) {
    const Value ones = widen(full(node.graph(), data.type(), 1));
    const Value divisors = scatter_nd(ones, indices, widen(updates), Op::mul);
    return assigned(node, cast(widen(data) / divisors, data.dtype()));
  }
  return assigned(node, scatter_nd(data, indices, updates,
                                   combine == Op::copy ? std::nullopt : std::optional(combine)));
}

Data assign_slice(const TfNode& node) {
  return assigned(node, update_strided_slice(node, read_variable(node, 0), node.input(4)));
}

}  // namespace

Value read_variable(const TfNode& node, int64_t index) {
  if (const Value frozen = node.datum(index).tensor) return frozen;
  return node.resources().read(variable_at(node, index));
}

void write_variable(const TfNode& node, int64_t index, Value value) {
  node.resources().write(variable_at(node, index), value);
}

Data updated_variable(const TfNode& node) {
  return variable_at(node, 0).is_reference ? Data{node.datum(0)} : Data();
}

Rules variable_rules() {
  const auto assign = [](const TfNode& node) { return assigned(node, node.input(1)); };
  return {
      {"Assign", assign},
      {"AssignAdd", assign_with<Op::add>},
      {"AssignAddVariableOp", assign_with<Op::add>},
      {"AssignSub", assign_with<Op::sub>},
      {"AssignSubVariableOp", assign_with<Op::sub>},
      {"AssignVariableOp", assign},
      {"DisableCopyOnRead", [](const TfNode& /*node*/) { return Data(); }},
      {"IsVariableInitialized", is_initialized},
      {"ReadVariableOp", [](const TfNode& node) { return read_variable(node, 0); }},
      {"ResourceGather", gather_rows},
      {"ResourceGatherNd", gather_nd},
      {"ResourceScatterAdd", scatter_with<Op::add, false>},
      {"ResourceScatterDiv", scatter_with<Op::div, false>},
      {"ResourceScatterMax", scatter_with<Op::max, false>},
      {"ResourceScatterMin", scatter_with<Op::min, false>},
      {"ResourceScatterMul", scatter_with<Op::mul, false>},
      {"ResourceScatterNdAdd", scatter_with<Op::add, true>},
      {"ResourceScatterNdMax", scatter_with<Op::max, true>},
      {"ResourceScatterNdMin", scatter_with<Op::min, true>},
      {"ResourceScatterNdSub", scatter_with<Op::sub, true>},
      {"ResourceScatterNdUpdate", scatter_with<Op::copy, true>},
      {"ResourceScatterSub", scatter_with<Op::sub, false>},
      {"ResourceScatterUpdate", scatter_with<Op::copy, false>},
      {"ResourceStridedSliceAssign", assign_slice},
      {"ScatterAdd", scatter_with<Op::add, false>},
      {"ScatterSub", scatter_with<Op::sub, false>},
      {"ScatterUpdate", scatter_with<Op::copy, false>},
      {"VarHandleOp", declare},
      {"VarIsInitializedOp", is_initialized},
      {"Variable", declare},
      {"VariableShape", shape_of_variable},
      {"VariableV2", declare},
  };
}

}  // namespace brz::tf
