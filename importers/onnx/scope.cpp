#include "importers/onnx/scope.h"

#include <algorithm>

#include "importers/onnx/forks.h"
#include "importers/onnx/rules.h"
#include "support/spelling.h"

namespace brz::onnx {

Scope::Scope(ImportState& state) : state_(state), opset_(opset_version(state.model.opsets, "")) {}

Scope Scope::nested(RandomSite site) const {
  if (depth_ == kMaxNesting) {
    fail_invalid("calls nest more than {} deep; a function may not call itself", kMaxNesting);
  }
  Scope inner(state_);
  inner.opset_ = opset_;
  inner.depth_ = depth_ + 1;
  inner.random_site_ = std::move(site);
  inner.function_ = function_;
  inner.caller_ = caller_;
  return inner;
}

Structure Scope::find(std::string_view name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found != scope->values_.end()) return found->second;
  }
  Names defined;
  for (const auto& entry : values_) defined.push_back(entry.first);
  std::ranges::sort(defined);
  fail_invalid("'{}' is not defined by any input, initializer or node{}", name,
               spelling_hint(name, defined));
}

const AttributeProto* Scope::function_attribute(std::string_view name) const {
  if (caller_ == nullptr) fail_invalid("'{}' refers to an attribute outside a function", name);
  if (const AttributeProto* given = caller_->find_attribute(name)) return given;
  const auto found = std::ranges::find(function_->defaults, name, &AttributeProto::name);
  return found == function_->defaults.end() ? nullptr : &*found;
}

void Scope::import_nodes(const GraphProto& graph, const Schedule& schedule) {
  for (const TensorProto& initializer : graph.initializers) {
    if (!schedule.used.contains(initializer.name) || values_.contains(initializer.name)) continue;
    try {
      define(initializer.name, state_.tensors.load_into(state_.graph, initializer));
    } catch (const Error& error) {
      throw error.within(fmt::format("initializer '{}'", initializer.name));
    }
  }
  import_with_forks(*this, schedule);
}

void Scope::import_node(const NodeProto& proto) {
  state_.nodes.spend();
  try {
    apply_rule(proto);
  } catch (const InputValuesNeeded& need) {
    throw InputValuesNeeded(need.inputs(), need.within(describe(proto)).what());
  } catch (const Error& error) {
    throw error.within(describe(proto));
  }
}

Scope Scope::continuation() const {
  Scope inner = nested(random_site_);
  inner.depth_ = depth_;
  inner.outer_ = this;
  return inner;
}

SourceScope Scope::attribute_to(const NodeProto& proto) const {
  // The names inside a function repeat in each call, so its nodes go by the caller's.
  return {state_.graph,
          caller_ != nullptr ? state_.graph.origin.sources : std::vector{std::string(proto.name)}};
}

void Scope::apply_rule(const NodeProto& proto) {
  const SourceScope sources = attribute_to(proto);
  Structures inputs;
  for (const std::string_view name : proto.inputs) inputs.push_back(find(name));
  for (const std::string_view name : proto.captures) find(name);
  const OnnxNode node(proto, *this, std::move(inputs));

  const Rule* rule = find_rule(proto);
  if (rule != nullptr && proto.domain.empty() && opset_ < 1)
    fail_invalid("the model declares no opset for this op");
  if (rule != nullptr && opset_ > kNewestOpset) {
    fail_unsupported(
        "the model has opset {}, and the newest that Braze knows is {}\n  export it "
        "with an older opset",
        opset_, kNewestOpset);
  }
  const Structures outputs = rule != nullptr
                                 ? call_rule(rule->function, node)
                                 : call_function(*find_function(state_.model, proto), node);
  for (int64_t index = 0; index < node.output_count(); ++index) {
    if (!node.has_output(index)) continue;
    if (index >= std::ssize(outputs) || !outputs[index]) {
      fail_invalid("this op has no output {} ('{}')", index, proto.outputs[index]);
    }
    define(proto.outputs[index], outputs[index]);
  }
}

Structures Scope::import_body(const GraphProto& graph, const Structures& arguments) {
  if (arguments.size() > graph.inputs.size()) {
    fail_invalid("its body has {} inputs, but gets {}", graph.inputs.size(), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) define(graph.inputs[i].name, arguments[i]);
  const Names outputs = names_of(graph.outputs);
  import_nodes(graph, schedule(graph, outputs));
  Structures results;
  for (const std::string_view name : outputs) {
    results.push_back(find(name));
    if (!results.back()) fail_invalid("the output '{}' of its body has no value", name);
  }
  return results;
}

Structures Scope::call_subgraph(const GraphProto& graph, const Structures& arguments,
                                RandomSite site) const {
  Scope inner = nested(std::move(site));
  inner.outer_ = this;
  // The region being built may be thrown away, and its nodes' addresses used again.
  const Evaluator::Checkpoint checkpoint(state_.evaluator);
  return inner.import_body(graph, arguments);
}

Structures Scope::call_function(const FunctionProto& function, const OnnxNode& caller) const {
  Scope inner = nested(caller.random_site());
  inner.function_ = &function;
  inner.caller_ = &caller;
  if (const int64_t version = opset_version(function.opsets, "")) inner.opset_ = version;
  Structures arguments(std::max<size_t>(function.body.inputs.size(), caller.input_count()));
  for (int64_t i = 0; i < caller.input_count(); ++i) {
    if (caller.has_input(i)) arguments[i] = caller.structure(i);
  }
  return inner.import_body(function.body, arguments);
}

}  // namespace brz::onnx
