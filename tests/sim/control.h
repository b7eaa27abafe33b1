// How tests steer and inspect the test driver. Find these functions with dlsym, or link to it.
// docs/test-driver.md lists the environment variables that do the same for a subprocess.
#pragma once

#include <cstdint>

struct SimCudaConfig {
  const char* devices = "80";  // compute capabilities, such as "80,90"; empty for none
  int driver_version = 13000;
  std::uint64_t memory_per_device = std::uint64_t{4} << 30;
  int init_result = 0;  // what cuInit answers; 34 makes every call answer as a stub does
  bool peer_access = true;
  std::uint64_t branch_limit = std::uint64_t{1} << 28;  // per block; a kernel then times out
  bool quiet = false;                                   // keeps violations off stderr
  int processors = 0;  // of each device; 0 takes those of a typical card of its capability
  bool finds_global_races = true;
};

inline constexpr int sim_cuda_max_devices = 16;

struct SimCudaCounters {
  // Totals since the last reset.
  std::int64_t calls = 0;
  std::int64_t launches = 0;  // of kernels, those in a graph too
  std::int64_t launches_on[sim_cuda_max_devices] = {};
  std::int64_t allocations = 0;
  std::int64_t modules_loaded = 0;
  std::int64_t bytes_to_device = 0;
  std::int64_t bytes_to_host = 0;
  std::int64_t bytes_within_device = 0;
  std::int64_t bytes_between_devices = 0;
  std::int64_t injected_failures = 0;
  std::int64_t violations = 0;
  std::int64_t reclaimed = 0;  // objects that were left for the last release of their context

  // What exists now. All are zero when nothing has leaked.
  std::int64_t live_allocations = 0;
  std::int64_t live_bytes = 0;
  std::int64_t live_host_allocations = 0;
  std::int64_t live_modules = 0;
  std::int64_t live_streams = 0;
  std::int64_t live_events = 0;
  std::int64_t live_graphs = 0;  // captures under way, graphs, and their executable forms
  std::int64_t retained_contexts = 0;
  std::int64_t pushed_contexts = 0;  // over all threads
};

// What one kernel did. Instructions are statements of PTX.
struct SimCudaLaunch {
  const char* kernel = nullptr;  // valid until the records are forgotten
  bool in_graph = false;
  std::int64_t blocks = 0;
  std::int64_t threads_per_block = 0;
  std::int64_t shared_bytes = 0;           // per block, static and dynamic
  std::int64_t global_bytes = 0;           // the whole 32-byte sectors of each warp's requests
  std::int64_t distinct_global_bytes = 0;  // the same, with each sector counted once
  std::int64_t shared_wavefronts = 0;      // passes through the banks of shared memory
  std::int64_t bank_conflicts = 0;         // those of them that conflicts added
  std::int64_t longest_thread = 0;         // in instructions
  std::int64_t memory_waits = 0;  // most passes through loops with a global load, of any warp
  std::int64_t warp_instructions = 0;
  std::int64_t fma_instructions = 0;  // of warps, like the next
  std::int64_t mma_instructions = 0;
};

#pragma GCC visibility push(default)
extern "C" {

// Forgets everything, cuInit and sticky errors too. Null takes the environment's configuration.
void sim_cuda_reset(const SimCudaConfig* config);

// Makes the nth call from now (1 is the next) fail with `code`, once; 0 cancels that. A non-null
// `function` counts only its calls, and needs no "_v2". Calls that release or wait still do so.
void sim_cuda_fail_call(const char* function, std::int64_t nth, int code);

void sim_cuda_counters(SimCudaCounters* counters);

// How often one function was called since the last reset. The name needs no "_v2".
std::int64_t sim_cuda_calls_of(const char* function);

// Forgets all records of launches, and keeps one of each kernel that runs from now until a reset.
void sim_cuda_start_measuring();

// The records, in the order in which their kernels ran. The second gives false past the last one.
std::int64_t sim_cuda_measured_launches();
bool sim_cuda_measured_launch(std::int64_t index, SimCudaLaunch* launch);

// Writes now what SIM_CUDA_STATS gets at exit.
void sim_cuda_write_stats(const char* path);

// Empty if there was none. Valid until this thread asks again.
const char* sim_cuda_last_violation();
}
#pragma GCC visibility pop
