// The type rules of the ops, and the verifier.
#include "ir/checks/verifier.h"

#include "ir/checks/requirements.h"
#include "tests/support/catch.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

std::unique_ptr<Graph> with_nodes(const std::string& nodes) {
  return graph_of(R"(
    graph(%x: f32[n, 6], %w: f32[6, 2], %s: f32[], %i: i32[k], %b: bool[], %c: i64[],
          %image: f32[1, n, 4], %filter: f32[3, 2, 6]) {)" +
                  nodes + " return %y }");
}

using Row = std::tuple<std::string, std::string>;

TEST_CASE("type rules give the result") {
  const auto [node, type] = GENERATE(values<Row>({
      {"lt(%x, %x)", "bool[n, 6]"},
      {"transpose(%image, permutation = [2, 0, 1])", "f32[4, 1, n]"},
      {"pad(%x, %s, low = [1, 0], high = [k, 2], interior = [0, 1])", "f32[k + n + 1, 13]"},
      {"concat(%x, %x, axis = 0)", "f32[2*n, 6]"},
      {"gather(%image, %i, axis = 1)", "f32[1, k, 4]"},
      {"gather(%image, %i, %i, axis = 1)", "f32[1, k]"},
      {"reduce(%image, axes = [0, 2], combine = mul)", "f32[n]"},
      {"arg_reduce(%x, axis = 0, combine = max)", "i64[6]"},
      {"reduce_window(%x, window = [1, 3], strides = [1, 2], combine = max)", "f32[n, 2]"},
      {"dot(%x, %w)", "f32[n, 2]"},
      {"conv(%image, %filter, groups = 2, dilations = [2], low = [3])", "f32[1, n - 1, 6]"},
  }));
  CHECK(to_string(with_nodes("%y = " + node)->body.results[0].type()) == type);
}

TEST_CASE("type rules refuse what can never run") {
  const auto [node, message] = GENERATE(values<Row>({
      {"add(%x)", "add takes 2 operands, not 1"},
      {"add(%x, %w)", "the second operand is f32[6, 2], not f32[n, 6]"},
      {"exp(%i)", "exp does not take i32"},
      {"select(%b, %x, %x)", "the condition is bool[], not bool[n, 6]"},
      {"bitcast(%s) : i64[]", "differ in width"},
      {"reshape(%w) : f32[5]", "the numbers of elements differ"},
      {"transpose(%x, permutation = [0, 0])", "no permutation"},
      {"transpose(%x)", "needs the attribute 'permutation'"},
      {"broadcast(%w) : f32[6, 4]", "do not broadcast"},
      {"broadcast(%s) : f32[-1]", "a size is negative"},
      {"broadcast(%s) : f32[4294967296, 4294967296]", "too large"},
      {"slice(%w, starts = [4, 0]) : f32[3, 2]", "out of range"},
      {"slice(%w, steps = [0, 1]) : f32[3, 2]", "a step is 0"},
      {"pad(%w, %s, low = [-1, 0])", "the padding is negative"},
      {"concat(%x, %w, axis = 0)", "a part is f32[6, 2]"},
      {"concat(%x, axis = 2)", "axis 2 is out of range"},
      {"gather(%x, %s, axis = 0)", "not of integers"},
      {"gather(%x, %i, %i, axis = 1)", "too many"},
      {"scatter(%x, %w, %i, axis = 0)", "the update is f32[6, 2], not f32[k, 6]"},
      {"reduce(%x, axes = [1, 0], combine = add)", "not ascending"},
      {"reduce(%x, axes = [1], combine = sub)", "cannot combine with sub"},
      {"arg_reduce(%x, axis = 0, combine = add)", "needs min or max"},
      {"reduce_window(%w, window = [9, 1], combine = add)", "larger than the padded input"},
      {"dot(%w, %w)", "cannot multiply f32[6, 2] by f32[6, 2]"},
      {"conv(%image, %filter)", "channels do not match"},
      {"if(%s) { yield %s } { yield %s }", "the condition is f32[]"},
      {"if(%b) { yield %x } { yield %w }", "a branch's result is f32[6, 2]"},
      {"if(%b) : f32[m, m] { yield %x } { yield %w }", "'m' stands in 2 places"},
      {"while(%b, %w) (%p: f32[6, 2]) { yield %b, %x }", "a next value is f32[n, 6]"},
      {"neg(%x) defines(m)", "cannot define the size 'm'"},
      {"neg(%x) bind_size(%c) defines(n)", "'n' is defined twice"},
      {"fusion() { yield %x }", "used where it is not defined"},
      {"if(%b) { bind_size(%c) defines(m) yield %s } { yield %s } iota(axis = 0) : f32[m]",
       "'m' is not defined"},
  }));
  INFO(node);
  CHECK_THROWS_WITH(with_nodes("%y = " + node), mentions(message));
}

TEST_CASE("only what cannot be proved is left to the run") {
  CHECK(runtime_requirements(*with_nodes("%y = reshape(%x) : f32[2*n, 3]")->body.nodes[0]).empty());

  const auto graph = with_nodes("%y = reshape(%x) : f32[k, 3]");
  const Node& node = *graph->body.nodes[0];
  Bindings sizes;
  sizes.set("n", 2);
  sizes.set("k", 4);
  CHECK_NOTHROW(enforce(node, runtime_requirements(node), sizes));
  sizes.set("k", 5);
  CHECK_THROWS_WITH(enforce(node, runtime_requirements(node), sizes),
                    mentions("'y'") && mentions("f32[2, 6] to f32[5, 3]"));
}

TEST_CASE("the verifier finds a graph that was damaged") {
  const auto graph = with_nodes("%a = neg(%x) %y = abs(%a)");
  auto& nodes = graph->body.nodes;
  SECTION("a use before the definition") {
    std::swap(nodes[0], nodes[1]);
    CHECK_THROWS_WITH(verify(*graph), mentions("'y'") && mentions("not defined"));
  }
  SECTION("a stale type") {
    nodes[0]->types[0].dtype = DType::f64;
    CHECK_THROWS_WITH(verify(*graph), mentions("'a'") && mentions("f64[n, 6]"));
  }
  SECTION("a result that the node lacks") {
    nodes[1]->operands[0].result = 1;
    CHECK_THROWS_WITH(verify(*graph), mentions("'y'") && mentions("not defined"));
  }
  SECTION("an output without a name") {
    graph->output_names.clear();
    CHECK_THROWS_WITH(verify(*graph), mentions("names"));
  }
}

}  // namespace
}  // namespace brz::testing
