// From an imported graph to something that runs, with the record of what that took.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/model/interface.h"
#include "runtime/executor.h"
#include "session/assumptions.h"
#include "session/toolchain.h"
#include "session/weight_store.h"
#include "support/background.h"
#include "support/progress.h"
#include "support/stopwatch.h"

namespace brz {

class Host;

struct OperandSource {
  Role role = Role::entropy;
  size_t position = 0;  // among the model's inputs
};

struct VariablePart {
  std::string name;
  Role role;
  size_t place;  // among the graph's inputs or outputs
};

struct Program;

/// The compile in the background for a program that interprets meanwhile.
struct NextTier {
  std::atomic<bool> was_missed = false;  // whether a run was interpreted for lack of it
  std::atomic<bool> is_done = false;
  // These may be read once it is done.
  std::shared_ptr<const Program> program;  // null if it failed
  std::exception_ptr error;                // if each run is to fail with it
  std::string failure;
};

/// One specialization of a model, ready to run.
struct Program {
  Assumptions assumptions;
  std::vector<size_t> input_positions;  // of the model's inputs that the graph takes
  std::vector<OperandSource> operands;  // one for each input of the graph
  std::vector<PortParts> outputs;
  std::vector<VariablePart> read_variables;
  std::vector<VariablePart> written_variables;
  /// Whether the graph's results are just the outputs, one tensor each.
  bool has_plain_results = true;
  /// The name of an input or output that is a sequence or optional, if there is one.
  std::optional<std::string> structured_port;
  std::shared_ptr<const Executor> executor;
  WeightStore::Claim weights;      // keeps the weights that the executor reads
  std::shared_ptr<NextTier> next;  // only in tiered mode
};

class ProgramBuilder {
 public:
  /// Keeps references to `options` and `weights`. Each executor gets `note_demand` as its option.
  ProgramBuilder(const braze::SessionOptions& options, WeightStore& weights,
                 std::function<void(int64_t)> note_demand);

  /// For one thread at a time, which has claimed all weights. The other members are for any number.
  std::shared_ptr<const Program> build(SpecializedGraph imported, const Signature& signature);

  /// For a run of a program that has a `next`: that tier's program, or null while there is none.
  std::shared_ptr<const Program> next_tier(const Program& program);
  /// What ran where in the program's latest run, or will in its first.
  std::vector<ClusterReport> report(const Program& program);

  /// The result of `body`, whose time is added to that of `step`.
  template <class Body>
  auto timed(const std::string& step, const Body& body) {
    const Stopwatch stopwatch;
    const Progress progress(Background::is_this_thread() ? nullptr : options_.progress);
    progress.tell(step);
    auto result = body();
    record({step, stopwatch.seconds()});
    return result;
  }

  int64_t compilations() const;
  int64_t cache_hits() const;
  std::vector<braze::Timing> timings() const;

  std::shared_ptr<const Host> host;  // of the model; may be null
  ThreadPool::OpenMp open_mp;

 private:
  using Poll = std::function<void()>;
  using MakeExecutor = ExecutorOptions::MakeExecutor;

  Executable load_artifact(const Artifact& artifact, const std::vector<std::string>& fetches);
  Executable for_interpreter(std::unique_ptr<Graph> graph);
  Toolchain::Result compile(std::unique_ptr<Graph> graph, Toolchain::Devices devices,
                            const Poll& poll = {});
  void count_compile(bool is_from_cache);
  /// Gives the program its executor. `make_host` may be empty, and is for when a GPU fails.
  void load(Program& program, Executable executable, MakeExecutor make_host, const Poll& poll = {});
  ExecutorOptions executor_options();
  std::shared_ptr<const Executor> compile_for_host(std::unique_ptr<Graph> graph, const Poll& poll);
  MakeExecutor host_executor_maker(std::shared_ptr<const Graph> graph);
  MakeExecutor host_executor_maker(const Artifact& artifact,
                                   const std::vector<std::string>& fetches);
  void compile_in_background(Program& interpreted, std::shared_ptr<const Graph> graph);
  /// Lets the background go on after a fork, and gives the warnings that it has held back.
  void attend_to_background();
  void warn_once(const std::string& message);
  void record(const braze::Timing& timing);

  const braze::SessionOptions& options_;
  WeightStore& weights_;
  const std::function<void(int64_t)> note_demand_;
  const std::unique_ptr<Toolchain> toolchain_;  // null in libbraze_rt
  std::mutex compile_mutex_;                    // a run compiles too, if its GPU fails

  std::mutex warning_mutex_;  // a run may warn too
  std::set<std::string> warned_;
  std::vector<std::string> held_back_;  // from the background, where `log` must not be called

  mutable std::mutex record_mutex_;
  int64_t compilations_ = 0;
  int64_t cache_hits_ = 0;
  std::vector<braze::Timing> timings_;

  std::optional<Background> background_;  // destroyed first, since its jobs use the other members
};

}  // namespace brz
