#include "tests/test_driver/harness.h"

void reset(SimCudaConfig config) {
  config.quiet = true;
  sim_cuda_reset(&config);
}

SimCudaCounters counters() {
  SimCudaCounters now;
  sim_cuda_counters(&now);
  return now;
}

std::string last_violation() { return sim_cuda_last_violation(); }

CUcontext enter(int device) {
  CUcontext context = nullptr;
  REQUIRE(cuDevicePrimaryCtxRetain(&context, device) == 0);
  REQUIRE(cuCtxSetCurrent(context) == 0);
  return context;
}

CUcontext start(const SimCudaConfig& config) {
  reset(config);
  REQUIRE(cuInit(0) == 0);
  return enter(0);
}

CUdeviceptr allocate(std::size_t size) {
  CUdeviceptr address = 0;
  REQUIRE(cuMemAlloc_v2(&address, size) == 0);
  return address;
}

CUstream new_stream(unsigned flags) {
  CUstream stream = nullptr;
  REQUIRE(cuStreamCreate(&stream, flags) == 0);
  return stream;
}

CUevent new_event(unsigned flags) {
  CUevent event = nullptr;
  REQUIRE(cuEventCreate(&event, flags) == 0);
  return event;
}

std::string Snippet::ptx() const {
  return header + " .address_size 64\n" + globals + "\n.visible .entry k(.param .u64 argument) " +
         directives + R"( {
    .reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<16>, %t, %slot; .reg .b64 %d<16>, %base, %own;
    .shared .align 16 .b8 tile[256];
    ld.param.u64 %base, [argument];
    mov.u32 %t, %tid.x;
    mad.wide.u32 %own, %t, 4, %base;
    mov.u32 %slot, tile;
    mad.lo.u32 %slot, %t, 4, %slot;
    )" + body +
         "\nret;\n}\n";
}

CUmodule load(const std::string& ptx) {
  CUmodule module = nullptr;
  const int result = cuModuleLoadData(&module, ptx.c_str());
  INFO(last_violation());
  REQUIRE(result == 0);
  return module;
}

CUfunction function_in(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  REQUIRE(cuModuleGetFunction(&function, module, name) == 0);
  return function;
}

CUfunction load(const Snippet& snippet) { return function_in(load(snippet.ptx())); }

int launch(CUfunction function, CUdeviceptr argument, unsigned threads, CUstream stream,
           unsigned shared_bytes) {
  void* parameters[] = {&argument};
  return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared_bytes, stream, parameters,
                        nullptr);
}

int launch_grid(CUfunction function, CUdeviceptr argument, unsigned blocks, unsigned threads) {
  void* parameters[] = {&argument};
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, nullptr, parameters, nullptr);
}

Words results_of(Snippet snippet, unsigned threads) {
  snippet.body += "\nst.global.b32 [%own], %r0;";
  const CUdeviceptr results = allocate(4 * threads);
  REQUIRE(launch(load(snippet), results, threads) == 0);
  const int status = cuCtxSynchronize();
  INFO(last_violation());
  REQUIRE(status == 0);
  return download(results, threads);
}
