// The driver's state, and the gate through which every call passes.
#pragma once

#include <chrono>
#include <optional>
#include <set>

#include "tests/sim/control.h"
#include "tests/sim/driver/api.h"
#include "tests/sim/driver/capture.h"
#include "tests/sim/error.h"
#include "tests/sim/ptx/module.h"

namespace sim {

// A device and its primary context.
struct Device {
  int index;
  int sm;
  CUcontext context;
  int retains = 0;
  u32 peers = 0;
  std::shared_ptr<Stream> null_stream;

  int most_shared_bytes() const;  // for a block that opts in
};

struct Module {
  int device;
  Program program;
  std::map<std::string, CUfunction> functions;
};

struct LoadedFunction {
  CUmodule module;
  std::shared_ptr<const Kernel> kernel;
  u32 most_dynamic_shared_bytes;
};

struct Event {
  int device;
  bool is_timed;
  Point point;  // with no stream until it is recorded
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
  std::optional<CapturedPoint> captured;
};

struct ExecutableGraph : Graph {
  Point last_launch;
};

struct PlannedFailure {
  std::string function;  // empty for any
  std::int64_t calls_left = 0;
  int code = 0;
};

// Handles are numbers that are never used twice, so that a stale one is always noticed.
u64 next_handle_number();

template <class Handle>
Handle new_handle() {
  return reinterpret_cast<Handle>(next_handle_number());
}

template <class Handle, class T>
T& look_up(std::map<Handle, T>& objects, Handle handle, const char* kind) {
  const auto found = objects.find(handle);
  if (found == objects.end())
    violate(invalid_handle, {"the ", kind, " does not exist, or no longer"});
  return found->second;
}

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) violate(invalid_value, {"a pointer is null"});
  return *pointer;
}

struct Driver {
  void reset(const SimCudaConfig& new_config);

  Device& device(int index);
  Device& device_of(CUcontext context);
  std::vector<CUcontext>& context_stack();
  Device& current_device();
  void require_current(int owner, const char* kind);
  std::shared_ptr<Stream> stream(CUstream handle);

  // Queues the operation. If the stream is capturing it becomes a node, and the point is empty.
  Point submit(const std::shared_ptr<Stream>& stream, Operation operation);

  Allocation allocate(int device, u64 size, Origin origin);
  void unload(CUmodule module);
  void destroy_context(Device& device);

  // Calls `release`. If pending work uses the resource, that is also a sticky violation.
  // Graphs that use it can no longer be launched.
  void release_unused(u64 resource, const char* kind, const std::function<void()>& release);

  // From here on all work fails with this code, on every device.
  void set_fault(int code);

  SimCudaConfig config;
  bool is_initialized = false;
  int fault = success;
  std::vector<Device> devices;
  std::map<u64, std::vector<CUcontext>> context_stacks;  // by thread
  DeviceMemory memory;
  Scheduler scheduler;
  std::map<CUmodule, Module> modules;
  std::map<CUfunction, LoadedFunction> functions;
  std::map<CUstream, std::shared_ptr<Stream>> streams;
  std::map<CUevent, Event> events;
  Captures captures;
  std::map<CUgraph, Graph> graphs;
  std::map<CUgraphExec, ExecutableGraph> executable_graphs;

  PlannedFailure planned_failure;
  SimCudaCounters totals;
  std::map<std::string_view, std::int64_t> calls_by_name;
  std::string last_violation;

  bool is_measuring = false;
  std::vector<SimCudaLaunch> measured_launches;
  std::set<std::string> measured_kernels;  // holds the names in those records
};

enum class Call : u8 {
  setup,    // needs no cuInit, and ignores an earlier fault
  query,    // ignores an earlier fault
  pop,      // likewise, and takes effect even when made to fail
  work,     // does nothing after a fault
  release,  // takes effect even after a fault, or when made to fail
  wait = release,
};

// Locks, counts, injects failures, and turns an Error into a result and a message.
int call(const char* name, Call kind, const std::function<void(Driver&)>& body);

// Only locks.
void inspect(const std::function<void(Driver&)>& body);

std::string_view without_version(std::string_view function);

}  // namespace sim
