// Runs that succeed, or fail only for a bad input.
#include <atomic>
#include <thread>

#include "tests/cuda/trial.h"

namespace brz::testing {
namespace {

constexpr const char* kLoop = R"((%x: f32[n, 4], %limit: i64[]) {
  %zero = constant(0) : i64[]
  %one = constant(1) : i64[]
  %start = ne(%zero, %limit)
  %count, %last = while(%start, %zero, %x) (%i: i64[], %state: f32[n, 4]) {
    %w = constant([[0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]) : f32[4, 4]
    %turned = dot(%state, %w) on(cuda:0)
    %flipped = neg(%turned) on(cuda:1)
    %next = add(%i, %one)
    %more = ne(%next, %limit)
    yield %more, %next, %flipped
  }
  return %last
})";

TEST_CASE("one load serves all sizes, and the report names the GPU") {
  const TestGpus gpus;
  Trial trial(kLayer, gpus.compile_options());
  trial.load(kNoFallback);
  for (const int64_t count : {3, 0, 1, 300, 3}) CHECK(trial.error_of_run(rows(count)).empty());
  CHECK(trial.placement() == "cuda:0 compiled");
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("values travel between the host and two GPUs") {
  const TestGpus gpus("80,90");
  Trial trial(kTour, gpus.compile_options());
  trial.load(kNoFallback);
  for (const int64_t count : {5, 0, 70}) CHECK(trial.error_of_run(rows(count)).empty());
  if (gpus.count() > 1)
    CHECK(trial.placement() == "cpu compiled, cuda:0 compiled, cuda:1 compiled");
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("a loop spans GPUs, and can be stopped") {
  const TestGpus gpus("80,90");
  Trial trial(kLoop, gpus.compile_options());
  trial.load(kNoFallback);
  const auto inputs = [](int64_t limit) { return std::vector{rows(2)[0], i64({}, {limit})}; };
  for (const int64_t limit : {0, 1, 7}) CHECK(trial.error_of_run(inputs(limit)).empty());
  CHECK_THAT(trial.placement(), mentions("cuda:0 compiled") && !mentions("interpreted"));

  int polls = 0;
  const auto stop_soon = [&] {
    if (++polls == 200) throw Error(ErrorKind::interrupted, "enough");
  };
  CHECK_THROWS_WITH(trial.executor().run(inputs(-1), stop_soon), "enough");
  CHECK(trial.error_of_run(inputs(3)).empty());
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("an index out of range is the interpreter's error, and costs no GPU") {
  const TestGpus gpus("80,90");
  Trial trial(R"((%x: f32[n, 4], %i: i64[k]) {
    %picked = gather(%x, %i, axis = 0) on(cuda:0)
    %sums = reduce(%picked, axes = [1], combine = add) on(cuda:1)
    return %sums
  })",
              gpus.compile_options());
  trial.load({.threads = 1, .fallback = GENERATE(true, false)});
  CHECK_THROWS_WITH(trial.executor().run(std::vector{rows(3)[0], i64({2}, {1, 17})}),
                    mentions("'picked'") && mentions("17"));
  CHECK(trial.error_of_run({rows(3)[0], i64({2}, {1, 2})}).empty());
  CHECK_THAT(trial.placement(), mentions("cuda:0 compiled") && !mentions("interpreted"));
  CHECK(trial.warnings().empty());
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("one integer on a GPU may be read in any way") {
  const TestGpus gpus("80,90");
  Trial trial(R"((%x: i32[n], %k: i32[1], %count: i64[]) {
    %zero = constant(0) : i64[]
    %one = constant(1) : i64[]
    %go = lt(%zero, %count)
    %last, %carried = while(%go, %zero, %k) (%i: i64[], %c: i32[1]) {
      %twice = add(%c, %c) on(cuda:0)
      %next = add(%i, %one)
      %again = lt(%next, %count)
      yield %again, %next, %twice
    }
    %peer = neg(%carried) on(cuda:1)
    %negated = neg(%x) on(cuda:0)
    %first = gather(%x, %zero, axis = 0) on(cuda:0)
    %set = scatter(%k, %first, %zero, axis = 0, combine = add) on(cuda:0)
    return %carried, %peer, %negated, %set, %carried variable("v")
  })",
              gpus.compile_options());
  const int kernels = static_cast<int>(trial.executable().device_kernels.size());
  for (int broken = -1; broken < kernels; ++broken) {
    trial.load(broken < 0 ? kNoFallback
                          : ExecutorOptions{.fault = {InjectedFault::Stage::load, broken}});
    int64_t value = 0;
    for (const int64_t count : {0, 0, 0, 2, 2, 2}) {
      ++value;
      CHECK(trial.error_of_run({i32({1}, {value}), i32({1}, {-value}), i64({}, {count})}).empty());
    }
  }
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("sizes that do not fit are an error before any launch") {
  const TestGpus gpus;
  Trial trial(R"((%x: f32[n, 4]) {
    %head = slice(%x, starts = [0, 0], steps = [1, 1]) : f32[5, 4]
    %y = neg(%head)
    return %y
  })",
              gpus.compile_options());
  trial.load(kNoFallback);
  CHECK_THROWS_WITH(trial.executor().run(rows(2)), mentions("'head'"));
  if (TestGpus::simulated()) CHECK(gpus.launches() == 0);
  CHECK(trial.error_of_run(rows(6)).empty());
  CHECK(trial.placement() == "cuda:0 compiled");
}

TEST_CASE("a watch sees each kernel of each run, timed by the GPU") {
  const TestGpus gpus;
  Trial trial(kNetwork, gpus.compile_options());
  int64_t kernels = 0;
  trial.load({.fallback = false, .watch = [&](const KernelRun& run) {
                if (run.node.op != Op::fusion || !run.node.origin.device.is_gpu()) return;
                ++kernels;
                CHECK(run.seconds > 0);
              }});
  const int64_t at_load = kernels;
  CHECK(trial.error_of_run(rows(3)).empty());
  const int64_t per_run = kernels - at_load;
  CHECK(per_run >= 4);
  for (int run = 0; run < 2; ++run) CHECK(trial.error_of_run(rows(3)).empty());
  CHECK(kernels == at_load + (3 * per_run));
  CHECK(gpus.last_violation().empty());
  trial.unload();
  if (!TestGpus::simulated()) return;
  CHECK(gpus.calls_of("cuEventElapsedTime") == kernels);
  CHECK(gpus.leaks().empty());
}

TEST_CASE("threads share an executor") {
  const TestGpus gpus("80,90");
  const bool loops = GENERATE(false, true);  // the first run then uploads the weights
  Trial trial(loops ? kLoop : kTour, gpus.compile_options());
  trial.load({.threads = 2, .fallback = false});
  std::atomic<int> right = 0;
  const auto work = [&](int thread) {
    for (int run = 0; run < 10; ++run) {
      std::vector<Tensor> inputs = rows(thread + run);
      if (loops) inputs.push_back(i64({}, {2}));
      right += trial.error_of_run(inputs).empty() ? 1 : 0;
    }
  };
  {
    std::vector<std::jthread> threads(4);
    for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, i);
  }
  CHECK(right == 40);
  CHECK(gpus.last_violation().empty());
  trial.unload();
  if (TestGpus::simulated()) CHECK(gpus.leaks().empty());
}

}  // namespace
}  // namespace brz::testing
