#pragma once

#include "ir/graph.h"

namespace brz {

/// Inlines clusters and fusions and drops transfers, so that a graph which was dumped after its
/// lowering can be compiled again, for any machine. Its devices stay, as requests.
bool dissolve_lowering(Graph& graph);

}  // namespace brz
