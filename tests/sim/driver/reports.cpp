#include "tests/sim/driver/reports.h"

#include <cstdio>

#include "tests/sim/driver/environment.h"

namespace sim {
namespace {

void write_file(const char* path, const std::string& json) {
  std::FILE* const file = std::fopen(path, "w");
  if (file == nullptr) give_up({"cannot write '", path, "'"});
  std::fputs(json.c_str(), file);
  std::fclose(file);
}

std::string to_json(const SimCudaLaunch& launch) {
  const std::pair<const char*, s64> counts[] = {
      {"blocks", launch.blocks},
      {"threads_per_block", launch.threads_per_block},
      {"shared_bytes", launch.shared_bytes},
      {"global_bytes", launch.global_bytes},
      {"distinct_global_bytes", launch.distinct_global_bytes},
      {"shared_wavefronts", launch.shared_wavefronts},
      {"bank_conflicts", launch.bank_conflicts},
      {"longest_thread", launch.longest_thread},
      {"memory_waits", launch.memory_waits},
      {"warp_instructions", launch.warp_instructions},
      {"fma_instructions", launch.fma_instructions},
      {"mma_instructions", launch.mma_instructions},
  };
  std::string json = text({R"({"kernel": ")", launch.kernel, "\", "});
  for (const auto& [name, count] : counts) json += text({"\"", name, "\": ", count, ", "});
  return json + text({"\"in_graph\": ", launch.in_graph ? "true}" : "false}"});
}

}  // namespace

void write_counters(const char* path) {
  SimCudaCounters c;
  sim_cuda_counters(&c);
  const std::pair<const char*, s64> counts[] = {{"calls", c.calls},
                                                {"launches", c.launches},
                                                {"allocations", c.allocations},
                                                {"modules_loaded", c.modules_loaded},
                                                {"bytes_to_device", c.bytes_to_device},
                                                {"bytes_to_host", c.bytes_to_host},
                                                {"bytes_within_device", c.bytes_within_device},
                                                {"bytes_between_devices", c.bytes_between_devices},
                                                {"injected_failures", c.injected_failures},
                                                {"violations", c.violations},
                                                {"reclaimed", c.reclaimed},
                                                {"live_allocations", c.live_allocations},
                                                {"live_bytes", c.live_bytes},
                                                {"live_host_allocations", c.live_host_allocations},
                                                {"live_modules", c.live_modules},
                                                {"live_streams", c.live_streams},
                                                {"live_events", c.live_events},
                                                {"live_graphs", c.live_graphs},
                                                {"retained_contexts", c.retained_contexts},
                                                {"pushed_contexts", c.pushed_contexts}};
  std::string json = "{";
  for (const auto& [name, count] : counts) json += text({"\"", name, "\": ", count, ", "});
  json += "\"launches_on\": [";
  inspect([&](Driver& driver) {
    for (const Device& device : driver.devices) {
      json += text({device.index == 0 ? "" : ", ", c.launches_on[device.index]});
    }
  });
  json += "]}\n";
  write_file(path, json);
}

void write_stats(const char* path) {
  std::string calls;
  std::string launches;
  inspect([&](Driver& driver) {
    for (const auto& [name, count] : driver.calls_by_name) {
      calls += text({calls.empty() ? "\"" : ", \"", name, "\": ", count});
    }
    for (const SimCudaLaunch& launch : driver.measured_launches) {
      launches += text({launches.empty() ? "\n  " : ",\n  ", to_json(launch)});
    }
  });
  write_file(path, text({"{\"calls\": {", calls, "},\n \"launches\": [", launches, "]}\n"}));
}

}  // namespace sim
