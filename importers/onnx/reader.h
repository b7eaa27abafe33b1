// Decodes ONNX's protobuf messages in place. `subject` names the bytes in errors.
#pragma once

#include <string_view>

#include "importers/onnx/proto.h"

namespace brz::onnx {

ModelProto read_model(std::string_view bytes, std::string_view subject);
TensorProto read_tensor(std::string_view bytes, std::string_view subject);

}  // namespace brz::onnx
