#include <bit>
#include <cmath>
#include <csignal>
#include <thread>

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/test_driver/harness.h"

namespace {

template <class F>
int status_of_child(F body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

int attribute(int number, int device) {
  int value = -1;
  REQUIRE(cuDeviceGetAttribute(&value, number, device) == 0);
  return value;
}

}  // namespace

TEST_CASE("cuInit comes first, and tells what is wrong with the machine") {
  int count = 0;
  reset();
  CHECK(cuDeviceGetCount(&count) == 3);
  reset({.devices = ""});
  CHECK(cuInit(0) == 100);
  reset({.driver_version = 12040, .init_result = 803});
  CHECK(cuInit(0) == 803);
  CHECK(cuDriverGetVersion(&count) == 0);
  CHECK(count == 12040);

  const char* name = "";
  CHECK(cuGetErrorName(700, &name) == 0);
  CHECK(std::string(name) == "CUDA_ERROR_ILLEGAL_ADDRESS");
  reset({.init_result = 34});
  CHECK(cuInit(0) == 34);
  CHECK(cuGetErrorName(34, &name) == 34);
  CHECK(name == nullptr);
}

TEST_CASE("a device has the processors of a typical card, or as many as are asked for") {
  start({.devices = "80,90"});
  CHECK(attribute(16, 0) == 108);
  CHECK(attribute(16, 1) == 132);
  start({.processors = 3});
  CHECK(attribute(16, 0) == 3);
}

TEST_CASE("devices have the configured capabilities") {
  start({.devices = "75,120"});
  int count = 0;
  CHECK(cuDeviceGetCount(&count) == 0);
  CHECK(count == 2);
  CHECK(attribute(75, 0) * 10 + attribute(76, 0) == 75);
  CHECK(attribute(75, 1) * 10 + attribute(76, 1) == 120);
  CHECK(attribute(97, 0) == 64 * 1024);
  CHECK(attribute(97, 1) == 99 * 1024);
  CHECK(cuDeviceGet(&count, 2) == 101);
}

TEST_CASE("a name with the old ABI fails") {
  start();
  const auto old = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "cuMemAlloc"));
  REQUIRE(old != nullptr);
  CHECK(old() == 801);
  CHECK_THAT(last_violation(), mentions("cuMemAlloc_v2"));
}

TEST_CASE("each thread has its own stack of contexts") {
  CUcontext first = start({.devices = "80,80"});
  CUdeviceptr address = 0;
  int result = 0;
  std::thread([&] { result = cuMemAlloc_v2(&address, 4); }).join();
  CHECK(result == 201);

  address = allocate(4);
  CUcontext second = enter(1);
  CHECK(cuMemFree_v2(address) == 201);
  CHECK(cuCtxPushCurrent_v2(first) == 0);
  CHECK(counters().pushed_contexts == 2);
  CHECK(cuMemFree_v2(address) == 0);
  CUcontext popped = nullptr;
  CHECK(cuCtxPopCurrent_v2(nullptr) == 0);
  CHECK(cuCtxPopCurrent_v2(&popped) == 0);
  CHECK(popped == second);
  CHECK(cuCtxPopCurrent_v2(&popped) == 201);
}

TEST_CASE("the last release destroys a context's contents") {
  start();
  enter(0);
  CUdeviceptr address = allocate(4);
  new_stream();
  CHECK(cuDevicePrimaryCtxRelease_v2(0) == 0);
  CHECK(counters().live_allocations == 1);
  CHECK(cuDevicePrimaryCtxRelease_v2(0) == 0);
  CHECK(counters().live_allocations == 0);
  CHECK(counters().reclaimed == 2);
  CHECK(cuMemAlloc_v2(&address, 4) == 709);
  CHECK(cuDevicePrimaryCtxRelease_v2(0) == 201);
}

TEST_CASE("device memory is limited, aligned, poisoned and out of the host's reach") {
  start({.memory_per_device = 1000});
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc_v2(&address, 1001) == 2);
  CHECK(counters().violations == 0);
  CHECK(cuMemAlloc_v2(&address, 0) == 1);
  address = allocate(600);
  CHECK(address % 256 == 0);
  std::size_t free_bytes = 0;
  std::size_t total = 0;
  CHECK(cuMemGetInfo_v2(&free_bytes, &total) == 0);
  CHECK(free_bytes == 400);
  CHECK(std::isnan(download<float>(address, 150).back()));
  CHECK(std::isnan(download<double>(address, 75).back()));
  CHECK(WIFSIGNALED(status_of_child([&] {
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    return *std::bit_cast<volatile int*>(address);
  })));
  CHECK(cuMemFree_v2(address + 4) == 1);
  CHECK(cuMemFree_v2(address) == 0);
  CHECK(cuMemFree_v2(address) == 1);
}

