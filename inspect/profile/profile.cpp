// The time of each kernel, and a trace of the first runs. A CPU's entry functions time their own
// kernels, so that those run as they always do. The walker times all else.
#include <algorithm>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "inspect/inspected_call.h"
#include "inspect/profile/cpu_limits.h"
#include "inspect/profile/kernel_tally.h"
#include "ir/analysis/queries.h"
#include "ir/strings.h"
#include "runtime/executor.h"
#include "session/boundary.h"
#include "support/machine/available_threads.h"
#include "toolchain/compile_cache.h"

namespace brz {
namespace {

using braze::tools::KernelProfile;

constexpr int64_t kMostTracedRuns = 20;
constexpr size_t kMostEvents = 100'000;

/// What a Stopwatch shows for no work at all, which is more than a small kernel takes.
double measure_clock_cost() {
  constexpr int kTrials = 10;
  constexpr int kReadings = 100;
  double least = 1;
  for (int trial = 0; trial < kTrials; ++trial) {
    double sum = 0;
    for (int i = 0; i < kReadings; ++i) sum += Stopwatch().seconds();
    least = std::min(least, sum / kReadings);
  }
  return least;
}

class Profiler {
 public:
  Profiler(const Executable& executable, const braze::tools::CpuLimits& limits, int threads) {
    for_each_node(executable.graph->body, [&](const Node& node) {
      if (executable.calls.contains(&node) || node.op == Op::transfer ||
          has_trait(node.op, Trait::opaque)) {
        in_order_.push_back(
            &tallies_.try_emplace(&node, executable, node, limits, threads).first->second);
      }
    });
    for (const auto& entry : executable.entries) {
      for_each_kernel(entry.first->regions.front(), [&](const Node& fusion) {
        by_cluster_[entry.first].push_back(&tallies_.at(&fusion));
      });
    }
  }

  /// What runs before the first call of this is left out.
  void start_run() { ++runs_; }
  int64_t runs() const { return runs_; }

  void record(const Node& node, const Bindings& sizes, double seconds) {
    if (runs_ == 0) return;
    KernelTally& tally = tallies_.at(&node);
    add_event(tally, seconds, [&] { return &tally.add(sizes, seconds); });
  }

  void record(const KernelRun& run) { record(run.node, run.sizes, run.seconds); }

  void record(const EntryKernelRun& run) {
    if (runs_ == 0) return;
    KernelTally& tally = *by_cluster_.at(&run.cluster)[run.fusion];
    add_event(tally, run.seconds,
              [&] { return &tally.add(run.arguments, run.symbols, run.seconds - clock_cost_); });
  }

  std::vector<KernelProfile> kernels() const {
    std::vector<KernelProfile> kernels;
    for (const KernelTally* tally : in_order_)
      std::ranges::copy(tally->means(runs_), std::back_inserter(kernels));
    std::ranges::sort(kernels, std::greater(), &KernelProfile::seconds);
    return kernels;
  }

  /// Each device is one track.
  std::string trace() const {
    using Json = nlohmann::ordered_json;
    Json events = Json::array();
    std::unordered_map<std::string, size_t> tracks;
    for (const Event& event : events_) {
      const auto [track, is_new] = tracks.try_emplace(event.kernel->device, tracks.size() + 1);
      if (is_new) {
        events.push_back({{"ph", "M"},
                          {"pid", 1},
                          {"tid", track->second},
                          {"name", "thread_name"},
                          {"args", {{"name", event.kernel->device}}}});
      }
      events.push_back({{"ph", "X"},
                        {"pid", 1},
                        {"tid", track->second},
                        {"name", event.kernel->name},
                        {"ts", (event.start - events_.front().start) * 1e6},
                        {"dur", event.seconds * 1e6},
                        {"args", {{"run", event.run}, {"nodes", event.tally->sources()}}}});
    }
    const Json trace = {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
    return trace.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }

 private:
  struct Event {
    const KernelTally* tally;
    const KernelProfile* kernel;
    int64_t run;
    double start;
    double seconds;
  };

  /// The clock is read before `count_run`, which may take a while.
  template <class CountRun>
  void add_event(const KernelTally& tally, double seconds, const CountRun& count_run) {
    const bool is_traced = runs_ <= kMostTracedRuns && events_.size() < kMostEvents;
    const double end = is_traced ? clock_.seconds() : 0;
    const KernelProfile* kernel = count_run();
    if (is_traced) events_.push_back({&tally, kernel, runs_, end - seconds, seconds});
  }

  std::unordered_map<const Node*, KernelTally> tallies_;
  std::vector<const KernelTally*> in_order_;  // of the graph
  std::unordered_map<const Node*, std::vector<KernelTally*>> by_cluster_;
  std::vector<Event> events_;
  int64_t runs_ = 0;
  Stopwatch clock_;
  const double clock_cost_ = measure_clock_cost();
};

braze::tools::Profile profile_call(const braze::tools::Call& call,
                                   const braze::SessionOptions& options, double seconds) {
  const braze::tools::CpuLimits limits = measure_cpu_limits(options.threads);
  InspectedCall inspected(call, options);
  std::vector<Tensor> inputs = inspected.operands(call);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inspected.graph->input_roles[i] == Role::variable) inputs[i] = deep_copy(inputs[i]);
  }
  inspected.compiling.placement.warn = {};
  inspected.compiling.times_fusions = true;
  DumpFolder no_dumps;
  std::vector<Timing> timings;
  Executable executable = compile_with_cache(std::move(inspected.graph), inspected.compiling,
                                             /*use_cache=*/false, no_dumps, timings)
                              .executable;
  Profiler profiler(executable, limits,
                    options.threads > 0 ? options.threads : available_threads());
  const auto record = [&](const auto& run) { profiler.record(run); };
  const Executor executor(std::move(executable), {.threads = options.threads,
                                                  .fallback = options.fallback,
                                                  .fault = inspected.compiling.fault,
                                                  .watch = record,
                                                  .entry_watch = record,
                                                  .defers_updates = true});
  const auto run = [&] {
    PendingUpdates pending;
    executor.run(inputs, {}, {}, -1, {.updates = &pending});
    for (Update& update : pending.updates) {
      update.may_overwrite = true;
      const Stopwatch stopwatch;
      pending.apply({&update, 1}, [](const auto&...) {});
      profiler.record(update.fusion(), update.sizes, stopwatch.seconds());
    }
  };
  run();
  const Stopwatch stopwatch;
  while (profiler.runs() == 0 || stopwatch.seconds() < seconds) {
    profiler.start_run();
    run();
  }
  return {.runs = profiler.runs(),
          .seconds = stopwatch.seconds() / static_cast<double>(profiler.runs()),
          .limits = limits,
          .kernels = profiler.kernels(),
          .trace = profiler.trace()};
}

}  // namespace
}  // namespace brz

namespace braze::tools {

Profile profile(const Call& call, const SessionOptions& options, double seconds) {
  return brz::with_public_errors([&] { return brz::profile_call(call, options, seconds); });
}

}  // namespace braze::tools
