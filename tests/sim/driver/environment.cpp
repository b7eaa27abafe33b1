#include "tests/sim/driver/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "tests/sim/driver/reports.h"

namespace sim {
namespace {

std::optional<s64> to_number(std::string_view digits) {
  s64 number = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  return error == std::errc() && stop == end && number >= 0 ? std::optional(number) : std::nullopt;
}

s64 number_in(const char* variable, std::string_view digits) {
  const std::optional<s64> number = to_number(digits);
  if (!number) give_up({variable, ": '", digits, "' is not a number"});
  return *number;
}

std::vector<std::string_view> split(std::string_view list, char separator) {
  std::vector<std::string_view> items;
  while (!list.empty()) {
    items.push_back(list.substr(0, list.find(separator)));
    list.remove_prefix(std::min(items.back().size() + 1, list.size()));
  }
  return items;
}

template <class T>
void read(const char* variable, T& setting) {
  if (const char* value = std::getenv(variable))
    setting = static_cast<T>(number_in(variable, value));
}

}  // namespace

void give_up(Message message) {
  std::fprintf(stderr, "simulated CUDA driver: %s\n", text(message).c_str());
  std::_Exit(2);
}

SimCudaConfig config_from_environment() {
  SimCudaConfig config;
  if (const char* devices = std::getenv("SIM_CUDA_DEVICES")) config.devices = devices;
  read("SIM_CUDA_DRIVER_VERSION", config.driver_version);
  read("SIM_CUDA_MEMORY", config.memory_per_device);
  read("SIM_CUDA_INIT_RESULT", config.init_result);
  read("SIM_CUDA_PEER_ACCESS", config.peer_access);
  read("SIM_CUDA_BRANCH_LIMIT", config.branch_limit);
  read("SIM_CUDA_QUIET", config.quiet);
  read("SIM_CUDA_PROCESSORS", config.processors);
  read("SIM_CUDA_GLOBAL_RACES", config.finds_global_races);
  return config;
}

PlannedFailure failure_from_environment() {
  const char* const variable = "SIM_CUDA_FAIL";
  const char* const value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return {};
  std::vector<std::string_view> fields = split(value, ':');
  if (fields.size() == 2) fields.insert(fields.begin(), "");
  if (fields.size() != 3) give_up({variable, ": '", value, "' is not [FUNCTION:]N:CODE"});
  return {std::string(without_version(fields[0])), number_in(variable, fields[1]),
          static_cast<int>(number_in(variable, fields[2]))};
}

std::vector<int> visible_devices(const char* list) {
  std::vector<int> installed;
  for (const std::string_view sm : split(list == nullptr ? "" : list, ',')) {
    installed.push_back(static_cast<int>(number_in("SIM_CUDA_DEVICES", sm)));
  }
  if (installed.size() > sim_cuda_max_devices) give_up({"SIM_CUDA_DEVICES: too many devices"});
  const char* const filter = std::getenv("CUDA_VISIBLE_DEVICES");
  if (filter == nullptr) return installed;
  std::vector<int> visible;
  for (const std::string_view entry : split(filter, ',')) {
    const std::optional<s64> index = to_number(entry);
    if (!index || *index >= std::ssize(installed) || installed[*index] < 0) break;
    visible.push_back(installed[*index]);
    installed[*index] = -1;
  }
  return visible;
}

bool are_stats_asked_for() { return std::getenv("SIM_CUDA_STATS") != nullptr; }

void write_reports_if_asked() {
  if (const char* path = std::getenv("SIM_CUDA_REPORT")) write_counters(path);
  if (const char* path = std::getenv("SIM_CUDA_STATS")) write_stats(path);
}

}  // namespace sim
