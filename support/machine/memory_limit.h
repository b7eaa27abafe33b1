// A cap on the memory that `allocate_bytes` gives out.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>

namespace brz {

/// It is no `Error`, so that nothing on its way up takes it for a fault of the graph.
class MemoryLimitExceeded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Counts each block from its allocation until it is freed, on whichever thread.
class MemoryLimit : public std::enable_shared_from_this<MemoryLimit> {
 public:
  explicit MemoryLimit(int64_t bytes) : limit_(bytes) {}

  /// Throws if that would exceed the limit.
  void charge(int64_t bytes);
  void refund(int64_t bytes) { used_ -= bytes; }

  /// While it lives, what this thread allocates is charged to `limit`, unless that is null.
  class Scope {
   public:
    explicit Scope(MemoryLimit* limit);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    MemoryLimit* limit_;
    MemoryLimit* outer_ = nullptr;
  };

  /// That of this thread's innermost scope, or null.
  static MemoryLimit* current();

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace brz
