// Parses a binary GraphDef.
#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "importers/tensorflow/proto.h"

namespace brz::tf {

/// Holds the tensors that came in several pieces, which the graph points into.
using JoinedTensors = std::forward_list<std::string>;

/// `subject` names the file in errors.
GraphDef read_graph(std::string_view bytes, std::string_view subject, JoinedTensors& joined);

/// A TensorShapeProto, which may come in pieces.
ShapeDef parse_shape(const std::vector<std::string_view>& message);

}  // namespace brz::tf
