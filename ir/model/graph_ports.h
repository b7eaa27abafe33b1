// What a graph states of its own interface.
#pragma once

#include <vector>

#include "ir/model/model.h"

namespace brz {

std::vector<Port> input_ports(const Graph& graph);
std::vector<Port> output_ports(const Graph& graph);
std::vector<Port> variable_ports(const Graph& graph);

}  // namespace brz
