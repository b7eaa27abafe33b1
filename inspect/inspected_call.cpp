#include "inspect/inspected_call.h"

#include "session/boundary.h"
#include "session/calls/values.h"
#include "session/fed_models.h"
#include "session/model_files.h"
#include "toolchain/artifact_writer.h"

namespace brz {

InspectedCall::InspectedCall(const braze::tools::Call& call, const braze::SessionOptions& options,
                             const std::optional<std::string>& target)
    : model(with_fed_values(open_model_file(call.model, options), call.inputs)),
      graph(import_for_examples(*model, options, call.inputs).graph),
      compiling(compile_options(options)) {
  if (target) {
    set_target(compiling, *target, *graph);
  } else {
    aim_at_this_machine(compiling, *graph);
  }
}

std::vector<Tensor> InspectedCall::operands(const braze::tools::Call& call) const {
  const Signature signature(model->inputs(), {});
  const Feed feed(signature, call.inputs);
  const Signature variables(model->variables(), {});
  const std::vector<const Tensor*> values = variables.arrange(call.variables);
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < graph->input_names.size(); ++i) {
    const std::string& name = graph->input_names[i];
    const Role role = graph->input_roles[i];
    if (role == Role::entropy) {
      tensors.push_back(Tensor::from_ints(DType::i64, {2}, {1, 0}));
    } else if (is_of_variable(role)) {
      const Tensor* value = values[variables.position(name)];
      if (value == nullptr) fail_invalid("the variable '{}' has no value\n  use --variables", name);
      tensors.push_back(role == Role::variable ? value->aligned()
                                               : Tensor::from_ints(DType::boolean, {}, {1}));
    } else {
      const size_t at = signature.position(name);
      signature.require(feed.arguments(), {&at, 1});
      tensors.push_back(role == Role::tensor ? feed.arguments()[at]->aligned()
                                             : feed.part(at, role));
    }
  }
  return tensors;
}

}  // namespace brz
