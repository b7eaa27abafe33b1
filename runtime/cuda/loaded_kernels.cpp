#include "runtime/cuda/loaded_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "ir/analysis/queries.h"
#include "runtime/fusions.h"

namespace brz::cuda {
namespace {

constexpr size_t kLogBytes = 4096;
/// In cycles: the driver compiles the PTX.
constexpr int64_t kLoadCost = 100'000'000;

std::string on_one_line(std::string text) {
  text.erase(text.find_last_not_of(" \n") + 1);
  std::ranges::replace(text, '\n', ' ');
  return text;
}

void load_module(LoadedKernels::Kernel& kernel) {
  const Context& context = kernel.gpu.context();
  std::string log(kLogBytes + 1, '\0');
  const auto attempt = [&] {
    std::array options = {kJitErrorLog, kJitErrorLogSize};
    std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(kLogBytes)};
    return context.attempt(&Api::load_module, kernel.module.receive(), kernel.image.ptx.c_str(),
                           options.size(), options.data(), values.data());
  };
  Result result = attempt();
  if (result == kOutOfMemory) {
    kernel.gpu.make_room();
    result = attempt();
  }
  if (result == kSuccess) return;
  log.resize(log.find('\0'));
  throw Failure(context.describe(&Api::load_module, result) +
                (log.empty() ? "" : ": " + on_one_line(log)));
}

void load(LoadedKernels::Kernel& kernel) {
  const Context& context = kernel.gpu.context();
  const Context::Scope scope(context);
  load_module(kernel);
  context.call(&Api::find_function, &kernel.function, kernel.module.get(),
               kernel.image.name.c_str());
  if (const int bytes = kernel.image.dynamic_shared_bytes; bytes > 0)
    context.call(&Api::set_function_attribute, kernel.function, kFunctionDynamicSharedBytes, bytes);
  int most_threads = 0;
  context.call(&Api::function_attribute, &most_threads, kFunctionMaxThreads, kernel.function);
  if (most_threads < kernel.image.block_threads) {
    throw Failure(fmt::format("it needs blocks of {} threads, and cuda:{} allows it {}",
                              kernel.image.block_threads, context.gpu(), most_threads));
  }
}

/// Why it failed; empty if it did not.
std::string try_to_load(LoadedKernels::Kernel& kernel, const InjectedFault& fault) {
  if (!kernel.image.failure.empty()) return "failed to compile: " + kernel.image.failure;
  if (fault.hits(InjectedFault::Stage::load, kernel.number)) {
    return "failed to load: injected fault";
  }
  try {
    load(kernel);
    return {};
  } catch (const std::exception& error) {
    return fmt::format("failed to load: {}", error.what());
  }
}

}  // namespace

std::vector<int> gpus_used(const Executable& executable) {
  std::set<int> used;
  // In a graph that was never placed, a device is only a request.
  if (!executable.compiled) return {};
  for_each_node(executable.graph->body, [&](const Node& node) {
    const bool needs_device = node.op == Op::transfer || node.op == Op::fusion;
    if (needs_device && node.origin.device.is_gpu()) used.insert(node.origin.device.index);
  });
  return {used.begin(), used.end()};
}

LoadedKernels::LoadedKernels(const Executable& executable, const InjectedFault& fault,
                             RunContext& host) {
  for (const int index : gpus_used(executable)) gpus_[index] = Gpu::open(index);
  list_kernels(executable);
  host.parallel_for(std::ssize(kernels_), kLoadCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) kernels_[i].failure = try_to_load(kernels_[i], fault);
  });
  require_usable();
  summarize_failures(*executable.graph);
}

void LoadedKernels::list_kernels(const Executable& executable) {
  for_each_node(executable.graph->body, [&](const Node& node) {
    if (!is_gpu_fusion(node)) return;
    const KernelCall& call = executable.calls.at(&node);
    const int index = node.origin.device.index;
    const auto add = [&](int number) {
      const Kernel*& kernel = numbered_[{number, index}];
      if (kernel == nullptr)
        kernel = &kernels_.emplace_back(executable.device_kernels.at(number), number, gpu(index));
      return kernel;
    };
    fusions_[&node] = {&call, add(call.kernel), inner_requirements(node)};
    for (const DeviceVariant& variant : call.variants) {
      for (const DeviceLaunch& launch : variant.launches) add(launch.kernel);
    }
  });
}

void LoadedKernels::summarize_failures(const Graph& graph) {
  failures_ = std::ranges::count_if(kernels_, [](const Kernel& k) { return !k.failure.empty(); });
  for_each_node(graph.body, [&](const Node& node) {
    if (!is_gpu_fusion(node)) return;
    Fusion& fusion = fusions_.at(&node);
    for (const DeviceVariant& variant : fusion.call->variants) {
      for (const DeviceLaunch& launch : variant.launches) {
        const Kernel& each = kernel(launch.kernel, node.origin.device.index);
        if (fusion.kernel->failure.empty() && !each.failure.empty()) fusion.kernel = &each;
      }
    }
    const Kernel& kernel = *fusion.kernel;
    if (!summary_.empty() || kernel.failure.empty()) return;
    summary_ =
        summarize_failure(kernel.image.name, node, kernel.failure, failures_, std::ssize(kernels_));
  });
}

void LoadedKernels::require_usable() const {
  for (const auto& [index, gpu] : gpus_) gpu->context().require_usable();
}

bool LoadedKernels::is_usable() const {
  return std::ranges::all_of(gpus_,
                             [](const auto& gpu) { return gpu.second->context().is_usable(); });
}

void LoadedKernels::free_idle_memory() const {
  for (const auto& [index, gpu] : gpus_) gpu->free_idle_memory();
}

}  // namespace brz::cuda
