#pragma once

#include <span>

#include "ir/graph.h"

namespace brz {

/// Sets each symbol that `node` defines from the first axis of its `results` that has it as a size.
void define_symbols(const Node& node, std::span<const Tensor> results, Bindings& sizes);

}  // namespace brz
