// The time of each kernel, and a trace of the first runs.
#include <algorithm>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "inspect/compile_log.h"
#include "ir/analysis/queries.h"
#include "ir/analysis/work.h"
#include "runtime/executor.h"
#include "session/boundary.h"
#include "toolchain/compile_cache.h"

namespace brz {
namespace {

using braze::tools::KernelProfile;

constexpr int64_t kMostTracedRuns = 20;
constexpr size_t kMostEvents = 100'000;
constexpr size_t kSourcesShown = 3;

class Profiler {
 public:
  explicit Profiler(const Executable& executable) {
    for (const auto& entry : executable.calls)
      names_[entry.first] = kernel_name(executable, *entry.first);
  }

  void start_run() { ++runs_; }
  int64_t runs() const { return runs_; }

  /// What runs before the first `start_run` is left out.
  void record(const KernelRun& run) {
    if (runs_ == 0) return;
    const double end = clock_.seconds();
    const auto [position, is_new] = positions_.try_emplace(&run.node, rows_.size());
    if (is_new) rows_.push_back(row_for(run.node));
    Row& row = rows_[position->second];
    row.sum.calls += 1;
    row.sum.seconds += run.seconds;
    row.sum.operations += static_cast<double>(run.sizes.evaluate(row.operations));
    row.sum.bytes += static_cast<double>(run.sizes.evaluate(row.bytes));
    if (runs_ <= kMostTracedRuns && events_.size() < kMostEvents) {
      events_.push_back({position->second, runs_, end - run.seconds, run.seconds});
    }
  }

  std::vector<KernelProfile> kernels() const {
    std::vector<KernelProfile> kernels;
    for (const Row& row : rows_) {
      KernelProfile& mean = kernels.emplace_back(row.sum);
      for (double* sum : {&mean.calls, &mean.seconds, &mean.operations, &mean.bytes}) {
        *sum /= static_cast<double>(runs_);
      }
    }
    std::ranges::sort(kernels, std::greater(), &KernelProfile::seconds);
    return kernels;
  }

  /// Each device is one track.
  std::string trace() const {
    using Json = nlohmann::ordered_json;
    Json events = Json::array();
    std::unordered_map<std::string, size_t> tracks;
    for (const Event& event : events_) {
      const Row& row = rows_[event.row];
      const auto [track, is_new] = tracks.try_emplace(row.sum.device, tracks.size() + 1);
      if (is_new) {
        events.push_back({{"ph", "M"},
                          {"pid", 1},
                          {"tid", track->second},
                          {"name", "thread_name"},
                          {"args", {{"name", row.sum.device}}}});
      }
      events.push_back({{"ph", "X"},
                        {"pid", 1},
                        {"tid", track->second},
                        {"name", row.sum.name},
                        {"ts", (event.start - events_.front().start) * 1e6},
                        {"dur", event.seconds * 1e6},
                        {"args", {{"run", event.run}, {"nodes", row.sources}}}});
    }
    const Json trace = {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
    return trace.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }

 private:
  struct Row {
    KernelProfile sum;
    std::vector<std::string> sources;
    Size operations;
    Size bytes;
  };

  struct Event {
    size_t row;
    int64_t run;
    double start;
    double seconds;
  };

  Row row_for(const Node& node) const {
    const std::vector<std::string> sources = sources_in(node);
    const auto name = names_.find(&node);
    return {{.name = name == names_.end() ? std::string(to_string(node.op)) : name->second,
             .device = to_string(device_of(node)),
             .sources = list_names(sources, kSourcesShown)},
            sources,
            operation_count(node),
            traffic_bytes(node)};
  }

  std::unordered_map<const Node*, std::string> names_;
  std::unordered_map<const Node*, size_t> positions_;  // in `rows_`
  std::vector<Row> rows_;
  std::vector<Event> events_;
  int64_t runs_ = 0;
  Stopwatch clock_;
};

braze::tools::Profile profile_call(const braze::tools::Call& call,
                                   const braze::SessionOptions& options, double seconds) {
  InspectedCall inspected(call, options);
  const std::vector<Tensor> inputs = inspected.operands(call);
  inspected.compiling.placement.warn = {};
  DumpFolder no_dumps;
  std::vector<Timing> timings;
  Executable executable = compile_with_cache(std::move(inspected.graph), inspected.compiling,
                                             options.cache.value_or(true), no_dumps, timings)
                              .executable;
  Profiler profiler(executable);
  const Executor executor(std::move(executable),
                          {.threads = options.threads,
                           .fallback = options.fallback,
                           .fault = inspected.compiling.fault,
                           .watch = [&](const KernelRun& run) { profiler.record(run); }});
  executor.run(inputs);
  const Stopwatch stopwatch;
  while (profiler.runs() == 0 || stopwatch.seconds() < seconds) {
    profiler.start_run();
    executor.run(inputs);
  }
  return {profiler.runs(), profiler.kernels(), profiler.trace()};
}

}  // namespace
}  // namespace brz

namespace braze::tools {

Profile profile(const Call& call, const SessionOptions& options, double seconds) {
  return brz::with_public_errors([&] { return brz::profile_call(call, options, seconds); });
}

}  // namespace braze::tools
