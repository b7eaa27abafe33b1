// Primary contexts, and each thread's stack of them.
#include "tests/sim/driver/driver.h"

using namespace sim;

int cuDevicePrimaryCtxRetain(CUcontext* context, int device) {
  return call(__func__, Call::work, [&](Driver& driver) {
    Device& retained = driver.device(device);
    required(context) = retained.context;
    if (!retained.null_stream)
      retained.null_stream = driver.scheduler.add_stream(device, StreamKind::null);
    ++retained.retains;
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return call(__func__, Call::release, [&](Driver& driver) {
    Device& released = driver.device(device);
    if (released.retains == 0) violate(invalid_context, {"the context is not retained"});
    if (--released.retains == 0) driver.destroy_context(released);
  });
}

int cuDevicePrimaryCtxReset_v2(int device) {
  return call(__func__, Call::release,
              [&](Driver& driver) { driver.destroy_context(driver.device(device)); });
}

int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags) {
  return call(__func__, Call::query, [&](Driver& driver) {
    driver.device(device);
    if (flags > 0xFF) violate(invalid_value, {"unknown flags ", Piece::hex(flags)});
  });
}

int cuCtxPushCurrent_v2(CUcontext context) {
  return call(__func__, Call::query, [&](Driver& driver) {
    driver.context_stack().push_back(driver.device_of(context).context);
  });
}

int cuCtxPopCurrent_v2(CUcontext* context) {
  return call(__func__, Call::pop, [&](Driver& driver) {
    std::vector<CUcontext>& stack = driver.context_stack();
    if (stack.empty()) violate(invalid_context, {"this thread has no current context"});
    if (context != nullptr) *context = stack.back();
    stack.pop_back();
  });
}

int cuCtxSetCurrent(CUcontext context) {
  return call(__func__, Call::query, [&](Driver& driver) {
    if (context != nullptr) driver.device_of(context);
    std::vector<CUcontext>& stack = driver.context_stack();
    if (!stack.empty()) stack.pop_back();
    if (context != nullptr) stack.push_back(context);
  });
}

int cuCtxGetCurrent(CUcontext* context) {
  return call(__func__, Call::query, [&](Driver& driver) {
    required(context) = driver.context_stack().empty() ? nullptr : driver.context_stack().back();
  });
}

int cuCtxGetDevice(int* device) {
  return call(__func__, Call::query,
              [&](Driver& driver) { required(device) = driver.current_device().index; });
}

int cuCtxSynchronize() {
  return call(__func__, Call::wait, [&](Driver& driver) {
    const int device = driver.current_device().index;
    driver.captures.check_wait_for_device(device);
    driver.scheduler.finish_all_on(device);
  });
}

int cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call(__func__, Call::work, [&](Driver& driver) {
    Device& current = driver.current_device();
    const int other = driver.device_of(peer).index;
    if (flags != 0) violate(invalid_value, {"the flags must be 0"});
    if (other == current.index) violate(invalid_device, {"a device is not its own peer"});
    if (!driver.config.peer_access) decline(peer_access_unsupported);
    if ((current.peers >> other & 1) != 0) decline(peer_access_already_enabled);
    current.peers |= 1U << other;
  });
}
