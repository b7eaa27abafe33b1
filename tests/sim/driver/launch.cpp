// Kernels' attributes, and launches.
#include <algorithm>

#include "tests/sim/driver/driver.h"
#include "tests/sim/machine/execute.h"

using namespace sim;

namespace {

constexpr u32 registers_per_block = 65536;
constexpr int max_dynamic_shared_attribute = 8;

// Nothing here allocates registers, so a kernel is taken to use all that it allows itself.
u32 registers_of(const Kernel& kernel) {
  return kernel.max_registers != 0 ? kernel.max_registers : 32;
}

u64 most_threads(const Kernel& kernel) {
  const u64 declared = volume(kernel.max_block) + volume(kernel.required_block);
  const u64 possible =
      std::min<u64>(1024, registers_per_block / registers_of(kernel) / warp_size * warp_size);
  return declared != 0 ? std::min(declared, possible) : possible;
}

void check_size(const char* what, const Dimensions& sizes, const Dimensions& limits) {
  for (int axis = 0; axis < 3; ++axis) {
    if (sizes[axis] == 0)
      violate(invalid_value, {"the ", what, " ", to_string(sizes), " is empty"});
    if (sizes[axis] > limits[axis]) {
      violate(invalid_value, {"the ", what, " ", to_string(sizes), " exceeds ", to_string(limits)});
    }
  }
}

void check_limits(const LoadedFunction& function, const Launch& launch) {
  const Kernel& kernel = *function.kernel;
  check_size("grid", launch.grid, {0x7FFFFFFF, 65535, 65535});
  check_size("block", launch.block, {1024, 1024, 64});
  const u64 threads = volume(launch.block);
  if (threads > 1024) violate(invalid_value, {"a block of ", threads, " threads exceeds 1024"});
  if (volume(kernel.max_block) != 0 && threads > volume(kernel.max_block)) {
    violate(invalid_value, {"a block of ", threads, " threads exceeds the .maxntid ",
                            to_string(kernel.max_block), " of '", kernel.name, "'"});
  }
  if (volume(kernel.required_block) != 0 && launch.block != kernel.required_block) {
    violate(invalid_value, {"the block ", to_string(launch.block), " is not the .reqntid ",
                            to_string(kernel.required_block), " of '", kernel.name, "'"});
  }
  if (threads > most_threads(kernel)) {
    violate(launch_out_of_resources, {threads, " threads of ", registers_of(kernel),
                                      " registers exceed ", registers_per_block});
  }
  if (launch.dynamic_shared_bytes > function.most_dynamic_shared_bytes) {
    violate(invalid_value,
            {launch.dynamic_shared_bytes, " bytes of dynamic shared memory exceed the ",
             function.most_dynamic_shared_bytes, " that '", kernel.name, "' may have"});
  }
}

std::vector<std::byte> from_buffer(const Kernel& kernel, void** extra) {
  const std::byte* buffer = nullptr;
  std::size_t size = 0;
  for (; extra[0] != nullptr; extra += 2) {
    const auto key = reinterpret_cast<u64>(extra[0]);
    if (key > 2) violate(invalid_value, {"unknown key ", key, " in extra"});
    if (key == 1) buffer = static_cast<const std::byte*>(extra[1]);
    if (key == 2) size = required(static_cast<const std::size_t*>(extra[1]));
  }
  if (size != kernel.parameter_bytes) {
    violate(invalid_value, {"'", kernel.name, "' takes ", kernel.parameter_bytes,
                            " bytes of parameters, not ", size});
  }
  if (size == 0) return {};
  return {&required(buffer), buffer + size};
}

std::vector<std::byte> gather(const Kernel& kernel, void** parameters, void** extra) {
  if (parameters != nullptr && extra != nullptr)
    violate(invalid_value, {"both kernelParams and extra are given"});
  if (extra != nullptr) return from_buffer(kernel, extra);
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  for (const Extent& parameter : kernel.parameters) {
    const auto* const value = static_cast<const std::byte*>(required(parameters));
    std::memcpy(bytes.data() + parameter.offset, &required(value), parameter.size);
    ++parameters;
  }
  return bytes;
}

// The allocations that the parameters point into.
std::vector<u64> allocations_in(const std::vector<std::byte>& parameters,
                                const DeviceMemory& memory) {
  std::vector<u64> addresses;
  for (std::size_t offset = 0; offset + sizeof(u64) <= parameters.size(); offset += sizeof(u64)) {
    u64 word = 0;
    std::memcpy(&word, &parameters[offset], sizeof word);
    const Allocation* const found = memory.find(word);
    if (found != nullptr && found->holds(word, 1)) addresses.push_back(found->address);
  }
  return addresses;
}

void run(Driver& driver, Launch& launch, bool in_graph) {
  if (!driver.is_measuring) return execute(launch, driver.memory, nullptr);
  SimCudaLaunch record = {
      .kernel = driver.measured_kernels.insert(launch.kernel->name).first->c_str(),
      .in_graph = in_graph,
      .blocks = static_cast<s64>(volume(launch.grid)),
      .threads_per_block = static_cast<s64>(volume(launch.block)),
      .shared_bytes = launch.kernel->shared_bytes + launch.dynamic_shared_bytes};
  execute(launch, driver.memory, &record);
  driver.measured_launches.push_back(record);
}

Operation operation_for(Driver& driver, const CudaKernelNode& kernel, bool in_graph) {
  const Device& device = driver.current_device();
  const LoadedFunction& loaded = look_up(driver.functions, kernel.function, "function");
  driver.require_current(driver.modules.at(loaded.module).device, "function");
  Launch launch = {loaded.kernel,
                   {kernel.grid[0], kernel.grid[1], kernel.grid[2]},
                   {kernel.block[0], kernel.block[1], kernel.block[2]},
                   kernel.shared_bytes,
                   gather(*loaded.kernel, kernel.parameters, kernel.extra),
                   device.index,
                   device.peers,
                   driver.config.branch_limit,
                   driver.config.finds_global_races};
  check_limits(loaded, launch);
  Operation operation = {.description = text({"kernel '", loaded.kernel->name, "'"}),
                         .uses = allocations_in(launch.parameters, driver.memory)};
  operation.uses.push_back(reinterpret_cast<u64>(loaded.module));
  operation.run = [&driver, in_graph, launch = std::move(launch)]() mutable {
    run(driver, launch, in_graph);
  };
  operation.count = [index = device.index](SimCudaCounters& totals) {
    ++totals.launches;
    ++totals.launches_on[index];
  };
  return operation;
}

}  // namespace

