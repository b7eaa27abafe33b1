// The kernels and passes that training relies on.
#include <cmath>
#include <cstring>

#include "formulas/attention.h"
#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"
#include "formulas/loops.h"
#include "ir/analysis/queries.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

constexpr Tolerance kLongSums = {1e-3, 1e-5};

void check_everywhere(const Graph& graph, const std::vector<SymbolValues>& sizes, Op op,
                      int count) {
  for (const std::string& target : runnable_targets()) {
    INFO(target);
    const auto executor = compile_fully(graph, target);
    CHECK(count_ops(executor->graph(), op) == count);
    for (const SymbolValues& each : sizes)
      check_run(*executor, graph, small_inputs(graph, each), kLongSums);
  }
}

/// With a step of an optimizer behind it.
void check_gradient(const Shape& input, const Shape& window, int64_t columns,
                    const Sliding& sliding, const std::vector<SymbolValues>& sizes = {{}},
                    DType dtype = DType::f32, int64_t groups = 1) {
  INFO(join(input) << " by " << join(window));
  Graph graph;
  const Value x = graph.add_input("x", {dtype, input});
  const Windows windows = {window, sliding, space_of(x),
                           window_places(space_of(x), window, sliding)};
  const Value dy =
      graph.add_input("dy", {dtype, image_shape(input.front(), windows.places, columns)});
  const Value gradient = conv_weights_gradient(x, dy, windows, groups);
  graph.add_output("next", graph.add_input("weights", gradient.type()) - gradient * 0.5);
  check_everywhere(graph, sizes, Op::weight_gradient, 1);
}

const Sliding kSame = {{1, 1}, {1, 1}, {1, 1}, {1, 1}};

TEST_CASE("the gradient of a convolution's weights is made from its operands as they lie") {
  check_gradient({2, 9, 7, 16}, {3, 3}, 16, kSame);
  check_gradient({3, 5, 6, 67}, {3, 3}, 53, kSame);
  check_gradient({2, 41, 31, 9}, {3, 3}, 2, kSame);
  check_gradient({2, 9, 8, 11}, {2, 3}, 21, {{2, 3}, {3, 1}, {0, 4}, {2, 0}}, {{}}, DType::f64);
  check_gradient({1, 300, 250}, {1}, 200, {{1}, {1}, {0}, {0}});
  check_gradient({2, 3, 4, 2, 8}, {3, 3, 3}, 40, {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}});
}

TEST_CASE("that gradient takes any batch and any image") {
  check_gradient({Size::symbol("n"), Size::symbol("h"), Size::symbol("w"), 35}, {3, 3}, 33, kSame,
                 {{{"", 1}}, {{"", 0}}, {{"", 3}, {"h", 0}}, {{"n", 3}, {"h", 37}, {"w", 29}}});
}

TEST_CASE("so does that of a depthwise convolution") {
  check_gradient({2, 19, 17, 16}, {3, 3}, 16, kSame, {{}}, DType::f32, 16);
  check_gradient({1, 9, 8, 299}, {7, 5}, 299, {{2, 1}, {1, 2}, {3, 4}, {2, 0}}, {{}}, DType::f32,
                 299);
  check_gradient({3, 40, 21}, {13}, 21, {{3}, {1}, {6}, {6}}, {{}}, DType::f64, 21);
  check_gradient({Size::symbol("n"), Size::symbol("h"), Size::symbol("w"), 35}, {3, 3}, 35, kSame,
                 {{{"", 1}}, {{"", 0}}, {{"", 3}, {"h", 0}}, {{"n", 3}, {"h", 17}, {"w", 9}}},
                 DType::f32, 35);
}

TEST_CASE(
    "a wide layer's gradient has the same bits on any number of threads, in PyTorch's order") {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {2, 9, 9, 150}});
  const Value dy = graph.add_input("dy", {DType::f32, {2, 9, 9, 270}});
  const Value gradient = conv_weights_gradient(x, dy, {{3, 3}, kSame, {9, 9}, {9, 9}}, 1);
  graph.add_output("gradient", transpose(gradient, {3, 2, 0, 1}));
  check_everywhere(graph, {{}}, Op::weight_gradient, 1);
  Random random(1);
  const std::vector<Tensor> inputs = {random_tensor(random, DType::f32, {2, 9, 9, 150}),
                                      random_tensor(random, DType::f32, {2, 9, 9, 270})};
  const auto run = [&](int threads) {
    return Executor(compile_copy(graph, {}), {.threads = threads, .fallback = false}).run(inputs);
  };
  CHECK(run(1) == run(7));
}

