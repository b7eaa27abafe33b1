// A model, loaded and ready to run.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "braze/export.h"
#include "braze/report.h"
#include "braze/tensor.h"

namespace braze {

class Graph;
class State;

enum class Mode {
  jit,        // compile before the first call
  interpret,  // compile nothing
  tiered,     // interpret while compiling in the background
};

enum class LogLevel { warning };

/// Later releases add members at the end.
struct SessionOptions {
  Mode mode = Mode::jit;
  /// Whether the host takes over what fails to compile, load or run on a GPU, or that is an error.
  bool fallback = true;
  /// `auto`, `cpu`, `cuda` or `cuda:N`: the home of nodes that request none. `cpu` also overrides
  /// all requests. `auto` is the CPU, or the GPU that an artifact was compiled for.
  std::string device = "auto";
  /// Whether a request for a device that cannot be met is an error, or a warning.
  bool strict_placement = false;
  /// 0 for as many as the process may use.
  int threads = 0;
  /// Whether compiled code is read from and kept in the compile cache on disk. Entries hold
  /// weights, so by default that is done only for a model that is given as a file.
  std::optional<bool> cache;
  /// Values for named sizes of the inputs.
  std::map<std::string, int64_t> dims;
  /// Named values, inner ones too, that take the place of the model's outputs.
  std::vector<std::string> fetches;
  /// A folder for the graph after each pass, and for the generated code. If empty, the variable
  /// `BRAZE_DUMP_DIR` may name one.
  std::filesystem::path dump_dir;
  /// `compile`, `llvm` or `load`: fails every kernel at that stage, or with `:K` the K-th.
  std::string inject_fault;
  /// Gets each message once, on a thread that is inside a call to the session. It must not call
  /// the session. Without it, messages go to stderr.
  std::function<void(LogLevel, std::string_view)> log;
  /// Lets f32 products on a GPU round their operands to 10 bits, and so use its tensor cores.
  bool allow_tf32 = false;
  /// The most bytes of host memory that the session's tensors may take at once; 0 for no limit. It
  /// counts computed weights, the working memory of all runs, and results that are still alive.
  int64_t memory_limit = 0;
  /// Fails a run at the first node that makes a NaN or an infinity. It is slow.
  bool check_numerics = false;
  /// Told what loading or compiling is busy with, on the thread that waits for it, and then "".
  /// It must not call the session, nor throw.
  std::function<void(std::string_view)> progress;
  /// Reads weights from the model's files in place, so that processes share them. The files must
  /// then stay as they are for as long as the session lives.
  bool map_weights = false;
};

/// Later releases add members at the end.
struct RunOptions {
  /// The values to return, in place of the session's outputs. A list with other names than theirs
  /// is compiled on its first use.
  std::vector<std::string> fetches;
  std::optional<std::chrono::duration<double>> timeout;
  /// Asked every so often, on the calling thread. True ends the run.
  std::function<bool()> cancelled;
  /// Where `run` and `run_values` leave each result that is one tensor of numbers: `cpu`, `cuda:N`,
  /// or `cuda` for `cuda:0`.
  std::string output_device = "cpu";
  /// Supplies the inputs that it carries, unless they are given, and keeps their next values.
  /// Without `fetches`, the results are the outputs that it does not carry.
  State* state = nullptr;
};

/// One size of an input or output. It may have neither value nor name.
struct Dimension {
  std::optional<int64_t> value;
  std::string name;
};

/// An input or output as the model declares it, which may leave out the element type or the rank.
struct Port {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<Dimension>> shape;
  /// The model holds a value for this input, which it uses unless the caller gives one.
  bool has_default = false;
  /// Of a sequence, `dtype` and `shape` describe each of its tensors.
  bool is_sequence = false;
  bool is_optional = false;
  /// Of a map, or of each in a sequence. `dtype` is then that of the values.
  std::optional<DType> key_dtype;
};

struct Input {
  std::string_view name;
  Tensor value;
};

using Sequence = std::vector<Tensor>;
/// A vector of keys, i64 or strings, and one of as many values. A sequence of maps that share their
/// keys, as a classifier gives, has a row of values for each. `run` gives such values alone.
struct Map {
  Tensor keys;
  Tensor values;
};
/// Any input or output. The first alternative is an optional that is empty.
using Value = std::variant<std::monostate, Tensor, Sequence, Map>;

struct NamedValue {
  std::string_view name;
  Value value;
};

/// The values that outputs of one call hand to inputs of the next, such as a key-value cache. One
/// that the model only appends to grows in place. Calls on one state take turns, and a call that
/// fails leaves it as it was. It serves only the session that made it.
class BRAZE_API State {
 public:
  /// The copy goes its own way from here on.
  State(const State& other);
  State& operator=(const State& other);
  State(State&& other) noexcept;
  State& operator=(State&& other) noexcept;
  ~State();

