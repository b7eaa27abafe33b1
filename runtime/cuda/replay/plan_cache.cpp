#include "runtime/cuda/replay/plan_cache.h"

#include <algorithm>

#include "runtime/cuda/replay/plan.h"

namespace brz::cuda {
namespace {

constexpr size_t kMostPlans = 128;
constexpr int64_t kPartOfMemory = 4;

}  // namespace

struct PlanCache::Entry {
  Label label;
  int64_t bytes;
  std::unique_ptr<Plan> plan;
};

PlanCache::PlanCache(int64_t gpu_bytes) : most_bytes_(gpu_bytes / kPartOfMemory) {}

PlanCache::~PlanCache() = default;

std::unique_ptr<Plan> PlanCache::take(const Label& label) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, label, &Entry::label);
  if (found == entries_.end()) return nullptr;
  std::unique_ptr<Plan> plan = std::move(found->plan);
  bytes_ -= found->bytes;
  entries_.erase(found);
  return plan;
}

void PlanCache::put(Label label, std::unique_ptr<Plan> plan) {
  const int64_t bytes = plan->bytes();
  const std::scoped_lock lock(mutex_);
  entries_.push_front({std::move(label), bytes, std::move(plan)});
  bytes_ += bytes;
  // The latest plan stays whatever its size: a run without a plan would need as much memory.
  while (entries_.size() > kMostPlans || (bytes_ > most_bytes_ && entries_.size() > 1)) {
    bytes_ -= entries_.back().bytes;
    entries_.pop_back();
  }
}

void PlanCache::forget(const void* owner) {
  const std::scoped_lock lock(mutex_);
  entries_.remove_if([&](const Entry& entry) {
    if (entry.label.owner == owner) bytes_ -= entry.bytes;
    return entry.label.owner == owner;
  });
}

void PlanCache::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
  bytes_ = 0;
}

}  // namespace brz::cuda
