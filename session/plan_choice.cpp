#include "session/plan_choice.h"

#include <algorithm>
#include <tuple>

#include "ir/analysis/queries.h"
#include "runtime/cuda/driver.h"

namespace brz {
namespace {

/// The GPU that takes the place of the plan's home.
int home_gpu(const PlanHeader& plan, Device home) {
  if (plan.has_requests && home.index < 0) return static_cast<int>(plan.home_gpu);
  return std::max(home.index, 0);
}

std::optional<std::string> gpu_obstacle(const PlanHeader& plan, Device home) {
  if (plan.capabilities.empty()) return std::nullopt;
  if (home.kind == Device::Kind::cpu) return "needs a GPU, but the CPU was asked for";
  if (plan.has_requests && home_gpu(plan, home) != plan.home_gpu) {
    return fmt::format("is placed for cuda:{}, not {}", plan.home_gpu, home);
  }
  const auto driver = cuda::Driver::shared();
  for (int number = 0; number < std::ssize(plan.capabilities); ++number) {
    const auto needed = static_cast<int>(plan.capabilities[number]);
    if (needed == 0) continue;
    const int gpu = plan.has_requests ? number : home_gpu(plan, home);
    if (!driver->is_usable(gpu)) {
      return fmt::format("needs cuda:{}, but {}", gpu, driver->why_unusable(gpu));
    }
    if (const int present = driver->gpus()[gpu].capability; present < needed) {
      return fmt::format("needs compute capability {}, but cuda:{} has {}",
                         cuda::capability_text(needed), gpu, cuda::capability_text(present));
    }
  }
  return std::nullopt;
}

auto merit(const PlanHeader& plan, Device home) {
  return std::tuple(plan.capabilities.empty() ? 0 : plan.capabilities.back(),
                    plan.is_for_gpus && home.is_gpu(), plan.features.size());
}

void move_to_gpu(Graph& graph, int index) {
  const auto move = [&](Node& node) {
    if (node.origin.device.is_gpu()) node.origin.device.index = index;
  };
  for_each_node(graph.body, [&](Node& node) {
    move(node);
    for (const Region& region : node.regions) {
      for (const auto& parameter : region.parameters) move(*parameter);
    }
  });
}

bool is_usable(Device gpu) { return cuda::Driver::shared()->is_usable(std::max(gpu.index, 0)); }

}  // namespace

ChosenPlan choose_plan(const Artifact& artifact, const std::vector<std::string>& fetches,
                       const braze::SessionOptions& options, bool can_compile,
                       const std::function<void(const std::string&)>& warn) {
  const Device home = parse_device(options.device).value_or(Device{});
  const StoredPlan* best = nullptr;
  std::vector<std::string> obstacles;
  bool has_gpu_code = false;
  for (const StoredPlan& plan : artifact.plans()) {
    std::optional<std::string> obstacle = plan.obstacle();
    if (!obstacle) obstacle = gpu_obstacle(plan.header(), home);
    if (obstacle) obstacles.push_back(fmt::format("{} {}", plan.header().target, *obstacle));
    if (!obstacle && (best == nullptr || merit(plan.header(), home) > merit(best->header(), home)))
      best = &plan;
    has_gpu_code = has_gpu_code || !plan.header().capabilities.empty();
  }
  const auto no_code_for = [&](std::string_view what) {
    return fmt::format("{} has no code for {}{}", artifact.subject(), what,
                       obstacles.empty() ? "" : fmt::format(" ({})", join(obstacles, "; ")));
  };
  if (best == nullptr) return {.why_none = no_code_for("this machine")};

  const PlanHeader& header = best->header();
  std::vector<std::string> unmet;
  if (home.kind != Device::Kind::cpu) unmet = header.warnings;
  if (home.is_gpu() && (!header.is_for_gpus || !is_usable(home)) && header.capabilities.empty()) {
    if (is_usable(home) && can_compile) return {.why_none = no_code_for(to_string(home))};
    unmet = {fmt::format("{} was asked for, but {}; running on the CPU", home,
                         is_usable(home)
                             ? no_code_for("it")
                             : cuda::Driver::shared()->why_unusable(std::max(home.index, 0)))};
  } else if (!header.is_for_gpus && home == Device{} && has_gpu_code && is_usable(home)) {
    warn(no_code_for("this machine's GPUs") + "; running on the CPU");
  }

  ChosenPlan chosen;
  try {
    chosen.executable = artifact.load(*best, fetches);
  } catch (const Error& error) {
    obstacles.push_back(fmt::format("{} cannot be read: {}", header.target, error.what()));
    return {.why_none = no_code_for("this Braze")};
  }
  if (!header.has_requests) {
    move_to_gpu(*chosen.executable->graph, home_gpu(header, home));
  }
  for (const std::string& message : unmet) {
    if (options.strict_placement) {
      fail_invalid("{}, and placement is strict", message.substr(0, message.rfind("; running on")));
    }
    warn(message);
  }
  return chosen;
}

}  // namespace brz