TEST_CASE("a dot reads a transposed operand as it lies") {
  const Size rows = Size::symbol("rows");
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {rows, 3, 20}});
  const Value dy = graph.add_input("dy", {DType::f32, {rows, 3, 37}});
  graph.add_output("heads", dot(transpose(x, {1, 2, 0}), transpose(dy, {1, 0, 2})));
  graph.add_output(
      "all",
      transpose(dot(transpose(reshape(x, {rows, 60}), {1, 0}), reshape(dy, {rows, 111})), {1, 0}));
  check_everywhere(graph, {{{"", 0}}, {{"", 1}}, {{"", 130}}, {{"", 2100}}}, Op::weight_gradient,
                   2);
}

TEST_CASE("changing weights that lie by columns are transposed a panel at a time") {
  const auto [depth, columns, dtype] = GENERATE(table<int64_t, int64_t, DType>(
      {{515, 301, DType::f32}, {20011, 19, DType::f32}, {400, 320, DType::f64}}));
  Graph graph;
  const Value x = graph.add_input("x", {dtype, {Size::symbol("n"), 3, depth}});
  for (const int64_t rows : {3, 2}) {
    const Value weights = graph.add_input(fmt::format("w{}", rows), {dtype, {columns, depth}});
    graph.add_output(fmt::format("y{}", rows),
                     maximum(dot(slice_axis(x, 1, 0, rows), transpose(weights, {1, 0})), 0));
  }
  check_everywhere(graph, {{{"", 0}}, {{"", 1}}, {{"", 29}}}, Op::copy, 0);
}

TEST_CASE("so are those that lie by rows, and those of a pointwise convolution") {
  const auto [depth, columns] = GENERATE(table<int64_t, int64_t>({{515, 301}, {9001, 35}}));
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 3, 1, depth}});
  const auto weights = [&](const char* name, const Shape& shape) {
    return graph.add_input(name, {DType::f32, shape});
  };
  graph.add_output("dot", dot(x, weights("a", {depth, columns})));
  graph.add_output("by_rows", conv(x, weights("b", {1, 1, depth, columns}), {}, 1));
  graph.add_output("by_columns",
                   conv(x, transpose(weights("c", {columns, depth, 1, 1}), {2, 3, 1, 0}), {}, 1));
  check_everywhere(graph, {{{"", 0}}, {{"", 1}}, {{"", 29}}}, Op::copy, 0);
}

TEST_CASE("and those of any convolution of a small image, and of its input's gradient") {
  // Weights that fit a quarter of the second-level cache would be packed apart.
  const auto [channels, columns] = GENERATE(table<int64_t, int64_t>({{67, 557}, {515, 139}}));
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 3, 2, channels}});
  const auto weights = [&](const char* name, int64_t from, int64_t to) {
    return graph.add_input(name, {DType::f32, {3, 2, from, to}});
  };
  graph.add_output("same",
                   conv(x, weights("a", channels, columns), {{1, 1}, {1, 1}, {1, 1}, {1, 0}}, 1));
  graph.add_output("valid", conv(x, weights("b", channels, columns), {}, 1));
  const Value flipped = transpose(weights("c", columns, channels), {3, 2, 0, 1});
  graph.add_output("gradient", transposed_conv(x, flipped, kSame, 1, {3, 2}, DType::f32));
  const auto executor = compile_fully(graph, runnable_targets().front());
  for (const int64_t batch : {0, 1, 90})
    check_run(*executor, graph, small_inputs(graph, {{"", batch}}), kLongSums);
  check_everywhere(graph, {{{"", 2}}}, Op::copy, 0);
}

struct AttentionCase {
  Size queries;
  Size keys;
  int64_t size;
  int64_t key_heads;
  bool has_bias;
  bool is_causal;
};

