#include "tests/sim/driver/driver.h"

#include <atomic>

#include "tests/sim/driver/environment.h"

namespace sim {

int Device::most_shared_bytes() const {
  if (sm < 70) return 48 * 1024;
  if (sm < 80) return (sm == 75 ? 64 : 96) * 1024;
  if (sm == 80 || sm == 87) return 163 * 1024;
  return (sm >= 90 && sm < 120 ? 227 : 99) * 1024;
}

u64 next_handle_number() {
  static std::atomic<u64> last = 0x1000;
  return last += 16;
}

void Driver::reset(const SimCudaConfig& new_config) {
  scheduler.discard_all();
  for (Device& each : devices) destroy_context(each);
  devices.clear();
  context_stacks.clear();
  config = new_config;
  config.devices = nullptr;  // the caller's text need not outlive this call
  for (const int sm : visible_devices(new_config.devices)) {
    devices.push_back({static_cast<int>(devices.size()), sm, new_handle<CUcontext>()});
  }
  is_initialized = false;
  fault = success;
  planned_failure = {};
  totals = {};
  calls_by_name.clear();
  last_violation.clear();
  is_measuring = are_stats_asked_for();
  measured_launches.clear();
  measured_kernels.clear();
}

Device& Driver::device(int index) {
  if (index < 0 || index >= std::ssize(devices))
    violate(invalid_device, {"there is no device ", index});
  return devices[index];
}

Device& Driver::device_of(CUcontext context) {
  for (Device& each : devices) {
    if (each.context != context) continue;
    if (each.null_stream == nullptr) {
      violate(context_is_destroyed, {"the context of device ", each.index, " was destroyed"});
    }
    return each;
  }
  violate(invalid_context, {"the context does not exist"});
}

std::vector<CUcontext>& Driver::context_stack() {
  thread_local const u64 thread = next_handle_number();
  return context_stacks[thread];
}

Device& Driver::current_device() {
  if (context_stack().empty()) violate(invalid_context, {"this thread has no current context"});
  return device_of(context_stack().back());
}

void Driver::require_current(int owner, const char* kind) {
  const int current = current_device().index;
  if (owner == current) return;
  violate(invalid_context, {"the ", kind, " belongs to device ", owner,
                            ", but the current context is that of device ", current});
}

std::shared_ptr<Stream> Driver::stream(CUstream handle) {
  const Device& current = current_device();
  constexpr u64 legacy_stream = 1;
  if (reinterpret_cast<u64>(handle) <= legacy_stream) return current.null_stream;
  return look_up(streams, handle, "stream");
}

Point Driver::submit(const std::shared_ptr<Stream>& stream, Operation operation) {
  if (const std::shared_ptr<Capture> capture = captures.of(*stream)) {
    capture->add(*stream, std::move(operation));
    return {};
  }
  if (stream->kind == StreamKind::null) captures.check_use_of_null_stream(stream->device);
  if (operation.count) operation.count(totals);
  return scheduler.enqueue(stream, std::move(operation));
}

Allocation Driver::allocate(int device, u64 size, Origin origin) {
  captures.check_unsafe_call();
  if (size > config.memory_per_device - memory.bytes_used_on(device)) decline(out_of_memory);
  return memory.allocate(device, size, origin);
}

void Driver::unload(CUmodule module) {
  const Module& unloaded = modules.at(module);
  for (const auto& [name, variable] : unloaded.program.variables) memory.free(variable.address);
  for (const auto& [name, function] : unloaded.functions) functions.erase(function);
  modules.erase(module);
}

void Driver::destroy_context(Device& device) {
  scheduler.finish_all_on(device.index);
  const auto is_here = [&](const auto& entry) { return entry.second.device == device.index; };
  for (auto module = modules.begin(); module != modules.end();) {
    const auto visited = module++;
    if (!is_here(*visited)) continue;
    unload(visited->first);
    ++totals.reclaimed;
  }
  totals.reclaimed += memory.free_all_of(device.index);
  totals.reclaimed += std::erase_if(events, is_here);
  totals.reclaimed += captures.abandon_all_on(device.index);
  totals.reclaimed += std::erase_if(graphs, is_here) + std::erase_if(executable_graphs, is_here);
  totals.reclaimed += std::erase_if(
      streams, [&](const auto& entry) { return entry.second->device == device.index; });
  device.null_stream = nullptr;
  device.peers = 0;
  for (Device& other : devices) other.peers &= ~(1U << device.index);
}

void Driver::release_unused(u64 resource, const char* kind, const std::function<void()>& release) {
  captures.check_unsafe_call();
  const Operation* const user = scheduler.pending_user_of(resource);
  release();
  captures.note_release(resource, kind);
  for (auto& [handle, graph] : graphs) graph.note_release(resource, kind);
  for (auto& [handle, graph] : executable_graphs) graph.note_release(resource, kind);
  if (user == nullptr) return;
  violate(illegal_address, {"the ", kind, " is still used by pending work: ", user->description});
}

void Driver::set_fault(int code) {
  if (fault == success) fault = code;
  scheduler.discard_all();
}

}  // namespace sim
