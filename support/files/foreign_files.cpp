#include "support/files/foreign_files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <vector>

#include "support/error.h"
#include "support/files/tensorflow_files.h"

namespace brz {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSampleBytes = 1024;
constexpr std::string_view kExportFromTorch =
    "load it in PyTorch and export it with torch.onnx.export(model, example_inputs, 'model.onnx'), "
    "or pass what torch.export gives to braze.compile";
constexpr std::string_view kExportFromHub =
    "look for an ONNX version of the model, or export one with `optimum-cli export onnx`";
constexpr std::string_view kUnpack = "unpack it and pass the .onnx file inside";
constexpr std::string_view kPassAsInput = "pass the model first, and arrays as its inputs";
constexpr std::string_view kPassModel = "pass an ONNX file, a TensorFlow GraphDef or text IR";
constexpr std::string_view kSaveAsUtf8 = "if it is text IR, save it as UTF-8";

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view kind;
  std::string_view advice;
};

constexpr std::array kSignatures = {
    Signature{0, "version https://git-lfs", "a Git LFS pointer, not the model itself",
              "fetch the real file with `git lfs pull`"},
    Signature{0, "GGUF", "a GGUF file, which holds weights but no graph", kExportFromHub},
    Signature{4, "\0\0\0\0{\""sv, "a safetensors file, which holds weights but no graph",
              kExportFromHub},
    Signature{0, "\x93NUMPY", "a NumPy array (.npy), not a model", kPassAsInput},
    Signature{3, "\0TFL3"sv, "a TensorFlow Lite (TFLite) model",
              "convert it with `python -m tf2onnx.convert --tflite FILE --output model.onnx`"},
    Signature{3, "\0ORTM"sv, "a model in ONNX Runtime's own format (.ort)",
              "pass the .onnx file that it was made from"},
    Signature{0, "\xff\xfe", "text in UTF-16", kSaveAsUtf8},
    Signature{0, "\xfe\xff", "text in UTF-16", kSaveAsUtf8},
    Signature{0, "\x1f\x8b", "a gzip archive", kUnpack},
    Signature{0, "\xfd\x37zXZ", "an xz archive", kUnpack},
    Signature{0, "\x28\xb5\x2f\xfd", "a zstd archive", kUnpack},
    Signature{0, "BZh9", "a bzip2 archive", kUnpack},
    Signature{256, "\0ustar"sv, "a tar archive", kUnpack},
    Signature{0, "\x89PNG", "a PNG image, not a model", kPassModel},
    Signature{0, "\xff\xd8\xff", "a JPEG image, not a model", kPassModel},
    Signature{0, "%PDF", "a PDF document, not a model", kPassModel},
    Signature{0, "\177ELF", "a program or library (ELF), not a model", kPassModel},
};

std::string advise(std::string_view kind, std::string_view advice) {
  return fmt::format("{}\n  {}", kind, advice);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string describe_zip(std::string_view sample) {
  if (contains(sample, "data.pkl") || contains(sample, "/data/") || contains(sample, "/.data/")) {
    return advise("a PyTorch checkpoint", kExportFromTorch);
  }
  if (contains(sample, ".npy")) return advise("a NumPy archive (.npz), not a model", kPassAsInput);
  return advise("a zip archive", kUnpack);
}

bool is_text(std::string_view sample) {
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  const auto is_control = [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; };
  return std::ranges::none_of(sample, is_control) &&
         std::ranges::count_if(sample, is_ascii) * 2 > std::ssize(sample);
}

std::string describe_text(std::string_view sample) {
  std::string text(sample.substr(std::min(sample.find_first_not_of(" \t\r\n"), sample.size())));
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (contains(text, "<!doctype html") || contains(text, "<html")) {
    return advise("an HTML page, not a model",
                  "the download fetched a web page: use the link to the raw file");
  }
  if (contains(text, "ir_version") || contains(text, "irversion")) {
    return advise("an ONNX model in text form",
                  "load it with onnx.load and save it as model.onnx with onnx.save");
  }
  if (text.starts_with('{') || text.starts_with('[')) {
    return advise("JSON text, not a model", kPassModel);
  }
  if (text.starts_with("<?xml")) return advise("an XML document, not a model", kPassModel);
  return advise(fmt::format("plain text, not a model: it starts with \"{}\"",
                            sample.substr(0, std::min<size_t>(sample.find_first_of("\r\n"), 60))),
                kPassModel);
}

// Sizes, each a tag and a varint, and then an element type.
bool is_onnx_tensor(std::string_view bytes) {
  while (bytes.starts_with('\x08')) {
    size_t last = 1;
    while (last < bytes.size() && (bytes[last] & 0x80) != 0) ++last;
    bytes.remove_prefix(std::min(last + 1, bytes.size()));
  }
  return bytes.size() > 2 && bytes[0] == '\x10' && bytes[1] > 0 && bytes[1] < 32;
}

}  // namespace

std::optional<std::string> describe_foreign_file(std::string_view bytes,
                                                 const std::optional<std::string>& path) {
  if (auto described = describe_tensorflow_file(bytes, path)) return described;
  if (bytes.empty()) return advise("empty", "download or export the model again");
  const std::string_view sample = bytes.substr(0, kSampleBytes);
  if (is_onnx_tensor(sample)) return advise("an ONNX tensor, not a model", kPassAsInput);
  // An ONNX model starts with its version, and may hold any bytes after that.
  if (sample[0] == '\x08' && sample.size() > 1 && sample[1] > 0 && sample[1] < 32 &&
      !sample.substr(2).starts_with("\0\0"sv)) {
    return std::nullopt;
  }
  for (const auto& [offset, magic, kind, advice] : kSignatures) {
    if (offset < sample.size() && sample.substr(offset).starts_with(magic)) {
      return advise(kind, advice);
    }
  }
  if (sample.starts_with("PK\x03\x04")) return describe_zip(sample);
  if (sample.size() > 2 && sample[0] == '\x80' && sample[1] >= 2 && sample[1] <= 5) {
    return advise("a Python pickle, such as a PyTorch checkpoint", kExportFromTorch);
  }
  if (is_text(sample)) return describe_text(sample);
  if (sample.find_first_not_of('\0') == std::string_view::npos) {
    return advise("filled with zeros, as after a failed download", "download the model again");
  }
  return std::nullopt;
}

std::optional<std::string> describe_foreign_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (auto described = describe_tensorflow_path(path)) return described;
  if (!fs::is_directory(path, ignored)) return std::nullopt;
  std::vector<std::string> models;
  for (const fs::path& folder : {fs::path(path), fs::path(path) / "onnx"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      const fs::path extension = entry.path().extension();
      if (extension == ".onnx" || extension == ".pb") models.push_back(entry.path().string());
    }
  }
  if (models.empty()) return advise("a folder, not a model file", kPassModel);
  return advise("a folder, not a model file",
                fmt::format("pass a model inside it, such as '{}'", std::ranges::min(models)));
}

}  // namespace brz
