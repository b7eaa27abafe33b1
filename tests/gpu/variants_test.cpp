// Each variant of each schedule gives the interpreter's result. The sizes are small enough for the
// test driver, so the GPU is said to have few processors.
#include <set>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "tests/gpu/on_gpu.h"
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

/// Runs at each of the sizes, which together must choose every variant.
void check_variants(const Graph& graph, const std::vector<SymbolValues>& all_sizes,
                    bool allow_tf32 = false) {
  OnGpu gpu(graph, {.processors = 16, .allow_tf32 = allow_tf32});
  for (const SymbolValues& sizes : all_sizes) gpu.check(small_inputs(graph, sizes), kRounding);
  CHECK_THAT(gpu.unused_variants(), Catch::Matchers::Equals(""));
}

const auto kPrecisions = std::vector<std::pair<DType, bool>>{
    {DType::f32, false}, {DType::f32, true}, {DType::f16, false}, {DType::bf16, false}};

TEST_CASE("products of every tile and layout") {
  for (const auto& [dtype, allow_tf32] : kPrecisions) {
    for (const int turned : {0, 1, 2, 3}) {
      INFO(to_string(dtype) << (allow_tf32 ? " as tf32" : "") << ", turned " << turned);
      Graph graph;
      const Size batch = Size::symbol("b");
      const auto matrix = [&](const char* name, int64_t rows, int64_t columns, bool is_turned) {
        if (!is_turned) return graph.add_input(name, {dtype, {batch, rows, columns}});
        return transpose(graph.add_input(name, {dtype, {batch, columns, rows}}), {0, 2, 1});
      };
      const Value left = matrix("a", 72, 136, (turned & 1) != 0);
      const Value sums = dot(left, matrix("b", 136, 80, (turned & 2) != 0));
      graph.add_output("y", turned == 1 ? transpose(sums, {0, 2, 1}) : maximum(sums, -3));
      if (dtype != DType::bf16 || turned == 0)
        check_variants(graph, {{{"b", 1}}, {{"b", 3}}, {{"b", 12}}}, allow_tf32);
    }
  }
}

TEST_CASE("short products keep all bits even where tf32 is allowed") {
  for (const int depth : {1, 3}) {
    const auto graph = graph_of(fmt::format(
        "graph(%a: f32[n, {0}], %b: f32[{0}, 32]) {{ %y = dot(%a, %b) return %y }}", depth));
    Random random(1);
    OnGpu(*graph, {.allow_tf32 = true})
        .check({random_tensor(random, DType::f32, {9, depth}),
                random_tensor(random, DType::f32, {depth, 32})},
               kRounding);
  }
}

TEST_CASE("an f32 product of 16-bit operands uses tensor cores, and is not rounded") {
  Graph graph;
  Random random(1);
  const Value x = cast(graph.add_input("x", {DType::f16, {Size::symbol("n"), 40}}), DType::f32);
  const Value weights = constant(graph, random_tensor(random, DType::f16, {24, 40}));
  graph.add_output("y", dot(x, transpose(cast(weights, DType::f32), {1, 0})) + 1);
  OnGpu gpu(graph, {});
  CHECK(count_ops(gpu.lowered(), Op::widened_product) == 1);
  gpu.check({random_tensor(random, DType::f16, {9, 40})}, kRounding);
}

TEST_CASE("a long depth is split among blocks") {
  for (const DType dtype : {DType::f32, DType::f16, DType::f64, DType::i32, DType::i8}) {
    INFO(to_string(dtype));
    const auto graph = graph_of(fmt::format(
        "graph(%a: {0}[m, k], %b: {0}[k, 72]) {{ %y = dot(%a, %b) return %y }}", dtype));
    OnGpu gpu(*graph, {.processors = 16});
    for (const auto& [rows, depth] : {std::pair(3, 1000), {3, 1001}, {40, 333}, {1, 0}, {5, 129}})
      gpu.check(small_inputs(*graph, {{"m", rows}, {"k", depth}}), kRounding);
  }
}

TEST_CASE("convolutions of every tile") {
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const auto& [channels, window] : {std::pair(16, 3), {3, 7}, {6, 2}}) {
      INFO(to_string(dtype) << ", " << channels << " channels");
      Graph graph;
      const Size side = Size::symbol("side");
      const Value x = graph.add_input("x", {dtype, {Size::symbol("n"), side, side + 1, channels}});
      const Value weights = graph.add_input("w", {dtype, {window, window, channels, 40}});
      graph.add_output("y", conv(x, weights, {.strides = {1, 2}, .low = {1, 3}, .high = {2, 1}}));
      check_variants(graph, {{{"n", 1}, {"side", 5}},
                             {{"n", 7}, {"side", 15}},
                             {{"n", 10}, {"side", 15}},
                             {{"n", 19}, {"side", 15}}});
    }
  }
}

