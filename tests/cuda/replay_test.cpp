// Runs whose sizes have come before: what they cost, and that nothing stale is replayed.
#include <algorithm>
#include <atomic>
#include <thread>

#include "ir/analysis/memory_plan.h"
#include "runtime/cuda/caller_memory.h"
#include "tests/cuda/trial.h"
#include "tests/support/random_graph.h"
#include "tests/support/random_placement.h"

namespace brz::testing {
namespace {

using Inputs = std::vector<Tensor>;

/// Its trip count is a size, and its counter picks rows.
constexpr const char* kRecurrence = R"((%x: f32[n, 4]) {
  %zero = constant(0) : i64[]
  %one = constant(1) : i64[]
  %count = sizes(values = [n]) : i64[]
  %go = lt(%zero, %count)
  %start = constant([1, 2, 3, 4]) : f32[4]
  %last, %final = while(%go, %zero, %start) (%i: i64[], %state: f32[4]) {
    %w = constant([[0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]) : f32[4, 4]
    %row = gather(%x, %i, axis = 0)
    %sum = add(%row, %state)
    %turned = dot(%sum, %w)
    %new = tanh(%turned)
    %next = add(%i, %one)
    %again = lt(%next, %count)
    yield %again, %next, %new
  }
  return %final, %last
})";

/// Puts four kernels between `%start` and `%end`.
std::string around_layers(const std::string& before, const std::string& after) {
  return before + R"(
    %w = constant([[0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]) : f32[4, 4]
    %a = dot(%start, %w)
    %b = dot(%a, %w)
    %c = dot(%b, %w)
    %end = dot(%c, %w)
  )" + after +
         "}";
}

Tensor matrix(int64_t count, uint64_t seed) {
  Random random(seed);
  return random_tensor(random, DType::f32, {count, 4});
}

/// Checks several runs with different values, and on the test driver gives the last one's cost.
Cost warm_cost(const TestGpus& gpus, const Trial& trial, const std::function<Inputs(int)>& inputs) {
  const auto check_run = [&](int run) {
    CHECK_THAT(trial.error_of_run(inputs(run)), Catch::Matchers::Equals(""));
  };
  for (int run = 0; run < 4; ++run) check_run(run);
  CHECK(gpus.last_violation().empty());
  return TestGpus::simulated() ? cost_of(gpus, [&] { check_run(4); }) : Cost{};
}

void check_one_graph(const Cost& cost) {
  if (!TestGpus::simulated()) return;
  CHECK(cost.calls == 4);
  CHECK(cost.graph_launches == 1);
  CHECK(cost.waits == 1);
  CHECK(cost.copies == 2);
}

TEST_CASE("a warm run is one upload, one graph, one download and one wait") {
  const TestGpus gpus;
  Trial trial(GENERATE(kNetwork, kRecurrence), gpus.compile_options());
  trial.load(kNoFallback);
  for (const int64_t count : {9, 5, 9})
    check_one_graph(warm_cost(gpus, trial, [&](int run) { return Inputs{matrix(count, run)}; }));
  CHECK_THAT(trial.placement(), mentions("cuda:0 compiled") && !mentions("interpreted"));
}

TEST_CASE("a loop's counter is never uploaded", "[sim]") {
  const TestGpus gpus;
  Trial trial(kRecurrence, gpus.compile_options());
  trial.load(kNoFallback);
  CHECK(trial.error_of_run(rows(1)).empty());
  CHECK(cost_of(gpus, [&] { CHECK(trial.error_of_run(rows(20)).empty()); }).copies == 2);
}

TEST_CASE("what the host computes from sizes is part of the plan") {
  const TestGpus gpus;
  Trial trial(around_layers(R"((%x: f32[n, 4]) {
    %position = iota(axis = 0) : f32[n, 4] on(cpu)
    %wave = sin(%position) on(cpu)
    %shape = sizes(values = [n, 4]) : i64[2]
    %doubled = add(%shape, %shape)
    %start = add(%x, %wave))",
                            "return %end, %doubled"),
              gpus.compile_options());
  trial.load(kNoFallback);
  for (const int64_t count : {3, 8}) {
    const Cost cost = warm_cost(gpus, trial, [&](int run) { return Inputs{matrix(count, run)}; });
    check_one_graph(cost);
    if (TestGpus::simulated()) CHECK(cost.bytes_to_device == matrix(count, 0).bytes());
  }
}

