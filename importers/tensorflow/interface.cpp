#include "importers/tensorflow/interface.h"

#include <algorithm>
#include <map>
#include <set>

#include "importers/tensorflow/flow/schedule.h"
#include "importers/tensorflow/tensors.h"

namespace brz::tf {
namespace {

/// Up to this version of the format, the shape of a scalar meant an unknown one.
constexpr int64_t kLastVagueProducer = 21;

Port port_of(const NodeDef& node, std::string_view name) {
  Port port{std::string(name)};
  const AttrDef* dtype = find_attribute(node.attributes, "dtype");
  if (dtype != nullptr && !dtype->integers.empty())
    port.dtype = find_dtype(dtype->integers.front());
  const AttrDef* shape = find_attribute(node.attributes, "shape");
  if (shape == nullptr || shape->shapes.empty() || !shape->shapes.front()) return port;
  port.sizes.emplace();
  for (const int64_t size : *shape->shapes.front()) {
    port.sizes->push_back({size >= 0 ? std::optional(size) : std::nullopt});
  }
  return port;
}

bool declares_variable(const NodeDef& node) {
  return node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable";
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Savers, summaries and training, which run only where they are asked for.
bool is_housekeeping(const NodeDef& node) {
  return node.op.starts_with("Save") || node.op.starts_with("Restore") ||
         node.op == "MergeV2Checkpoints" || contains(node.op, "Summary");
}

/// A loop over a tensor, as in `tf.map_fn`, leaves an unused one behind.
bool makes_list(const NodeDef& node) {
  return node.op == "TensorListReserve" || node.op == "EmptyTensorList" ||
         node.op == "TensorArrayV3";
}

bool may_be_output(const NodeDef& node) {
  return !makes_list(node) && !writes_variable(node.op) && !declares_variable(node) &&
         !fills_table(node.op) && !contains(node.op, "HashTable") &&
         !node.op.starts_with("Placeholder") && node.op != "NoOp" && node.op != "Assert" &&
         node.op != "PrintV2" && node.op != "VarIsInitializedOp" &&
         node.op != "IsVariableInitialized" && !node.op.starts_with("TensorArrayClose") &&
         !node.name.starts_with("gradients/") && !node.name.starts_with("gradient_tape/") &&
         !node.name.ends_with("/control_dependency") && !contains(node.name, "/AssertGuard/");
}

/// The tasks that run whatever the predicates are, outside all loops.
std::vector<int> unconditional_tasks(const Schedule& schedule) {
  std::vector<int> tasks;
  for (const Step& step : schedule.steps) {
    if (step.kind == Step::Kind::op) tasks.push_back(step.task);
    if (step.kind == Step::Kind::loop) {
      for (const Step& last : step.blocks.back()) tasks.push_back(last.task);
    }
    if (step.kind != Step::Kind::fork) continue;
    // A Merge that ends the fork is the last step of both sides.
    const Steps& other = step.blocks.back();
    for (auto a = step.blocks.front().rbegin(), b = other.rbegin();
         a != step.blocks.front().rend() && b != other.rend() && a->task == b->task &&
         a->kind == Step::Kind::copy;
         ++a, ++b) {
      tasks.push_back(a->task);
    }
  }
  std::ranges::sort(tasks);
  return tasks;
}

/// Which tasks follow from one that `is_source`.
std::vector<bool> downstream_of(const std::vector<std::vector<int>>& users,
                                const std::function<bool(int)>& is_source) {
  std::vector<bool> reached(users.size());
  std::vector<int> pending;
  for (int task = 0; task < std::ssize(users); ++task) {
    if (is_source(task)) pending.push_back(task);
  }
  while (!pending.empty()) {
    const int task = pending.back();
    pending.pop_back();
    if (!reached[task]) pending.insert(pending.end(), users[task].begin(), users[task].end());
    reached[task] = true;
  }
  return reached;
}

Names unused_tensors(const GraphDef& graph) {
  std::vector<std::string> everything;
  for (const NodeDef& node : graph.nodes) everything.push_back(fmt::format("^{}", node.name));
  Body body = body_of(graph, {}, Names(everything.begin(), everything.end()));
  body.results.clear();
  const Schedule schedule(std::move(body));
  const std::vector<Task>& tasks = schedule.body.tasks;
  std::vector<std::vector<int>> users(tasks.size());
  for (int task = 0; task < std::ssize(tasks); ++task) {
    for (const Edge input : tasks[task].inputs) users[input.task].push_back(task);
    for (const int control : tasks[task].controls) users[control].push_back(task);
  }
  const auto fed =
      downstream_of(users, [&](int task) { return tasks[task].node->op == "Placeholder"; });
  const auto chores =
      downstream_of(users, [&](int task) { return is_housekeeping(*tasks[task].node); });
  // A loop leaves its counters behind, and an initializer its constants.
  const auto doubt = [&](int number) {
    const Task& task = tasks[number];
    const bool copies = task.node->op == "Identity" && !task.inputs.empty();
    const bool ends_loop =
        tasks[copies ? task.inputs.front().task : number].kind == Task::Kind::exit;
    return (fed[number] ? 0 : 2) + (ends_loop && contains(task.node->name, "/") ? 1 : 0);
  };
  std::map<int, Names> by_doubt;
  for (const int task : unconditional_tasks(schedule)) {
    if (!users[task].empty() || chores[task] || !may_be_output(*tasks[task].node)) continue;
    by_doubt[doubt(task)].push_back(tasks[task].node->name);
  }
  return by_doubt.empty() ? Names() : by_doubt.begin()->second;
}

}  // namespace

std::vector<Port> input_ports(const GraphDef& graph) {
  std::vector<Port> ports;
  for (const NodeDef& node : graph.nodes) {
    if (node.op != "Placeholder" && node.op != "PlaceholderWithDefault") continue;
    Port& port = ports.emplace_back(port_of(node, node.name));
    port.has_default = node.op != "Placeholder";
    if (port.sizes && port.sizes->empty() && graph.producer <= kLastVagueProducer)
      port.sizes.reset();
    for (size_t axis = 0; port.sizes && axis < port.sizes->size(); ++axis) {
      DeclaredSize& size = (*port.sizes)[axis];
      if (!size.value) size.name = fmt::format("{}_{}", port.name, axis);
    }
  }
  return ports;
}

std::vector<Port> output_ports(const GraphDef& graph) {
  std::vector<Port> ports;
  try {
    for (const std::string_view name : unused_tensors(graph)) ports.push_back({std::string(name)});
  } catch (const Error& error) {
    // A fetch may not need the part that Braze cannot take apart.
    if (error.kind() != ErrorKind::unsupported) throw;
  }
  return ports;
}

Port variable_port(const NodeDef& node) {
  const AttrDef* shared = find_attribute(node.attributes, "shared_name");
  const bool is_shared =
      shared != nullptr && !shared->texts.empty() && !shared->texts.front().empty();
  return port_of(node, is_shared ? shared->texts.front() : node.name);
}

std::vector<Port> variable_ports(const GraphDef& graph) {
  std::vector<Port> ports;
  std::set<std::string> names;
  const auto add = [&](const std::vector<NodeDef>& nodes) {
    for (const NodeDef& node : nodes) {
      if (!declares_variable(node)) continue;
      Port port = variable_port(node);
      if (names.insert(port.name).second) ports.push_back(std::move(port));
    }
  };
  add(graph.nodes);
  for (const FunctionDef& function : graph.functions) add(function.nodes);
  return ports;
}

}  // namespace brz::tf
