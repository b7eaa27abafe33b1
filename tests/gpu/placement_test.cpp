// Graphs that name several devices, on two GPUs.
#include <algorithm>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/checks/verifier.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"
#include "tests/support/gpus.h"
#include "tests/support/random_graph.h"
#include "tests/support/random_placement.h"

namespace brz::testing {
namespace {

using Names = std::vector<std::string>;

/// A graph compiled with fallback off, for a machine with these GPUs.
class Placed {
 public:
  explicit Placed(const std::string& text, const char* capabilities = "80,90",
                  PlacementOptions placement = {})
      : gpus(capabilities), graph(graph_of(text)) {
    CompileOptions options = gpus.compile_options();
    options.placement = std::move(placement);
    options.placement.warn = [this](const std::string& message) { warnings.push_back(message); };
    executor = std::make_unique<Executor>(compile_copy(*graph, options),
                                          ExecutorOptions{.fallback = false});
  }

  void check(const std::vector<Tensor>& inputs) const {
    CHECK_SAME(executor->run(inputs), interpret(*graph, inputs), kRounding);
    INFO(gpus.last_violation());
    CHECK(gpus.violations() == 0);
  }

  void check_sizes(const Ints& sizes) const {
    for (const int64_t size : sizes) check(small_inputs(*graph, {{"", size}}));
  }

  /// The devices of the clusters that hold the node.
  std::string where(const std::string& node) const {
    Names devices;
    for (const ClusterReport& cluster : executor->report()) {
      if (std::ranges::count(cluster.nodes, node) != 0) devices.push_back(cluster.device);
    }
    return join(devices);
  }

  int64_t count(Op op) const { return count_ops(executor->graph(), op); }

