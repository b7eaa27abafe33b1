// Constants, copies, and the ops that only order or check others.
#include "formulas/formulas.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/ops/math/complex.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"
#include "importers/tensorflow/tensors.h"

namespace brz::tf {
namespace {

Data constant_tensor(const TfNode& node) {
  const AttrDef* value = node.find_attribute("value");
  if (value == nullptr || !value->tensor) fail_invalid("the attribute 'value' must be a tensor");
  if (part_dtype(node.integer("dtype", 0))) {
    return {Complex::of_pairs(load_complex_tensor(node.graph(), *value->tensor)).datum()};
  }
  const Value tensor = load_tensor(node.graph(), *value->tensor, node.scope().state().owner);
  // Texts are on the host in TensorFlow too, whatever device they name.
  if (tensor.dtype() == DType::string) tensor.node->origin = {tensor.node->origin.sources};
  return {tensor};
}

/// The value of a reference variable is taken at this point.
Datum snapshot(const TfNode& node, int64_t index) {
  const Variable* variable = node.resources().find_variable(node.datum(index));
  return variable != nullptr && variable->is_reference ? node.input(index) : node.datum(index);
}

Data identity(const TfNode& node) { return {snapshot(node, 0)}; }

Data identities(const TfNode& node) {
  Data outputs;
  for (int64_t i = 0; i < node.input_count(); ++i) outputs.push_back(snapshot(node, i));
  return outputs;
}

Data nothing(const TfNode& /*node*/) { return {}; }

Value check_numerics(const TfNode& node) {
  const Value x = node.input(0);
  check(all_of(abs(x) < kInfinity),
        fmt::format("{}: the tensor holds a NaN or an infinity", node.text("message", "")));
  return x;
}

Value ensure_shape(const TfNode& node) {
  const ShapeDef declared = node.shape("shape");
  if (!declared) return node.input(0);
  const Value x = node.input_of_rank(0, std::ssize(*declared));
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if ((*declared)[axis] >= 0) shape[axis] = (*declared)[axis];
  }
  return with_shape(x, shape);
}

}  // namespace

Rules state_rules() {
  return {
      {"CheckNumerics", check_numerics},
      {"CheckNumericsV2", check_numerics},
      {"Const", constant_tensor},
      {"ControlTrigger", nothing},
      {"DeepCopy", identity},
      {"EnsureShape", ensure_shape},
      {"GuaranteeConst", identity},
      {"Identity", identity},
      {"IdentityN", identities},
      {"NoOp", nothing},
      {"PlaceholderWithDefault", identity},
      {"PreventGradient", identity},
      {"RefIdentity", [](const TfNode& node) { return Data{node.datum(0)}; }},
      {"Snapshot", identity},
      {"StopGradient", identity},
  };
}

}  // namespace brz::tf
