// Graphs that are built in code.
#include <cmath>

#include "tests/api/support.h"

namespace braze {
namespace {

/// What `formula` makes of the f32[2, 3] with the elements 1, -2, 3, -4, 5, 6.
Floats evaluate(const std::function<Expr(Graph&, const Expr&)>& formula) {
  Graph graph;
  graph.output("y", cast(formula(graph, graph.input("x", DType::f32, {"n", 3})), DType::f32));
  const Session session(graph, {.mode = Mode::interpret});
  return values_of(session.run({{"x", floats({1, -2, 3, -4, 5, 6}, {2, 3})}}).front());
}

#define OF(formula) evaluate([]([[maybe_unused]] Graph& graph, const Expr& x) { return formula; })

TEST_CASE("a layer is compiled once for every batch, and outlives its graph") {
  const auto make_graph = [] {
    Graph graph;
    const Expr x = graph.input("x", DType::f32, {"batch", 2});
    const Tensor weights = floats({1, 2, 3, 4, 5, 6}, {2, 3});
    const Expr w = graph.constant(weights);
    weights.elements<float>()[0] = 100;
    graph.output("y", relu(matmul(x, w) + graph.constant(floats({0, -20, 1}))));
    return graph;
  };
  const Session session(make_graph(), {.fallback = false});
  CHECK(values_of(session.run({{"x", floats({1, 1}, {1, 2})}})[0]) == Floats{5, 0, 10});
  const Tensor two = floats({1, 1, 10, 1}, {2, 2});
  CHECK(values_of(session.run({{"x", two}})[0]) == Floats{5, 0, 10, 14, 5, 37});
  CHECK(all_compiled(session));
  CHECK(session.report().compilations == 1);
  CHECK(session.outputs()[0].shape->at(0).name == "batch");

  CHECK(Session(make_graph(), {.dims = {{"batch", 4}}}).inputs()[0].shape->at(0).value == 4);
  const Session reread = Session::from_bytes(make_graph().to_text(), {.mode = Mode::interpret});
  CHECK(values_of(reread.run({{"x", two}})[0]) == Floats{5, 0, 10, 14, 5, 37});
}

TEST_CASE("each function means what NumPy's does") {
  CHECK(OF(1 - x * 2 / 4 + -x) == Floats{-0.5, 4, -3.5, 7, -6.5, -8});
  CHECK(OF(minimum(maximum(x, -3), 4)) == Floats{1, -2, 3, -3, 4, 4});
  CHECK(OF(sqrt(pow(abs(x), 2))) == Floats{1, 2, 3, 4, 5, 6});
  CHECK(OF(floor(x / 2)) == Floats{0, -1, 1, -2, 2, 3});
  CHECK(OF(((x > 1) & (x <= 5)) | equal(x, -4)) == Floats{0, 0, 1, 1, 1, 0});
  CHECK(OF(where(~(x < 3) & (6 >= x), x, 0)) == Floats{0, 0, 3, 0, 5, 6});
  CHECK(OF(transpose(x, {-1, 0})) == Floats{1, -4, -2, 5, 3, 6});
  CHECK(OF(slice(reshape(x, {x.size(0) * 3}), 0, 1, x.size(0) + 1)) == Floats{-2, 3, -4});
  CHECK(OF(broadcast_to(slice(x, -1, 0, 1), {x.size(0), 2})) == Floats{1, 1, -4, -4});
  CHECK(OF(concat({slice(x, 1, 2, 1), x}, -1)) == Floats{3, 1, -2, 3, 6, -4, 5, 6});
  CHECK(OF(gather(x, graph.arange(2) - 1, -1)) == Floats{3, 1, 6, -4});
  CHECK(OF(graph.value_of((x.size(0) * 5 - 1) / 2)) == Floats{4});
  CHECK(OF(reduce_sum(x, {-1})) == Floats{2, 7});
  CHECK(OF(x - reduce_mean(x, {-2}, true)) == Floats{2.5, -3.5, -1.5, -2.5, 3.5, 1.5});
  CHECK(OF(reduce_min(x, {0, 1})) == Floats{-4});
  CHECK(OF(reduce_max(x, {0})) == Floats{1, 5, 6});
  CHECK(OF(argmax(-x, -1)) == Floats{1, 0});

  const auto is_near = [](const Floats& got, double third) {
    return std::abs(got[2] - third) < 1e-5;
  };
  CHECK(is_near(OF(exp(x)), std::exp(3)));
  CHECK(is_near(OF(log(x)), std::log(3)));
  CHECK(is_near(OF(sin(x)), std::sin(3)));
  CHECK(is_near(OF(cos(x)), std::cos(3)));
  CHECK(is_near(OF(tanh(x)), std::tanh(3)));
  CHECK(is_near(OF(erf(x)), std::erf(3)));
  CHECK(is_near(OF(sigmoid(x)), 1 / (1 + std::exp(-3))));
  CHECK(is_near(OF(softmax(x, -1)), 1 / (1 + std::exp(-2) + std::exp(-5))));
}

TEST_CASE("a branch in a loop whose state grows is compiled") {
  Graph graph;
  const Expr start = graph.input("start", DType::f32, {1});
  const auto next_of = [](const Expr& n) {
    return if_else(
        equal(floor(n / 2) * 2, n), [&] { return Exprs{n / 2}; },
        [&] { return Exprs{n * 3 + 1}; })[0];
  };
  const Exprs last = while_loop(
      {start, start}, [](const Exprs& state) { return state[0] > 1; },
      [&](const Exprs& state) {
        const Expr next = next_of(state[0]);
        return Exprs{next, concat({state[1], next}, 0)};
      });
  graph.output("path", last[1]);
  const Session session(graph, {.fallback = false});
  CHECK(values_of(session.run({{"start", floats({3})}})[0]) == Floats{3, 10, 5, 16, 8, 4, 2, 1});
  CHECK(values_of(session.run({{"start", floats({1})}})[0]) == Floats{1});
  CHECK(all_compiled(session));
}

TEST_CASE("scopes give nodes their devices, groups and names") {
  Graph graph;
  const Expr x = graph.input("x", DType::f32, {"n"});
  {
    const auto outer = graph.colocate("outer");
    {
      const auto device = graph.on("cuda:1");
      const auto name = graph.named("growth");
      graph.output("a", exp(x));
    }
    const auto inner = graph.colocate("inner");
    const auto device = graph.on("cpu");
    graph.output("b", -x);
  }
  graph.output("c", abs(x));
  CHECK_THROWS_WITH(Session(graph, {.strict_placement = true}),
                    mentions("'growth'") && mentions("cuda:1"));
  const std::string text = graph.to_text();
  CHECK_THAT(text, mentions("outer") && mentions("inner") && mentions("on(cpu)"));
  const size_t last = text.find("= abs(");
  CHECK_THAT(text.substr(last, text.find('\n', last) - last),
             !mentions("on(") && !mentions("outer"));
  CHECK_THROWS_WITH(graph.on("tpu"), mentions("'tpu'"));
}

TEST_CASE("a mistake is named, and leaves the graph usable") {
  Graph graph;
  const Expr x = graph.input("x", DType::f32, {"n", 3});
  const Expr count = graph.input("count", DType::u8, {});
  CHECK_THROWS_WITH(Session(graph), mentions("no outputs"));
  CHECK_THROWS_WITH(matmul(x, graph.full(DType::f32, {4, 2}, 1)), mentions("matmul_1"));
  CHECK_THROWS_WITH(x + count, mentions("u8"));
  CHECK_THROWS_WITH(count * 0.5, mentions("0.5 is not a value of u8"));
  CHECK_THROWS_WITH(count + 256, mentions("256"));
  CHECK_THROWS_WITH(softmax(graph.arange(3), 0), mentions("floats"));
  CHECK_THROWS_WITH(reshape(x, {-1}), mentions("cannot be -1"));
  CHECK_THROWS_WITH(x + Graph().input("z", DType::f32, {}), mentions("another graph"));
  CHECK_THROWS_WITH(graph.input("x", DType::f32, {}), mentions("already"));
  CHECK(error_kind([&] { x.size(2); }) == ErrorKind::invalid);
  CHECK(error_kind([&] { braze::maximum(1, 2); }) == ErrorKind::invalid);

  std::optional<Expr> leaked;
  const auto leak = [&] { return Exprs{leaked.emplace(exp(x))}; };
  CHECK_THROWS_WITH(if_else(count > 0, leak, [] { return Exprs{}; }), mentions("1 and 0 results"));
  CHECK_THROWS_WITH(graph.output("y", *leaked), mentions("inside a branch or loop"));
  CHECK_THROWS_WITH(while_loop(
                        {count}, [](const Exprs& state) { return state[0] > 0; },
                        [](const Exprs&) { return Exprs{}; }),
                    mentions("the body gives 0"));

  graph.output("y", x * 2);
  const uint8_t zero = 0;
  const Session session(graph, {.mode = Mode::interpret});
  const Tensor number = Tensor::borrow(DType::u8, {}, &zero);
  CHECK(values_of(session.run({{"x", floats({1, 2, 3}, {1, 3})}, {"count", number}})[0]) ==
        Floats{2, 4, 6});

  graph.output("typo", graph.arange("m"));
  CHECK_THROWS_WITH(Session(graph), mentions("'m'"));
}

}  // namespace
}  // namespace braze