  TestGpus gpus;
  std::unique_ptr<Graph> graph;
  Names warnings;
  std::unique_ptr<Executor> executor;
};

TEST_CASE("a folded constant on cuda:1 feeds the CPU", "[sim]") {
  const Placed placed(R"(
    graph(%x: f32[n, 3]) {
      %two = constant([2, 3, 4]) : f32[3] on(cuda:1)
      %count = mul(%two, %two) on(cuda:1)
      %wide = broadcast(%count) : f32[n, 3] on(cuda:1)
      %mean = div(%x, %wide) on(cpu)
      return %mean
    })");
  placed.check_sizes({0, 1, 5});
  CHECK(placed.where("mean") == "cpu");
  CHECK(placed.count(Op::transfer) == 0);
  CHECK(placed.warnings.empty());
}

TEST_CASE("equal constants on two GPUs are each uploaded once", "[sim]") {
  const Placed placed(R"(
    graph(%x: f32[n, 3]) {
      %w0 = constant([1, 2, 3]) : f32[3] on(cuda:0)
      %w1 = constant([1, 2, 3]) : f32[3] on(cuda:1)
      %b0 = broadcast(%w0) : f32[n, 3] on(cuda:0)
      %b1 = broadcast(%w1) : f32[n, 3] on(cuda:1)
      %left = mul(%x, %b0) on(cuda:0)
      %right = mul(%x, %b1) on(cuda:1)
      %sum = add(%left, %right) on(cpu)
      return %sum
    })");
  CHECK(placed.gpus.counters().bytes_to_device == 2 * 12);
  placed.check_sizes({4, 4});
  CHECK(placed.where("left") == "cuda:0");
  CHECK(placed.where("right") == "cuda:1");
  const SimCudaCounters counters = placed.gpus.counters();
  CHECK(counters.bytes_to_device == (2 * 12) + (4 * 48));
  CHECK(counters.launches_on[0] == 2);
  CHECK(counters.launches_on[1] == 2);
}

const char* const kConflict = R"(
  colocate "a" "link"
  colocate "link" "b"
  graph(%x: f32[n]) {
    %one = constant(1) : f32[] group(link)
    %folded = neg(%one) group(link)
    %shape = neg(%x) on(cuda:0) group(a)
    %stitch = exp(%shape) on(cpu) group(b)
    %rest = abs(%stitch)
    return %rest, %folded
  })";

TEST_CASE("a group with a CPU and a GPU request runs on the CPU, with one warning", "[sim]") {
  const Placed placed(kConflict);
  placed.check_sizes({0, 1, 9});
  CHECK(placed.where("shape") == "cpu");
  CHECK(placed.where("rest") == "cuda:0");
  REQUIRE(placed.warnings.size() == 1);
  CHECK_THAT(placed.warnings[0],
             mentions("'shape'") && mentions("'stitch'") && mentions("running on the CPU"));
}

TEST_CASE("strict placement shows the chain that ties a conflict", "[sim]") {
  CHECK_THROWS_WITH(Placed(kConflict, "80,90", {.strict = true}),
                    mentions("node 'shape' (neg) is in group 'a'\n"
                             "  which is colocated with group 'link'\n"
                             "  which is colocated with group 'b'\n"
                             "  which holds node 'stitch' (exp)"));
}

TEST_CASE("the home device cpu overrides all requests in silence", "[sim]") {
  const Placed placed(kConflict, "80,90", {.home = Device::cpu(), .strict = true});
  placed.check_sizes({3});
  CHECK(placed.gpus.launches() == 0);
}

TEST_CASE("a GPU, CPU, GPU diamond is cut so that there is no cycle", "[sim]") {
  const Placed placed(R"(
    graph(%x: f32[n]) {
      %top = neg(%x) on(cuda:0)
      %near = abs(%top) on(cuda:0)
      %far = exp(%top) on(cpu)
      %bottom = add(%near, %far) on(cuda:0)
      return %bottom
    })");
  placed.check_sizes({0, 1, 300});
  Names reasons;
  for (const auto& node : placed.executor->graph().body.nodes) {
    if (node->op == Op::cluster) reasons.push_back(node->text("because"));
  }
  CHECK(reasons ==
        Names{"", "node 'far' (exp) needs the result of node 'top' (neg), which is on cuda:0",
              "node 'bottom' (add) needs the result of node 'far' (exp), which is on cpu"});
}

TEST_CASE("a loop spans devices, and keeps its counter on the host", "[sim]") {
  const Placed placed(R"(
    graph(%x: f32[n], %w: f32[n], %trips: i64[]) {
      %zero = constant(0) : i64[]
      %one = constant(1) : i64[]
      %go = lt(%zero, %trips)
      %count, %y = while(%go, %zero, %x) (%i: i64[], %v: f32[n]) {
        %first = mul(%v, %w) on(cuda:0)
        %between = neg(%first) on(cpu)
        %second = add(%between, %w) on(cuda:1)
        %next = add(%i, %one)
        %again = lt(%next, %trips)
        yield %again, %next, %second
      }
      return %y, %count
    })");
  for (const int64_t trips : {0, 1, 4}) {
    for (const int64_t size : {0, 7})
      placed.check({f32({size}, {1.5}), f32({size}, {-2}), i64({}, {trips})});
  }
  CHECK(placed.where("next") == "cpu");
  CHECK(placed.where("first") == "cuda:0");
  CHECK(placed.where("second") == "cuda:1");
  // x and w go in once, and only the one hop through the CPU is made in each trip.
  const int64_t before = placed.gpus.counters().bytes_to_device;
  placed.check({f32({1}, {1}), f32({1}, {1}), i64({}, {10})});
  CHECK(placed.gpus.counters().bytes_to_device - before == (3 + 10) * 4);
}

TEST_CASE("a mask that selects nothing launches nothing for the selection", "[sim]") {
  const Placed placed(R"(
    graph(%x: f32[n], %limit: f32[n]) {
      %mask = gt(%x, %limit) on(cuda:0)
      %found = nonzero(%mask) : i64[1, k] on(cuda:0)
      %places = reshape(%found) : i64[k]
      %picked = gather(%x, %places, axis = 0) on(cuda:0)
      %grown = exp(%picked) on(cuda:0)
      return %grown
    })");
  REQUIRE(placed.warnings.size() == 1);
  CHECK_THAT(placed.warnings[0], mentions("'found'") && mentions("no GPU form"));
  placed.check({f32({3}, {1, 2, 3}), f32({3}, {5})});
  CHECK(placed.gpus.launches() == 1);
  placed.check({f32({3}, {1, 2, 3}), f32({3}, {1.5})});
  CHECK(placed.gpus.launches() == 3);
}

const char* const kTowers = R"(
  graph(%x: f32[n, 5], %w: f32[5, 2]) {
    %head = slice(%x) : f32[n/2, 5]
    %tail = slice(%x, starts = [n/2, 0]) : f32[n - n/2, 5]
    %tower0 = dot(%head, %w) on(cuda:0)
    %tower1 = dot(%tail, %w) on(cuda:1)
    %both = concat(%tower0, %tower1, axis = 0) on(cpu)
    return %both
  })";

