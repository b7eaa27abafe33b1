#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>
#include <sys/resource.h>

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
constexpr size_t kKernelsShown = 30;

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

void print_row(std::string_view label, std::string_view value) {
  fmt::print("{:<24} {}\n", label, value);
}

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

/// The rate in billions per second, or "-" if it is unknown.
std::string rate_text(double amount, double seconds) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", amount / seconds / 1e9) : "-";
}

void print_profile(const braze::tools::Profile& profile, bool lists_all) {
  double total = 0;
  size_t width = std::string_view("kernel").size();
  for (const braze::tools::KernelProfile& kernel : profile.kernels) {
    total += kernel.seconds;
    width = std::max(width, kernel.name.size());
  }
  print_row("kernels", fmt::format("{} in all, each timed alone over {} runs", duration_text(total),
                                   profile.runs));
  constexpr std::string_view kForm = "{:>9} {:>6} {:>6} {:>8} {:>7}  {:<7} {:<{}}  {}\n";
  fmt::print(kForm, "time", "share", "calls", "GFLOP/s", "GB/s", "device", "kernel", width,
             "nodes");
  const size_t shown = std::min(profile.kernels.size(), lists_all ? SIZE_MAX : kKernelsShown);
  double rest = total;
  for (const braze::tools::KernelProfile& kernel : std::span(profile.kernels).first(shown)) {
    rest -= kernel.seconds;
    fmt::print(
        kForm, duration_text(kernel.seconds), fmt::format("{:.1f}%", 100 * kernel.seconds / total),
        fmt::format("{:g}", kernel.calls), rate_text(kernel.operations, kernel.seconds),
        rate_text(kernel.bytes, kernel.seconds), kernel.device, kernel.name, width, kernel.sources);
  }
  if (shown == profile.kernels.size()) return;
  fmt::print("{:>9} {:>5.1f}% in {} more, which --all lists\n", duration_text(rest),
             100 * rest / total, profile.kernels.size() - shown);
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
