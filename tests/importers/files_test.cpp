// Opening files: foreign ones, damaged ones, and external data.
#include <random>

#include "support/files/foreign_files.h"
#include "tests/importers/onnx_writer.h"
#include "tests/support/catch.h"

namespace brz::testing {
namespace {

using namespace std::string_literals;
using Numbers = std::vector<double>;

std::string small_model() {
  return GraphWriter()
      .input("x", {"n", "2", "5", "5"})
      .initializer(tensor_header("w", kFloat, {1, 2, 1, 1}).text(9, raw_floats({1, 2})))
      .initializer(int_tensor("target", {0, -1}))
      .node("Conv", {"x", "w"}, {"a"}, {ints_attribute("strides", {2, 1})})
      .node("MaxPool", {"a"}, {"b"}, {ints_attribute("kernel_shape", {2, 2})})
      .node("Reshape", {"b", "target"}, {"c"})
      .node("Softmax", {"c"}, {"y"}, {int_attribute("axis", 1)})
      .output("y")
      .model();
}

std::string model_of(const Message& tensor) {
  return GraphWriter().initializer(tensor).output("w").model();
}

std::unique_ptr<Model> model_at(const std::string& path) {
  if (const auto foreign = describe_foreign_path(path)) fail_invalid("'{}' is {}", path, *foreign);
  return read_model(map_file(path), path);
}

Numbers load(const std::string& path) { return run(*model_at(path)->import({})); }

TEST_CASE("a foreign file is named as what it is") {
  const std::string zip = "PK\x03\x04"s + std::string(26, '\0');
  const std::vector<std::pair<std::string, std::string>> files = {
      {"", "is empty"},
      {"version https://git-lfs.example/spec/v1\noid sha256:00\n", "git lfs pull"},
      {"\n<!DOCTYPE html><html>", "an HTML page"},
      {zip + "archive/data.pkl", "a PyTorch checkpoint"},
      {zip + "x.npy", "a NumPy archive"},
      {zip + "model.onnx", "a zip archive"},
      {"\x80\x02\x8a\x0al\xfc", "a Python pickle"},
      {"\x08\x01\0\0\0\0\0\0{\"weight\":"s, "safetensors"},
      {"GGUF\x03\0\0\0"s, "GGUF"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"\x93NUMPY\x01", "a NumPy array"},
      {"\x1f\x8b\x08", "gzip"},
      {"\xff\xfe"
       "b\0i\0r\0"s,
       "save it as UTF-8"},
      {"\x1c\0\0\0TFL3"s, "TensorFlow Lite"},
      {"\x14\0\0\0ORTM"s, "ONNX Runtime's own format"},
      {R"({"architectures": []})", "JSON"},
      {"Entry not found", "starts with \"Entry not found\""},
      {"ir_version: 8\ngraph {", "an ONNX model in text form"},
      {"node {\n  name: \"x\"", ".pbtxt"},
      {Message().message(1, Message().message(2, Message().text(1, ""))).bytes(), "MetaGraphDef"},
      {"model_checkpoint_path: \"ckpt-1\"\n", "a TensorFlow checkpoint"},
      {zip + R"(metadata.json{"keras_version": "3.0"})", "a Keras model"},
      {Message().integer(1, 1).message(2, Message().text(1, "")).bytes(), "SavedModel"},
      {float_tensor("x", {1}).bytes(), "an ONNX tensor"},
      {std::string(2000, '\0'), "zeros"},
      {"\x07\xff\x01\x02", "not an ONNX model"},
  };
  const TemporaryFolder folder;
  for (const auto& [bytes, kind] : files) {
    CHECK_THROWS_WITH(model_at(folder.write("model.onnx", bytes)),
                      mentions(kind) && mentions("model.onnx' is "));
    CHECK_THROWS_WITH(model_in(bytes), mentions(kind));
  }
}

TEST_CASE("a missing file and a folder are named") {
  const TemporaryFolder folder;
  CHECK_THROWS_WITH(model_at(folder.path("gone.onnx")), mentions("gone.onnx' does not exist"));
  folder.write("hub/onnx/model.onnx", small_model());
  CHECK_THROWS_WITH(model_at(folder.path("hub")),
                    mentions("a folder") && mentions("onnx/model.onnx"));
  folder.write("saved/saved_model.pb", "");
  CHECK_THROWS_WITH(model_at(folder.path("saved")), mentions("SavedModel"));
  folder.write("ckpt-1.index", "");
  CHECK_THROWS_WITH(model_at(folder.path("ckpt-1")),
                    mentions("the prefix of a TensorFlow checkpoint"));
}

TEST_CASE("a model that is cut anywhere is called cut") {
  const std::string model = small_model();
  REQUIRE_NOTHROW(model_in(model)->import({}));
  for (size_t length = 2; length < model.size(); ++length) {
    CHECK_THROWS_WITH(model_in(model.substr(0, length)), mentions("cut short"));
  }
}

TEST_CASE("a damaged model imports or is refused, and is never an internal error") {
  const std::string model = small_model();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = model;
    damaged[random() % damaged.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 256 : 12));
    try {
      model_in(damaged)->import({});
    } catch (const Error& error) {
      INFO(error.what());
      REQUIRE(error.kind() != ErrorKind::internal);
      ++refused;
    }
  }
  CHECK(refused > 1000);
}

