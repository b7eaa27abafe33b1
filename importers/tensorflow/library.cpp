#include "importers/tensorflow/library.h"

#include <set>

#include "importers/tensorflow/rules.h"

namespace brz::tf {

Library::Library(const GraphDef& graph) : functions_(functions_of(graph)) {}

const FunctionDef* Library::find(std::string_view name) const {
  const auto found = functions_.find(name);
  return found != functions_.end() ? found->second : nullptr;
}

const FunctionDef& Library::function(std::string_view name) const {
  const FunctionDef* found = find(name);
  if (found == nullptr) fail_invalid("the graph's library has no function '{}'", name);
  return *found;
}

const Schedule& Library::schedule_of(const FunctionDef& function) {
  if (const auto found = schedules_.find(function.name); found != schedules_.end()) {
    return found->second;
  }
  try {
    return schedules_.try_emplace(function.name, body_of(function, functions_)).first->second;
  } catch (const Error& error) {
    throw error.within(fmt::format("function '{}'", function.name));
  }
}

Survey Library::survey(const Body& body) {
  Survey survey;
  std::vector<const Body*> queue = {&body};
  std::set<std::string_view> seen;
  const auto enqueue = [&](std::string_view name) {
    if (seen.insert(name).second) queue.push_back(&schedule_of(function(name)).body);
  };
  for (size_t next = 0; next < queue.size();) {
    for (const Task& task : queue[next++]->tasks) {
      if (task.kind != Task::Kind::op) continue;
      const NodeDef& node = *task.node;
      survey.has_devices |= !node.device.empty();
      survey.asks_whether_set |=
          node.op == "VarIsInitializedOp" || node.op == "IsVariableInitialized";
      if (find_rule(node.op) != nullptr) {
        for (const AttrDef& attribute : node.attributes) {
          if (attribute.name.starts_with('_')) continue;
          for (const FunctionRef& callee : attribute.functions) enqueue(callee.name);
        }
      } else if (find(node.op) != nullptr) {
        enqueue(node.op);
      } else {
        survey.missing[std::string(node.op)].push_back(node.name);
      }
    }
  }
  return survey;
}

}  // namespace brz::tf
