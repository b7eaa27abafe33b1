// A fresh simulated GPU, and short ways to run PTX on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/sim/control.h"
#include "tests/sim/driver/api.h"
#include "tests/support/catch.h"

using Words = std::vector<std::uint32_t>;

// Resets the driver. Violations stay off stderr.
void reset(SimCudaConfig config = {});
SimCudaCounters counters();
std::string last_violation();

// Retains the device's context and makes it current.
CUcontext enter(int device);

// Resets and initialises the driver, and enters device 0.
CUcontext start(const SimCudaConfig& config = {});

CUdeviceptr allocate(std::size_t size);
CUstream new_stream(unsigned flags = 1);
CUevent new_event(unsigned flags = 0);

template <class T>
CUdeviceptr upload(const std::vector<T>& values) {
  const CUdeviceptr address = allocate(values.size() * sizeof(T));
  REQUIRE(cuMemcpyHtoD_v2(address, values.data(), values.size() * sizeof(T)) == 0);
  return address;
}

template <class T = std::uint32_t>
std::vector<T> download(CUdeviceptr address, std::size_t count) {
  std::vector<T> values(count);
  REQUIRE(cuMemcpyDtoH_v2(values.data(), address, count * sizeof(T)) == 0);
  return values;
}

// A kernel `k` with one pointer parameter. In its body %base is that pointer, %t the thread's
// index and %own the address of word %t. It has the registers %p, %h, %r and %d 0 to 15 of 1, 16,
// 32 and 64 bits, and 256 bytes of shared memory `tile`, whose word %t is at %slot.
struct Snippet {
  std::string body;
  std::string directives;
  std::string globals;
  std::string header = ".version 7.0 .target sm_80";

  std::string ptx() const;
};

CUmodule load(const std::string& ptx);
CUfunction function_in(CUmodule module, const char* name = "k");
CUfunction load(const Snippet& snippet);
int launch(CUfunction function, CUdeviceptr argument, unsigned threads = 1,
           CUstream stream = nullptr, unsigned shared_bytes = 0);
int launch_grid(CUfunction function, CUdeviceptr argument, unsigned blocks, unsigned threads);

// Runs one block, and gives the word that each thread left in %r0.
Words results_of(Snippet snippet, unsigned threads);
