// What the runtime does for an entry function, written in the loop IR for an object file: memory
// comes from the caller's scratch, and threads from the caller's `parallel_for`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compiler/kernel/loop_builder.h"
#include "runtime/cpu/abi.h"

namespace brz {

/// One run's state, on the stack. Generated code alone makes one; this gives the offsets.
struct ObjectRun {
  struct Buffer {
    void* address;
    int64_t capacity;
  };

  HostContext context;
  const int64_t* call;
  void* task;
  Buffer* buffers;  // the cluster's results, and then its working memory
  std::byte* free;  // the part of the scratch that no buffer has
  int64_t free_bytes;
  int64_t ran_short;
};

/// Words at a byte offset.
kir::Value load_word(kir::Value base, size_t bytes);
kir::Value load_address(kir::Value base, size_t bytes);
void store_word(kir::Value base, size_t bytes, kir::Value value);

/// At least one cache line, and a whole number of them.
kir::Value whole_lines(kir::Value bytes);
/// The `threads` of a call, brought into a sane range.
kir::Value thread_count(kir::Value call);

/// `reserve` or `allocate_result`, whose buffers start at `first`. With `doubling`, one that is
/// outgrown takes twice its room at least, so that all it leaves behind is less than it has.
kir::Function write_reserve(int64_t first, bool doubling);
kir::Function write_parallel_for();
/// One thread's share of a launch.
kir::Function write_task();
kir::Function write_poll();

}  // namespace brz
