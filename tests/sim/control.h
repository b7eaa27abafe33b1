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
};

inline constexpr int sim_cuda_max_devices = 16;

struct SimCudaCounters {
  // Totals since the last reset.
  std::int64_t calls = 0;
  std::int64_t launches = 0;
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
  std::int64_t retained_contexts = 0;
  std::int64_t pushed_contexts = 0;  // over all threads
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

// Empty if there was none. Valid until this thread asks again.
const char* sim_cuda_last_violation();
}
#pragma GCC visibility pop
