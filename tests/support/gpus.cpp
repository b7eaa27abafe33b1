#include "tests/support/gpus.h"

#include <cstdlib>

#include <dlfcn.h>

#include "runtime/cuda/driver.h"

namespace brz::testing {
namespace {

/// Once it is loaded, Braze's own dlopen finds it by its name.
void* test_driver() {
  if (!TestGpus::simulated()) fail_internal("this test needs the test driver: tag it [sim]");
  static void* const library = dlopen(BRAZE_TEST_DRIVER, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail_internal("cannot load {}", BRAZE_TEST_DRIVER);
  return library;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CONTROL(name) reinterpret_cast<decltype(name)*>(dlsym(test_driver(), #name))

}  // namespace

TestGpus::TestGpus(const char* capabilities) : TestGpus(SimCudaConfig{.devices = capabilities}) {}

TestGpus::TestGpus(const SimCudaConfig& config) {
  if (simulated()) {
    unsetenv("CUDA_VISIBLE_DEVICES");
    CONTROL(sim_cuda_reset)(&config);
    cuda::Driver::forget();
  } else if (count() == 0) {
    fail_internal("there is no GPU to test: {}", cuda::Driver::shared()->why_unusable(0));
  }
}

bool TestGpus::simulated() {
  const char* real = std::getenv("BRAZE_TEST_REAL_GPU");
  return real == nullptr || std::string_view(real) != "1";
}

int TestGpus::count() const { return static_cast<int>(cuda::Driver::shared()->gpus().size()); }

CompileOptions TestGpus::compile_options() const {
  const auto driver = cuda::Driver::shared();
  CompileOptions options;
  for (const cuda::GpuInfo& gpu : driver->gpus()) {
    options.gpus.push_back({gpu.capability, driver->version(), gpu.processors});
  }
  options.placement.why_no_gpu = driver->why_unusable(count());
  options.placement.warn = [](const std::string&) {};
  return options;
}

int64_t TestGpus::violations() const { return simulated() ? counters().violations : 0; }

std::string TestGpus::last_violation() const {
  return simulated() ? CONTROL(sim_cuda_last_violation)() : "";
}

SimCudaCounters TestGpus::counters() const {
  SimCudaCounters counters;
  CONTROL(sim_cuda_counters)(&counters);
  return counters;
}

int64_t TestGpus::calls_of(const char* function) const {
  return CONTROL(sim_cuda_calls_of)(function);
}

std::vector<SimCudaLaunch> TestGpus::measure(const std::function<void()>& action) const {
  CONTROL(sim_cuda_start_measuring)();
  action();
  std::vector<SimCudaLaunch> launches;
  for (SimCudaLaunch launch; CONTROL(sim_cuda_measured_launch)(std::ssize(launches), &launch);)
    launches.push_back(launch);
  return launches;
}

int64_t TestGpus::bytes_moved_by(const std::function<void()>& action) const {
  int64_t bytes = 0;
  for (const SimCudaLaunch& launch : measure(action)) bytes += launch.global_bytes;
  return bytes;
}

void TestGpus::fail_call(const char* function, int64_t nth, int code) const {
  CONTROL(sim_cuda_fail_call)(function, nth, code);
}

std::string TestGpus::leaks() const {
  const SimCudaCounters now = counters();
  std::string text = now.pushed_contexts == 0 ? "" : "pushed contexts; ";
  if (now.retained_contexts > count()) text += "a context that is retained twice; ";
  // Nothing can be given back to a GPU that is lost.
  for (int gpu = 0; gpu < count(); ++gpu) {
    if (!cuda::Driver::shared()->is_usable(gpu)) return text;
  }
  for (const auto& [count, what] : {std::pair(now.live_allocations, "allocations"),
                                    {now.live_host_allocations, "pinned allocations"},
                                    {now.live_modules, "modules"},
                                    {now.live_streams, "streams"},
                                    {now.live_events, "events"},
                                    {now.live_graphs, "graphs"}}) {
    if (count != 0) text += fmt::format("{} {}; ", count, what);
  }
  return text;
}

}  // namespace brz::testing
