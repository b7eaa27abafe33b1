#include "importers/tensorflow/flow/replicas.h"

#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"

namespace brz::tf {
namespace {

enum : uint8_t { kTensor, kGroupSize, kGroupKey, kInstanceKey };

/// An input of a node in a branch, before that branch is imported.
Datum known_input(const TfNode& branching, const Body& branch, Edge input) {
  const Task& source = branch.tasks[input.task];
  if (source.kind == Task::Kind::given) return branching.datum(1 + input.task);
  if (source.node->op != "Const")
    fail_unsupported("its branch computes the group or the key of a collective op");
  return call_rule(find_rule("Const")->function, TfNode(*source.node, branching.scope(), {}))
      .front();
}

/// The node itself if it is a collective op. Of an If, the first one in it, with its keys alone.
std::optional<TfNode> collective_of(const TfNode& node) {
  if (is_collective(node.op())) return node;
  Library& library = node.scope().state().library;
  for (const std::string_view side : {"then_branch", "else_branch"}) {
    const Body& branch = library.schedule_of(library.function(node.function(side).name)).body;
    for (const Task& task : branch.tasks) {
      if (task.inputs.size() <= kInstanceKey || !is_collective(task.node->op)) continue;
      Data inputs(kInstanceKey + 1);
      for (const int key : {kGroupSize, kGroupKey, kInstanceKey})
        inputs[key] = known_input(node, branch, task.inputs[key]);
      return TfNode(*task.node, node.scope(), std::move(inputs));
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<TfNode> peers_of(const TfNode& node) {
  const auto keys = [](const TfNode& collective) {
    return std::pair(collective.constant_input(kGroupKey).int_at(0),
                     collective.constant_input(kInstanceKey).int_at(0));
  };
  const std::optional<TfNode> own = collective_of(node);
  if (!own) return {node};
  std::vector<TfNode> peers;
  for (const TfNode& other : node.scope().nodes_alike()) {
    const std::optional<TfNode> theirs = collective_of(other);
    if (theirs && keys(*theirs) == keys(*own)) peers.push_back(other);
  }
  const int64_t wanted = own->constant_input(kGroupSize).int_at(0);
  if (std::ssize(peers) != wanted) {
    fail_unsupported("its group has {} members, but {} of them are beside it in the graph", wanted,
                     peers.size());
  }
  return peers;
}

}  // namespace brz::tf
