// How little a run asks of the driver.
#include "tests/cuda/trial.h"

namespace brz::testing {
namespace {

TEST_CASE("weights are uploaded at load, and a warm run allocates nothing", "[sim]") {
  const TestGpus gpus;
  Trial trial(kLayer, gpus.compile_options());
  trial.load(kNoFallback);
  const int64_t weights = gpus.counters().bytes_to_device;
  CHECK(weights >= 4 * 3 * 4);
  CHECK(trial.error_of_run(rows(9)).empty());
  CHECK(trial.error_of_run(rows(9)).empty());
  const int64_t uploaded = gpus.counters().bytes_to_device;
  const int64_t allocations = gpus.counters().allocations;
  const int64_t waits = gpus.calls_of("cuStreamSynchronize");

  CHECK(trial.error_of_run(rows(9)).empty());
  CHECK(gpus.counters().bytes_to_device - uploaded == rows(9)[0].bytes());
  CHECK(gpus.counters().allocations == allocations);
  CHECK(gpus.calls_of("cuStreamSynchronize") - waits == 1);
  CHECK(gpus.calls_of("cuStreamCreate") == 1);
  CHECK(gpus.counters().pushed_contexts == 0);
  trial.unload();
  CHECK(gpus.leaks().empty());
}

TEST_CASE("weights inside a branch are uploaded once", "[sim]") {
  const TestGpus gpus;
  Trial trial(R"((%x: f32[n, 4], %flag: bool[]) {
    %y = if(%flag) {
      %w = constant([[1, 2, 3, 4], [-4, 5, 6, 7], [7, -8, 9, 1], [1, 0, -2, 3]]) : f32[4, 4]
      %product = dot(%x, %w)
      yield %product
    } {
      %negated = neg(%x)
      yield %negated
    }
    return %y
  })",
              gpus.compile_options());
  trial.load(kNoFallback);
  const std::vector<Tensor> inputs = {rows(3)[0], bools({}, {1})};
  CHECK(trial.error_of_run(inputs).empty());
  const int64_t uploaded = gpus.counters().bytes_to_device;
  CHECK(trial.error_of_run(inputs).empty());
  CHECK(gpus.counters().bytes_to_device - uploaded == inputs[0].bytes());
  CHECK(gpus.launches() >= 2);
}

TEST_CASE("empty tensors launch, copy and allocate nothing", "[sim]") {
  const TestGpus gpus("80,90");
  Trial trial(kTour, gpus.compile_options());
  trial.load(kNoFallback);
  const int64_t allocations = gpus.counters().allocations;
  const Cost cost = cost_of(gpus, [&] {
    for (int run = 0; run < 3; ++run) CHECK(trial.error_of_run(rows(0)).empty());
  });
  CHECK(cost.kernels + cost.copies + cost.waits == 0);
  CHECK(gpus.counters().allocations == allocations);
}

TEST_CASE("a first run pushes its context once, and waits once for all outputs", "[sim]") {
  const TestGpus gpus;
  Trial trial(kNetwork, gpus.compile_options());
  trial.load(kNoFallback);
  const int64_t pushes = gpus.calls_of("cuCtxPushCurrent");
  CHECK(cost_of(gpus, [&] { CHECK(trial.error_of_run(rows(9)).empty()); }).waits == 1);
  CHECK(gpus.calls_of("cuCtxPushCurrent") - pushes == 1);
}

TEST_CASE("small inputs share one copy", "[sim]") {
  const TestGpus gpus;
  Trial trial(R"((%a: f32[n, 4], %b: f32[n, 4], %c: f32[n, 4]) {
    %sum = add(%a, %b)
    %y = mul(%sum, %c)
    return %y
  })",
              gpus.compile_options());
  trial.load(kNoFallback);
  Random random(1);
  for (int run = 0; run < 3; ++run) {
    std::vector<Tensor> inputs(3);
    for (Tensor& input : inputs) input = random_tensor(random, DType::f32, {7, 4});
    CHECK(cost_of(gpus, [&] { CHECK(trial.error_of_run(inputs).empty()); }).copies == 2);
  }
}

TEST_CASE("large tensors pass through pinned memory in pieces, or around it") {
  const TestGpus gpus;
  Trial trial(R"((%x: f32[n, 4], %i: i64[k]) {
    %y = gather(%x, %i, axis = 0)
    return %y
  })",
              gpus.compile_options());
  trial.load({.threads = 2, .fallback = false});
  constexpr int64_t kRows = 300'001;
  const Tensor indices = i64({5}, {0, 8191, 8192, 1 << 18, kRows - 1});
  for (int run = 0; run < 3; ++run) {
    Random random(run);
    CHECK(trial.error_of_run({random_tensor(random, DType::f32, {kRows, 4}), indices}).empty());
  }
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("one integer reaches its kernel without an upload, where it fits", "[sim]") {
  const TestGpus gpus;
  Trial trial(R"((%x: i64[n, 1], %k: i64[]) {
    %all = broadcast(%k) : i64[n, 1]
    %y = xor(%x, %all)
    return %y
  })",
              gpus.compile_options());
  trial.load(kNoFallback);
  constexpr int64_t kLimit = int64_t{1} << 62;
  int64_t count = 1;
  for (const int64_t value : {int64_t{0}, int64_t{-7}, kLimit - 1, -kLimit, kLimit, -kLimit - 1}) {
    const std::vector<Tensor> inputs = {i64({++count, 1}, {5}), i64({}, {value})};
    const Cost cost = cost_of(gpus, [&] { CHECK(trial.error_of_run(inputs).empty()); });
    CHECK((cost.bytes_to_device == inputs[0].bytes()) == (value >= -kLimit && value < kLimit));
  }
}

TEST_CASE("a copy between GPUs does not go through Braze's host memory", "[sim]") {
  const TestGpus gpus(SimCudaConfig{.devices = "80,90", .peer_access = GENERATE(true, false)});
  Trial trial(kTour, gpus.compile_options());
  trial.load(kNoFallback);
  CHECK(trial.error_of_run(rows(5)).empty());
  CHECK(gpus.counters().bytes_between_devices == 5 * 3 * 4);
  CHECK(gpus.counters().launches_on[0] > 0);
  CHECK(gpus.counters().launches_on[1] > 0);
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("memory that runs have stopped needing is freed", "[sim]") {
  const TestGpus gpus;
  Trial trial("(%x: f32[n, 4]) { %y = neg(%x) return %y }", gpus.compile_options());
  trial.load(kNoFallback);
  CHECK(trial.error_of_run(rows(4096)).empty());
  CHECK(gpus.counters().live_bytes >= 2 * rows(4096)[0].bytes());
  for (int run = 0; run < 70; ++run) trial.executor().run(rows(1));
  CHECK(gpus.counters().live_bytes < rows(4096)[0].bytes());
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("a session's memory goes with it, though another keeps the GPU open", "[sim]") {
  const TestGpus gpus;
  Trial staying("(%x: f32[n, 4]) { %y = neg(%x) return %y }", gpus.compile_options());
  staying.load(kNoFallback);
  const int64_t modules = gpus.counters().live_modules;
  Trial leaving(kLayer, gpus.compile_options());
  leaving.load(kNoFallback);
  CHECK(leaving.error_of_run(rows(9)).empty());
  leaving.unload();
  CHECK(gpus.counters().live_allocations == 0);
  CHECK(gpus.counters().live_modules == modules);
  CHECK(staying.error_of_run(rows(9)).empty());
}

}  // namespace
}  // namespace brz::testing
