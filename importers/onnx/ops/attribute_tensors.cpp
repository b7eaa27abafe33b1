#include "importers/onnx/ops/attribute_tensors.h"

#include "ir/strings.h"

namespace brz::onnx {

Tensor listed_tensor(const OnnxNode& node, std::string_view name, DType dtype) {
  const AttributeProto* found = node.find_attribute(name);
  if (found == nullptr) return Tensor::allocate(dtype, {0});
  const auto& [ints, floats, texts] = std::tie(found->ints, found->floats, found->strings);
  Tensor tensor = Tensor::from_ints(DType::i64, {std::ssize(ints)}, ints);
  if (dtype == DType::string) {
    tensor = string_tensor({std::ssize(texts)}, {texts.begin(), texts.end()});
  } else if (dtype == DType::f32) {
    tensor = Tensor::from_doubles(dtype, {std::ssize(floats)}, {floats.begin(), floats.end()});
  }
  if (tensor.count() != std::ssize(ints) + std::ssize(floats) + std::ssize(texts)) {
    fail_invalid("the attribute '{}' must hold values of {}", name, dtype);
  }
  return tensor;
}

}  // namespace brz::onnx
