#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>
#include <sys/resource.h>

#include "cli/commands/bench_tables.h"
#include "cli/commands/commands.h"
#include "cli/execution.h"
#include "cli/inputs.h"
#include "cli/values.h"
#include "support/stopwatch.h"

namespace brz::cli {
namespace {

constexpr size_t kFewestRuns = 5;
constexpr size_t kMostRuns = 200'000;
constexpr size_t kStepsShown = 8;

/// The seconds of each run, from the fastest to the slowest.
std::vector<double> measure_latencies(const braze::Session& session,
                                      std::span<const braze::NamedValue> feed,
                                      const Arguments& arguments) {
  const braze::RunOptions options = run_options(arguments);
  std::vector<double> latencies;
  const Stopwatch total;
  while (latencies.size() < kFewestRuns ||
         (latencies.size() < kMostRuns && total.seconds() < arguments.bench_seconds)) {
    const Stopwatch one;
    session.run_values(feed, options);
    latencies.push_back(one.seconds());
  }
  std::ranges::sort(latencies);
  return latencies;
}

void print_slowest_steps(std::vector<braze::Timing> steps) {
  std::ranges::sort(steps, std::greater(), &braze::Timing::seconds);
  steps.resize(std::min(steps.size(), kStepsShown));
  for (const braze::Timing& step : steps) print_row("  " + step.step, duration_text(step.seconds));
}

void print_latencies(const std::vector<double>& sorted) {
  print_row("latency", fmt::format("over {} runs", sorted.size()));
  for (const auto& [label, percent] : {std::pair("  fastest", 0),
                                       {"  median", 50},
                                       {"  90th percentile", 90},
                                       {"  99th percentile", 99}}) {
    print_row(label, duration_text(sorted[sorted.size() * percent / 100]));
  }
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

}  // namespace

void bench(const Arguments& arguments) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread that reads the environment runs yet
  if (arguments.profiles) setenv("BRAZE_PERF_MAP", "1", /*replace=*/0);
  std::vector<NamedTensor> inputs = read_inputs(arguments);
  const Stopwatch loading;
  const braze::Session session = open_session(arguments);
  const double load_seconds = loading.seconds();
  add_random_inputs(arguments, session.inputs(), inputs);
  const std::vector<braze::NamedValue> feed = as_values(session.inputs(), inputs);

  const Stopwatch first_run;
  const std::vector<braze::Value> results = run_with_watchdog(session, feed, arguments);
  const double first_run_seconds = first_run.seconds();
  const std::vector<double> latencies = measure_latencies(session, feed, arguments);
  const double megabytes = peak_megabytes();
  save_results(session, results, arguments);

  for (const auto& [name, value] : inputs) {
    print_row("input " + name,
              fmt::format("{}[{}]", to_string(value.dtype()), fmt::join(value.shape(), ", ")));
  }
  const std::vector<braze::Cluster> clusters = session.report().clusters;
  const auto compiled = std::ranges::count(clusters, true, &braze::Cluster::compiled);
  print_row("clusters",
            fmt::format("{} compiled, {} interpreted", compiled, std::ssize(clusters) - compiled));
  print_row("load and compile", duration_text(load_seconds));
  print_slowest_steps(session.timings());
  print_row("first run", duration_text(first_run_seconds));
  print_latencies(latencies);
  print_row("peak memory", fmt::format("{:.0f} MB resident, mapped files included", megabytes));
  if (!arguments.profiles && arguments.trace_file.empty()) return;

  const std::vector<NamedTensor> variables = read_variables(arguments);
  const braze::tools::Profile profile = braze::tools::profile(
      {arguments.model, feed, as_feed(variables)}, arguments.session, arguments.bench_seconds);
  if (!arguments.trace_file.empty()) braze::tools::write_file(arguments.trace_file, profile.trace);
  if (arguments.profiles) print_profile(profile, arguments.question.lists_kernels);
}

}  // namespace brz::cli
