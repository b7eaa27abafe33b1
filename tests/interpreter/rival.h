// A second correct way to run a graph, which uses the freedom that compiled code has. It shows
// whether random graphs raise false alarms, and checks the interpreter's walker against a plain
// one.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace brz::testing {

/// Fuses multiplies into adds, reduces in a chain from the end, computes products in f64, and gets
/// math functions a few ulps wrong.
std::vector<Tensor> run_rival(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace brz::testing
