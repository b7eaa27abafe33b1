#include "importers/tensorflow/flow/schedule.h"

#include <algorithm>
#include <map>
#include <set>

#include "importers/tensorflow/devices.h"

namespace brz::tf {
namespace {

using Kind = Task::Kind;

/// A node runs in the block that has exactly its condition. A fork is opened only when its block
/// has nothing else to do, so that it takes in as many nodes as it can.
class FrameScheduler {
 public:
  FrameScheduler(const Body& body, const Frames& frames, Liveness& liveness, int frame)
      : body_(body),
        frames_(frames),
        liveness_(liveness),
        frame_(frame),
        units_(liveness.analyse(frame)),
        reads_(units_.size()) {
    for (int unit = 0; unit < std::ssize(units_); ++unit) note_reads(unit);
    std::vector<int> first;
    for (int unit = 0; unit < std::ssize(units_); ++unit) {
      if (units_[unit].source_count == 0) first.push_back(unit);
    }
    make_ready(std::move(first));
  }

  /// Keeps the value available to the end.
  void keep(Edge edge) { ++uses_[edge]; }

  Steps whole_body() { return block({}); }

  /// Its loops are filled in later, as analysing one overwrites what this frame knows of its exits.
  void fill_loops(Steps& steps) {
    for (Step& step : steps) {
      if (step.kind == Step::Kind::fork) {
        for (Steps& side : step.blocks) fill_loops(side);
      } else if (step.kind == Step::Kind::loop) {
        FrameScheduler(body_, frames_, liveness_, frames_.frame_of[step.task]).fill_loop(step);
      }
    }
  }

 private:
  void fill_loop(Step& loop) {
    const Outcome continues = liveness_.continues(frame_);
    loop.inputs = {continues.predicate};
    loop.task = continues.predicate.task;
    for (const int number : frames_.frames[frame_].tasks) {
      const Task& task = body_.tasks[number];
      if (task.kind == Kind::enter) loop.starts.push_back(copy(number, 0));
      if (task.kind == Kind::exit) keep({number, 0});
    }
    for (const int number : frames_.frames[frame_].tasks) {
      const Task& task = body_.tasks[number];
      const Edge* back = back_edge(body_, task);
      if (back == nullptr) continue;
      const auto position = static_cast<int>(back - task.inputs.data());
      loop.starts.push_back(copy(number, 1 - position));
      if (liveness_.source_of({number, 0}).task != number) continue;
      loop.turns.push_back(copy(number, position));
      keep(*back);
    }
    excluded_ = continues.predicate;
    loop.blocks.push_back(block({}));
    loop.exports = still_used(loop.blocks.front());
    std::erase(loop.exports, continues.predicate);
    for (const Step& turn : loop.turns) {
      if (uses_[{turn.task, 0}] > 0) loop.exports.push_back({turn.task, 0});
    }
    excluded_.reset();
    loop.blocks.push_back(block({continues}));
    loop.blocks.push_back(block({opposite(continues)}));
    if (!ready_.empty()) {
      fail_unsupported("the condition of the loop '{}' waits for its body",
                       frames_.frames[frame_].name);
    }
    for (Steps& steps : loop.blocks) fill_loops(steps);
  }

  void note_reads(int number) {
    const Unit& unit = units_[number];
    if (!unit.condition) return;
    std::vector<Edge>& reads = reads_[number];
    const auto read_inputs = [&](const Task& task) {
      for (const Edge input : task.inputs) reads.push_back(liveness_.source_of(input));
    };
    if (unit.loop >= 0) {
      for (const int task : frames_.frames[unit.loop].tasks) {
        if (body_.tasks[task].kind == Kind::enter) read_inputs(body_.tasks[task]);
      }
    } else if (makes_step(body_.tasks[unit.task])) {
      read_inputs(body_.tasks[unit.task]);
    }
    for (const Outcome& outcome : *unit.condition) reads.push_back(outcome.predicate);
    if (unit.merges) reads.push_back(unit.merges->predicate);
    std::ranges::for_each(reads, [&](Edge edge) { keep(edge); });
  }

