// The inputs, outputs and variables of a GraphDef, which declares none of them as such.
#pragma once

#include <vector>

#include "importers/tensorflow/proto.h"
#include "ir/model/model.h"

namespace brz::tf {

/// Its placeholders. An unknown size is named after its input and axis, as `x_0`.
std::vector<Port> input_ports(const GraphDef& graph);

/// The tensors that nothing uses, without those that only frameworks leave behind.
std::vector<Port> output_ports(const GraphDef& graph);

std::vector<Port> variable_ports(const GraphDef& graph);

/// Of a node that declares a variable.
Port variable_port(const NodeDef& node);

}  // namespace brz::tf