int cuFuncGetAttribute(int* value, int attribute, CUfunction function) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const LoadedFunction& loaded = look_up(driver.functions, function, "function");
    const Module& module = driver.modules.at(loaded.module);
    const Kernel& kernel = *loaded.kernel;
    u64 constant_bytes = 0;
    for (const auto& [name, variable] : module.program.variables) {
      if (variable.origin == Origin::module_constant) constant_bytes += variable.size;
    }
    const u64 attributes[] = {most_threads(kernel),
                              kernel.shared_bytes,
                              constant_bytes,
                              kernel.local_bytes,
                              registers_of(kernel),
                              static_cast<u64>(module.program.target_sm),
                              static_cast<u64>(driver.device(module.device).sm),
                              0,
                              loaded.most_dynamic_shared_bytes};
    if (attribute < 0 || attribute >= std::ssize(attributes)) {
      violate(invalid_value, {"function attribute ", attribute, " is not simulated"});
    }
    required(value) = static_cast<int>(attributes[attribute]);
  });
}

int cuFuncSetAttribute(CUfunction function, int attribute, int value) {
  return call(__func__, Call::work, [&](Driver& driver) {
    LoadedFunction& loaded = look_up(driver.functions, function, "function");
    constexpr int carveout_hint = 9;
    if (attribute == carveout_hint) return;
    if (attribute != max_dynamic_shared_attribute) {
      violate(invalid_value, {"function attribute ", attribute, " cannot be set"});
    }
    const Device& device = driver.device(driver.modules.at(loaded.module).device);
    const int room = device.most_shared_bytes() - static_cast<int>(loaded.kernel->shared_bytes);
    if (value < 0 || value > room) {
      violate(invalid_value, {value, " bytes of dynamic shared memory exceed the ", room,
                              " that the device has left"});
    }
    loaded.most_dynamic_shared_bytes = value;
  });
}

int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void** parameters, void** extra) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const Device& device = driver.current_device();
    const auto queue = driver.stream(stream);
    const CudaKernelNode kernel = {
        function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, parameters,
        extra};
    Operation operation = operation_for(driver, kernel, driver.captures.of(*queue) != nullptr);
    if (queue->device != device.index) {
      violate(invalid_handle, {"the stream is on device ", queue->device,
                               ", and the function on device ", device.index});
    }
    driver.submit(queue, std::move(operation));
  });
}

int cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                         std::size_t after_count, const CudaKernelNode* kernel) {
  return call(__func__, Call::work, [&](Driver& driver) {
    Graph& whole = look_up(driver.graphs, graph, "graph");
    driver.require_current(whole.device, "graph");
    Graph::Node added = {operation_for(driver, required(kernel), true)};
    for (CUgraphNode earlier : std::span(after, after_count)) {
      const auto found = std::ranges::find(whole.nodes, earlier, &Graph::Node::handle);
      if (found == whole.nodes.end()) violate(invalid_value, {"a dependency is not in the graph"});
      added.after.push_back(found - whole.nodes.begin());
    }
    added.handle = required(node) = new_handle<CUgraphNode>();
    whole.nodes.push_back(std::move(added));
  });
}
