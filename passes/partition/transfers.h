#pragma once

#include "ir/graph.h"

namespace brz {

/// Puts a `transfer` wherever a placed graph uses a value on another device than the one it is on.
///
/// A value goes to each device once, in the region that defines it, so a loop copies only what it
/// changes. Constants go from the host to each device that uses them. Reshapes, broadcasts and
/// generators are repeated on the user's side, which is cheaper than copying their results.
bool insert_transfers(Graph& graph);

}  // namespace brz
