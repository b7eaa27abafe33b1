// Conditions that decide a rank. Ranks are static, so an import must take each one way or the
// other.
#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace brz::onnx {

/// Thrown by a rule that cannot go on until `condition` is decided. The condition is a bool of one
/// element, from the region in which the rule began. The rule is then called again: see forks.h.
struct Undecided : std::exception {
  explicit Undecided(Value condition) : condition(condition) {}
  Value condition;
};

struct Decision {
  Value condition;
  bool outcome;
};

using Decisions = std::vector<Decision>;

/// The condition as 0 or 1, if it follows from sizes alone.
std::optional<Size> as_size(Value condition);

std::optional<bool> find_outcome(const Decisions& decisions, Value condition);

}  // namespace brz::onnx