  /// Whether it keeps that output.
  bool carries(std::string_view output) const;
  /// Copies of its values for those inputs, or else for all that it has one for.
  std::map<std::string, Tensor> values(const std::vector<std::string>& inputs = {}) const;

 private:
  friend class Session;
  struct Impl;
  explicit State(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// Many threads may use one session at once.
class BRAZE_API Session {
 public:
  /// Loads the model and compiles it, or loads an artifact. Where a model's graph depends on an
  /// input's value or on a rank that is not declared, each run that brings a new one compiles.
  explicit Session(const std::filesystem::path& model, SessionOptions options = {});
  /// The same from the contents of a model's file.
  static Session from_bytes(std::string model, SessionOptions options = {});
  /// The same from a graph that was built in code. libbraze_rt lacks this one.
  explicit Session(const Graph& graph, SessionOptions options = {});

  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  /// One tensor for each output or fetch, in order. They own their elements and may outlive the
  /// session. An op without outputs gives an empty one.
  std::vector<Tensor> run(std::span<const Input> inputs, const RunOptions& options = {}) const;
  std::vector<Tensor> run(std::initializer_list<Input> inputs,
                          const RunOptions& options = {}) const {
    return run(std::span(inputs.begin(), inputs.size()), options);
  }

  /// Writes into the caller's tensors, one for each output or fetch, which must have the types and
  /// shapes of the results. They may overlap inputs. After a failure they may hold anything.
  void run_into(std::span<const Input> inputs, std::span<const Tensor> outputs,
                const RunOptions& options = {}) const;
  void run_into(std::initializer_list<Input> inputs, std::initializer_list<Tensor> outputs,
                const RunOptions& options = {}) const {
    run_into(std::span(inputs.begin(), inputs.size()), std::span(outputs.begin(), outputs.size()),
             options);
  }

  /// Like `run` for any model, also one that takes or gives sequences, maps or optionals. An
  /// optional input that is left out is empty.
  std::vector<Value> run_values(std::span<const NamedValue> inputs,
                                const RunOptions& options = {}) const;

  /// `carried` names for some outputs the input that each feeds in the next call. An input that
  /// has no value yet starts as zeros, with a length of 0 where it grows.
  State new_state(const std::map<std::string, std::string>& carried) const;

  /// The tensors that the session keeps between calls, as a TensorFlow graph's variables. A call
  /// that fails changes none of them, and calls that write them take turns.
  const std::vector<Port>& variables() const;
  /// Copies of those that are named, or else of all that have a value.
  std::map<std::string, Tensor> get_variables(const std::vector<std::string>& names = {}) const;
  /// Copies all of the values, or throws and changes nothing.
  void set_variables(std::span<const Input> values) const;
  void set_variables(std::initializer_list<Input> values) const {
    set_variables(std::span(values.begin(), values.size()));
  }

  Report report() const;
  /// The time spent so far on each step of loading and compiling.
  std::vector<Timing> timings() const;

 private:
  friend struct SessionAccess;
  struct Impl;
  explicit Session(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace braze
