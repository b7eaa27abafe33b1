#include "tests/importers/onnx_writer.h"

#include <cctype>
#include <cstdlib>
#include <fstream>

#include <protozero/pbf_writer.hpp>

#include "interpreter/interpreter.h"

namespace brz::testing {

Message& Message::integer(uint32_t field, int64_t value) {
  protozero::pbf_writer(bytes_).add_int64(field, value);
  return *this;
}

Message& Message::integers(uint32_t field, const Ints& values) {
  for (const int64_t value : values) integer(field, value);
  return *this;
}

Message& Message::text(uint32_t field, const std::string& value) {
  protozero::pbf_writer(bytes_).add_string(field, value);
  return *this;
}

std::string raw_floats(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

Message tensor_header(const std::string& name, int type, const Ints& dims) {
  return Message().integers(1, dims).integer(2, type).text(8, name);
}

Message float_tensor(const std::string& name, const std::vector<float>& values) {
  return tensor_header(name, kFloat, {std::ssize(values)}).text(9, raw_floats(values));
}

Message int_tensor(const std::string& name, const Ints& values) {
  return tensor_header(name, kInt64, {std::ssize(values)}).integers(7, values);
}

Message external_floats(const std::string& name, int64_t count, const std::string& location,
                        const std::string& offset) {
  return tensor_header(name, kFloat, {count})
      .message(13, Message().text(1, "location").text(2, location))
      .message(13, Message().text(1, "offset").text(2, offset))
      .integer(14, 1);
}

Message int_attribute(const std::string& name, int64_t value) {
  return Message().text(1, name).integer(3, value).integer(20, 2);
}

Message ints_attribute(const std::string& name, const Ints& values) {
  return Message().text(1, name).integers(8, values).integer(20, 7);
}

GraphWriter& GraphWriter::input(const std::string& name, const Strings& sizes, int type) {
  Message shape;
  for (const std::string& size : sizes) {
    Message dimension;
    if (size == "-1" || std::isdigit(size[0]) != 0) {
      dimension.integer(1, std::stoll(size));
    } else if (!size.empty()) {
      dimension.text(2, size);
    }
    shape.message(1, dimension);
  }
  const Message tensor = Message().integer(1, type).message(2, shape);
  graph_.message(11, Message().text(1, name).message(2, Message().message(1, tensor)));
  return *this;
}

GraphWriter& GraphWriter::input_without_rank(const std::string& name) {
  const Message tensor = Message().integer(1, kFloat);
  graph_.message(11, Message().text(1, name).message(2, Message().message(1, tensor)));
  return *this;
}

GraphWriter& GraphWriter::initializer(const Message& tensor) {
  graph_.message(5, tensor);
  return *this;
}

GraphWriter& GraphWriter::node(const std::string& op, const Strings& inputs, const Strings& outputs,
                               const std::vector<Message>& attributes) {
  Message node;
  for (const std::string& name : inputs) node.text(1, name);
  for (const std::string& name : outputs) node.text(2, name);
  const size_t dot = op.rfind('.');
  node.text(3, "make_" + outputs.front()).text(4, op.substr(dot + 1));
  if (dot != std::string::npos) node.text(7, op.substr(0, dot));
  for (const Message& attribute : attributes) node.message(5, attribute);
  graph_.message(1, node);
  return *this;
}

GraphWriter& GraphWriter::output(const std::string& name) {
  graph_.message(12, Message().text(1, name));
  return *this;
}

Message GraphWriter::as_attribute(const std::string& name) const {
  return Message().text(1, name).message(6, graph_).integer(20, 5);
}

std::string GraphWriter::model(int64_t opset) const {
  return Message().integer(1, 9).message(7, graph_).message(8, Message().integer(2, opset)).bytes();
}

std::unique_ptr<Graph> GraphWriter::import(const ImportOptions& options) const {
  return model_in(model())->import(options);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = (std::filesystem::temp_directory_path() / "braze-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) fail_internal("cannot make {}", pattern);
  root_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories((root_ / name).parent_path());
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::vector<double> run(const Graph& graph, const std::vector<std::vector<double>>& inputs) {
  std::vector<Tensor> tensors;
  for (const auto& values : inputs) {
    tensors.push_back(Tensor::from_doubles(DType::f32, {std::ssize(values)}, values));
  }
  const Tensor output = interpret(graph, tensors).front();
  std::vector<double> elements;
  for (int64_t i = 0; i < output.count(); ++i) elements.push_back(output.double_at(i));
  return elements;
}

}  // namespace brz::testing
