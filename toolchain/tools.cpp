#include "toolchain/tools.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "importers/onnx/rules.h"
#include "importers/read_model.h"
#include "importers/tensorflow/rules.h"
#include "ir/narrow.h"
#include "ir/text/text.h"
#include "passes/guess_sizes.h"
#include "session/boundary.h"
#include "session/fed_models.h"
#include "session/model_files.h"
#include "support/files/file_writing.h"
#include "support/spelling.h"
#include "toolchain/artifact_writer.h"
#include "toolchain/compile_options.h"
#include "toolchain/dump_views.h"

namespace braze::tools {
namespace {

void refuse_to_replace_model(const std::string& model, const std::string& output) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(output, ignored)) return;
  for (const std::string& file : brz::files_of_model(model)) {
    if (std::filesystem::equivalent(file, output, ignored))
      brz::fail_invalid("the artifact would replace '{}', a file of its model", output);
  }
}

}  // namespace

Mode parse_mode(std::string_view name) {
  if (name == "jit") return Mode::jit;
  if (name == "interpret") return Mode::interpret;
  if (name == "tiered") return Mode::tiered;
  throw Error(ErrorKind::invalid,
              fmt::format("the mode is jit, interpret or tiered, not '{}'{}", name,
                          spelling_hint(name, {"jit", "interpret", "tiered"})));
}

std::string spelling_hint(std::string_view name, const std::vector<std::string_view>& candidates) {
  return brz::spelling_hint(name, candidates);
}

void check_options(const SessionOptions& options) {
  brz::with_public_errors([&] { brz::check_options(options); });
}

void check_passes(const std::vector<std::string>& names) {
  brz::with_public_errors([&] { brz::passes_named(names, {}); });
}

void check_target(const std::string& target) {
  brz::with_public_errors([&] { brz::check_target(target); });
}

std::string optimized_text(const std::string& model, const SessionOptions& options,
                           std::span<const Input> inputs, const TextOptions& text) {
  return brz::with_public_errors([&] {
    std::vector<NamedValue> examples;
    for (const auto& [name, value] : inputs) examples.push_back({name, value});
    const auto source = with_fed_values(brz::open_model_file(model, options), examples);
    auto graph = import_for_examples(*source, options, examples).graph;
    brz::CompileOptions compiling = brz::compile_options(options);
    if (text.target) set_target(compiling, *text.target, *graph);
    std::vector<brz::Pass> passes = text.target ? all_passes(compiling) : brz::neutral_passes();
    if (text.passes) passes = passes_named(*text.passes, compiling);
    brz::DumpFolder dumps(brz::dump_path(options));
    std::vector<brz::Timing> timings;
    const brz::TypicalSizes typical = guess_sizes(*graph);
    const brz::Executable optimized = with_dump_views(dumps, [&] {
      run_passes(*graph, passes, dumps, timings);
      return brz::Executable{.graph = std::move(graph)};
    });
    return to_text(*optimized.graph, {.max_constant_bytes = text.max_constant_bytes});
  });
}

std::vector<KernelCounts> compile_artifact(ModelSource model, const SessionOptions& options,
                                           std::span<const NamedValue> examples,
                                           const std::vector<std::string>& targets,
                                           const std::string& output) {
  return brz::with_public_errors([&] {
    brz::check_options(options);
    std::ranges::for_each(targets, brz::check_target);
    if (model.is_path) refuse_to_replace_model(model.path_or_bytes, output);
    SessionOptions settled = options;
    settled.cache = options.cache.value_or(model.is_path);
    const auto source =
        with_fed_values(model.is_path ? brz::open_model_file(model.path_or_bytes, options)
                                      : brz::open_model_bytes(std::move(model.path_or_bytes)),
                        examples);
    brz::ArtifactWriter writer(*source, import_for_examples(*source, options, examples), settled);
    std::vector<KernelCounts> counts = writer.add_targets(targets);
    if (!output.empty()) brz::write_file(output, writer.finish());
    return counts;
  });
}

std::vector<std::string> files_of_model(const std::string& model) {
  return brz::files_of_model(model);
}

void write_file(const std::string& path, std::string_view contents) {
  brz::with_public_errors([&] { brz::write_file(path, {&contents, 1}); });
}

std::vector<Port> declared_inputs(const std::string& model, const SessionOptions& options) {
  return brz::with_public_errors([&] {
    const auto source = brz::open_model_file(model, options);
    std::vector<Port> ports;
    for (const brz::Port& port : source->inputs())
      ports.push_back(to_public(with_fixed_sizes(port, options.dims)));
    return ports;
  });
}

brz::onnx::Metadata onnx_metadata(const ModelSource& model) {
  return brz::with_public_errors([&] {
    return brz::onnx::read_metadata(model.is_path ? brz::map_file(model.path_or_bytes).bytes
                                                  : model.path_or_bytes);
  });
}

OnnxSupport onnx_support() {
  const brz::onnx::Names ops = brz::onnx::supported_ops();
  return {{ops.begin(), ops.end()}, brz::onnx::kNewestOpset};
}

std::vector<std::string> tensorflow_ops() {
  const brz::tf::Names ops = brz::tf::supported_ops();
  return {ops.begin(), ops.end()};
}

int gpu_count() {
  brz::CompileOptions options;
  add_present_gpus(options);
  return static_cast<int>(options.gpus.size());
}

Tensor read_onnx_tensor(const std::string& path) {
  return brz::with_public_errors([&] { return TensorAccess::wrap(brz::read_onnx_tensor(path)); });
}

Tensor random_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed) {
  if (dtype == DType::string) {
    const Tensor numbers = random_tensor(DType::u8, shape, seed);
    std::vector<std::string> texts;
    for (const uint8_t number : numbers.elements<uint8_t>())
      texts.push_back(std::to_string(number));
    return Tensor::from_strings(std::move(shape), std::move(texts));
  }
  return brz::with_public_errors([&] {
    const brz::DType type = brz::to_internal(dtype);
    const bool is_float = brz::is_float(type) || is_narrow_float(type);
    brz::Tensor tensor = brz::Tensor::allocate(type, std::move(shape));
    std::mt19937_64 bits(seed);
    // In pieces, since the doubles may take eight times the tensor's memory.
    constexpr int64_t kPiece = 4096;
    for (int64_t done = 0; done < tensor.count(); done += kPiece) {
      std::vector<double> values(std::min(kPiece, tensor.count() - done));
      for (double& value : values) {
        value = is_float ? static_cast<double>(bits() >> 11U) * 0x1p-53 : (bits() & 1U) * 1.0;
      }
      const brz::Tensor piece = brz::Tensor::from_doubles(type, {std::ssize(values)}, values);
      std::memcpy(tensor.data() + done * byte_width(type), piece.data(), piece.bytes());
    }
    return TensorAccess::wrap(std::move(tensor));
  });
}

}  // namespace braze::tools
