// Prepares the outputs that only append to an input, so that a session's state can grow in place.
//
//     present = concat(past, rows)          roomy   = with_room(past)
//     ... = f(present)                =>    all     = append(roomy, rows)
//     return present                        ... = f(slice(all))
//                                           return without_room(all)
//
// In a plain run there is no room: both ends hand their tensor on as it is, and `append` copies. A
// state gives `roomy` and `all` the same buffer, with its capacity as their size on the axis, and
// `append` writes only the rows. So one compile serves both. runtime/growth.h has that side.
#pragma once

#include "ir/graph.h"

namespace brz {

/// For a placed graph.
bool grow_in_place(Graph& graph);

}  // namespace brz