  bool makes_step(const Task& task) const {
    return task.kind != Kind::given && task.kind != Kind::enter && task.kind != Kind::split &&
           back_edge(body_, task) == nullptr;
  }

  /// Variables are written late, so that reads which are not ordered see the old values. Last
  /// come the collectives, as they became ready: by then, the inputs of their peers are there too.
  std::pair<int, int> priority(int number) {
    const Unit& unit = units_[number];
    const int task = unit.loop >= 0 ? frames_.frames[unit.loop].tasks.front() : unit.task;
    const NodeDef* node = body_.tasks[task].node;
    const auto count = static_cast<int>(body_.tasks.size());
    if (body_.tasks[task].meets_other_replicas) return {(2 * count) + collectives_++, number};
    const bool is_late = node != nullptr && writes_variable(node->op);
    return {task + (is_late ? count : 0), number};
  }

  void make_ready(std::vector<int> pending) {
    while (!pending.empty()) {
      const int number = pending.back();
      pending.pop_back();
      const Unit& unit = units_[number];
      if (unit.condition) {
        (unit.merges ? merges_ : ready_)[*unit.condition].insert(priority(number));
        continue;
      }
      for (const int user : unit.users) {
        if (--units_[user].source_count == 0) pending.push_back(user);
      }
    }
  }

  void finish(int number) {
    for (const Edge edge : reads_[number]) --uses_[edge];
    std::vector<int> freed;
    for (const int user : units_[number].users) {
      if (--units_[user].source_count == 0) freed.push_back(user);
    }
    make_ready(std::move(freed));
  }

  Step copy(int task, int position) const {
    return {Step::Kind::copy,
            task,
            {liveness_.source_of(body_.tasks[task].inputs[position])},
            position};
  }

  Step merge_under(int task, const Condition& known) const {
    const std::vector<Edge>& inputs = body_.tasks[task].inputs;
    const auto live = std::ranges::find_if(inputs, [&](Edge input) {
      const std::optional<Condition> condition = liveness_.condition_of(input);
      return condition && implies(known, *condition);
    });
    return copy(task, static_cast<int>(live - inputs.begin()));
  }

  void append_step(int number, Steps& steps) {
    const Unit& unit = units_[number];
    if (unit.loop >= 0) {
      steps.push_back({Step::Kind::loop, frames_.frames[unit.loop].tasks.front()});
    } else if (const Task& task = body_.tasks[unit.task]; task.kind == Kind::op) {
      const auto inputs = reads_[number].begin();
      steps.push_back({Step::Kind::op, unit.task, {inputs, inputs + std::ssize(task.inputs)}});
    } else if (makes_step(task)) {
      steps.push_back(task.kind == Kind::merge ? merge_under(unit.task, *unit.condition)
                                               : copy(unit.task, 0));
    }
    finish(number);
  }

  /// The predicate on which something that is ready waits, inside the block.
  std::optional<Outcome> next_predicate(const Condition& known) const {
    for (const Queues* queues : {&ready_, &merges_}) {
      for (const auto& [condition, queue] : *queues) {
        if (!implies(condition, known)) continue;
        if (excluded_ && std::ranges::count(condition, *excluded_, &Outcome::predicate) > 0)
          continue;
        for (const Outcome& outcome : condition) {
          if (!std::ranges::binary_search(known, outcome)) return outcome;
        }
        if (queues == &merges_) return units_[queue.begin()->second].merges;
      }
    }
    return std::nullopt;
  }

  Steps block(const Condition& known) {
    Steps steps;
    while (true) {
      const auto queue = ready_.find(known);
      const bool has_ready = queue != ready_.end();
      const bool is_urgent = has_ready && queue->second.begin()->first < std::ssize(body_.tasks);
      if (const auto outcome = is_urgent ? std::nullopt : next_predicate(known)) {
        steps.push_back(fork(known, *outcome));
      } else if (has_ready) {
        const int number = queue->second.extract(queue->second.begin()).value().second;
        if (queue->second.empty()) ready_.erase(queue);
        append_step(number, steps);
      } else {
        return steps;
      }
    }
  }

