// Whatever the driver does, the answer is right.
#include <atomic>
#include <set>
#include <thread>

#include "ir/analysis/queries.h"
#include "runtime/cuda/caller_memory.h"
#include "runtime/fusions.h"
#include "tests/cuda/trial.h"

namespace brz::testing {
namespace {

/// Puts `statements` before each `ret` of the kernels of the fusions that have `op`.
void append_to(Op op, Executable& executable, const std::string& statements) {
  std::set<int> kernels;
  for_each_node(executable.graph->body, [&](const Node& node) {
    if (!is_gpu_fusion(node)) return;
    for_each_node(node.regions.front(), [&](const Node& inner) {
      if (inner.op != op) return;
      for (const DeviceVariant& variant : executable.calls.at(&node).variants) {
        for (const DeviceLaunch& launch : variant.launches) kernels.insert(launch.kernel);
      }
    });
  });
  for (const int kernel : kernels) {
    std::string& ptx = executable.device_kernels.at(kernel).ptx;
    for (size_t end = ptx.size(); (end = ptx.rfind("ret;", end - 1)) != std::string::npos;)
      ptx.insert(end, statements + "\n");
  }
}

TEST_CASE("each driver call fails in turn", "[sim]") {
  const bool two_gpus = GENERATE(false, true);
  const char* const devices = two_gpus ? "80,90" : "80";
  Trial trial(two_gpus ? kTour : kLayer, TestGpus(devices).compile_options());
  for (const int code : {kInvalidValue, kOutOfMemory, kIllegalAddress}) {
    int64_t warned = 0;
    for (int64_t nth = 1;; ++nth) {
      INFO("call " << nth << " fails with " << code << " on " << devices);
      const TestGpus gpus(devices);
      gpus.fail_call(nullptr, nth, code);
      trial.load();
      REQUIRE_THAT(trial.error_of_run(rows(3)), Catch::Matchers::Equals(""));
      const bool fell_back = trial.placement().find("interpreted") != std::string::npos;
      REQUIRE(trial.warnings().size() == (fell_back ? 1 : 0));
      REQUIRE_THAT(trial.error_of_run(rows(2)), Catch::Matchers::Equals(""));
      REQUIRE(trial.warnings().size() <= 1);
      for (const std::string& warning : trial.warnings()) {
        CHECK_THAT(warning, mentions(fmt::format("({})", code)));
        ++warned;
      }
      gpus.fail_call(nullptr, 0, 0);
      trial.unload();
      REQUIRE_THAT(gpus.last_violation(), Catch::Matchers::Equals(""));
      REQUIRE_THAT(gpus.leaks(), Catch::Matchers::Equals(""));
      if (gpus.counters().injected_failures == 0) break;
    }
    CHECK(warned > 30);
  }
}

TEST_CASE("each driver call of runs that record, capture and replay fails in turn", "[sim]") {
  const int code = GENERATE(kInvalidValue, kOutOfMemory, kIllegalAddress);
  Trial trial(kNetwork, TestGpus().compile_options());
  for (int64_t nth = 1;; ++nth) {
    INFO("call " << nth << " fails with " << code);
    const TestGpus gpus(SimCudaConfig{.quiet = true});
    trial.load();
    REQUIRE(trial.error_of_run(rows(2)).empty());
    gpus.fail_call(nullptr, nth, code);
    for (int run = 0; run < 3; ++run) {
      Random random(run);
      REQUIRE_THAT(trial.error_of_run({random_tensor(random, DType::f32, {2, 4})}),
                   Catch::Matchers::Equals(""));
    }
    gpus.fail_call(nullptr, 0, 0);
    REQUIRE(trial.warnings().size() <= 1);
    for (const std::string& warning : trial.warnings())
      CHECK_THAT(warning, mentions(fmt::format("({})", code)));
    if (code != kIllegalAddress) {
      const Cost cost = cost_of(gpus, [&] { CHECK(trial.error_of_run(rows(2)).empty()); });
      CHECK(cost.graph_launches == 1);
    }
    trial.unload();
    REQUIRE_THAT(gpus.last_violation(), Catch::Matchers::Equals(""));
    REQUIRE_THAT(gpus.leaks(), Catch::Matchers::Equals(""));
    if (gpus.counters().injected_failures > 0) continue;
    CHECK(gpus.calls_of("cuGraphLaunch") >= 3);
    break;
  }
}

TEST_CASE("a failed call of a replay changes neither a variable nor an input on the GPU", "[sim]") {
  Trial trial(R"((%x: f32[n, 4], %old: f32[n, 4] variable("v")) {
    %w = constant([[0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]) : f32[4, 4]
    %sum = add(%x, %old)
    %a = dot(%sum, %w)
    %b = dot(%a, %w)
    %new = dot(%b, %w)
    return %a, %new variable("v")
  })",
              TestGpus().compile_options());
  for (int64_t nth = 1;; ++nth) {
    INFO("call " << nth);
    const TestGpus gpus;
    trial.load();
    std::vector<Tensor> inputs = {{}, cuda::try_copy_to_gpu(rows(2)[0], 0).value()};
    // The input is at a new address in each run, so it comes to be relayed.
    std::vector<Tensor> places(6);
    for (Tensor& place : places) place = on_gpu(rows(2)[0]);
    for (size_t run = 0; run < places.size(); ++run) {
      inputs[0] = places[run];
      const std::vector<Tensor> before = cuda::on_host(inputs);
      if (run == 3) gpus.fail_call(nullptr, nth, kInvalidValue);
      const std::vector<Tensor> results = trial.executor().run(inputs, {}, {}, 0);
      gpus.fail_call(nullptr, 0, 0);
      REQUIRE_THAT(trial.error_of(results, before), Catch::Matchers::Equals(""));
      REQUIRE(cuda::on_host(inputs) == before);
      inputs[1] = results[1];
    }
    inputs = places = {};
    trial.unload();
    REQUIRE_THAT(gpus.last_violation(), Catch::Matchers::Equals(""));
    REQUIRE_THAT(gpus.leaks(), Catch::Matchers::Equals(""));
    if (gpus.counters().injected_failures > 0) continue;
    CHECK(gpus.calls_of("cuMemcpyDtoDAsync") > 0);
    break;
  }
}

TEST_CASE("a fault in a graph is blamed on no kernel", "[sim]") {
  const TestGpus gpus;
  Trial trial(kNetwork, gpus.compile_options());
  trial.load();
  gpus.fail_call("cuStreamSynchronize", 3, kIllegalAddress);
  for (int run = 0; run < 4; ++run) CHECK(trial.error_of_run(rows(2)).empty());
  REQUIRE(trial.warnings().size() == 1);
  CHECK_THAT(trial.warnings()[0], mentions("replaying a graph") && !mentions("kernel '"));
}

TEST_CASE("with fallback off, a failed call is an error", "[sim]") {
  const TestGpus gpus;
  Trial trial(kLayer, gpus.compile_options());
  gpus.fail_call("cuModuleLoadDataEx", 1, 218);
  CHECK_THROWS_WITH(trial.load(kNoFallback),
                    mentions("INVALID_PTX") && mentions("fallback is off"));
  CHECK(gpus.leaks().empty());

  trial.load(kNoFallback);
  gpus.fail_call("cuLaunchKernel", 1, 701);
  CHECK_THROWS_WITH(trial.executor().run(rows(2)),
                    mentions("'product'") && mentions("(701)") && mentions("fallback is off"));
  CHECK(trial.error_of_run(rows(2)).empty());
}

TEST_CASE("code for a GPU runs where there is none", "[sim]") {
  Trial trial(kTour, TestGpus("80,90").compile_options());
  const auto [config, cause] = GENERATE(table<SimCudaConfig, std::string>({
      {{.init_result = 34}, "stub"},
      {{.init_result = 803}, "(803)"},
      {{.devices = ""}, "finds no GPU"},
      {{.devices = "80"}, "there is no cuda:1"},
      {{.devices = "61,70"}, "compute capability 6.1"},
      {{.devices = "80,90", .driver_version = 10020}, "too old"},
  }));
  const TestGpus gpus(config);
  trial.load();
  CHECK(trial.error_of_run(rows(3)).empty());
  CHECK(trial.placement() == "cpu compiled, cpu interpreted");
  REQUIRE(trial.warnings().size() == 1);
  CHECK_THAT(trial.warnings()[0], mentions(cause));
  CHECK(gpus.leaks().empty());
  CHECK_THROWS_WITH(trial.load(kNoFallback), mentions(cause));
}

TEST_CASE("when every kernel is refused, nothing is copied to the GPU", "[sim]") {
  Trial trial(kLayer, TestGpus("90").compile_options());
  const TestGpus gpus(SimCudaConfig{.devices = "80", .driver_version = 11000, .quiet = true});
  trial.load();
  CHECK(trial.error_of_run(rows(3)).empty());
  CHECK(trial.placement() == "cpu interpreted");
  REQUIRE(trial.warnings().size() == 1);
  CHECK_THAT(trial.warnings()[0], mentions("cuModuleLoadDataEx"));
  CHECK(gpus.counters().bytes_to_device == 0);
}

TEST_CASE("a refused kernel is interpreted between copies, and the driver's log is shown") {
  const TestGpus gpus(SimCudaConfig{.quiet = true});
  Trial trial(kLayer, gpus.compile_options());
  append_to(Op::dot, trial.executable(), "frobnicate;");
  trial.load();
  for (const int64_t count : {3, 0, 40}) CHECK(trial.error_of_run(rows(count)).empty());
  CHECK(trial.placement() == "cpu interpreted, cuda:0 compiled");
  REQUIRE(trial.warnings().size() == 1);
  CHECK_THAT(trial.warnings()[0],
             mentions("'product'") && mentions("INVALID_PTX") && mentions("frobnicate"));
  for (const ClusterReport& cluster : trial.executor().report()) {
    if (cluster.compiled) continue;
    CHECK_THAT(*cluster.reason, mentions("frobnicate"));
    CHECK_THAT(join(cluster.ops), mentions("dot") && !mentions("reduce"));
  }
}

TEST_CASE("an injected fault hits each device kernel in turn") {
  const TestGpus gpus("80,90");
  Trial trial(kTour, gpus.compile_options());
  for (int kernel = 0; kernel < std::ssize(trial.executable().device_kernels); ++kernel) {
    trial.load({.threads = 2, .fault = {InjectedFault::Stage::load, kernel}});
    CHECK(trial.error_of_run(rows(3)).empty());
    CHECK_THAT(trial.placement(), mentions("cpu interpreted") && mentions("cuda:"));
    REQUIRE(trial.warnings().size() == 1);
    CHECK_THAT(trial.warnings()[0], mentions(trial.executable().device_kernels[kernel].name));
  }
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("out of memory frees the pool, and then leaves the one call to the host", "[sim]") {
  const TestGpus gpus(SimCudaConfig{.memory_per_device = 300 << 10});
  Trial trial("(%x: f32[n, 4]) { %y = neg(%x) return %y }", gpus.compile_options());
  trial.load();
  // Two blocks of 64 KiB, and then two of 128 KiB.
  CHECK(trial.error_of_run(rows(4096)).empty());
  CHECK(trial.error_of_run(rows(8192)).empty());
  CHECK(trial.warnings().empty());

  for (int run = 0; run < 2; ++run) CHECK(trial.error_of_run(rows(16384)).empty());
  CHECK(trial.placement() == "cpu interpreted");
  CHECK(gpus.counters().live_bytes == 0);
  REQUIRE(trial.warnings().size() == 1);
  CHECK_THAT(trial.warnings()[0], mentions("cuda:0 is out of memory") && mentions("f32[16384, 4]"));

  CHECK(trial.error_of_run(rows(5)).empty());
  CHECK(trial.placement() == "cuda:0 compiled");
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("a fault is blamed on its kernel, and no session uses that GPU again", "[sim]") {
  const TestGpus gpus(SimCudaConfig{.quiet = true});
  Trial bystander(kLayer, gpus.compile_options());
  bystander.load();
  Trial culprit(kLayer, gpus.compile_options());
  const auto [op, guilty, innocent] = GENERATE(table<Op, std::string, std::string>(
      {{Op::dot, "'product'", "'totals'"}, {Op::reduce, "'totals'", "'product'"}}));
  append_to(op, culprit.executable(), "trap;");
  culprit.load();
  CHECK(culprit.error_of_run(rows(3)).empty());
  REQUIRE(culprit.warnings().size() == 1);
  CHECK_THAT(culprit.warnings()[0], mentions(guilty) && !mentions(innocent));
  CHECK(culprit.placement() == "cpu interpreted");

  const int64_t calls = gpus.counters().calls;
  CHECK(culprit.error_of_run(rows(4)).empty());
  CHECK(bystander.error_of_run(rows(4)).empty());
  // All but the release of the context.
  CHECK(gpus.counters().calls - calls <= 1);
  CHECK(gpus.leaks().empty());
  REQUIRE(bystander.warnings().size() == 1);
  CHECK_THAT(bystander.warnings()[0], mentions("cuda:0 is out of use"));
  bystander.load();
  CHECK(bystander.placement() == "cpu interpreted");
  CHECK(gpus.counters().calls - calls <= 1);
}

TEST_CASE("the loss of a GPU is told even after a passing failure", "[sim]") {
  const TestGpus gpus;
  Trial trial(kLayer, gpus.compile_options());
  trial.load();
  for (const int code : {kInvalidValue, kInvalidValue, kIllegalAddress}) {
    gpus.fail_call("cuLaunchKernel", 1, code);
    CHECK(trial.error_of_run(rows(3)).empty());
  }
  REQUIRE(trial.warnings().size() == 2);
  CHECK_THAT(trial.warnings()[1], mentions("ILLEGAL_ADDRESS") && mentions("from now on"));
}

TEST_CASE("a fault while threads run gives one warning", "[sim]") {
  const TestGpus gpus("80,90");
  Trial trial(kTour, gpus.compile_options());
  trial.load({.threads = 2});
  gpus.fail_call("cuLaunchKernel", 25, kIllegalAddress);
  std::atomic<int> right = 0;
  const auto work = [&] {
    for (int run = 1; run <= 10; ++run) right += trial.error_of_run(rows(run)).empty() ? 1 : 0;
  };
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  CHECK(right == 40);
  CHECK(trial.warnings().size() == 1);
  CHECK(gpus.last_violation().empty());
  CHECK(gpus.leaks().empty());
}

}  // namespace
}  // namespace brz::testing
