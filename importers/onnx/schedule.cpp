#include "importers/onnx/schedule.h"

#include <unordered_map>

namespace brz::onnx {
namespace {

using Producers = std::unordered_map<std::string_view, size_t>;

size_t use_count(const NodeProto& node) { return node.inputs.size() + node.captures.size(); }

std::string_view used_name(const NodeProto& node, size_t use) {
  return use < node.inputs.size() ? node.inputs[use] : node.captures[use - node.inputs.size()];
}

Producers find_producers(const GraphProto& graph) {
  Producers producers(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view output : graph.nodes[index].outputs) {
      if (output.empty()) continue;
      const auto [first, is_new] = producers.emplace(output, index);
      if (is_new) continue;
      fail_invalid("'{}' is defined twice, by {} and by {}", output,
                   describe(graph.nodes[first->second]), describe(graph.nodes[index]));
    }
  }
  const auto refuse_redefinition = [&](std::string_view name, std::string_view role) {
    const auto producer = producers.find(name);
    if (producer == producers.end()) return;
    fail_invalid("'{}' is defined twice, as an {} and by {}", name, role,
                 describe(graph.nodes[producer->second]));
  };
  for (const ValueInfoProto& input : graph.inputs) refuse_redefinition(input.name, "input");
  for (const TensorProto& tensor : graph.initializers) {
    refuse_redefinition(tensor.name, "initializer");
  }
  return producers;
}

enum class State : uint8_t { unneeded, needed, waiting, scheduled };

std::vector<State> mark_needed(const GraphProto& graph, const Producers& producers, Names pending,
                               std::unordered_set<std::string_view>& used) {
  std::vector<State> states(graph.nodes.size(), State::unneeded);
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    used.insert(name);
    const auto producer = producers.find(name);
    if (producer == producers.end() || states[producer->second] == State::needed) continue;
    states[producer->second] = State::needed;
    const NodeProto& node = graph.nodes[producer->second];
    for (size_t use = 0; use < use_count(node); ++use) pending.push_back(used_name(node, use));
  }
  return states;
}

}  // namespace

Schedule schedule(const GraphProto& graph, const Names& wanted) {
  Schedule result{.wanted = wanted};
  const Producers producers = find_producers(graph);
  std::vector<State> states = mark_needed(graph, producers, wanted, result.used);

  struct Visit {
    size_t node;
    size_t next_use;
  };
  std::vector<Visit> path;
  const auto enter = [&](size_t node) {
    if (states[node] != State::needed) return;
    states[node] = State::waiting;
    path.push_back({node, 0});
  };
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const NodeProto& node = graph.nodes[visit.node];
      if (visit.next_use == use_count(node)) {
        states[visit.node] = State::scheduled;
        result.nodes.push_back(&node);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(used_name(node, visit.next_use++));
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::waiting) {
        fail_invalid("the graph has a cycle: {} uses '{}', which depends on that node's own result",
                     describe(node), producer->first);
      }
      enter(producer->second);
    }
  }
  return result;
}

}  // namespace brz::onnx