TEST_CASE("what the host computes from values, before and after, is computed in each call") {
  const TestGpus gpus;
  Trial trial(around_layers(R"((%x: f32[n, 4], %k: i64[]) {
    %square = mul(%k, %k)
    %real = cast(%square) : f32[] on(cuda:0)
    %all = broadcast(%real) : f32[n, 4]
    %start = add(%x, %all))",
                            R"(
    %size = abs(%end) on(cpu)
    %zeros = sub(%end, %end) on(cpu)
    %positive = gt(%end, %zeros) on(cpu)
    %where = nonzero(%positive) : i64[2, m] defines(m)
    return %size, %where, %square)"),
              gpus.compile_options());
  trial.load(kNoFallback);
  check_one_graph(
      warm_cost(gpus, trial, [](int run) { return Inputs{matrix(3, run), i64({}, {run % 2})}; }));
}

TEST_CASE("a value that steers the run has a plan of its own") {
  const TestGpus gpus;
  Trial trial(R"((%x: f32[n, 4], %limit: i64[], %flag: bool[]) {
    %zero = constant(0) : i64[]
    %one = constant(1) : i64[]
    %go = lt(%zero, %limit)
    %last, %final = while(%go, %zero, %x) (%i: i64[], %state: f32[n, 4]) {
      %new = if(%flag) {
        %sine = sin(%state)
        yield %sine
      } {
        %cosine = cos(%state)
        yield %cosine
      }
      %next = add(%i, %one)
      %again = lt(%next, %limit)
      yield %again, %next, %new
    }
    return %final
  })",
              gpus.compile_options());
  trial.load(kNoFallback);
  for (int run = 0; run < 18; ++run) {
    const Inputs inputs = {matrix(2, run), i64({}, {run % 3 * 4}), bools({}, {run % 2})};
    CHECK_THAT(trial.error_of_run(inputs), Catch::Matchers::Equals(""));
  }
  if (TestGpus::simulated()) CHECK(gpus.calls_of("cuGraphLaunch") == 8);
}

TEST_CASE("sizes and conditions that come from the GPU are never replayed") {
  const TestGpus gpus;
  Trial trial(around_layers("(%start: f32[n, 4]) {", R"(
    %zeros = sub(%end, %end)
    %positive = gt(%end, %zeros)
    %where = nonzero(%positive) : i64[2, m] defines(m)
    %real = cast(%where) : f32[2, m]
    %total = reduce(%real, axes = [0, 1], combine = add)
    %limit = constant(500) : f32[]
    %go = lt(%total, %limit)
    %sum, %turned = while(%go, %total, %b) (%t: f32[], %state: f32[n, 4]) {
      %seven = constant(7) : f32[]
      %twice = add(%t, %t)
      %more = add(%twice, %seven)
      %sine = sin(%state)
      %again = lt(%more, %limit)
      yield %again, %more, %sine
    }
    %y = add(%turned, %end)
    return %y, %sum, %real)"),
              gpus.compile_options());
  trial.load(kNoFallback);
  for (int run = 0; run < 20; ++run)
    CHECK_THAT(trial.error_of_run({matrix(3, run)}), Catch::Matchers::Equals(""));
  if (TestGpus::simulated()) CHECK(gpus.calls_of("cuGraphLaunch") >= 19);
}

TEST_CASE("an index out of range is found in a replay") {
  const TestGpus gpus;
  Trial trial(around_layers("(%x: f32[n, 4], %i: i64[k]) { %start = gather(%x, %i, axis = 0)",
                            "return %end"),
              gpus.compile_options());
  trial.load(kNoFallback);
  const auto inputs = [](int index) { return Inputs{matrix(5, 0), i64({2}, {0, index})}; };
  check_one_graph(warm_cost(gpus, trial, inputs));
  CHECK_THROWS_WITH(trial.executor().run(inputs(17)), mentions("17"));
  check_one_graph(warm_cost(gpus, trial, inputs));
}

