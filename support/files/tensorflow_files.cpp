#include "support/files/tensorflow_files.h"

#include <algorithm>
#include <filesystem>

#include "support/error.h"
#include "support/files/file_bytes.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOutput = "'converted.pb'";
constexpr std::string_view kFirstPrefix = "model_checkpoint_path: \"";
/// A checkpoint's index is a sorted table, which ends in these bytes.
constexpr std::string_view kTableEnd = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool mentions(std::string_view bytes, std::string_view word) {
  constexpr size_t kSearchedBytes = 1 << 16;
  return bytes.substr(0, kSearchedBytes).find(word) != std::string_view::npos;
}

/// As a Python literal.
std::string literal(const fs::path& path) {
  std::string text = "'";
  for (const char letter : path.string()) {
    if (letter == '\'' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + "'";
}

std::string advise(std::string_view kind, std::string_view how, std::string_view line) {
  return fmt::format("{}\n  {}:\n    {}", kind, how, line);
}

std::string convert(std::string_view kind, std::string_view line) {
  return advise(kind, "convert it to a binary GraphDef in Python", line);
}

std::string export_of(std::string_view model) {
  return fmt::format("braze.export_tensorflow({}, {})", model, kOutput);
}

std::string write_of(std::string_view graph) {
  return fmt::format("tf.io.write_graph({}, '.', {}, as_text=False)", graph, kOutput);
}

std::string saved_model(std::string_view kind, const fs::path& folder) {
  return convert(kind, "import braze; " + export_of(literal(folder.empty() ? "." : folder)));
}

std::string keras_model(std::string_view kind, const fs::path& path) {
  const std::string model =
      fmt::format("keras.saving.load_model({}, compile=False)", literal(path));
  return convert(kind, "import braze, keras; " + export_of(model));
}

std::string weights_only(std::string_view kind, std::string_view load) {
  return advise(fmt::format("{}, which holds weights but no graph", kind),
                "in Python, build the `model` that it was saved from, and convert that",
                fmt::format("{}; {}", load, export_of("model")));
}

std::string text_graph(const fs::path& path) {
  const std::string graph =
      fmt::format("text_format.Parse(open({}).read(), tf.compat.v1.GraphDef())", literal(path));
  return convert(
      "a TensorFlow graph in text form (.pbtxt)",
      "import tensorflow as tf; from google.protobuf import text_format; " + write_of(graph));
}

/// With the variables of the checkpoint beside it, if there is one.
std::string meta_graph(std::string_view kind, const fs::path& path) {
  const std::string start = fmt::format(
      "import tensorflow.compat.v1 as tf; tf.disable_eager_execution(); s = tf.Session(); "
      "saver = tf.train.import_meta_graph({}); ",
      literal(path));
  const fs::path prefix = fs::path(path).replace_extension();
  const std::string restore = is_there(prefix.string() + ".index")
                                  ? fmt::format("saver.restore(s, {}); ", literal(prefix))
                                  : "saver and saver.restore(s, 'CHECKPOINT'); ";
  return advise(
      kind, "convert it to a binary GraphDef in Python, naming its output nodes",
      start + restore +
          write_of("tf.graph_util.convert_variables_to_constants(s, s.graph_def, ['OUTPUT'])"));
}

std::string checkpoint(std::string_view part, const fs::path& prefix) {
  const std::string kind = fmt::format("{} a TensorFlow checkpoint", part);
  const fs::path above = prefix.parent_path().parent_path();
  if (prefix.filename() == "variables" && is_there(above / "saved_model.pb")) {
    return saved_model(kind + " inside a SavedModel", above);
  }
  if (is_there(prefix.string() + ".meta")) return meta_graph(kind, prefix.string() + ".meta");
  return weights_only(kind,
                      fmt::format("import braze, tensorflow as tf; tf.train.Checkpoint(model=model)"
                                  ".restore({}).assert_existing_objects_matched()",
                                  literal(prefix)));
}

/// The newest checkpoint in the file `checkpoint`.
fs::path latest_prefix(std::string_view listing, const fs::path& folder) {
  listing.remove_prefix(kFirstPrefix.size());
  const fs::path listed = folder / listing.substr(0, listing.find('"'));
  // The listing may hold paths of the machine that wrote it.
  const fs::path beside = folder / listed.filename();
  return is_there(beside.string() + ".index") ? beside : listed;
}

/// Takes a protobuf field of bytes from the front of a message that may be cut short, and gives its
/// content. Nothing if another field comes first.
std::optional<std::string_view> take_field(std::string_view& message, char number) {
  if (!message.starts_with(static_cast<char>((number << 3) | 2))) return std::nullopt;
  size_t length = 0;
  size_t next = 1;
  for (bool has_more = true; has_more && next < std::min<size_t>(message.size(), 6); ++next) {
    length |= static_cast<size_t>(message[next] & 0x7f) << (7 * (next - 1));
    has_more = (message[next] & 0x80) != 0;
  }
  const std::string_view content = message.substr(next, length);
  message.remove_prefix(next + content.size());
  return content;
}

// Schema version 1, then a meta graph. ONNX has the producer's name in that place.
bool is_saved_model(std::string_view bytes) {
  if (!bytes.starts_with("\x08\x01")) return false;
  bytes.remove_prefix(2);
  std::string_view graph = take_field(bytes, 2).value_or("");
  return take_field(graph, 1) || take_field(graph, 2);
}

// Its header lists op definitions or versions, where a GraphDef's first node has its op's name.
bool is_meta_graph(std::string_view bytes) {
  std::string_view header = take_field(bytes, 1).value_or("");
  if (take_field(header, 4) || take_field(header, 5)) return true;
  take_field(header, 1);
  return take_field(header, 2).value_or("").starts_with('\x0a');
}

/// The name of the first field of a message in text form, after any comments.
std::string_view first_text_field(std::string_view text) {
  const auto skip = [&](size_t count) { text.remove_prefix(std::min(count, text.size())); };
  for (skip(text.find_first_not_of(" \t\r\n")); text.starts_with('#');) {
    skip(text.find('\n'));
    skip(text.find_first_not_of(" \t\r\n"));
  }
  const std::string_view name =
      text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
  skip(name.size());
  skip(text.find_first_not_of(' '));
  return text.starts_with('{') || text.starts_with(':') ? name : "";
}

std::optional<std::string> describe_keras_file(std::string_view bytes, const fs::path& file) {
  if (bytes.starts_with("PK\x03\x04") && mentions(bytes, "keras_version")) {
    return keras_model("a Keras model", file);
  }
  if (!bytes.starts_with("\x89HDF\r\n")) return std::nullopt;
  if (mentions(bytes, "model_config")) return keras_model("a Keras model in an HDF5 file", file);
  if (file.string().ends_with(".weights.h5") || mentions(bytes, "layer_names")) {
    return weights_only("a Keras HDF5 file",
                        fmt::format("import braze; model.load_weights({})", literal(file)));
  }
  return keras_model("an HDF5 file, such as a Keras .h5 model", file);
}

}  // namespace

std::optional<std::string> describe_tensorflow_file(std::string_view bytes,
                                                    const std::optional<std::string>& path) {
  const fs::path file = path.value_or("PATH");
  const fs::path folder = path ? file.parent_path() : file;
  const fs::path prefix = fs::path(file).replace_extension();
  // The data of a checkpoint are bare numbers, so only their name tells.
  const std::string extension = file.extension().string();
  if (extension.starts_with(".data-") && mentions(extension, "-of-")) {
    return checkpoint("the data of", prefix);
  }
  if (bytes.ends_with(kTableEnd)) return checkpoint("the index of", prefix);
  if (bytes.starts_with(kFirstPrefix)) {
    return checkpoint("the list that names", latest_prefix(bytes, folder));
  }
  const std::string_view field = first_text_field(bytes);
  if (is_saved_model(bytes) || field == "saved_model_schema_version") {
    return saved_model("the graph of a TensorFlow SavedModel", folder);
  }
  if (is_meta_graph(bytes) || field == "meta_info_def") {
    return meta_graph("a TensorFlow MetaGraphDef (.meta)", file);
  }
  if (field == "node" || field == "library" || field == "versions") return text_graph(file);
  return describe_keras_file(bytes, file);
}

std::optional<std::string> describe_tensorflow_path(const std::string& path) {
  const fs::path folder = path;
  if (!is_there(folder)) {
    if (!is_there(path + ".index")) return std::nullopt;
    return checkpoint("the prefix of", path);
  }
  if (is_there(folder / "saved_model.pb") || is_there(folder / "saved_model.pbtxt")) {
    return saved_model("a folder with a TensorFlow SavedModel", folder);
  }
  if (is_there(folder / "config.json") && is_there(folder / "model.weights.h5")) {
    return keras_model("a folder with a Keras model", folder);
  }
  std::error_code ignored;
  if (fs::is_regular_file(folder / "checkpoint", ignored)) {
    const FileBytes listing = map_file((folder / "checkpoint").string());
    if (listing.bytes.starts_with(kFirstPrefix)) {
      return checkpoint("a folder with", latest_prefix(listing.bytes, folder));
    }
  }
  fs::path last;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".index") last = std::max(last, entry.path());
  }
  if (last.empty()) return std::nullopt;
  return checkpoint("a folder with", last.replace_extension());
}

}  // namespace brz
