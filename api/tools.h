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

/// A model's file, and the values of one call. It needs only those that decide the graph, unless it
/// is run.
struct Call {
  std::string model;
  std::vector<NamedValue> inputs;
  std::vector<Input> variables;
};

/// What a model declares, without compiling it.
BRAZE_API std::vector<Port> declared_inputs(const std::string& model,
                                            const SessionOptions& options);

struct Question {
  std::vector<std::string> nodes;  // none for a summary
  bool lists_kernels = false;
  std::optional<std::string> target;  // or else this machine
};

BRAZE_API std::string explain(const Call& call, const SessionOptions& options,
                              const Question& question);

struct Verdict {
  int64_t passes = 0;   // that changed the graph, and were checked
  int64_t kernels = 0;  // runs of them
  std::optional<std::string> fault;
  /// Text IR, and inputs with which it shows the fault.
  std::string reproducer;
  std::vector<std::pair<std::string, Tensor>> inputs;
};

/// Compares the result of each pass and each kernel with the interpreter's. Floats may differ by
/// `tolerance` times the largest of their tensor.
BRAZE_API Verdict verify(const Call& call, const SessionOptions& options, double tolerance);

/// Figures are per run of the model.
struct KernelProfile {
  std::string name;  // of a kernel; or the op, if it is a transfer or opaque
  std::string device;
  std::string sources;  // the model's nodes, as a short list
  double calls = 0;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
};

struct Profile {
  int64_t runs = 0;
  std::vector<KernelProfile> kernels;  // the slowest first
  /// The first runs, as JSON in the Trace Event Format.
  std::string trace;
};

/// Runs the model kernel by kernel, again and again for about `seconds`.
BRAZE_API Profile profile(const Call& call, const SessionOptions& options, double seconds);

struct OnnxSupport {
  std::vector<std::string> ops;  // outside the default domain, after their domain and a dot
  int64_t newest_opset = 0;
};

BRAZE_API OnnxSupport onnx_support();
BRAZE_API std::vector<std::string> tensorflow_ops();

/// Of those that a new session could use.
BRAZE_API int gpu_count();

struct Finding {
  std::string subject;
  std::string text;
  bool healthy = true;
};

/// Describes the CPU, the driver and the GPUs, and compiles and runs a probe on each device.
BRAZE_API void examine_machine(const std::function<void(const Finding&)>& tell);

BRAZE_API Tensor read_onnx_tensor(const std::string& path);

/// The same for the same seed. Floats lie from 0 to 1. Integers are 0 or 1, which suits masks and
/// indices, and strings spell those.
BRAZE_API Tensor random_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed);

}  // namespace braze::tools
