#pragma once

#include "ir/graph.h"

namespace brz {

/// Makes a run fail at the first source node that gives a NaN, or an infinity, although it has read
/// none. What a node computes only for itself is not checked, so the graph must be as imported.
void insert_numeric_checks(Graph& graph);

}  // namespace brz
