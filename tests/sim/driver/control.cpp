#include "tests/sim/control.h"

#include "tests/sim/driver/driver.h"
#include "tests/sim/driver/environment.h"
#include "tests/sim/driver/reports.h"

using namespace sim;

void sim_cuda_reset(const SimCudaConfig* config) {
  inspect([&](Driver& driver) {
    driver.reset(config != nullptr ? *config : config_from_environment());
  });
}

void sim_cuda_fail_call(const char* function, std::int64_t nth, int code) {
  const std::string name(without_version(function != nullptr ? function : ""));
  inspect([&](Driver& driver) { driver.planned_failure = {name, nth, code}; });
}

void sim_cuda_counters(SimCudaCounters* counters) {
  inspect([&](Driver& driver) {
    *counters = driver.totals;
    for (const Allocation& allocation : driver.memory.live_allocations()) {
      if (allocation.is_on_host()) ++counters->live_host_allocations;
      if (allocation.origin != Origin::allocated) continue;
      ++counters->live_allocations;
      counters->live_bytes += allocation.size;
    }
    counters->live_modules = driver.modules.size();
    counters->live_streams = driver.streams.size();
    counters->live_events = driver.events.size();
    counters->live_graphs =
        driver.captures.size() + driver.graphs.size() + driver.executable_graphs.size();
    for (const Device& device : driver.devices) counters->retained_contexts += device.retains;
    for (const auto& [thread, stack] : driver.context_stacks)
      counters->pushed_contexts += stack.size();
  });
}

std::int64_t sim_cuda_calls_of(const char* function) {
  std::int64_t count = 0;
  inspect([&](Driver& driver) {
    const auto found = driver.calls_by_name.find(without_version(function));
    if (found != driver.calls_by_name.end()) count = found->second;
  });
  return count;
}

void sim_cuda_start_measuring() {
  inspect([](Driver& driver) {
    driver.is_measuring = true;
    driver.measured_launches.clear();
  });
}

std::int64_t sim_cuda_measured_launches() {
  std::int64_t count = 0;
  inspect([&](Driver& driver) { count = std::ssize(driver.measured_launches); });
  return count;
}

bool sim_cuda_measured_launch(std::int64_t index, SimCudaLaunch* launch) {
  bool exists = false;
  inspect([&](Driver& driver) {
    exists = index >= 0 && index < std::ssize(driver.measured_launches);
    if (exists) *launch = driver.measured_launches[index];
  });
  return exists;
}

void sim_cuda_write_stats(const char* path) { write_stats(path); }

const char* sim_cuda_last_violation() {
  thread_local std::string copy;
  inspect([](Driver& driver) { copy = driver.last_violation; });
  return copy.c_str();
}
