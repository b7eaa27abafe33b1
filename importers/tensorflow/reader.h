// Parses a binary GraphDef.
#pragma once

#include <string_view>

#include "importers/tensorflow/proto.h"

namespace brz::tf {

/// `subject` names the file in errors.
GraphDef read_graph(std::string_view bytes, std::string_view subject);

/// A TensorShapeProto.
ShapeDef parse_shape(std::string_view bytes);

}  // namespace brz::tf
