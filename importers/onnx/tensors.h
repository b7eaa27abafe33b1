// Turns ONNX's tensors into Braze's, borrowing their elements where possible.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "importers/onnx/proto.h"
#include "ir/graph.h"
#include "support/files/file_bytes.h"

namespace brz::onnx {

std::optional<DType> find_dtype(int64_t data_type);
/// Throws an error that names the type if Braze lacks it.
DType to_dtype(int64_t data_type);

/// The bytes that a model's tensors lie in: the model's own, and external files beside it.
class TensorSource {
 public:
  /// `model_path` is absent for a model in memory.
  TensorSource(std::shared_ptr<const void> owner, std::optional<std::string> model_path)
      : owner_(std::move(owner)), model_path_(std::move(model_path)) {}

  /// Opens the tensor's external file, if it has one. It must be called before `load`.
  void open_external_file(const TensorProto& proto, const OpenFile& open_file);
  Tensor load(const TensorProto& proto) const;
  /// As a constant. A large tensor of 4- or 2-bit numbers stays packed, and the graph unpacks it.
  Value load_into(Graph& graph, const TensorProto& proto) const;

 private:
  Tensor load_dense(const TensorProto& proto) const;
  /// Its bytes, which hold several elements each.
  Tensor load_packed(const TensorProto& proto) const;
  Tensor load_as(const TensorProto& proto, DType dtype, const Ints& dims) const;
  FileBytes external_bytes(const TensorProto& proto, int64_t size) const;

  std::shared_ptr<const void> owner_;
  std::optional<std::string> model_path_;
  std::map<std::string_view, FileBytes> external_files_;
};

}  // namespace brz::onnx
