#pragma once

#include <string>

#include "runtime/executable.h"

namespace brz {

/// The graph in the DOT language: a box for each cluster, loop and branch, and a node for each
/// kernel and other op. Constants, and the clusters that work on them at load, are left out.
std::string to_graphviz(const Executable& executable);

}  // namespace brz
