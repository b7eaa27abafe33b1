// What the command line and the Python package need beyond the public API. They are built with the
// library, so this header is not installed and may change.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braze/session.h"
#include "importers/onnx/metadata.h"

namespace braze::tools {

/// Throws unless `name` is a mode that Braze has.
BRAZE_API Mode parse_mode(std::string_view name);

/// These throw for what is wrong whatever the model.
BRAZE_API void check_options(const SessionOptions& options);
BRAZE_API void check_passes(const std::vector<std::string>& names);
BRAZE_API void check_target(const std::string& target);

/// `; did you mean 'x'?`, or "" if no candidate is close.
BRAZE_API std::string spelling_hint(std::string_view name,
                                    const std::vector<std::string_view>& candidates);

struct TextOptions {
  /// If absent, the target-neutral passes, or with a target all of them.
  std::optional<std::vector<std::string>> passes;
  std::optional<std::string> target;
  /// Larger constants are left out.
  int64_t max_constant_bytes = std::numeric_limits<int64_t>::max();
};

/// The model as text IR, after the passes. Of `inputs`, it needs those that decide the graph.
BRAZE_API std::string optimized_text(const std::string& model, const SessionOptions& options,
                                     std::span<const Input> inputs, const TextOptions& text);

struct KernelCounts {
  int64_t host = 0;
  int64_t device = 0;
};

struct ModelSource {
  std::string path_or_bytes;
  bool is_path = true;
};

/// Compiles for each target, which need not be this machine, and writes an artifact unless `output`
/// is empty. Of `examples`, it needs those that decide the graph.
BRAZE_API std::vector<KernelCounts> compile_artifact(ModelSource model,
                                                     const SessionOptions& options,
                                                     std::span<const NamedValue> examples,
                                                     const std::vector<std::string>& targets,
                                                     const std::string& output);

/// Gives `take` the pieces of a file from which a session with the same options can be made: an
/// artifact for this machine, or the model itself if its graph depends on the calls.
BRAZE_API void save_session(const Session& session,
                            const std::function<void(std::span<const std::string_view>)>& take);

/// The model's file and those that it names, such as external data, as far as it can be read.
BRAZE_API std::vector<std::string> files_of_model(const std::string& model);

/// For a process that is about to exit while other threads are inside the library: keeps the
/// library's static variables from being destroyed under them.
BRAZE_API void skip_exit_handlers();

/// Replaces the file, or throws and leaves it as it was. A pipe or a device is written in place.
BRAZE_API void write_file(const std::string& path, std::string_view contents);

struct ObjectFiles {
  std::string object;
  std::string header;
};

/// The names of the object's functions are made from `name`.
BRAZE_API ObjectFiles compile_object(const std::string& model, const SessionOptions& options,
                                     std::span<const Input> inputs, const std::string& target,
                                     const std::string& name);

/// What a model declares, without compiling it.
BRAZE_API std::vector<Port> declared_inputs(const std::string& model,
                                            const SessionOptions& options);

struct OnnxSupport {
  std::vector<std::string> ops;  // outside the default domain, after their domain and a dot
  int64_t newest_opset = 0;
};

BRAZE_API OnnxSupport onnx_support();
BRAZE_API brz::onnx::Metadata onnx_metadata(const ModelSource& model);
BRAZE_API std::vector<std::string> tensorflow_ops();

/// How many GPUs a new session could use.
BRAZE_API int gpu_count();

BRAZE_API Tensor read_onnx_tensor(const std::string& path);

/// The same for the same seed. Floats lie from 0 to 1. Integers are 0 or 1, which suits masks and
/// indices, and strings spell those.
BRAZE_API Tensor random_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed);

}  // namespace braze::tools
