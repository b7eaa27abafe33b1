// Graphs from text, and inputs for them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/guard_pages.h"
#include "tests/support/tensors.h"

namespace brz::testing {

/// `text` is the text form without its version line.
std::unique_ptr<Graph> graph_of(const std::string& text);

/// A symbol that is not listed has the size under the empty name.
using SymbolValues = std::map<std::string, int64_t>;

/// Whole numbers from -2 to 2, whose sums and products are exact in any order.
Tensor small_numbers(Random& random, DType dtype, Ints dims);
std::vector<Tensor> small_inputs(const Graph& graph, const SymbolValues& sizes = {});

/// How many nodes of that op the graph has, in its regions too.
int64_t count_ops(const Graph& graph, Op op);

}  // namespace brz::testing
