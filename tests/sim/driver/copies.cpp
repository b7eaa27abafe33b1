// Copies and memsets.
#include <algorithm>
#include <cstring>

#include "tests/sim/driver/driver.h"

using namespace sim;

namespace {

enum class Form : u8 { plain, async };

void require_bytes(std::size_t size) {
  if (size == 0) violate(invalid_value, {"zero bytes, for which the outcome is not documented"});
}

Allocation on_device(const Driver& driver, u64 address, u64 size, const char* action) {
  require_bytes(size);
  if (!DeviceMemory::is_device_address(address)) {
    violate(invalid_value, {action, " at ", Piece::hex(address), ", which is not device memory"});
  }
  return driver.memory.require(address, size, invalid_value, action);
}

// Looked up again when the work runs: the allocation's context may have been destroyed by then.
std::byte* bytes_at(const Driver& driver, u64 address, u64 size) {
  return driver.memory.require(address, size, illegal_address, "pending access").at(address);
}

// The address of the pinned allocation that holds the range, or zero if the range is pageable.
u64 pinned_around(const Driver& driver, const void* data, u64 size) {
  const auto address = reinterpret_cast<u64>(&required(static_cast<const char*>(data)));
  if (DeviceMemory::is_device_address(address)) {
    violate(invalid_value, {Piece::hex(address), " is on a device, not on the host"});
  }
  if (!driver.memory.overlaps_pinned(address, size)) return 0;
  const Allocation* const found = driver.memory.find(address);
  if (found == nullptr || !found->holds(address, size)) {
    violate(invalid_value, {"the host's range is only partly pinned"});
  }
  return found->address;
}

// A graph holds the host's address and nothing else, so it has nowhere to stage pageable memory.
void check_captures(const Driver& driver, const Stream& stream, u64 pinned, Form form) {
  if (form == Form::plain) driver.captures.check_unsafe_call();
  const std::shared_ptr<Capture> capture = driver.captures.of(stream);
  if (!capture || pinned != 0) return;
  capture->invalidate(capture_unsupported, {"a copy with pageable memory cannot be captured"});
}

Operation counted(Operation copy, std::int64_t SimCudaCounters::* counter, u64 size) {
  copy.count = [=](SimCudaCounters& totals) { totals.*counter += size; };
  return copy;
}

int upload(const char* function, u64 to, const void* from, u64 size, CUstream handle, Form form) {
  return call(function, Call::work, [&](Driver& driver) {
    const auto stream = driver.stream(handle);
    const u64 target = on_device(driver, to, size, "write").address;
    const u64 pinned = pinned_around(driver, from, size);
    check_captures(driver, *stream, pinned, form);
    std::vector<std::byte> staged;
    if (pinned == 0)
      staged.assign(static_cast<const std::byte*>(from),
                    static_cast<const std::byte*>(from) + size);
    auto copy = [=, &driver, staged = std::move(staged)] {
      const void* const source =
          pinned == 0 ? staged.data() : bytes_at(driver, reinterpret_cast<u64>(from), size);
      std::memcpy(bytes_at(driver, to, size), source, size);
    };
    const Point done = driver.submit(stream, counted({function, std::move(copy), {target, pinned}},
                                                     &SimCudaCounters::bytes_to_device, size));
    if (pinned != 0 && form == Form::plain) run_until(done);
  });
}

int download(const char* function, void* to, u64 from, u64 size, CUstream handle, Form form) {
  return call(function, Call::work, [&](Driver& driver) {
    const auto stream = driver.stream(handle);
    const u64 source = on_device(driver, from, size, "read").address;
    const u64 pinned = pinned_around(driver, to, size);
    check_captures(driver, *stream, pinned, form);
    const auto copy = [=, &driver] { std::memcpy(to, bytes_at(driver, from, size), size); };
    const Point done = driver.submit(
        stream, counted({function, copy, {source, pinned}}, &SimCudaCounters::bytes_to_host, size));
    if (form == Form::plain) run_until(done);
  });
}

Operation device_copy(Driver& driver, const char* function, u64 to, u64 from, u64 size) {
  const Allocation target = on_device(driver, to, size, "write");
  const Allocation source = on_device(driver, from, size, "read");
  if (to < from + size && from < to + size) violate(invalid_value, {"the ranges overlap"});
  const auto counter = target.device == source.device ? &SimCudaCounters::bytes_within_device
                                                      : &SimCudaCounters::bytes_between_devices;
  const auto copy = [=, &driver] {
    std::memcpy(bytes_at(driver, to, size), bytes_at(driver, from, size), size);
  };
  return counted({function, copy, {target.address, source.address}}, counter, size);
}

int copy_on_device(const char* function, u64 to, u64 from, u64 size, CUstream handle) {
  return call(function, Call::work, [&](Driver& driver) {
    const auto stream = driver.stream(handle);
    driver.submit(stream, device_copy(driver, function, to, from, size));
  });
}

const Device& owner(Driver& driver, u64 address, u64 size, CUcontext context) {
  const Device& device = driver.device_of(context);
  const int actual = on_device(driver, address, size, "peer copy").device;
  if (actual != device.index) {
    violate(invalid_value,
            {"memory of device ", actual, " is given with the context of device ", device.index});
  }
  return device;
}

template <class T>
int fill(const char* function, u64 to, T value, u64 count, CUstream handle) {
  return call(function, Call::work, [&](Driver& driver) {
    const auto stream = driver.stream(handle);
    const u64 size = std::min(count, u64{1} << 60) * sizeof(T);
    const Allocation target = on_device(driver, to, size, "write");
    if (to % sizeof(T) != 0) violate(invalid_value, {Piece::hex(to), " is misaligned"});
    if (target.device != stream->device) {
      violate(invalid_value, {"the memory is on device ", target.device,
                              ", and the stream on device ", stream->device});
    }
    const auto set = [=, &driver] {
      std::fill_n(reinterpret_cast<T*>(bytes_at(driver, to, size)), count, value);
    };
    driver.submit(stream, {function, set, {target.address}});
  });
}

}  // namespace

int cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, std::size_t size) {
  return upload(__func__, to, from, size, nullptr, Form::plain);
}

int cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
  return upload(__func__, to, from, size, stream, Form::async);
}

int cuMemcpyDtoH_v2(void* to, CUdeviceptr from, std::size_t size) {
  return download(__func__, to, from, size, nullptr, Form::plain);
}

int cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
  return download(__func__, to, from, size, stream, Form::async);
}

int cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  return copy_on_device(__func__, to, from, size, nullptr);
}

int cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  return copy_on_device(__func__, to, from, size, stream);
}

int cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                 std::size_t size) {
  const char* const function = __func__;
  return call(function, Call::work, [&](Driver& driver) {
    // It is ordered with the NULL streams of all three contexts.
    const auto stream = driver.stream(nullptr);
    const std::array others = {owner(driver, to, size, to_context).null_stream,
                               owner(driver, from, size, from_context).null_stream};
    Operation copy = device_copy(driver, function, to, from, size);
    for (const auto& other : others) copy.after.push_back(driver.submit(other, {}));
    const Point done = driver.submit(stream, std::move(copy));
    for (const auto& other : others) driver.submit(other, {.after = {done}});
  });
}

int cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, std::size_t size, CUstream stream) {
  const char* const function = __func__;
  return call(function, Call::work, [&](Driver& driver) {
    const auto queue = driver.stream(stream);
    owner(driver, to, size, to_context);
    owner(driver, from, size, from_context);
    driver.submit(queue, device_copy(driver, function, to, from, size));
  });
}

int cuMemsetD8_v2(CUdeviceptr to, unsigned char value, std::size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

int cuMemsetD16_v2(CUdeviceptr to, unsigned short value, std::size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

int cuMemsetD32_v2(CUdeviceptr to, unsigned value, std::size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

int cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

int cuMemsetD16Async(CUdeviceptr to, unsigned short value, std::size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

int cuMemsetD32Async(CUdeviceptr to, unsigned value, std::size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}
