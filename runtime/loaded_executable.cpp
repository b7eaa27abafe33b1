#include "runtime/loaded_executable.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "runtime/fusions.h"

namespace brz {

LoadedExecutable::LoadedExecutable(Executable executable, const InjectedFault& fault,
                                   bool defers_updates)
    : executable_(std::move(executable)), summary_(executable_.failure) {
  std::vector<const HostImage*> images;
  images.reserve(executable_.kernels.size());
  for (const HostImage& kernel : executable_.kernels) images.push_back(&kernel);
  std::vector<const Node*> clusters;
  for_each_node(graph().body, [&](const Node& node) {
    const auto entry = executable_.entries.find(&node);
    if (entry == executable_.entries.end()) return;
    clusters.push_back(&node);
    images.push_back(&entry->second.image);
  });
  images_ = std::make_unique<LoadedImages>(images);
  load_kernels(fault);
  summarize_kernel_failures();
  load_clusters(clusters);
  if (defers_updates && summary_.empty()) updates_ = UpdatePlan(*executable_.graph);
}

void LoadedExecutable::load_kernels(const InjectedFault& fault) {
  for (int i = 0; i < std::ssize(executable_.kernels); ++i) {
    std::string failure;
    if (!executable_.kernels[i].failure.empty()) {
      failure = "failed to compile: " + executable_.kernels[i].failure;
    } else if (fault.hits(InjectedFault::Stage::load, i)) {
      failure = "failed to load: injected fault";
    } else if (!images_->failure().empty()) {
      failure = "failed to load: " + images_->failure();
    }
    kernels_.push_back(failure.empty() ? reinterpret_cast<KernelFunction>(images_->function(i))
                                       : nullptr);
    failures_.push_back(std::move(failure));
  }
  for (const auto& [node, call] : executable_.calls) {
    if (is_gpu_fusion(*node) || kernels_[worst_kernel(call)] == nullptr) continue;
    fusions_[node] = {&call, inner_requirements(*node)};
  }
}

int LoadedExecutable::worst_kernel(const KernelCall& call) const {
  for (const KernelCall& special : call.special_cases) {
    if (kernels_[special.kernel] == nullptr) return special.kernel;
  }
  return call.kernel;
}

void LoadedExecutable::summarize_kernel_failures() {
  for_each_node(graph().body, [&](const Node& node) {
    if (!summary_.empty() || !executable_.calls.contains(&node) || is_gpu_fusion(node)) return;
    const int kernel = worst_kernel(executable_.calls.at(&node));
    if (failures_[kernel].empty()) return;
    summary_ = summarize_failure(executable_.kernels[kernel].name, node, failures_[kernel],
                                 std::ranges::count(kernels_, nullptr), std::ssize(kernels_));
  });
}

void LoadedExecutable::load_clusters(const std::vector<const Node*>& clusters) {
  for (size_t i = 0; i < clusters.size(); ++i) {
    const ClusterEntry& entry = executable_.entries.at(clusters[i]);
    void* function = images_->function(kernels_.size() + i);
    if (function == nullptr && summary_.empty()) {
      summary_ =
          fmt::format("the entry function '{}' failed: {}", entry.image.name,
                      entry.image.failure.empty() ? images_->failure() : entry.image.failure);
    }
    bool whole = function != nullptr;
    for_each_kernel(clusters[i]->regions.front(),
                    [&](const Node& node) { whole = whole && fusions_.contains(&node); });
    if (whole) clusters_[clusters[i]] = {&entry, reinterpret_cast<EntryFunction>(function)};
  }
}

const LoadedExecutable::Fusion* LoadedExecutable::find_fusion(const Node& node) const {
  const auto found = fusions_.find(&node);
  return found != fusions_.end() ? &found->second : nullptr;
}

const LoadedExecutable::Cluster* LoadedExecutable::find_cluster(const Node& node) const {
  const auto found = clusters_.find(&node);
  return found != clusters_.end() ? &found->second : nullptr;
}

const std::string& LoadedExecutable::failure_of(const Node& fusion) const {
  static const std::string never_compiled = "not compiled";
  const auto call = executable_.calls.find(&fusion);
  return call != executable_.calls.end() ? failures_[worst_kernel(call->second)] : never_compiled;
}

}  // namespace brz
