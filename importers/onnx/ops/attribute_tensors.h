// Attributes that list numbers or texts, as tensors.
#pragma once

#include <string_view>

#include "importers/onnx/node.h"

namespace brz::onnx {

/// A vector of i64, f32 or strings. It is empty if the node lacks the attribute.
Tensor listed_tensor(const OnnxNode& node, std::string_view name, DType dtype);

}  // namespace brz::onnx
