// Brings the nodes of earlier versions of the text form up to date.
#pragma once

#include "ir/graph.h"

namespace brz {

const std::vector<AttributeSpec>& attributes_in_version(Op op, int64_t version);

/// For a node that has been read whole, and is not in a graph yet.
void migrate(Node& node, int64_t version);

}  // namespace brz
