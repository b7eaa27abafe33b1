#include "importers/tensorflow/flow/body.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_set>

#include "importers/tensorflow/rules.h"
#include "support/spelling.h"

namespace brz::tf {
namespace {

/// Bounds the depth of the search for a collective op.
constexpr size_t kMostBranches = 256;

Task::Kind kind_of(std::string_view op) {
  if (op.starts_with("Ref")) op.remove_prefix(3);
  if (op == "Enter") return Task::Kind::enter;
  if (op == "Exit") return Task::Kind::exit;
  if (op == "Switch") return Task::Kind::split;
  if (op == "Merge") return Task::Kind::merge;
  if (op == "LoopCond") return Task::Kind::loop_cond;
  return op == "NextIteration" ? Task::Kind::next_iteration : Task::Kind::op;
}

class Collector {
 public:
  Collector(const std::vector<NodeDef>& nodes, const Names& given, const Functions& library,
            bool is_function)
      : nodes_(nodes),
        library_(library),
        is_function_(is_function),
        first_node_(static_cast<int>(given.size())) {
    for (const std::string_view name : given) {
      const TensorName tensor(name);
      given_.emplace(std::pair(tensor.node, tensor.output), std::ssize(tasks_));
      tasks_.push_back({Task::Kind::given});
    }
    for (const NodeDef& node : nodes) {
      if (!numbers_.emplace(node.name, std::ssize(tasks_)).second) {
        fail_invalid("the graph has two nodes named '{}'", node.name);
      }
      tasks_.emplace_back();
    }
  }

  Edge want(std::string_view name) {
    const TensorName tensor = parse(name);
    // A function's nodes may have the names of its arguments, which go without an output.
    const bool may_be_given = !is_function_ || std::ranges::count(name, ':') < 2;
    const auto given = given_.find({tensor.node, tensor.output});
    if (may_be_given && given != given_.end()) {
      return {given->second, tensor.is_control ? kNoOutput : 0};
    }
    return {include(number_of(tensor.node)), tensor.is_control ? kNoOutput : tensor.output};
  }

  Edge want_effect(std::string_view name) { return {include(number_of(name)), kNoOutput}; }

  Body finish(std::vector<Edge> results) {
    while (!pending_.empty()) {
      Task& task = tasks_[pending_.back()];
      pending_.pop_back();
      try {
        connect(task);
      } catch (const Error& error) {
        throw error.within(describe(*task.node));
      }
    }
    return compacted(std::move(results));
  }

 private:
  int include(int number) {
    if (tasks_[number].node == nullptr) {
      tasks_[number].node = &nodes_[number - first_node_];
      pending_.push_back(number);
    }
    return number;
  }

  int number_of(std::string_view name) const {
    if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
    Names names;
    for (const NodeDef& node : nodes_) names.push_back(node.name);
    fail_invalid("the graph has no node named '{}'{}", name, spelling_hint(name, names));
  }

  /// A function writes `node:output_name:position`.
  TensorName parse(std::string_view text) const {
    TensorName name(text);
    const size_t colon = name.node.find(':');
    if (!is_function_ || colon == std::string_view::npos) return name;
    const std::string_view output = name.node.substr(colon + 1);
    name.node = name.node.substr(0, colon);
    const NodeDef& node = nodes_[number_of(name.node) - first_node_];
    if (const Rule* rule = find_rule(node.op)) {
      name.output += rule->output_position(output, node);
    } else if (const auto callee = library_.find(node.op); callee != library_.end()) {
      const Names& outputs = callee->second->outputs;
      name.output += static_cast<int>(std::ranges::find(outputs, output) - outputs.begin());
    } else if (output == "output_true" || output == "value_index") {
      name.output = 1;
    }
    return name;
  }

  /// Whether Braze has all the ops that a tensor needs. An Assert does without the others, as they
  /// only make up its message.
  bool can_import(std::string_view tensor) {
    std::unordered_set<int> seen;
    for (Names pending = {tensor}; !pending.empty();) {
      const TensorName name = parse(pending.back());
      pending.pop_back();
      const auto found = numbers_.find(name.node);
      if (found == numbers_.end() || given_.contains({name.node, name.output}) ||
          importable_.contains(found->second) || !seen.insert(found->second).second) {
        continue;
      }
      const NodeDef& node = nodes_[found->second - first_node_];
      const bool needs_rule = kind_of(node.op) == Task::Kind::op && node.op != "Placeholder";
      if (needs_rule && find_rule(node.op) == nullptr) return false;
      pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    }
    importable_.merge(seen);
    return true;
  }

  /// With `expand_animations=False`, a gather beside it takes the first frame.
  bool meets_still_images(const NodeDef& node) const {
    if (!node.name.ends_with("/cond_gif/DecodeGif")) return false;
    return !numbers_.contains(
        fmt::format("{}/GatherV2", node.name.substr(0, node.name.rfind('/'))));
  }

