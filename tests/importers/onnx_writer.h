// Writes small ONNX models, valid or not, and files for them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "importers/read_model.h"
#include "ir/model/model.h"

namespace brz::testing {

/// A protobuf message. Each call appends one field.
class Message {
 public:
  Message& integer(uint32_t field, int64_t value);
  Message& integers(uint32_t field, const Ints& values);
  Message& text(uint32_t field, const std::string& value);
  Message& message(uint32_t field, const Message& value) { return text(field, value.bytes_); }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

inline constexpr int kFloat = 1;
inline constexpr int kInt64 = 7;
inline constexpr int kBool = 9;

using Strings = std::vector<std::string>;

std::string raw_floats(const std::vector<float>& values);
/// A tensor without its data.
Message tensor_header(const std::string& name, int type, const Ints& dims);
Message float_tensor(const std::string& name, const std::vector<float>& values);
Message int_tensor(const std::string& name, const Ints& values);
Message external_floats(const std::string& name, int64_t count, const std::string& location,
                        const std::string& offset = "0");

Message int_attribute(const std::string& name, int64_t value);
Message ints_attribute(const std::string& name, const Ints& values);

class GraphWriter {
 public:
  /// A size is a number, a name, or "" for neither.
  GraphWriter& input(const std::string& name, const Strings& sizes, int type = kFloat);
  GraphWriter& input_without_rank(const std::string& name);
  GraphWriter& initializer(const Message& tensor);
  /// The node is named "make_" and its first output. `op` may have a domain and a dot in front.
  GraphWriter& node(const std::string& op, const Strings& inputs, const Strings& outputs,
                    const std::vector<Message>& attributes = {});
  GraphWriter& output(const std::string& name);

  Message as_attribute(const std::string& name) const;
  std::string model(int64_t opset = 18) const;
  std::unique_ptr<Graph> import(const ImportOptions& options = {}) const;

 private:
  Message graph_;
};

/// A folder that is deleted with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string path(const std::string& name) const { return (root_ / name).string(); }
  /// Makes the folders on the way, and gives the file's path.
  std::string write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path root_;
};

/// The elements of the first output, for inputs that are f32 vectors.
std::vector<double> run(const Graph& graph, const std::vector<std::vector<double>>& inputs = {});

inline std::unique_ptr<Model> model_in(std::string bytes) {
  return read_model(own_bytes(std::move(bytes)));
}

}  // namespace brz::testing
