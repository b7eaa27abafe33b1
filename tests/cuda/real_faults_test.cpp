// Faults and a lack of memory that come from the GPU itself, so that a real one can show them too.
// A fault ends a process's use of a real GPU, so there each test tagged [fault] needs its own.
#include <dlfcn.h>

#include "tests/cuda/trial.h"

namespace brz::testing {
namespace {

constexpr const char* kNegation = "(%x: f32[n, 4]) { %y = neg(%x) return %y }";

void end_kernels_with(const std::string& statements, Trial& trial) {
  for (DeviceImage& kernel : trial.executable().device_kernels)
    kernel.ptx.insert(kernel.ptx.rfind("ret;"), statements + "\n");
}

void check_host_takes_over(const std::string& statements, const std::string& error) {
  const TestGpus gpus(SimCudaConfig{.quiet = true});
  Trial bystander(kLayer, gpus.compile_options());
  bystander.load();
  CHECK(bystander.error_of_run(rows(3)).empty());
  REQUIRE(bystander.placement() == "cuda:0 compiled");

  Trial culprit(kNegation, gpus.compile_options());
  end_kernels_with(statements, culprit);
  culprit.load();
  for (const int64_t count : {3, 4}) CHECK(culprit.error_of_run(rows(count)).empty());
  CHECK(culprit.placement() == "cpu interpreted");
  REQUIRE(culprit.warnings().size() == 1);
  CHECK_THAT(culprit.warnings()[0], mentions(error) && mentions("from now on") && mentions("'y'"));

  CHECK(bystander.error_of_run(rows(4)).empty());
  REQUIRE(bystander.warnings().size() == 1);
  CHECK_THAT(bystander.warnings()[0], mentions("cuda:0 is out of use"));
}

TEST_CASE("a trap is blamed on its kernel, and the host takes over", "[fault]") {
  // NVIDIA does not say which code a trap gives.
  check_host_takes_over("trap;", "CUDA_ERROR_");
}

TEST_CASE("a bad address is blamed on its kernel, and the host takes over", "[fault]") {
  check_host_takes_over("{ .reg .b64 %bad; mov.b64 %bad, 256; st.global.b64 [%bad], %bad; }",
                        "ILLEGAL_ADDRESS");
}

TEST_CASE("with fallback off, a kernel's fault is an error", "[fault]") {
  const TestGpus gpus(SimCudaConfig{.quiet = true});
  Trial trial(kNegation, gpus.compile_options());
  end_kernels_with("trap;", trial);
  trial.load(kNoFallback);
  CHECK_THROWS_WITH(trial.error_of_run(rows(3)), mentions("CUDA_ERROR_"));
}

/// Holds nearly all free memory of the first GPU, as another library in the process might.
class Hoard {
 public:
  Hoard() {
    void* context = nullptr;
    REQUIRE(call("cuDevicePrimaryCtxRetain", &context, 0) == 0);
    REQUIRE(call("cuCtxPushCurrent_v2", context) == 0);
    size_t free = 0;
    size_t total = 0;
    REQUIRE(call("cuMemGetInfo_v2", &free, &total) == 0);
    for (size_t bytes = free / 2; bytes >= kLeastBytes; bytes /= 2) {
      for (uint64_t block = 0; call("cuMemAlloc_v2", &block, bytes) == 0;) blocks_.push_back(block);
    }
  }
  Hoard(const Hoard&) = delete;
  Hoard& operator=(const Hoard&) = delete;

  ~Hoard() {
    for (const uint64_t block : blocks_) call("cuMemFree_v2", block);
    void* context = nullptr;
    call("cuCtxPopCurrent_v2", &context);
    call("cuDevicePrimaryCtxRelease_v2", 0);
  }

  /// Less than twice this stays free.
  static constexpr size_t kLeastBytes = 1 << 20;

 private:
  template <class... Arguments>
  int call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, function))(arguments...);
  }

  void* driver_ = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  std::vector<uint64_t> blocks_;
};

TEST_CASE("while a GPU's memory is exhausted the host computes, and then the GPU again",
          "[memory]") {
  const TestGpus gpus(SimCudaConfig{.memory_per_device = 32 << 20});
  Trial trial(kNegation, gpus.compile_options());
  trial.load();
  CHECK(trial.error_of_run(rows(3)).empty());
  const std::vector<Tensor> large = rows(Hoard::kLeastBytes / 4);
  {
    const Hoard hoard;
    CHECK(trial.error_of_run(large).empty());
    CHECK(trial.placement() == "cpu interpreted");
    REQUIRE(trial.warnings().size() == 1);
    CHECK_THAT(trial.warnings()[0], mentions("cuda:0 is out of memory"));
  }
  CHECK(trial.error_of_run(large).empty());
  CHECK(trial.placement() == "cuda:0 compiled");
}

}  // namespace
}  // namespace brz::testing
