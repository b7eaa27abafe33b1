// The replicas of a MirroredStrategy are all in the one graph, where they meet at collective ops.
// See `Schedule` for their order.
#pragma once

#include <vector>

#include "importers/tensorflow/node.h"

namespace brz::tf {

/// The node and its counterparts in the other replicas, in the order of the replicas. It is a
/// collective op, or an If that has one in a branch. An If around all replicas has no others.
std::vector<TfNode> peers_of(const TfNode& node);

}  // namespace brz::tf