TEST_CASE("sizes that do not come back soon are not captured, and plans are bounded", "[sim]") {
  const TestGpus gpus;
  Trial trial(kRecurrence, gpus.compile_options());
  trial.load(kNoFallback);
  const Cost growing = cost_of(gpus, [&] {
    for (int run = 0; run < 72; ++run) trial.executor().run(rows(4 + (run % 36)));
  });
  CHECK(growing.captures == 0);
  const Cost pairs = cost_of(gpus, [&] {
    for (int run = 0; run < 80; ++run) trial.executor().run(rows(4 + (run / 2)));
  });
  CHECK(pairs.captures > 0);
  CHECK(pairs.captures <= 20);
}

TEST_CASE("plans give way when memory runs out", "[sim]") {
  const TestGpus gpus(SimCudaConfig{.memory_per_device = 300 << 10});
  const char* const text = "(%x: f32[n, 4]) { %y = neg(%x) return %y }";
  Trial first(text, gpus.compile_options());
  Trial second(text, gpus.compile_options());
  first.load(kNoFallback);
  second.load(kNoFallback);
  for (int run = 0; run < 6; ++run)
    CHECK((run < 3 ? first : second).error_of_run(rows(8192)).empty());
  CHECK(first.error_of_run(rows(8192)).empty());
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("inputs and outputs on the GPU may move from call to call", "[sim]") {
  const TestGpus gpus;
  const bool has_graph = GENERATE(true, false);
  const size_t places = GENERATE(1, 2, 12);
  Trial trial(has_graph ? around_layers("(%start: f32[n, 4]) {", "return %end")
                        : "(%x: f32[n, 4]) { %y = neg(%x) return %y }",
              gpus.compile_options());
  trial.load(kNoFallback);
  Inputs inputs;
  Inputs outputs;
  for (size_t i = 0; i < places; ++i) {
    inputs.push_back(on_gpu(matrix(3, i)));
    outputs.push_back(on_gpu(matrix(3, 0)));
  }
  for (size_t run = 0; run < 12; ++run) {
    const Tensor& input = inputs[run % places];
    const Tensor* output = &outputs[run % places];
    cuda::copy_elements(matrix(3, 100 + run), input);
    const Cost cost = cost_of(gpus, [&] { trial.executor().run({&input, 1}, {}, {&output, 1}); });
    CHECK(trial.error_of({*output}, {input}).empty());
    if (run < 4) continue;
    CHECK(cost.calls == 4);
    CHECK(cost.graph_launches == (has_graph ? 1 : 0));
    CHECK(cost.copies == (has_graph && places > 2 ? 2 : 0));
  }
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("results that stay on the GPU cost no copy, and share no memory", "[sim]") {
  const TestGpus gpus;
  Trial trial(around_layers("(%start: f32[n, 4]) {", R"(
    %flat = reshape(%end) : f32[4*n]
    return %flat, %b)"),
              gpus.compile_options());
  trial.load(kNoFallback);
  const Inputs inputs = {on_gpu(matrix(3, 0))};
  std::vector<std::pair<Tensor, std::vector<Tensor>>> held;
  std::vector<Tensor> results;
  for (int run = 0; run < 12; ++run) {
    cuda::copy_elements(matrix(3, run), inputs[0]);
    const Cost cost = cost_of(gpus, [&] { results = trial.executor().run(inputs, {}, {}, 0); });
    CHECK(cuda::callers_gpu(results[0]) == 0);
    CHECK(trial.error_of(results, inputs).empty());
    if (run < 6) CHECK(cost.copies == 0);
    if (run == 5 || run == 11) CHECK(cost.calls <= 6);
    if (run >= 6) held.emplace_back(matrix(3, run), results);
  }
  trial.unload();
  for (const auto& [input, kept] : held) CHECK(trial.error_of(kept, {input}).empty());
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("variables pay no copies, and an old value stays as it is", "[sim]") {
  const TestGpus gpus;
  Trial trial(around_layers(R"((%x: f32[n, 4], %old: f32[n, 4] variable("v")) {
    %start = add(%x, %old))",
                            R"(return %b, %end variable("v"))"),
              gpus.compile_options());
  trial.load(kNoFallback);
  Tensor variable = cuda::try_copy_to_gpu(matrix(3, 0), 0).value();
  Tensor snapshot;
  Tensor contents;
  for (int run = 0; run < 14; ++run) {
    const Inputs inputs = {matrix(3, run), variable};
    std::vector<Tensor> results;
    const Cost cost = cost_of(gpus, [&] { results = trial.executor().run(inputs); });
    CHECK(trial.error_of(results, inputs).empty());
    variable = results[1];
    if (run >= 4 && run <= 8) check_one_graph(cost);
    if (run != 8) continue;
    snapshot = variable;
    contents = cuda::on_host(variable);
  }
  CHECK(cuda::on_host(snapshot) == contents);
  CHECK(gpus.last_violation().empty());
}

TEST_CASE("threads replay side by side") {
  const TestGpus gpus;
  Trial trial(kNetwork, gpus.compile_options());
  trial.load({.threads = 2, .fallback = false});
  std::atomic<int> right = 0;
  const auto work = [&](int thread) {
    for (int run = 0; run < 12; ++run)
      right += trial.error_of_run({matrix(2 + (run % 2), (100 * thread) + run)}).empty() ? 1 : 0;
  };
  {
    std::vector<std::jthread> threads(4);
    for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, i);
  }
  CHECK(right == 48);
  CHECK(gpus.last_violation().empty());
  trial.unload();
  if (!TestGpus::simulated()) return;
  CHECK(gpus.calls_of("cuGraphLaunch") > 0);
  CHECK(gpus.leaks().empty());
}

/// Other values of the same domain.
Tensor rotated(const Tensor& tensor) {
  Tensor copy = tensor.clone();
  if (copy.count() == 0) return copy;
  std::rotate(copy.data(), copy.data() + byte_width(copy.dtype()), copy.data() + copy.bytes());
  return copy;
}

TEST_CASE("random graphs on the host and a GPU replay right") {
  const auto [first, end] = seed_range(12);
  for (uint64_t seed = first; seed < end; ++seed) {
    INFO("seed " << seed);
    const TestGpus gpus;
    const RandomGraph sample = random_graph(seed, {.max_elements = 2000});
    if (seed % 2 == 1) scatter_requests(*sample.graph, seed);
    const Executor executor(compile_copy(*sample.graph, gpus.compile_options()), kNoFallback);
    for (const uint64_t draw : {0, 2}) {
      std::vector<Tensor> inputs = sample.draw_inputs(draw);
      for (int run = 0; run < 6; ++run) {
        const std::vector<Tensor> results = executor.run(inputs, {}, {}, run < 3 ? -1 : 0);
        CHECK_SAME(cuda::on_host(results), interpret(*sample.graph, inputs), sample.tolerances);
        for (Tensor& input : inputs) input = rotated(input);
      }
    }
    CHECK(gpus.last_violation().empty());
  }
}

TEST_CASE("buffers share memory only if they are never in use together") {
  Random random(1);
  std::vector<Lifetime> buffers(200);
  for (int i = 0; i < std::ssize(buffers); ++i)
    buffers[i] = {256 * random.integer(1, 8), i, i + static_cast<int>(random.integer(0, 3))};
  const PackedBuffers plan = pack_buffers(buffers);
  CHECK(plan.bytes <= 5 * 8 * 256);
  for (size_t i = 0; i < buffers.size(); ++i) {
    REQUIRE(plan.offsets[i] + buffers[i].bytes <= plan.bytes);
    for (size_t j = i + 1; j < buffers.size() && buffers[j].first <= buffers[i].last; ++j) {
      REQUIRE((plan.offsets[i] + buffers[i].bytes <= plan.offsets[j] ||
               plan.offsets[j] + buffers[j].bytes <= plan.offsets[i]));
    }
  }
}

}  // namespace
}  // namespace brz::testing
