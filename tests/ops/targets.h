// Where the op tests run. They are linked into two programs: one implements this for the CPU, and
// one for GPUs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/executor.h"

namespace brz::testing {

std::vector<std::string> op_targets();

/// With fallback off; for the first target unless one is named. Throws if an op that the target has
/// a form for would run anywhere else.
std::unique_ptr<Executor> compile_for(const Graph& graph, const std::string& target = "");

/// Runs, and checks that the target really did the work.
std::vector<Tensor> run_on_target(const Executor& executor, const std::vector<Tensor>& inputs);

}  // namespace brz::testing
