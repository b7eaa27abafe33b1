// The plans of all sessions on one GPU that no run is using.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace brz::cuda {

class Plan;
class Stream;

/// It drops the least recently used plans when there are too many, or they take too much memory.
class PlanCache {
 public:
  struct Label {
    const void* owner;  // the SectionRunner
    const Stream* stream;
    std::vector<int64_t> key;
    friend bool operator==(const Label&, const Label&) = default;
  };

  explicit PlanCache(int64_t gpu_bytes);
  ~PlanCache();

  /// Null if there is none.
  std::unique_ptr<Plan> take(const Label& label);
  /// None of the plan's work may be pending.
  void put(Label label, std::unique_ptr<Plan> plan);
  void forget(const void* owner);
  void clear();

 private:
  struct Entry;

  int64_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // the latest to run comes first
  int64_t bytes_ = 0;
};

}  // namespace brz::cuda
