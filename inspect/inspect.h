// What `braze explain`, `verify`, `profile` and `doctor` call. Like toolchain/tools.h, this header
// is not installed and may change.
#pragma once

#include "toolchain/tools.h"

namespace braze::tools {

/// A model's file, and the values of one call. It needs only those that decide the graph, unless it
/// is run.
struct Call {
  std::string model;
  std::vector<NamedValue> inputs;
  std::vector<Input> variables;
};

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
  std::string kind;  // such as "product" or "map"
  std::string device;
  std::string shapes;    // such as "f32[128,384]x[384,1536]"
  std::string schedule;  // in a few words, if it has one
  std::string sources;   // the model's nodes, as a short list
  double calls = 0;
  double seconds = 0;
  double operations = 0;
  double items = 0;  // of work, among which a CPU's threads choose
  double bytes = 0;
  double least_seconds = 0;  // that its work needs at the CPU's limits; 0 if they do not apply
};

/// The most that the CPU does in a second on this many threads.
struct CpuLimits {
  int threads = 0;
  double operations = 0;  // in f32
  double bytes = 0;       // to and from main memory
};

struct Profile {
  int64_t runs = 0;
  double seconds = 0;  // of a whole run, with what lies between its kernels
  CpuLimits limits;
  std::vector<KernelProfile> kernels;  // the slowest first
  /// The first runs, as JSON in the Trace Event Format.
  std::string trace;
};

/// Runs the model again and again for about `seconds`, and times each kernel.
BRAZE_API Profile profile(const Call& call, const SessionOptions& options, double seconds);

struct Finding {
  std::string subject;
  std::string text;
  bool healthy = true;
};

/// Describes the CPU, the driver and the GPUs, and compiles and runs a probe on each device.
BRAZE_API void examine_machine(const std::function<void(const Finding&)>& tell);

}  // namespace braze::tools
