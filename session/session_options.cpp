#include "session/session_options.h"

#include <cstdio>

#include "ir/analysis/queries.h"
#include "runtime/fault.h"

namespace brz {

Device home_device(const std::string& name) {
  if (name == "auto") return {};
  const std::optional<Device> device = parse_device(name);
  if (!device || device->kind == Device::Kind::any) {
    fail_invalid("the device is auto, cpu, cuda or cuda:N, not '{}'", name);
  }
  return *device;
}

void check_options(const braze::SessionOptions& options) {
  constexpr int kMaxThreads = 1024;
  if (options.mode < braze::Mode::jit || options.mode > braze::Mode::tiered) {
    fail_invalid("there is no mode {}", static_cast<int>(options.mode));
  }
  if (options.memory_limit < 0) {
    fail_invalid("the memory limit is a number of bytes, or 0 for none, not {}",
                 options.memory_limit);
  }
  home_device(options.device);
  if (!options.inject_fault.empty()) parse_fault(options.inject_fault);
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail_invalid("the number of threads is from 1 to {}, or 0 for all, not {}", kMaxThreads,
                 options.threads);
  }
  for (const auto& [name, value] : options.dims) {
    if (value < 0 || value > kMaxSymbolValue) {
      fail_invalid("size '{}' must be from 0 to {}, not {}", name, kMaxSymbolValue, value);
    }
  }
}

void log_warning(const braze::SessionOptions& options, const std::string& message) {
  if (options.log) {
    options.log(braze::LogLevel::warning, message);
  } else {
    std::fprintf(stderr, "braze: warning: %s\n", message.c_str());
  }
}

std::optional<std::string> find_gpu_request(const braze::SessionOptions& options,
                                            const Graph& graph) {
  return find_gpu_request(home_device(options.device), graph);
}

std::optional<std::string> find_gpu_request(Device home, const Graph& graph) {
  if (home.kind == Device::Kind::cpu) return std::nullopt;
  std::optional<std::string> request;
  if (home.kind == Device::Kind::cuda) request = fmt::format("{} was asked for", to_string(home));
  for_each_node(graph.body, [&](const Node& node) {
    if (request || node.origin.device.kind != Device::Kind::cuda) return;
    request = fmt::format("{} asks for {}", describe(node), to_string(node.origin.device));
  });
  return request;
}

}  // namespace brz