/// Half of the bias hides its key, so that some rows see none.
std::unique_ptr<Graph> attention_backward(const AttentionCase& how) {
  auto graph = std::make_unique<Graph>();
  const auto heads = [&](const char* name, const Size& length, int64_t count) {
    return move_axis(graph->add_input(name, {DType::f32, {2, length, count, how.size}}), 2, 1);
  };
  const Value queries = heads("q", how.queries, 4);
  const Value keys = heads("k", how.keys, how.key_heads);
  const Value values = heads("v", how.keys, how.key_heads);
  const Value gradient = heads("g", how.queries, 4);
  Value bias;
  if (how.has_bias) {
    bias = graph->add_input("bias", {DType::f32, {2, 1, how.queries, how.keys}});
    bias = select(bias < 0, -kInfinity, bias);
  }
  for (const Value result :
       attention_gradients(queries, keys, values, gradient,
                           {.scale = 0.02F, .bias = bias, .is_causal = how.is_causal}))
    graph->add_output(fmt::format("y{}", graph->output_names.size()), result);
  return graph;
}

TEST_CASE("the gradients of attention are one kernel") {
  const Size q = Size::symbol("q");
  const Size k = Size::symbol("k");
  const AttentionCase how = GENERATE_COPY(
      AttentionCase{70, 150, 16, 4, false, false}, AttentionCase{101, 101, 21, 2, false, true},
      AttentionCase{50, 50, 8, 4, false, false}, AttentionCase{1, 3, 2, 1, true, false},
      AttentionCase{q, k, 40, 2, true, true}, AttentionCase{q, k, 8, 4, false, true});
  std::vector<SymbolValues> sizes = {{}};
  if (!how.keys.is_constant())
    sizes = {
        {{"", 0}}, {{"", 1}}, {{"q", 3}, {"k", 0}}, {{"q", 0}, {"k", 3}}, {{"q", 67}, {"k", 32}}};
  check_everywhere(*attention_backward(how), sizes, Op::attention_gradient, 1);
}

TEST_CASE("a masked key that is not finite is not skipped") {
  const auto graph = attention_backward({70, 70, 8, 4, false, true});
  const auto executor = compile_fully(*graph, runnable_targets().front());
  for (size_t operand = 0; operand < 4; ++operand) {
    std::vector<Tensor> inputs = small_inputs(*graph, {});
    const int64_t place = operand == 1 || operand == 2 ? inputs[operand].count() - 1 : 0;
    const float spoiled = NAN;
    std::memcpy(inputs[operand].data() + (place * sizeof(float)), &spoiled, sizeof(float));
    check_run(*executor, *graph, inputs, kLongSums);
  }
}

/// Each trip adds a product to a sum. With `is_read`, the next trip depends on that sum.
std::unique_ptr<Graph> summing_loop(bool is_read) {
  auto graph = std::make_unique<Graph>();
  const Size trips = Size::symbol("trips");
  const Value xs = graph->add_input("xs", {DType::f32, {trips, 8, 96}});
  const Value start = graph->add_input("start", {DType::f32, {96, 100}});
  const Value state = graph->add_input("state", {DType::f32, {8, 100}});
  const auto trip = [&](Value number, const Values& carried) -> Values {
    const Value sum = carried[0] + dot(transpose(pick(xs, 0, number), {1, 0}), carried[1]);
    return {sum, is_read ? minimum(slice_axis(sum, 0, 0, 8), 1) : -carried[1]};
  };
  for (const Value result : counted_loop(*graph, trips, {start, state}, false, trip))
    graph->add_output(fmt::format("y{}", result.result), result);
  return graph;
}

TEST_CASE("the products that a loop adds up are made for many trips at once") {
  const std::vector<SymbolValues> trips = {{{"", 0}}, {{"", 1}}, {{"", 32}}, {{"", 75}}};
  check_everywhere(*summing_loop(false), trips, Op::loop, 2);
  check_everywhere(*summing_loop(true), {{{"", 3}}}, Op::loop, 1);
}

TEST_CASE("a summed batch of products is one product, unless the batch is needed") {
  const bool is_needed = GENERATE(false, true);
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 3, 10, 5}});
  const Value dy = graph.add_input("dy", {DType::f32, {Size::symbol("n"), 3, 10, 7}});
  const Value products = dot(move_axis(x, 3, 2), dy);
  graph.add_output("sum", reduce(products, Op::add, {0, 1}));
  if (is_needed) graph.add_output("products", products);
  check_everywhere(graph, {{{"", 0}}, {{"", 1}}, {{"", 4}}}, Op::reduce, is_needed ? 1 : 0);
}

TEST_CASE("sums over all pixels are shared by rows") {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 70, 130, 5}});
  graph.add_output("centered", x - reduce(x, Op::add, {0, 1, 2}));
  check_everywhere(graph, {{{"", 0}}, {{"", 2}}}, Op::reduce, 2);
}

}  // namespace
}  // namespace brz::testing
