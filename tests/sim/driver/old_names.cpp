// Names that a real driver exports with an older ABI. Finding one with dlsym is a mistake.
#include "tests/sim/driver/driver.h"

namespace {

int refuse(const char* name) {
  return sim::call(name, sim::Call::setup, [&](sim::Driver&) {
    sim::violate(sim::not_supported, {"this name has the old ABI: use ", name, "_v2"});
  });
}

}  // namespace

#define OLD_NAME(name) \
  extern "C" [[gnu::visibility("default")]] int name() { return refuse(#name); }

OLD_NAME(cuDeviceTotalMem)
OLD_NAME(cuDevicePrimaryCtxRelease)
OLD_NAME(cuDevicePrimaryCtxReset)
OLD_NAME(cuDevicePrimaryCtxSetFlags)
OLD_NAME(cuCtxPushCurrent)
OLD_NAME(cuCtxPopCurrent)
OLD_NAME(cuMemAlloc)
OLD_NAME(cuMemFree)
OLD_NAME(cuMemGetInfo)
OLD_NAME(cuMemAllocHost)
OLD_NAME(cuMemHostRegister)
OLD_NAME(cuMemcpyHtoD)
OLD_NAME(cuMemcpyDtoH)
OLD_NAME(cuMemcpyDtoD)
OLD_NAME(cuMemcpyHtoDAsync)
OLD_NAME(cuMemcpyDtoHAsync)
OLD_NAME(cuMemcpyDtoDAsync)
OLD_NAME(cuMemsetD8)
OLD_NAME(cuMemsetD16)
OLD_NAME(cuMemsetD32)
OLD_NAME(cuStreamDestroy)
OLD_NAME(cuEventDestroy)
OLD_NAME(cuModuleGetGlobal)
OLD_NAME(cuStreamBeginCapture)
