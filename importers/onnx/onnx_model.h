// ONNX models: their inputs and outputs, and the import of their main graph.
#pragma once

#include <memory>

#include "importers/onnx/proto.h"
#include "importers/onnx/tensors.h"
#include "ir/model/model.h"

namespace brz::onnx {

std::unique_ptr<Model> open_model(ModelProto proto, TensorSource tensors,
                                  const OpenFile& open_file);

}  // namespace brz::onnx
