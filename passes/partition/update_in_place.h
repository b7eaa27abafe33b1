// Sets apart the last step of updating large variables, so that a session can take it in the
// variables' own memory once nothing else in the call can fail.
//
//     m2 = m * b + g                        m2, w2 = cluster(m, g, w, updates = 1) {
//     w2 = w - m2 * rate             =>       fusion(overwrites = [0, 2]) { the same }
//     return m2, w2 as variables            }
//
// Such a cluster has one fusion: a map over the variables, or one scatter into a variable. Its
// `overwrites` name, for each result, the operand that holds the old value. The last operand of a
// scatter's cluster is the elements that it will change. Gathering them proves that the indices are
// in range, and they are what a failed launch is undone with.
//
// The graph means what it did, and runs as it is without a session. runtime/updates.h has the rest.
#pragma once

#include "ir/graph.h"

namespace brz {

/// For a graph that has its transfers, and no clusters yet.
bool update_in_place(Graph& graph);

}  // namespace brz
