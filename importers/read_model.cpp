#include "importers/read_model.h"

#include "importers/onnx/onnx_model.h"
#include "importers/onnx/reader.h"
#include "importers/onnx/tensors.h"
#include "importers/tensorflow/graph_model.h"
#include "importers/text_model.h"
#include "importers/torch/aten_model.h"
#include "importers/torch/program.h"
#include "ir/strings.h"
#include "ir/text/text.h"
#include "support/files/file_bytes.h"
#include "support/files/foreign_files.h"

namespace brz {
namespace {

/// `path` is absent for a model in memory.
std::unique_ptr<Model> parse_model(FileBytes file, const std::optional<std::string>& path,
                                   const OpenFile& open_file) {
  if (aten::looks_like_program(file.bytes)) return aten::open_model(file);
  if (looks_like_text_graph(file.bytes)) {
    try {
      return open_text_model(std::move(file), path, open_file);
    } catch (const Error& error) {
      if (!path) throw;
      throw Error(error.kind(), fmt::format("{}:{}", *path, error.what()));
    }
  }
  const std::string subject = path ? fmt::format("'{}'", *path) : "the model data";
  if (const auto foreign = describe_foreign_file(file.bytes, path)) {
    fail_invalid("{} is {}", subject, *foreign);
  }
  if (tf::looks_like_graph_def(file.bytes)) return tf::open_model(std::move(file), subject, path);
  onnx::ModelProto proto = onnx::read_model(file.bytes, subject);
  return onnx::open_model(std::move(proto), onnx::TensorSource(std::move(file.owner), path),
                          open_file);
}

}  // namespace

std::unique_ptr<Model> read_model(FileBytes file, const std::optional<std::string>& path,
                                  const OpenFile& open_file) {
  std::unique_ptr<Model> model = parse_model(file, path, open_file);
  model->keep_source(std::move(file));
  return model;
}

Tensor read_onnx_tensor(const std::string& path) {
  const FileBytes file = map_file(path);
  const onnx::TensorProto proto = onnx::read_tensor(file.bytes, fmt::format("'{}'", path));
  try {
    onnx::TensorSource source(file.owner, path);
    source.open_external_file(proto, map_file);
    return deep_copy(source.load(proto));
  } catch (const Error& error) {
    throw error.within(fmt::format("'{}'", path));
  }
}

}  // namespace brz
