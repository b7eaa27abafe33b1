// The seam between a session and the importers, passes and compiler. libbraze has
// toolchain/session_toolchain.cpp behind it, and libbraze_rt api/runtime_only/no_toolchain.cpp.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "braze/session.h"
#include "ir/model/model.h"
#include "runtime/executable.h"

namespace brz {

/// Reads a model that is no artifact. `path` is absent for one in memory.
std::unique_ptr<Model> read_source_model(FileBytes file, const std::optional<std::string>& path,
                                         const OpenFile& open_file);

class Toolchain {
 public:
  /// Null in a library that has none. Keeps a reference to `options`.
  static std::unique_ptr<Toolchain> make(const braze::SessionOptions& options);

  Toolchain() = default;
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;
  virtual ~Toolchain() = default;

  /// What to compile for: the devices that the options and nodes ask for, or the CPU alone.
  enum class Devices { as_asked, cpu };

  struct Result {
    Executable executable;
    bool is_from_cache = false;
    std::vector<braze::Timing> steps;
  };

  virtual std::unique_ptr<Graph> copy(const Graph& graph) const = 0;
  virtual void add_numeric_checks(Graph& graph) const = 0;

  // These two are for one thread at a time.
  /// Runs the passes that serve the interpreter.
  virtual Result simplify(std::unique_ptr<Graph> graph) = 0;
  /// For this machine. `poll` may be empty, or throws to end the compile.
  virtual Result compile(std::unique_ptr<Graph> graph, Devices devices,
                         const std::function<void(const std::string&)>& warn,
                         const std::function<void()>& poll) = 0;
};

}  // namespace brz
