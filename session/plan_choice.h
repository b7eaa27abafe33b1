// Picks the best of an artifact's plans for this machine. This needs no compiler.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "session/artifact.h"

namespace brz {

struct ChosenPlan {
  std::optional<Executable> executable;
  std::string why_none;  // "'x.brz' has no code for this machine (...)"
};

/// `warn` is told of each request for a device that the plan does not meet, unless placement is
/// strict, which makes that an error. Where a GPU is asked for and is there, a caller that
/// `can_compile` gets no plan for the CPU in its place.
ChosenPlan choose_plan(const Artifact& artifact, const std::vector<std::string>& fetches,
                       const braze::SessionOptions& options, bool can_compile,
                       const std::function<void(const std::string&)>& warn);

}  // namespace brz