TEST_CASE("a batch of 1 is split over two GPUs", "[sim]") {
  const Placed placed(kTowers);
  placed.check_sizes({1});
  CHECK(placed.gpus.counters().launches_on[0] == 0);
  CHECK(placed.gpus.counters().launches_on[1] == 1);
  placed.check_sizes({0, 2, 7});
  CHECK(placed.gpus.counters().launches_on[0] == 2);
}

TEST_CASE("a missing GPU is replaced, with one warning", "[sim]") {
  for (const auto& [gpus, device] : {std::pair("80", "cuda:0"), {"", "cpu"}}) {
    const Placed placed(kTowers, gpus);
    placed.check_sizes({3});
    CHECK(placed.where("tower1") == device);
    CHECK(placed.warnings.size() == 1);
  }
  CHECK_THROWS_WITH(Placed(kTowers, "80", {.strict = true}),
                    mentions("'tower1'") && mentions("only one GPU"));
}

TEST_CASE("a request for any GPU takes the one that saves copies", "[sim]") {
  const Placed placed(R"(
    graph(%x: f32[n]) {
      %before = neg(%x) on(cuda)
      %fixed = exp(%before) on(cuda:1)
      %after = abs(%fixed) on(cuda)
      return %after
    })");
  placed.check_sizes({5});
  CHECK(placed.where("before") == "cuda:1");
  CHECK(placed.where("after") == "cuda:1");
  CHECK(placed.count(Op::transfer) == 2);
}

TEST_CASE("the verifier finds what is wrongly placed") {
  const auto check = [](const std::string& nodes, const std::string& complaint) {
    CHECK_THROWS_WITH(verify_placement(*graph_of(
                          "graph(%x: f32[4]) { %t = transfer(%x) on(cuda:0) " + nodes + "}")),
                      mentions(complaint));
  };
  check("%y = neg(%t) on(cuda:1) return %x", "needs a value on cuda:1 that is on cuda:0");
  check("return %t", "left on a GPU");
  check("%y = transfer(%x) on(cuda) return %x", "no particular GPU");
  check("%y = nonzero(%t) : i64[1, k] on(cuda:0) return %x", "no GPU form");
  check("%a = neg(%t) on(cuda:0) group(g) %b = neg(%x) group(g) return %b", "group 'g'");
  check(
      "%c = cluster(%x) (%p: f32[4]) { %q = iota(axis = 0) : f32[4] on(cuda:0) yield %p } return "
      "%c",
      "is in a cluster on cpu");
}

TEST_CASE("random requests and groups never change a result") {
  const TestGpus gpus("80,90");
  const auto [first, end] = seed_range(120);
  for (uint64_t seed = first; seed < end; ++seed) {
    INFO("seed " << seed);
    const RandomGraph sample =
        random_graph(seed, {.steps = 1 + static_cast<int>(seed % 5), .max_elements = 8000});
    scatter_requests(*sample.graph, seed);
    CompileOptions options = gpus.compile_options();
    int warnings = 0;
    options.placement.warn = [&](const std::string&) { ++warnings; };
    std::unique_ptr<Executor> executor;
    CHECK_NOTHROW(executor = std::make_unique<Executor>(compile_copy(*sample.graph, options),
                                                        ExecutorOptions{.fallback = false}));
    CHECK(warnings <= 1);
    for (uint64_t draw = 0; executor && draw < 4; ++draw) {
      const std::vector<Tensor> inputs = sample.draw_inputs(draw);
      CHECK_SAME(executor->run(inputs), interpret(*sample.graph, inputs), sample.tolerances);
    }
  }
  CHECK(gpus.violations() == 0);
  if (TestGpus::simulated())
    CHECK(std::min(gpus.counters().launches_on[0], gpus.counters().launches_on[1]) > 0);
}

}  // namespace
}  // namespace brz::testing