  Step fork(const Condition& known, Outcome outcome) {
    Step step{Step::Kind::fork, outcome.predicate.task, {liveness_.source_of(outcome.predicate)}};
    std::vector<Condition> sides;
    for (const bool value : {true, false}) {
      outcome.value = value;
      step.blocks.push_back(block(sides.emplace_back(with(known, outcome))));
    }
    std::vector<int> ended;
    if (const auto queue = merges_.find(known); queue != merges_.end()) {
      std::erase_if(queue->second, [&](const auto& entry) {
        if (units_[entry.second].merges->predicate != outcome.predicate) return false;
        ended.push_back(entry.second);
        return true;
      });
      if (queue->second.empty()) merges_.erase(queue);
    }
    for (const int number : ended) {
      for (size_t side = 0; side < sides.size(); ++side) {
        step.blocks[side].push_back(merge_under(units_[number].task, sides[side]));
      }
      finish(number);
    }
    for (const Steps& side : step.blocks) {
      std::ranges::copy(still_used(side), std::back_inserter(step.exports));
    }
    std::ranges::sort(step.exports);
    step.exports.erase(std::ranges::unique(step.exports).begin(), step.exports.end());
    return step;
  }

  /// The values that the steps make, and that something after them reads.
  std::vector<Edge> still_used(const Steps& steps) {
    std::vector<Edge> edges;
    const auto add_outputs = [&](int task) {
      for (auto at = uses_.lower_bound({task, 0}); at != uses_.end() && at->first.task == task;
           ++at) {
        if (at->second > 0) edges.push_back(at->first);
      }
    };
    for (const Step& step : steps) {
      if (step.kind == Step::Kind::fork) {
        std::ranges::copy_if(step.exports, std::back_inserter(edges),
                             [&](Edge edge) { return uses_[edge] > 0; });
      } else if (step.kind == Step::Kind::loop) {
        for (const int task : frames_.frames[frames_.frame_of[step.task]].tasks) {
          if (body_.tasks[task].kind == Kind::exit) add_outputs(task);
        }
      } else {
        add_outputs(step.task);
      }
    }
    return edges;
  }

  using Queues = std::map<Condition, std::set<std::pair<int, int>>>;

  const Body& body_;
  const Frames& frames_;
  Liveness& liveness_;
  int frame_;
  std::vector<Unit> units_;
  std::vector<std::vector<Edge>> reads_;  // by unit: its inputs, and then its predicates
  std::map<Edge, int> uses_;              // by units that have not run
  Queues ready_;
  Queues merges_;
  int collectives_ = 0;           // that have become ready
  std::optional<Edge> excluded_;  // the loop's own predicate, on which no fork is opened
};

}  // namespace

Schedule::Schedule(Body nodes) : body(std::move(nodes)) {
  const Frames frames = find_frames(body);
  Liveness liveness(body, frames);
  FrameScheduler scheduler(body, frames, liveness, 0);
  for (const Edge result : body.results) {
    const bool is_value = result.output != kNoOutput;
    results.push_back(is_value ? liveness.source_of(result) : result);
    conditions.push_back(is_value ? liveness.condition_of(result) : Condition());
    scheduler.keep(results.back());
    for (const Outcome& outcome : conditions.back().value_or(Condition())) {
      scheduler.keep(outcome.predicate);
    }
  }
  steps = scheduler.whole_body();
  scheduler.fill_loops(steps);
  for (const Task& task : body.tasks) {
    if (task.node == nullptr) continue;
    for (const std::string_view name : tf::colocation_targets(*task.node)) {
      colocation_targets.insert(name);
    }
  }
}

}  // namespace brz::tf
