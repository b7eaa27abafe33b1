#include "cli/commands/bench_tables.h"

#include <algorithm>
#include <span>
#include <vector>

#include <fmt/format.h>

namespace brz::cli {
namespace {

using braze::tools::KernelProfile;
using Cells = std::vector<std::string>;

constexpr size_t kKernelsShown = 30;
constexpr size_t kNumberColumns = 6;
/// A longer cell pushes the rest of its own line aside, and does not widen all lines.
constexpr size_t kWidestColumn = 48;

/// Numbers stand to the right of their columns. Two spaces or more lie between cells.
void print_table(const std::vector<Cells>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      if (row[i].size() <= kWidestColumn) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      fmt::print(fmt::runtime(i < kNumberColumns ? "  {:>{}}" : "  {:<{}}"), row[i], widths[i]);
    fmt::print("\n");
  }
}

/// `amount / whole * scale`, or "-" if that is unknown.
std::string ratio_text(double amount, double whole, double scale, std::string_view unit = "") {
  return amount > 0 && whole > 0 ? fmt::format("{:.1f}{}", amount / whole * scale, unit) : "-";
}

Cells titles_with(const Cells& labels) {
  Cells cells = {"time", "share", "calls", "GFLOP/s", "GB/s", "limit", "device"};
  cells.insert(cells.end(), labels.begin(), labels.end());
  return cells;
}

Cells figures_with(const KernelProfile& kernel, double total, const Cells& labels) {
  Cells cells = {duration_text(kernel.seconds),
                 ratio_text(kernel.seconds, total, 100, "%"),
                 fmt::format("{:g}", kernel.calls),
                 ratio_text(kernel.operations, kernel.seconds, 1e-9),
                 ratio_text(kernel.bytes, kernel.seconds, 1e-9),
                 ratio_text(kernel.least_seconds, kernel.seconds, 100, "%"),
                 kernel.device};
  for (const std::string& label : labels) cells.push_back(label.empty() ? "-" : label);
  return cells;
}

double seconds_of(std::span<const KernelProfile> kernels) {
  double seconds = 0;
  for (const KernelProfile& kernel : kernels) seconds += kernel.seconds;
  return seconds;
}

void print_kernels(std::span<const KernelProfile> kernels, size_t most) {
  const double total = seconds_of(kernels);
  const size_t shown = std::min(kernels.size(), most);
  std::vector<Cells> rows = {titles_with({"kernel", "shapes", "schedule", "items", "nodes"})};
  for (const KernelProfile& each : kernels.first(shown))
    rows.push_back(figures_with(
        each, total,
        {each.name, each.shapes, each.schedule,
         each.items > 0 ? fmt::format("{:.0f}", each.items / each.calls) : "", each.sources}));
  print_table(rows);
  if (shown == kernels.size()) return;
  const double rest = seconds_of(kernels.subspan(shown));
  fmt::print("  and {} ({}) in {} more, which --all lists\n", duration_text(rest),
             ratio_text(rest, total, 100, "%"), kernels.size() - shown);
}

void print_kinds(std::span<const KernelProfile> kernels) {
  std::vector<KernelProfile> kinds;
  for (const KernelProfile& kernel : kernels) {
    const auto same = std::ranges::find_if(kinds, [&](const KernelProfile& kind) {
      return kind.kind == kernel.kind && kind.device == kernel.device;
    });
    if (same == kinds.end()) {
      kinds.push_back(kernel);
      continue;
    }
    for (const auto figure :
         {&KernelProfile::calls, &KernelProfile::seconds, &KernelProfile::operations,
          &KernelProfile::bytes, &KernelProfile::least_seconds}) {
      (*same).*figure += kernel.*figure;
    }
  }
  std::ranges::sort(kinds, std::greater(), &KernelProfile::seconds);
  const double total = seconds_of(kernels);
  std::vector<Cells> rows = {titles_with({"kind"})};
  for (const KernelProfile& kind : kinds) rows.push_back(figures_with(kind, total, {kind.kind}));
  print_table(rows);
}

}  // namespace

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

void print_row(std::string_view label, std::string_view value) {
  fmt::print("{:<24} {}\n", label, value);
}

void print_profile(const braze::tools::Profile& profile, bool lists_all) {
  const braze::tools::CpuLimits& limits = profile.limits;
  print_row("limits of the CPU",
            fmt::format("{:.0f} GFLOP/s and {:.1f} GB/s on {} thread{}", limits.operations / 1e9,
                        limits.bytes / 1e9, limits.threads, limits.threads == 1 ? "" : "s"));
  print_row("kernels", fmt::format("{} of {} per run, over {} timed runs",
                                   duration_text(seconds_of(profile.kernels)),
                                   duration_text(profile.seconds), profile.runs));
  print_kernels(profile.kernels, lists_all ? SIZE_MAX : kKernelsShown);
  fmt::print("totals by kind\n");
  print_kinds(profile.kernels);
}

}  // namespace brz::cli
