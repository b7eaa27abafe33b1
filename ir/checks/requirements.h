// Checks a node against its op's declaration, as far as possible before the run and the rest in it.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace brz {

/// The result types of `node`. Throws if it is malformed or can never run.
std::vector<Type> infer_types(const Node& node);

/// What `node` needs of its sizes that cannot be proved. Whatever runs the node checks these first.
std::vector<Requirement> runtime_requirements(const Node& node);

/// Throws an error that gives the sizes at fault, if one of the node's `requirements` fails.
void enforce(const Node& node, const std::vector<Requirement>& requirements, const Bindings& sizes);

}  // namespace brz
