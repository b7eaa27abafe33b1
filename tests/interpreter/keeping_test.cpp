// What the interpreter keeps between runs, what it frees, and what it hands to compiled code.
#include <array>
#include <map>
#include <mutex>
#include <thread>

#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

/// Records what it is offered, and runs nothing.
struct Recorder : RunContext {
  std::optional<std::vector<Tensor>> run_compiled(const Node& node,
                                                  std::span<const Tensor* const> operands,
                                                  Bindings& /*sizes*/) override {
    const std::scoped_lock lock(mutex);
    std::vector<Tensor>& copies = offers[node.origin.sources.front()].emplace_back();
    for (const Tensor* operand : operands) copies.push_back(*operand);
    return std::nullopt;
  }

  /// Whether the first two runs gave the node the same memory. The copies keep it from being
  /// reused.
  bool was_kept(const std::string& node, size_t operand) {
    return offers.at(node).at(0).at(operand).data() == offers.at(node).at(1).at(operand).data();
  }

  std::mutex mutex;
  std::map<std::string, std::vector<std::vector<Tensor>>> offers;
};

TEST_CASE("what depends on constants alone is kept unless it is large or a fusion") {
  const auto graph = parse(R"((%x: f32[n]) {
    %w = constant([1, 2, 3, 4]) : f32[2, 2]
    %t = transpose(%w, permutation = [1, 0])
    %small = neg(%t)
    %large = broadcast(%w) : f32[5000, 2, 2]
    %symbolic = sizes(values = [n]) : i64[]
    %fused = fusion(%w) (%p: f32[2, 2]) {
      %inside = neg(%p)
      yield %inside
    }
    %user = cluster(%small, %large, %symbolic, %fused)
        (%a: f32[2, 2], %b: f32[5000, 2, 2], %c: i64[], %d: f32[2, 2]) {
      %derived = add(%a, %a)
      %inner = fusion(%derived) (%q: f32[2, 2]) { yield %q }
      yield %inner
    }
    return %user
  })");
  const Interpreter interpreter(*graph);
  Recorder recorder;
  for (int run = 0; run < 2; ++run) {
    CHECK_SAME(interpreter.run(std::vector{f32({1}, {0})}, recorder)[0],
               f32({2, 2}, {-2, -6, -4, -8}));
  }
  CHECK(recorder.was_kept("user", 0));
  CHECK_FALSE(recorder.was_kept("user", 1));
  CHECK_FALSE(recorder.was_kept("user", 2));
  CHECK(recorder.offers["fused"].size() == 2);
  CHECK(recorder.was_kept("inner", 0));
}

TEST_CASE("a cluster marked once runs once, however many threads ask") {
  const auto graph = parse(R"((%x: i64[]) {
    %w = constant([0, 7]) : i64[2]
    %wide = broadcast(%w) : i64[3000, 2]
    %packed = cluster(%wide, once = 1) defines(k) (%p: i64[3000, 2]) {
      %found = nonzero(%p) defines(k)
      yield %found
    }
    %k = sizes(values = [k]) : i64[]
    %y = add(%k, %x)
    return %y
  })");
  const Interpreter interpreter(*graph);
  Recorder recorder;
  if (GENERATE(false, true)) {
    interpreter.prepare(recorder);
    CHECK(recorder.offers["packed"].size() == 1);
  }
  Ints results(4);
  std::vector<std::thread> threads;
  for (int64_t i = 0; i < 4; ++i) {
    threads.emplace_back(
        [&, i] { results[i] = interpreter.run(std::vector{i64({}, {i})}, recorder)[0].int_at(0); });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(results == Ints{3000, 3001, 3002, 3003});
  CHECK(recorder.offers["packed"].size() == 1);
}

TEST_CASE("compiled code gets constants and inputs where they lie, and its region never runs") {
  Graph graph;
  const Tensor weights = misaligned(f32({2}, {1, 2}));
  const Tensor input = misaligned(f32({2}, {3, 4}));
  Node node{Op::cluster, {graph.add_input("x", input.type()), constant(graph, weights)}};
  Region& region = node.regions.emplace_back();
  {
    const Graph::Insertion insertion(graph, region);
    const Value x = graph.add_parameter(input.type());
    region.results = {x + graph.add_parameter(weights.type())};
  }
  graph.add_output("y", graph.add(std::move(node)).result());

  struct Compiled : RunContext {
    std::optional<std::vector<Tensor>> run_compiled(const Node& /*node*/,
                                                    std::span<const Tensor* const> operands,
                                                    Bindings& /*sizes*/) override {
      addresses = {operands[0]->data(), operands[1]->data()};
      return std::vector{f32({2}, {9})};
    }
    std::array<std::byte*, 2> addresses{};
  } compiled;
  const Interpreter interpreter(graph);
  RunContext plain;
  CHECK_SAME(interpreter.run({&input, 1}, plain)[0], f32({2}, {4, 6}));
  CHECK_SAME(interpreter.run({&input, 1}, compiled)[0], f32({2}, {9}));
  CHECK(compiled.addresses == std::array{input.data(), weights.data()});
}

TEST_CASE("values are freed after their last use") {
  const auto graph = parse(R"((%x: f32[2], %c: bool[]) {
    %w = constant([1, 2]) : f32[2]
    %step = cluster(%w, once = 1) (%p: f32[2]) { yield %p }
    %kept = transpose(%step, permutation = [0])
    %early = fusion(%x) (%p: f32[2]) { yield %p }
    %used = if(%c) {
      %back = slice(%early, starts = [1], steps = [-1]) : f32[2]
      %sum = add(%back, %kept)
      yield %sum
    } {
      yield %x
    }
    %late = fusion(%used) (%p: f32[2]) { yield %p }
    return %late
  })");
  struct Watcher : RunContext {
    std::optional<std::vector<Tensor>> run_compiled(const Node& /*node*/,
                                                    std::span<const Tensor* const> /*operands*/,
                                                    Bindings& /*sizes*/) override {
      for (const auto& owner : earlier) alive += owner.use_count();
      Tensor result = f32({2}, {1});
      earlier.emplace_back(result.owner());
      return std::vector{result};
    }
    std::vector<std::weak_ptr<const void>> earlier;
    int64_t alive = 0;
  } watcher;
  Interpreter(*graph).run(std::vector{f32({2}, {0}), bools({}, {1})}, watcher);
  CHECK(watcher.earlier.size() == 3);
  CHECK(watcher.alive == 0);
}

}  // namespace
}  // namespace brz::testing
