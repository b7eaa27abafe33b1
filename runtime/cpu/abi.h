// How generated host code and the runtime call each other. Generated code imports nothing, so all
// that it needs comes through these arguments.
#pragma once

#include <cstdint>

#include "support/machine/cache_line.h"

namespace brz {

/// The bytes of each argument and of each member of these structs.
inline constexpr int64_t kWord = sizeof(int64_t);

/// Does the work items from `begin` to `end`. `arguments` holds the addresses of its operands and
/// results, and then its sizes. Returns 0, or 1 if it met an index out of range. A thread keeps
/// its `scratch` through one launch, and the first word of it is 0 at the thread's first call.
using KernelFunction = int32_t (*)(const int64_t* arguments, int64_t begin, int64_t end,
                                   void* scratch);

/// The callbacks fail by returning null or a status other than 0, and the entry function then
/// returns at once. Memory is at least as large as a cache line, and aligned to one; but a result
/// may be the caller's buffer, which is aligned only for its elements.
struct HostContext {
  const KernelFunction* kernels;
  int32_t (*parallel_for)(HostContext*, int64_t kernel, const int64_t* arguments, int64_t items,
                          int64_t item_cost, int64_t scratch_bytes);
  /// Working memory, valid until the same buffer is reserved again.
  void* (*reserve)(HostContext*, int64_t buffer, int64_t bytes);
  void* (*allocate_result)(HostContext*, int64_t result, int64_t bytes);
  /// Called now and then from loops, to ask whether to stop.
  int32_t (*poll)(HostContext*);
  int64_t threads;  // that may share a kernel
};

/// Runs a cluster. Returns 0, or 1 if a callback, a kernel or a check failed.
using EntryFunction = int32_t (*)(HostContext* context, const void* const* operands,
                                  int64_t* symbols);

/// Less work than this, in cycles, is done sooner by one thread than shared.
inline constexpr int64_t kMinParallelCost = 16'000;

}  // namespace brz
