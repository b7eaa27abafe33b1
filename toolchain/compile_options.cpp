#include "toolchain/compile_options.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "ir/analysis/queries.h"
#include "runtime/cuda/driver.h"

namespace brz {
namespace {

constexpr int kMaxTargetGpus = 64;

/// 80 for `sm_80`; nothing for a name that is not meant for a GPU.
std::optional<int> target_capability(std::string_view target) {
  constexpr std::string_view kPrefix = "sm_";
  if (!target.starts_with(kPrefix)) return std::nullopt;
  int capability = 0;
  const char* end = target.data() + target.size();
  if (std::from_chars(target.data() + kPrefix.size(), end, capability).ptr != end ||
      capability < kOldestCapability) {
    fail_invalid("there is no target '{}': a GPU is sm_{} or later, with no suffix", target,
                 kOldestCapability);
  }
  return capability;
}

}  // namespace

CompileOptions compile_options(const braze::SessionOptions& options) {
  CompileOptions result;
  result.threads = options.threads;
  if (!options.inject_fault.empty()) result.fault = parse_fault(options.inject_fault);
  result.placement = {
      .home = home_device(options.device),
      .why_no_gpu = "no GPU is among the targets",
      .strict = options.strict_placement,
      .warn = [&options](const std::string& message) { log_warning(options, message); }};
  result.allow_tf32 = options.allow_tf32;
  result.progress = options.progress;
  return result;
}

std::filesystem::path dump_path(const braze::SessionOptions& options) {
  const char* fallback = secure_getenv("BRAZE_DUMP_DIR");
  return options.dump_dir.empty() && fallback != nullptr ? fallback : options.dump_dir;
}

void add_present_gpus(CompileOptions& options) {
  const auto driver = cuda::Driver::shared();
  // The GPUs after a lost one are left out too, so that no GPU changes its number.
  int index = 0;
  for (; driver->is_usable(index); ++index) {
    const cuda::GpuInfo& gpu = driver->gpus()[index];
    options.gpus.push_back({gpu.capability, driver->version(), gpu.processors});
  }
  options.placement.why_no_gpu = driver->why_unusable(index);
}

void aim_at_this_machine(CompileOptions& options, const Graph& graph) {
  PlacementOptions& placement = options.placement;
  placement.prefers_cpu = true;
  if (find_gpu_request(placement.home, graph)) add_present_gpus(options);
}

void check_target(const std::string& target) {
  if (target_capability(target)) return;
  try {
    find_target(target);
  } catch (const Error& error) {
    fail_invalid("{}; or for a GPU, sm_{} or later", error.what(), kOldestCapability);
  }
}

void set_target(CompileOptions& options, const std::string& target, const Graph& graph) {
  const std::optional<int> capability = target_capability(target);
  if (!capability) {
    options.host = find_target(target);
    return;
  }
  int last = std::max(options.placement.home.index, 0);
  for_each_node(graph.body,
                [&](const Node& node) { last = std::max(last, node.origin.device.index); });
  options.gpus.assign(std::min(last, kMaxTargetGpus - 1) + 1, GpuTarget{*capability});
}

}  // namespace brz