TEST_CASE("rows and columns of every length") {
  for (const DType dtype : {DType::f32, DType::f16, DType::i64}) {
    for (const bool is_kept : {false, true}) {
      INFO(to_string(dtype) << (is_kept ? " centred" : " summed"));
      for (const int64_t axis : {0, 1}) {
        Graph graph;
        const Size length = Size::symbol("n");
        const Value x =
            graph.add_input("x", {dtype, axis == 0 ? Shape{length, 24} : Shape{3, length}});
        const Value largest = reduce(x, Op::max, {axis}, true);
        graph.add_output("y", is_kept ? x - reduce(x - largest, Op::min, {axis}, true)
                                      : reduce(x, Op::add, {axis}));
        std::vector<SymbolValues> sizes;
        for (const int64_t count : {0, 40, 41, 601, 4200, 4201}) sizes.push_back({{"n", count}});
        if (axis == 1) sizes.insert(sizes.end(), {{{"n", 140'000}}, {{"n", 20'001}}});
        if (axis == 0) sizes.push_back({{"n", 150}});
        check_variants(graph, sizes);
      }
    }
  }
}

TEST_CASE("scans in parts") {
  for (const DType dtype : {DType::f32, DType::i64, DType::boolean}) {
    for (const int64_t axis : {0, 1}) {
      Graph graph;
      const Size length = Size::symbol("n");
      const Value x =
          graph.add_input("x", {dtype, axis == 0 ? Shape{length, 5} : Shape{3, length}});
      graph.add_output(
          "y", scan(x, dtype == DType::boolean ? Op::bit_and : Op::add, axis, dtype == DType::i64));
      INFO(to_string(x.type()));
      check_variants(graph, {{{"n", 0}}, {{"n", 50}}, {{"n", 2049}}, {{"n", 70'001}}});
    }
  }
}

TEST_CASE("scatters apply repeated indices in their order") {
  const std::vector<std::optional<Op>> combiners = {std::nullopt, Op::add, Op::max};
  for (const std::optional<Op> combine : combiners) {
    for (const Shape& inner : {Shape{}, Shape{12}}) {
      Graph graph;
      const auto shaped = [&](const char* first) {
        Shape shape = inner;
        shape.insert(shape.begin(), Size::symbol(first));
        return Type{DType::f32, shape};
      };
      const Value data = graph.add_input("data", shaped("n"));
      const Value updates = graph.add_input("updates", shaped("k"));
      const Value indices = graph.add_input("indices", {DType::i64, {Size::symbol("k")}});
      graph.add_output("y", scatter(data, updates, {indices}, 0, true, combine));
      OnGpu gpu(graph, {});
      for (const auto& [targets, picks] :
           {std::pair(9, 0), {9, 100}, {1, 129}, {200, 4097}, {300, 9000}, {70'000, 500}}) {
        if (!inner.empty() && targets > 1000) continue;
        INFO(picks << " of " << targets);
        std::vector<Tensor> inputs = small_inputs(graph, {{"n", targets}, {"k", picks}});
        Random random(picks);
        // Another order would round these sums differently.
        inputs[1] = random_tensor(random, DType::f32, inputs[1].dims());
        Ints places(picks);
        for (int64_t& place : places) place = random.integer(-targets, targets - 1);
        inputs[2] = Tensor::from_ints(DType::i64, {picks}, places);
        gpu.check(inputs, {});
      }
      CHECK_THAT(gpu.unused_variants(), Catch::Matchers::Equals(""));
    }
  }
}

TEST_CASE("a sibling whose weights depend on a size stays apart") {
  const auto graph = graph_of(R"(graph(%x: f32[3, 2], %i: i64[]) {
    %w = constant([1, 2, 3, 4, 5, 6, 7, 8]) : f32[2, 4]
    %all = constant([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]) : f32[3, 4]
    %a = dot(%x, %w)
    bind_size(%i) defines(k)
    %some = slice(%all, starts = [k, 0]) : f32[2, 4]
    %b = dot(%x, %some)
    %first = transpose(%a, permutation = [1, 0])
    %second = transpose(%b, permutation = [1, 0])
    return %first, %second
  })");
  OnGpu(*graph, {}).check({small_inputs(*graph).front(), i64({}, {1})}, kRounding);
}

TEST_CASE("a thin dot of zeros is +0") {
  const auto graph = graph_of("graph(%a: f32[3, 1], %b: f32[1, 4]) { %y = dot(%a, %b) return %y }");
  OnGpu(*graph, {}).check({f32({3, 1}, {0}), f32({1, 4}, {-1})}, {});
}

TEST_CASE("siblings become one product, unless one has an epilogue of its own") {
  for (const bool has_epilogue : {false, true}) {
    Graph graph;
    Random random(1);
    const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 12}});
    for (const int64_t width : {8, 4, 12}) {
      const auto weights = [&](Ints dims) {
        return constant(graph, small_numbers(random, DType::f32, std::move(dims)));
      };
      Value y = dot(x, weights({12, width}));
      if (width != 4) y = y + weights({width});
      if (has_epilogue) y = abs(y);
      graph.add_output(
          "y", reduce(transpose(reshape(y, {x.dim(0), 2, width / 2}), {2, 0, 1}), Op::add, {1}));
    }
    OnGpu gpu(graph, {});
    CHECK(count_ops(gpu.lowered(), Op::dot) == (has_epilogue ? 3 : 1));
    for (const int64_t count : {0, 1, 37})
      gpu.check(small_inputs(graph, {{"n", count}}), kRounding);
  }
}

}  // namespace
}  // namespace brz::testing
