#include "runtime/fusions.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "ir/checks/requirements.h"

namespace brz {

std::vector<Requirement> inner_requirements(const Node& fusion) {
  std::vector<Requirement> requirements;
  for_each_node(fusion.regions.front(), [&](const Node& inner) {
    std::ranges::copy(runtime_requirements(inner), std::back_inserter(requirements));
  });
  return requirements;
}

bool all_hold(std::span<const Requirement> requirements, const Bindings& sizes) {
  return std::ranges::all_of(requirements, [&](const Requirement& requirement) {
    return requirement.holds(sizes.evaluate(requirement.slack));
  });
}

std::string describe_kernel(const std::string& name, const Node& fusion) {
  constexpr size_t kMostNames = 4;
  const std::span<const std::string> sources = fusion.origin.sources;
  if (sources.empty()) return fmt::format("kernel '{}'", name);
  return fmt::format("kernel '{}' of node{} '{}'{}", name, sources.size() > 1 ? "s" : "",
                     join(sources.first(std::min(sources.size(), kMostNames)), "', '"),
                     sources.size() > kMostNames ? ", ..." : "");
}

std::string summarize_failure(const std::string& name, const Node& fusion,
                              const std::string& failure, int64_t failures, int64_t kernels) {
  std::string summary = fmt::format("{} {}", describe_kernel(name, fusion), failure);
  if (failures > 1) {
    summary += fmt::format(" (and {} more of the {} kernels failed)", failures - 1, kernels);
  }
  return summary;
}

}  // namespace brz
