// Compares compiled code with the interpreter, which runs the graph as it is given.
#pragma once

#include "tests/ops/targets.h"
#include "tests/support/catch.h"
#include "tests/support/samples.h"

namespace brz::testing {

/// Allows for rounding in f32, and for sums that end in a zero of either sign.
inline constexpr Tolerance kRounding = {1e-5, 1e-5};

/// Runs twice, with the inputs against a guard page on one side and then on the other.
void check_run(const Executor& executor, const Graph& graph, const std::vector<Tensor>& inputs,
               Tolerance tolerance = kRounding);

/// Compiles once, and runs on `small_inputs` of each of these sizes.
void check_agreement(const Graph& graph, const std::vector<SymbolValues>& sizes = {{}},
                     const std::string& target = "");

/// All symbols 0, then 1, and then each of `more`.
std::vector<SymbolValues> uniform_sizes(const Ints& more);

}  // namespace brz::testing
