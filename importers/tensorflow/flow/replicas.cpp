#include "importers/tensorflow/flow/replicas.h"

#include <algorithm>
#include <set>

#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"

namespace brz::tf {
namespace {

enum : uint8_t { kTensor, kGroupSize, kGroupKey, kInstanceKey };

/// A collective op's part in its group.
struct Member {
  int64_t group_size;
  std::pair<int64_t, int64_t> keys;
};

/// A node in a branch before that is imported, with those of its inputs that are at hand.
TfNode foreseen(const TfNode& branching, const Body& branch, const Task& task) {
  Data inputs;
  for (const Edge input : task.inputs) {
    const Task& source = branch.tasks[input.task];
    Datum& known = inputs.emplace_back();
    if (source.kind == Task::Kind::given) {
      known = branching.datum(1 + input.task);
    } else if (source.node->op == "Const") {
      known =
          call_rule(find_rule("Const")->function, TfNode(*source.node, branching.scope(), {}))[0];
    }
  }
  return {*task.node, branching.scope(), std::move(inputs)};
}

/// The node if it is a collective op, or else those in its branches whose keys are at hand.
void add_members(const TfNode& node, std::set<std::string_view>& seen,
                 std::vector<Member>& members) {
  if (is_collective(node.op())) {
    const auto is_known = [&](int index) { return node.datum(index).kind != Datum::Kind::nothing; };
    const auto number = [&](int index) { return node.constant_input(index).int_at(0); };
    const bool is_in_branch = !seen.empty();
    if (!is_in_branch || (is_known(kGroupSize) && is_known(kGroupKey) && is_known(kInstanceKey)))
      members.push_back({number(kGroupSize), {number(kGroupKey), number(kInstanceKey)}});
    return;
  }
  Library& library = node.scope().state().library;
  for (const std::string_view side : {"then_branch", "else_branch"}) {
    const FunctionDef& function = library.function(node.function(side).name);
    if (!seen.insert(function.name).second) continue;
    const Body& branch = library.schedule_of(function).body;
    for (const Task& task : branch.tasks) {
      if (task.meets_other_replicas) add_members(foreseen(node, branch, task), seen, members);
    }
  }
}

std::vector<Member> members_in(const TfNode& node) {
  std::set<std::string_view> seen;
  std::vector<Member> members;
  add_members(node, seen, members);
  return members;
}

}  // namespace

std::vector<TfNode> peers_of(const TfNode& node) {
  const std::vector<Member> own = members_in(node);
  const auto lacking = std::ranges::find_if(own, [&](const Member& member) {
    return std::ranges::count(own, member.keys, &Member::keys) != member.group_size;
  });
  if (lacking == own.end()) return {node};
  std::vector<TfNode> peers;
  int64_t found = 0;
  for (const TfNode& other : node.scope().nodes_alike()) {
    const int64_t count = std::ranges::count(members_in(other), lacking->keys, &Member::keys);
    if (count > 0) peers.push_back(other);
    found += count;
  }
  if (found != lacking->group_size) {
    fail_unsupported("its group has {} members, but {} of them are beside it in the graph",
                     lacking->group_size, found);
  }
  return peers;
}

}  // namespace brz::tf
