#include "importers/tensorflow/scope.h"

#include <algorithm>

#include "importers/tensorflow/devices.h"
#include "importers/tensorflow/flow/control_flow.h"
#include "importers/tensorflow/host_calls.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/values/tensor_list.h"

namespace brz::tf {
namespace {

bool is_counter(const Type& type) { return type.rank() == 0 && !is_float(type.dtype); }

/// The rules of these ops are for tensors, but gradients also apply them to lists and optionals.
std::optional<Datum> apply_to_variants(Graph& graph, std::string_view op, const Data& inputs) {
  const auto is_variant = [](const Datum& input) {
    return input.kind != Datum::Kind::tensor && input.kind != Datum::Kind::resource &&
           input.kind != Datum::Kind::complex && input.kind != Datum::Kind::foreign;
  };
  if (std::ranges::none_of(inputs, is_variant)) return std::nullopt;
  if (op == "ZerosLike") return zeros_like(graph, inputs.front());
  if (op != "AddN") return std::nullopt;
  Datum sum;
  for (const Datum& input : inputs) sum = sum_of(graph, sum, input);
  return sum;
}

}  // namespace

Data Scope::run(const Data& given) {
  take_inputs(given);
  run_steps(schedule_.steps);
  return results();
}

void Scope::take_inputs(const Data& given) {
  values_.assign(schedule_.body.tasks.size(), {});
  for (size_t i = 0; i < given.size(); ++i) values_[i] = {given[i]};
}

Data Scope::results() {
  Data results;
  for (size_t i = 0; i < schedule_.results.size(); ++i) {
    const Edge result = schedule_.results[i];
    const std::optional<Condition>& condition = schedule_.conditions[i];
    if (!condition || !condition->empty()) {
      const NodeDef& node = *schedule_.body.tasks[schedule_.body.results[i].task].node;
      const std::string message = fmt::format("'{}' is in a branch that is not taken", node.name);
      if (!condition || value_of(result).kind == Datum::Kind::nothing) fail_invalid("{}", message);
      enter(node);
      for (const Outcome& outcome : *condition) {
        check(equal(predicate_at(outcome.predicate), outcome.value), message);
      }
    }
    const bool has_none = result.output == 0 && values_[result.task].empty();
    results.push_back(has_none || result.output == kNoOutput ? Datum() : value_of(result));
  }
  return results;
}

Scope Scope::callee(const NodeDef& caller, const FunctionRef& function, const Data& arguments,
                    Value trip, std::optional<int64_t> branch) {
  if (depth_ == kMaxNesting) {
    fail_invalid("calls nest more than {} deep; a function may not call itself", kMaxNesting);
  }
  const FunctionDef& definition = state_.library.function(function.name);
  if (arguments.size() != definition.inputs.size()) {
    fail_invalid("the function '{}' takes {} inputs, but gets {}", function.name,
                 definition.inputs.size(), arguments.size());
  }
  Scope inner(state_, state_.library.schedule_of(definition));
  inner.prefix_ = full_name(caller.name) + "/";
  inner.caller_ = state_.graph.origin;
  inner.random_site_ = random_site_.within(caller.name, trip);
  inner.depth_ = depth_ + 1;
  if (function.name.find("_grad") != std::string_view::npos) inner.gradient_branch_ = branch;
  for (const AttrDef& attribute : function.attributes) {
    const AttrDef* value =
        attribute.placeholder.empty() ? &attribute : function_attribute(attribute.placeholder);
    if (value != nullptr) inner.attributes_.emplace_back(*value).name = attribute.name;
  }
  inner.take_inputs(arguments);
  return inner;
}

Data Scope::return_to_caller(const FunctionRef& function) {
  Data data = results();
  data.resize(state_.library.function(function.name).results.size());
  state_.graph.origin = caller_;
  return data;
}

Data Scope::call(const FunctionRef& function, const Data& arguments, Value trip,
                 std::optional<int64_t> branch) {
  Scope inner = callee(*task_->node, function, arguments, trip, branch);
  inner.run_steps(inner.schedule_.steps);
  return inner.return_to_caller(function);
}

Data Scope::call_together(std::span<const TfNode> peers, std::string_view function,
                          int64_t branch) {
  Graph& graph = peers.front().graph();
  const Origin origin = graph.origin;
  std::vector<Scope> scopes;
  std::vector<std::span<const Step>> remaining;
  for (const TfNode& peer : peers) {
    peer.scope().enter(peer.proto());
    scopes.push_back(
        peer.scope().callee(peer.proto(), peer.function(function), peer.data(1), {}, branch));
    remaining.emplace_back(scopes.back().schedule_.steps);
  }
  for (Scope& scope : scopes) scope.together_ = scopes;
  const auto is_at_meeting = [&](size_t i) {
    return scopes[i].schedule_.body.tasks[remaining[i].front().task].meets_other_replicas;
  };
  const auto advance = [&](size_t i) {
    scopes[i].run_step(scopes[i].schedule_.steps, remaining[i].front());
    remaining[i] = remaining[i].subspan(1);
  };
  // All come up to their next collective op before any of them takes it.
  while (!std::ranges::all_of(remaining, std::ranges::empty)) {
    for (size_t i = 0; i < scopes.size(); ++i) {
      while (!remaining[i].empty() && !is_at_meeting(i)) advance(i);
    }
    for (size_t i = 0; i < scopes.size(); ++i) {
      if (!remaining[i].empty()) advance(i);
    }
  }
  Data results;
  for (size_t i = 0; i < scopes.size(); ++i)
    std::ranges::move(scopes[i].return_to_caller(peers[i].function(function)),
                      std::back_inserter(results));
  graph.origin = origin;
  return results;
}

const AttrDef* Scope::function_attribute(std::string_view name) const {
  return find_attribute(attributes_, name);
}

const Datum& Scope::value_of(Edge edge) const {
  const Data& outputs = values_[edge.task];
  if (edge.output < std::ssize(outputs)) return outputs[edge.output];
  const NodeDef* node = schedule_.body.tasks[edge.task].node;
  fail_invalid("{} has no output {}", node != nullptr ? describe(*node) : "an input", edge.output);
}

Value Scope::predicate_at(Edge edge) {
  Datum predicate = value_of(edge);
  if (const Variable* variable = state_.resources.find_variable(predicate)) {
    predicate = state_.resources.read(*variable);
  }
  if (!predicate.tensor || predicate.tensor.dtype() != DType::boolean) {
    fail_invalid("a predicate must be a bool scalar");
  }
  return reshape(predicate.tensor, {});
}

void Scope::colocate(const std::string& group) {
  std::string& own = state_.graph.origin.group;
  if (own.empty()) own = group;
  if (own != group) state_.colocations.emplace(own, group);
}

void Scope::enter(const NodeDef& node) {
  Origin& origin = state_.graph.origin;
  origin = {{full_name(node.name)}, parse_device_string(node.device, caller_.device)};
  if (!state_.has_devices) return;
  if (schedule_.colocation_targets.contains(node.name)) colocate(origin.sources.front());
  for (const std::string_view target : colocation_targets(node)) colocate(full_name(target));
}

void Scope::place_with(const Variable& variable) {
  // As in TensorFlow, the variable's device overrides that of a node which uses it.
  if (variable.origin.device != Device{}) {
    state_.graph.origin.device = variable.origin.device;
    state_.graph.origin.group.clear();
  }
  if (!variable.origin.group.empty()) colocate(variable.origin.group);
}

void Scope::settle_placement(size_t first_new) {
  Graph& graph = state_.graph;
  const auto added = std::span(graph.insertion().nodes).subspan(first_new);
  if (!graph.origin.group.empty()) {
    // Its request binds its group even if the node itself leaves no trace.
    if (added.empty() && graph.origin.device != Device{}) scalar(graph, DType::boolean, 0);
    return;
  }
  if (random_site_.trips.empty()) return;
  // TensorFlow too keeps the counters of a loop on the host, whatever device they name.
  for (const auto& node : added) {
    const auto counts = [](Value operand) { return is_counter(operand.type()); };
    if (node->origin.device.is_gpu() && node->regions.empty() &&
        std::ranges::all_of(node->types, is_counter) &&
        std::ranges::all_of(node->operands, counts)) {
      node->origin.device = Device::cpu();
    }
  }
}

Data Scope::apply_rule(const TfNode& node) {
  if (std::optional<Datum> result = apply_to_variants(state_.graph, node.op(), node.data()))
    return {*result};
  if (const Rule* rule = find_rule(node.op())) return call_rule(rule->function, node);
  if (state_.library.find(node.op()) == nullptr) fail_unsupported("Braze lacks the op");
  return call({node.op(), task_->node->attributes}, node.data());
}

Data Scope::import_op(const Step& step) {
  const TfNode node(*task_->node, *this, exported(step.inputs));
  if (state_.host == nullptr) return apply_rule(node);
  return build_or_call_host(node, [&] { return apply_rule(node); });
}

void Scope::add_ready_nodes(std::string_view op, std::vector<TfNode>& nodes) {
  const auto is_imported = [&](Edge edge) { return !values_[edge.task].empty(); };
  std::map<int, const Step*> by_task;
  for (const Step& step : together_.empty() ? *steps_ : schedule_.steps) {
    if (step.kind == Step::Kind::op && schedule_.body.tasks[step.task].node->op == op &&
        std::ranges::all_of(step.inputs, is_imported)) {
      by_task[step.task] = &step;
    }
  }
  for (const auto& [task, step] : by_task)
    nodes.emplace_back(*schedule_.body.tasks[task].node, *this, exported(step->inputs));
}

std::vector<TfNode> Scope::nodes_alike() {
  std::vector<TfNode> nodes;
  for (Scope& scope : together_.empty() ? std::span(this, 1) : together_)
    scope.add_ready_nodes(task_->node->op, nodes);
  return nodes;
}

std::optional<TfNode> Scope::producer(const NodeDef& node, int64_t index) {
  const auto step_of = [&](const NodeDef* wanted) -> const Step* {
    const auto found = std::ranges::find_if(*steps_, [&](const Step& step) {
      return step.kind == Step::Kind::op && schedule_.body.tasks[step.task].node == wanted;
    });
    return found != steps_->end() ? &*found : nullptr;
  };
  const Step* user = step_of(&node);
  if (user == nullptr || index >= std::ssize(user->inputs) || user->inputs[index].output != 0)
    return std::nullopt;
  const NodeDef* source = schedule_.body.tasks[user->inputs[index].task].node;
  const Step* step = step_of(source);
  if (step == nullptr) return std::nullopt;
  return TfNode(*source, *this, exported(step->inputs));
}

void Scope::run_steps(const Steps& steps) {
  for (const Step& step : steps) run_step(steps, step);
}

void Scope::run_step(const Steps& block, const Step& step) {
  const NodeDef* node = schedule_.body.tasks[step.task].node;
  if (!step.blocks.empty()) {
    state_.graph.origin = {node != nullptr ? std::vector{full_name(node->name)} : caller_.sources};
    step.kind == Step::Kind::fork ? run_fork(step) : run_loop(step);
    return;
  }
  steps_ = &block;
  try {
    run_task(step);
  } catch (const InputValuesNeeded& need) {
    throw InputValuesNeeded(need.inputs(), need.within(describe(*node)).what());
  } catch (const Error& error) {
    throw error.within(describe(*node));
  }
}

void Scope::run_task(const Step& step) {
  state_.nodes.spend();
  task_ = &schedule_.body.tasks[step.task];
  enter(*task_->node);
  const size_t first_new = state_.graph.insertion().nodes.size();
  Data outputs = step.kind == Step::Kind::op ? import_op(step) : exported(step.inputs);
  settle_placement(first_new);
  if (task_->kind == Task::Kind::merge) {
    outputs.emplace_back(scalar(state_.graph, DType::i32, step.position));
  }
  values_[step.task] = std::move(outputs);
}

Data Scope::exported(const std::vector<Edge>& edges) const {
  Data data;
  for (const Edge edge : edges) data.push_back(value_of(edge));
  return data;
}

void Scope::adopt(const std::vector<Edge>& edges, const Data& data) {
  for (size_t i = 0; i < edges.size(); ++i) {
    Data& outputs = values_[edges[i].task];
    outputs.resize(std::max<size_t>(outputs.size(), edges[i].output + 1));
    outputs[edges[i].output] = data[i];
  }
}

void Scope::run_fork(const Step& fork) {
  const auto side = [&](const Steps& steps) {
    // What the other side makes is dead here.
    adopt(fork.exports, Data(fork.exports.size()));
    run_steps(steps);
    return exported(fork.exports);
  };
  adopt(fork.exports,
        choose(
            state_, predicate_at(fork.inputs.front()), [&] { return side(fork.blocks[0]); },
            [&] { return side(fork.blocks[1]); }));
}

void Scope::run_loop(const Step& loop) {
  const Origin origin = state_.graph.origin;
  const auto decide = [&](const Steps& copies) -> Turn {
    run_steps(copies);
    run_steps(loop.blocks[0]);
    state_.graph.origin = origin;
    return {predicate_at(loop.inputs.front()), exported(loop.exports)};
  };
  std::vector<bool> changes;
  for (const Edge edge : loop.exports) {
    changes.push_back(schedule_.body.tasks[edge.task].kind == Task::Kind::merge);
  }
  const RandomSite outside = random_site_;
  const auto trip = [&](Value number, const Data& data) {
    random_site_ = outside.within(origin.sources.front(), number);
    adopt(loop.exports, data);
    run_steps(loop.blocks[1]);
    return decide(loop.turns);
  };
  adopt(loop.exports, repeat(state_, decide(loop.starts), changes, trip));
  random_site_ = outside;
  run_steps(loop.blocks[2]);
}

}  // namespace brz::tf