  /// `seen` has the functions that need no other look.
  bool has_collective(const NodeDef& node, std::unordered_set<std::string_view>& seen) const {
    if (node.op != "If") return is_collective(node.op);
    return std::ranges::any_of(node.attributes, [&](const AttrDef& attribute) {
      const auto branch =
          attribute.functions.empty() ? library_.end() : library_.find(attribute.functions[0].name);
      return branch != library_.end() && seen.size() < kMostBranches &&
             seen.insert(branch->first).second &&
             std::ranges::any_of(
                 branch->second->nodes,
                 [&](const NodeDef& inner) { return has_collective(inner, seen); });
    });
  }

  void connect(Task& task) {
    task.kind = kind_of(task.node->op);
    task.meets_still_images = meets_still_images(*task.node);
    std::unordered_set<std::string_view> seen;
    task.meets_other_replicas = has_collective(*task.node, seen);
    for (const std::string_view name : task.node->inputs) {
      if (name.starts_with('^')) {
        // What is given is there from the start, in every frame.
        if (const int source = want(name).task; source >= first_node_)
          task.controls.push_back(source);
      } else if (!task.controls.empty()) {
        fail_invalid("its input '{}' comes after a control input", name);
      } else if (task.node->op != "Assert" || task.inputs.empty() || can_import(name)) {
        task.inputs.push_back(want(name));
      }
    }
    const size_t least = task.kind == Task::Kind::split ? 2 : 1;
    if (task.kind != Task::Kind::op && task.inputs.size() < least)
      fail_invalid("it lacks an input");
  }

  Body compacted(std::vector<Edge> results) {
    Body body{.results = std::move(results)};
    std::vector<int> numbers(tasks_.size());
    for (size_t i = 0; i < tasks_.size(); ++i) {
      numbers[i] = static_cast<int>(body.tasks.size());
      if (tasks_[i].kind == Task::Kind::given || tasks_[i].node != nullptr) {
        body.tasks.push_back(std::move(tasks_[i]));
      }
    }
    for (Task& task : body.tasks) {
      for (Edge& input : task.inputs) input.task = numbers[input.task];
      for (int& control : task.controls) control = numbers[control];
    }
    for (Edge& result : body.results) result.task = numbers[result.task];
    return body;
  }

  const std::vector<NodeDef>& nodes_;
  const Functions& library_;
  bool is_function_;
  int first_node_;
  std::map<std::pair<std::string_view, int>, int> given_;
  std::unordered_map<std::string_view, int> numbers_;
  std::vector<Task> tasks_;
  std::vector<int> pending_;
  std::unordered_set<int> importable_;
};

}  // namespace

TensorName::TensorName(std::string_view text) : node(text), is_control(text.starts_with('^')) {
  if (is_control) node.remove_prefix(1);
  const size_t colon = node.rfind(':');
  if (colon == std::string_view::npos) return;
  const char* const end = node.data() + node.size();
  uint16_t number = 0;
  const auto parsed = std::from_chars(node.data() + colon + 1, end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end) return;
  node = node.substr(0, colon);
  output = number;
}

Functions functions_of(const GraphDef& graph) {
  Functions functions;
  for (const FunctionDef& function : graph.functions) functions.emplace(function.name, &function);
  return functions;
}

Body body_of(const GraphDef& graph, const Names& given, const Names& wanted) {
  const Functions library = functions_of(graph);
  Collector collector(graph.nodes, given, library, false);
  std::vector<Edge> results;
  for (const std::string_view name : wanted) results.push_back(collector.want(name));
  return collector.finish(std::move(results));
}

Body body_of(const FunctionDef& function, const Functions& library) {
  Collector collector(function.nodes, function.inputs, library, true);
  std::vector<Edge> results;
  for (const std::string_view name : function.results) results.push_back(collector.want(name));
  for (const std::string_view name : function.effects)
    results.push_back(collector.want_effect(name));
  // Older functions do not list their effects.
  for (const NodeDef& node : function.nodes) {
    if (writes_variable(node.op) || node.op == "Assert" || node.op == "PrintV2" ||
        fills_table(node.op)) {
      results.push_back(collector.want_effect(node.name));
    }
  }
  return collector.finish(std::move(results));
}

std::string describe(const NodeDef& node) {
  return fmt::format("node '{}' ({})", node.name, node.op);
}

bool is_collective(std::string_view op) { return op.starts_with("Collective"); }

bool writes_variable(std::string_view op) {
  if (op.starts_with("Resource")) return !op.starts_with("ResourceGather");
  return op.starts_with("Assign") || op.starts_with("Apply") || op.starts_with("SparseApply") ||
         (op.starts_with("Scatter") && op != "ScatterNd");
}

bool fills_table(std::string_view op) {
  return op.starts_with("InitializeTable") || op.starts_with("LookupTableImport");
}

}  // namespace brz::tf
