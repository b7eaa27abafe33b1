// When each node of a frame runs. A Switch makes one of its outputs dead, so does every node that
// reads something dead, and a Merge takes whichever input is live.
#pragma once

#include <optional>
#include <vector>

#include "importers/tensorflow/flow/frames.h"

namespace brz::tf {

struct Outcome {
  int rank = 0;  // a predicate's is above those of the predicates on which it depends
  Edge predicate;
  bool value = true;
  friend auto operator<=>(const Outcome&, const Outcome&) = default;
};

inline Outcome opposite(const Outcome& outcome) {
  return {outcome.rank, outcome.predicate, !outcome.value};
}

/// Outcomes that must all hold, in order.
using Condition = std::vector<Outcome>;

bool implies(const Condition& known, const Condition& wanted);
Condition with(Condition condition, const Outcome& outcome);

/// A task of the frame, or a whole loop inside it.
struct Unit {
  int task = -1;
  int loop = -1;  // a frame
  std::vector<int> users;
  int source_count = 0;
  std::optional<Condition> condition;  // absent if it never runs
  /// Of a Merge that ends a branch: the outcome under which it takes its first live input.
  std::optional<Outcome> merges;
};

class Liveness {
 public:
  /// `body` and `frames` must outlive it.
  Liveness(const Body& body, const Frames& frames);

  /// Each comes after those that it waits for. A frame must be analysed before its loops.
  std::vector<Unit> analyse(int frame);

  /// Absent for an edge that is always dead.
  std::optional<Condition> condition_of(Edge edge) const;
  /// The edge whose value this one has, where it is live: through each Switch, and for a value that
  /// a loop never changes, its Enter.
  Edge source_of(Edge edge) const;
  /// The outcome under which the body of the loop runs.
  Outcome continues(int frame) const;

 private:
  std::vector<Unit> sorted_units(int frame) const;
  std::optional<Condition> condition_of_inputs(const Task& task) const;
  void analyse_merge(const Task& task, Unit& unit) const;
  void analyse_task(int frame, Unit& unit);
  Edge without_copies(Edge edge) const;
  bool never_changes(int merge) const;

  const Body& body_;
  const Frames& frames_;
  std::vector<std::optional<Condition>> conditions_;  // by task
  std::vector<int> ranks_;
  std::vector<Edge> sources_;  // of each task that passes a value on
};

}  // namespace brz::tf