TEST_CASE("text IR is told by its content, and its errors name the file") {
  const TemporaryFolder folder;
  const std::string text = "bir 1\ngraph(%x: f32[n]) {\n  %y = neg(%x)\n  return %y\n}\n";
  const auto model = model_at(folder.write("model.onnx", text));
  CHECK(to_string(model->inputs().at(0)) == "f32[n]");
  CHECK(run(*model->import({.sizes = {{"n", 2}}}), {{1, 2}}) == Numbers{-1, -2});
  CHECK_THROWS_WITH(model_at(folder.write("bad.bir", "bir 1\ngraph(")), mentions("bad.bir:2:"));
}

TEST_CASE("weights are borrowed from the model's bytes, which outlive the model") {
  auto bytes = std::make_shared<std::string>(model_of(float_tensor("w", {1, 2, 3})));
  const size_t offset = bytes->find(raw_floats({1, 2, 3}));
  const void* const weights = bytes->data() + offset;
  const auto graph = read_model({*bytes, bytes})->import({});
  bytes.reset();
  CHECK(graph->body.results[0].node->tensor().data() == weights);
  CHECK(run(*graph) == Numbers{1, 2, 3});
}

TEST_CASE("tensor files are read in each of their encodings") {
  const TemporaryFolder folder;
  const auto read = [&](const Message& tensor) {
    return read_onnx_tensor(folder.write("t.pb", tensor.bytes()));
  };
  const Tensor floats = Tensor::from_doubles(DType::f32, {2}, {1.5, -2});
  CHECK(read(float_tensor("t", {1.5, -2})) == floats);
  CHECK(
      read(tensor_header("t", kFloat, {2}).text(4, raw_floats({1.5})).text(4, raw_floats({-2}))) ==
      floats);
  CHECK(read(int_tensor("t", {-1, 1LL << 60})).to_ints() == Ints{-1, 1LL << 60});
  CHECK(read(tensor_header("t", 3, {2}).integers(5, {-128, 7})) ==
        Tensor::from_ints(DType::i8, {2}, {-128, 7}));
  CHECK(read(tensor_header("t", 10, {}).integer(5, 0x3c00)) ==
        Tensor::from_doubles(DType::f16, {}, {1}));
  CHECK(read(tensor_header("t", kBool, {2}).text(9, "\0\xff"s)) ==
        Tensor::from_ints(DType::boolean, {2}, {0, 1}));
  CHECK(read(tensor_header("t", kFloat, {0, 3})).dims() == Ints{0, 3});

  CHECK_THROWS_WITH(read(tensor_header("t", kFloat, {3}).text(9, raw_floats({1}))),
                    mentions("takes 12 bytes, but the data has 4"));
  CHECK_THROWS_WITH(read(tensor_header("t", kFloat, {1LL << 40, 1LL << 40})),
                    mentions("not a possible shape"));
  CHECK_THROWS_WITH(read(tensor_header("t", 14, {1})), mentions("complex64 is not supported"));
  CHECK_THROWS_WITH(read(Message().text(12, "doc")), mentions("not an ONNX tensor"));
}

TEST_CASE("a sparse constant becomes dense") {
  const auto import = [](int64_t position) {
    const Message sparse = Message()
                               .message(1, float_tensor("", {5}))
                               .message(2, int_tensor("", {position}))
                               .integers(3, {2, 2});
    return GraphWriter()
        .node("Constant", {}, {"y"}, {Message().text(1, "sparse_value").message(22, sparse)})
        .output("y")
        .import();
  };
  CHECK(run(*import(2)) == Numbers{0, 0, 5, 0});
  CHECK_THROWS_WITH(import(4), mentions("sparse index 4 is out of range"));
}

TEST_CASE("external data is read from the model's folder only") {
  const TemporaryFolder folder;
  folder.write("model/data/weights", "x" + raw_floats({1, 2, 3}));
  const std::string outside = folder.write("outside", raw_floats({7, 8}));
  const auto with = [&](const std::string& location, const std::string& offset = "0") {
    return load(folder.write("model/m.onnx", model_of(external_floats("w", 2, location, offset))));
  };
  CHECK(with("data/weights", "5") == Numbers{2, 3});
  CHECK(with("./data/../data/weights", "1") == Numbers{1, 2});

  CHECK_THROWS_WITH(with("data/weights", "6"), mentions("'w'") && mentions("lie outside"));
  CHECK_THROWS_WITH(with("data/weights", "9223372036854775807"), mentions("lie outside"));
  CHECK_THROWS_WITH(with("data/weights", "-1"), mentions("'-1' as an offset"));
  CHECK_THROWS_WITH(with("absent"), mentions("'absent' is missing"));
  for (const std::string& location : {"../outside"s, "data/../../outside"s, outside}) {
    CHECK_THROWS_WITH(with(location), mentions("outside the model's folder"));
  }
  std::filesystem::create_symlink(outside, folder.path("model/link"));
  CHECK_THROWS_WITH(with("link"), mentions("outside the model's folder"));
  CHECK_THROWS_WITH(model_in(model_of(external_floats("w", 2, "weights"))),
                    mentions("open the model by its path"));
}

TEST_CASE("a model and its data may both be links into a download cache") {
  const TemporaryFolder folder;
  folder.write("blobs/aa", model_of(external_floats("w", 2, "model.onnx_data")));
  folder.write("blobs/bb", raw_floats({4, 5}));
  std::filesystem::create_directories(folder.path("snapshots/main"));
  std::filesystem::create_symlink("../../blobs/aa", folder.path("snapshots/main/model.onnx"));
  std::filesystem::create_symlink("../../blobs/bb", folder.path("snapshots/main/model.onnx_data"));
  CHECK(load(folder.path("snapshots/main/model.onnx")) == Numbers{4, 5});
}

}  // namespace
}  // namespace brz::testing