TEST_CASE("copies and memsets check their ranges") {
  start();
  const CUdeviceptr address = allocate(16);
  char host[32] = {};
  CHECK(cuMemcpyHtoD_v2(address, host, 17) == 1);
  CHECK_THAT(last_violation(), mentions("out of range"));
  CHECK(cuMemcpyDtoH_v2(host, address, 0) == 1);
  CHECK(cuMemcpyDtoH_v2(std::bit_cast<void*>(address), address, 4) == 1);
  CHECK(cuMemcpyDtoD_v2(address, address + 4, 8) == 1);
  CHECK(cuMemsetD32_v2(address + 2, 0, 1) == 1);
  CHECK(cuMemsetD32_v2(address, 0, 5) == 1);
  CHECK(cuMemHostRegister_v2(host + 8, 8, 0) == 0);
  CHECK(cuMemcpyHtoD_v2(address, host, 16) == 1);
  CHECK_THAT(last_violation(), mentions("partly pinned"));
  CHECK(cuMemHostUnregister(host + 8) == 0);

  CHECK(cuMemsetD32_v2(address, 7, 4) == 0);
  CHECK(cuMemsetD16_v2(address + 4, 0x102, 2) == 0);
  CHECK(cuMemsetD8_v2(address + 9, 3, 1) == 0);
  CHECK(cuMemcpyDtoD_v2(address + 12, address + 4, 4) == 0);
  CHECK(download(address, 4) == Words{7, 0x1020102, 0x307, 0x1020102});
  CHECK(counters().bytes_within_device == 4);
  CHECK(counters().bytes_to_host == 16);
}

TEST_CASE("a forked child is refused") {
  start();
  CHECK(WEXITSTATUS(status_of_child(cuCtxSynchronize)) == 3);
  CHECK(cuCtxSynchronize() == 0);
}

TEST_CASE("threads may call at once") {
  CUcontext context = start();
  CUfunction count = load(Snippet{"red.global.add.u32 [%base], 1;"});
  const CUdeviceptr total = upload(Words{0});
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      cuCtxPushCurrent_v2(context);
      for (int i = 0; i < 100; ++i) {
        launch(count, total, 10);
        cuCtxSynchronize();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(download(total, 1) == Words{4000});
  CHECK(counters().launches_on[0] == 400);
}

TEST_CASE("a chosen call fails once") {
  start();
  CUdeviceptr address = 0;
  sim_cuda_fail_call(nullptr, 2, 2);
  CHECK(cuMemAlloc_v2(&address, 4) == 0);
  CHECK(cuMemAlloc_v2(&address, 4) == 2);
  CHECK(cuMemAlloc_v2(&address, 4) == 0);
  sim_cuda_fail_call("cuMemFree", 1, 1);
  CHECK(cuCtxSynchronize() == 0);
  CHECK(cuMemFree_v2(address) == 1);
  CHECK(counters().live_allocations == 1);
  CHECK(counters().injected_failures == 2);
  CHECK(counters().violations == 0);
  CHECK(sim_cuda_calls_of("cuMemAlloc") == 3);
}

TEST_CASE("after a sticky failure all work fails, and everything can be released") {
  start();
  CUdeviceptr address = allocate(4);
  CUmodule module = load(Snippet{}.ptx());
  CUstream stream = new_stream();
  CUevent event = new_event();
  CHECK(launch(function_in(module), address, 1, stream) == 0);
  sim_cuda_fail_call(nullptr, 1, 719);
  CHECK(cuEventRecord(event, stream) == 719);
  CHECK(cuMemsetD8_v2(address, 0, 1) == 719);
  CHECK(cuMemFree_v2(address) == 719);
  CHECK(cuModuleUnload(module) == 719);
  CHECK(cuStreamDestroy_v2(stream) == 719);
  CHECK(cuEventDestroy_v2(event) == 719);
  CHECK(cuCtxPopCurrent_v2(nullptr) == 0);
  CHECK(cuDevicePrimaryCtxRelease_v2(0) == 719);
  const SimCudaCounters left = counters();
  CHECK(left.reclaimed + left.retained_contexts + left.pushed_contexts + left.violations == 0);
}
