#include "importers/tensorflow/flow/liveness.h"

#include <algorithm>
#include <unordered_map>

#include "ir/limits.h"

namespace brz::tf {
namespace {

using Kind = Task::Kind;

/// Absent if they contradict each other.
std::optional<Condition> both(std::optional<Condition> a, const std::optional<Condition>& b) {
  if (!a || !b) return std::nullopt;
  for (const Outcome& outcome : *b) {
    if (std::ranges::binary_search(*a, opposite(outcome))) return std::nullopt;
    a = with(std::move(*a), outcome);
  }
  return a;
}

bool is_copy(const Task& task) {
  return task.kind == Kind::op && task.inputs.size() == 1 &&
         (task.node->op == "Identity" || task.node->op == "RefIdentity");
}

}  // namespace

bool implies(const Condition& known, const Condition& wanted) {
  return std::ranges::includes(known, wanted);
}

Condition with(Condition condition, const Outcome& outcome) {
  const auto place = std::ranges::lower_bound(condition, outcome);
  if (place == condition.end() || *place != outcome) condition.insert(place, outcome);
  if (std::ssize(condition) > kMaxNesting) {
    fail_unsupported("branches nest more than {} deep", kMaxNesting);
  }
  return condition;
}

Liveness::Liveness(const Body& body, const Frames& frames)
    : body_(body),
      frames_(frames),
      conditions_(body.tasks.size(), Condition()),
      ranks_(body.tasks.size()),
      sources_(body.tasks.size()) {}

std::vector<Unit> Liveness::sorted_units(int frame) const {
  std::vector<Unit> units;
  std::unordered_map<int, int> unit_of;
  std::vector<std::pair<int, int>> waits;  // a unit, and a task
  const auto add_waits = [&](const Task& task) {
    const int unit = static_cast<int>(units.size()) - 1;
    for (const int source : sources_of(body_, task)) waits.emplace_back(unit, source);
  };
  for (const int task : frames_.frames[frame].tasks) {
    unit_of[task] = static_cast<int>(units.size());
    units.push_back({.task = task});
    if (body_.tasks[task].kind != Kind::enter) add_waits(body_.tasks[task]);
  }
  for (const int loop : frames_.frames[frame].children) {
    units.push_back({.loop = loop});
    for (const int task : frames_.frames[loop].tasks) {
      if (body_.tasks[task].kind == Kind::exit) unit_of[task] = static_cast<int>(units.size()) - 1;
      if (body_.tasks[task].kind == Kind::enter) add_waits(body_.tasks[task]);
    }
  }
  std::vector<int> waiting(units.size());
  for (const auto& [unit, task] : waits) {
    units[unit_of.at(task)].users.push_back(unit);
    waiting[unit] = ++units[unit].source_count;
  }

  std::vector<int> order;
  for (int unit = 0; unit < std::ssize(units); ++unit) {
    if (waiting[unit] == 0) order.push_back(unit);
  }
  std::vector<int> place(units.size());
  for (int next = 0; next < std::ssize(order); ++next) {
    place[order[next]] = next;
    for (const int user : units[order[next]].users) {
      if (--waiting[user] == 0) order.push_back(user);
    }
  }
  for (size_t unit = 0; unit < units.size(); ++unit) {
    if (waiting[unit] == 0 || units[unit].loop < 0) continue;
    fail_unsupported("the loop '{}' needs one of its own results in order to start",
                     frames_.frames[units[unit].loop].name);
  }
  std::vector<Unit> sorted;
  for (const int unit : order) {
    for (int& user : sorted.emplace_back(std::move(units[unit])).users) user = place[user];
  }
  return sorted;
}

std::optional<Condition> Liveness::condition_of_inputs(const Task& task) const {
  std::optional<Condition> condition = Condition();
  for (const Edge input : task.inputs) condition = both(std::move(condition), condition_of(input));
  for (const int control : task.controls)
    condition = both(std::move(condition), conditions_[control]);
  return condition;
}

void Liveness::analyse_merge(const Task& task, Unit& unit) const {
  std::vector<Condition> live;
  for (const Edge input : task.inputs) {
    if (std::optional<Condition> condition = condition_of(input)) live.push_back(*condition);
  }
  if (live.empty()) return;
  unit.condition = *std::ranges::min_element(live, {}, &Condition::size);
  if (std::ranges::all_of(live,
                          [&](const Condition& each) { return implies(each, *unit.condition); })) {
    return;
  }
  for (const Outcome& outcome : live.front()) {
    if (live.size() != 2 || !std::ranges::binary_search(live.back(), opposite(outcome))) continue;
    unit.merges = outcome;
    std::erase(live.back(), opposite(outcome));
    std::erase(live.front(), *unit.merges);
    unit.condition = both(live.front(), live.back());
    if (unit.condition) return;
    break;
  }
  fail_unsupported("{} must join the two sides of one predicate", describe(*task.node));
}

void Liveness::analyse_task(int frame, Unit& unit) {
  const Task& task = body_.tasks[unit.task];
  if (task.kind == Kind::enter || back_edge(body_, task) != nullptr) {
    unit.condition.emplace();
  } else if (task.kind == Kind::merge) {
    analyse_merge(task, unit);
  } else if (task.kind == Kind::op && task.node->op == "ControlTrigger") {
    // It runs even if its inputs are dead, but it still has to follow them.
    unit.condition.emplace();
    for (const int control : task.controls) {
      if (frame == 0 || !conditions_[control]) continue;
      if (implies(*conditions_[control], {continues(frame)})) unit.condition = {continues(frame)};
    }
  } else {
    unit.condition = condition_of_inputs(task);
  }
  conditions_[unit.task] = unit.condition;
  if (task.kind == Kind::split) sources_[unit.task] = source_of(task.inputs.front());
}

std::vector<Unit> Liveness::analyse(int frame) {
  std::vector<Unit> units = sorted_units(frame);
  for (int rank = 0; rank < std::ssize(units); ++rank) {
    if (units[rank].task >= 0) ranks_[units[rank].task] = rank;
  }
  for (int rank = 0; rank < std::ssize(units); ++rank) {
    Unit& unit = units[rank];
    if (unit.task >= 0) {
      analyse_task(frame, unit);
      continue;
    }
    const std::vector<int>& tasks = frames_.frames[unit.loop].tasks;
    unit.condition.emplace();
    for (const int task : tasks) {
      if (body_.tasks[task].kind != Kind::enter) continue;
      unit.condition = both(std::move(unit.condition), condition_of_inputs(body_.tasks[task]));
    }
    for (const int task : tasks) {
      if (body_.tasks[task].kind != Kind::exit) continue;
      conditions_[task] = unit.condition;
      ranks_[task] = rank;
    }
  }
  return units;
}

std::optional<Condition> Liveness::condition_of(Edge edge) const {
  const Task& task = body_.tasks[edge.task];
  if (task.kind != Kind::split || edge.output == kNoOutput) return conditions_[edge.task];
  const Edge predicate = without_copies(task.inputs[1]);
  return both(conditions_[edge.task],
              Condition{{ranks_[predicate.task], predicate, edge.output == 1}});
}

Edge Liveness::without_copies(Edge edge) const {
  while (is_copy(body_.tasks[edge.task]) || body_.tasks[edge.task].kind == Kind::split) {
    edge = body_.tasks[edge.task].inputs.front();
  }
  return edge;
}

bool Liveness::never_changes(int merge) const {
  const Edge* back = back_edge(body_, body_.tasks[merge]);
  return back != nullptr &&
         without_copies(body_.tasks[back->task].inputs.front()) == Edge{merge, 0};
}

Edge Liveness::source_of(Edge edge) const {
  const Task& task = body_.tasks[edge.task];
  if (task.kind == Kind::split) return sources_[edge.task];
  if (edge.output != 0 || !never_changes(edge.task)) return edge;
  return task.inputs[back_edge(body_, task) == task.inputs.data() ? 1 : 0];
}

Outcome Liveness::continues(int frame) const {
  const std::vector<int>& tasks = frames_.frames[frame].tasks;
  const auto kind_of = [&](int task) { return body_.tasks[task].kind; };
  if (std::ranges::count(tasks, Kind::loop_cond, kind_of) != 1) {
    fail_invalid("the loop '{}' must have one LoopCond", frames_.frames[frame].name);
  }
  const int task = *std::ranges::find(tasks, Kind::loop_cond, kind_of);
  return {ranks_[task], {task, 0}, true};
}

}  // namespace brz::tf
