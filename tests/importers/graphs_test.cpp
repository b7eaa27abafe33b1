// The import of whole graphs: their inputs, their order, their options and their errors.
#include "ir/analysis/queries.h"
#include "tests/importers/onnx_writer.h"
#include "tests/support/catch.h"

namespace brz::testing {
namespace {

using Numbers = std::vector<double>;

std::string output_type(const Graph& graph) { return to_string(graph.body.results.at(0).type()); }

GraphWriter two_steps() {
  return GraphWriter()
      .input("x", {"batch"})
      .input("z", {"batch"})
      .node("Neg", {"x"}, {"negated"})
      .node("Add", {"negated", "z"}, {"y"})
      .output("y");
}

TEST_CASE("sizes of one name share a symbol, and all others get their own") {
  const GraphWriter writer =
      GraphWriter()
          .input("in:0", {"past + 1", "past + 1", "past - 1", "-1", "", "?", "?", "0"})
          .output("in:0");
  CHECK(to_string(model_in(writer.model())->inputs().at(0)) ==
        "f32[past + 1, past + 1, past - 1, ?, ?, ?, ?, 0]");
  const auto graph = writer.import();
  const Shape& shape = graph->body.results[0].shape();
  CHECK(shape[0] == shape[1]);
  CHECK(graph->body.parameters[0]->defines.size() == 6);
  CHECK(shape[7] == 0);
}

TEST_CASE("options fix sizes and ranks") {
  CHECK(output_type(*two_steps().import({.sizes = {{"batch", 3}}})) == "f32[3]");
  CHECK_THROWS_WITH(two_steps().import({.sizes = {{"btach", 3}}}),
                    mentions("did you mean 'batch'?"));
  CHECK_THROWS_WITH(two_steps().import({.sizes = {{"batch", -2}}}), mentions("cannot be -2"));

  const GraphWriter unranked = GraphWriter().input_without_rank("x").output("x");
  CHECK(output_type(*unranked.import({.ranks = {{"x", 2}}})) == "f32[x_0, x_1]");
  CHECK_THROWS_WITH(unranked.import(), mentions("'x' declares no rank"));
}

TEST_CASE("fetching an inner value prunes nodes and inputs") {
  const GraphWriter writer = two_steps().node("Unheard", {"y"}, {"last"}).output("last");
  const auto graph = writer.import({.fetches = {"negated"}});
  CHECK(graph->input_names == Strings{"x"});
  CHECK(run(*graph, {{1, 2}}) == Numbers{-1, -2});
  CHECK_THROWS_WITH(writer.import({.fetches = {"negate"}}), mentions("did you mean 'negated'?"));
  CHECK_THROWS_WITH(writer.import({.fetches = {"make_y"}}), mentions("its output 'y'"));
}

TEST_CASE("an initializer that is listed as an input is a constant until it is overridden") {
  const GraphWriter writer = two_steps().initializer(float_tensor("z", {10}));
  CHECK(model_in(writer.model())->inputs().at(1).has_default);
  CHECK(run(*writer.import(), {{1}}) == Numbers{9});
  CHECK(run(*writer.import({.overrides = {"z"}}), {{1}, {5}}) == Numbers{4});
}

TEST_CASE("an input that decides a rank is asked for") {
  const GraphWriter writer = GraphWriter()
                                 .input("x", {"n", "3"})
                                 .input("axes", {"k"}, kInt64)
                                 .node("Neg", {"axes"}, {"negated"})
                                 .node("Unsqueeze", {"x", "negated"}, {"y"})
                                 .output("y");
  try {
    writer.import();
    FAIL("the import did not ask");
  } catch (const InputValuesNeeded& needed) {
    CHECK(needed.inputs() == Strings{"axes"});
    CHECK_THAT(needed.what(), mentions("'make_y'"));
  }
  const auto with = [&](DType dtype) {
    return writer.import({.values = {{"axes", Tensor::from_ints(dtype, {2}, {0, 1})}}});
  };
  CHECK(output_type(*with(DType::i64)) == "f32[1, n, 3, 1]");
  CHECK_THROWS_WITH(with(DType::i32), mentions("is i32[2], but the model takes i64[k]"));
}

TEST_CASE("axes that are computed through floats are evaluated") {
  const auto graph = GraphWriter()
                         .input("x", {"n", "1"})
                         .initializer(float_tensor("real", {1.75}))
                         .node("Floor", {"real"}, {"whole"})
                         .node("Cast", {"whole"}, {"axes"}, {int_attribute("to", kInt64)})
                         .node("Squeeze", {"x", "axes"}, {"y"})
                         .output("y")
                         .import();
  CHECK(output_type(*graph) == "f32[n]");
}

TEST_CASE("shape arithmetic gives tidy sizes") {
  const auto type_after = [](const std::string& op, const Strings& inputs) {
    return output_type(
        *GraphWriter()
             .input("x", {"b", "n", "12"})
             .initializer(int_tensor("zero", {0}))
             .initializer(int_tensor("one", {1}))
             .initializer(int_tensor("last", {-1}))
             .initializer(int_tensor("end", {INT64_MAX}))
             .initializer(int_tensor("begin", {INT64_MIN}))
             .initializer(int_tensor("heads", {0, 0, -1, 4}))
             .node("Shape", {"x"}, {"shape"})
             .node("Gather", {"shape", "one"}, {"length"})
             .node("Concat", {"last", "length"}, {"rows"}, {int_attribute("axis", 0)})
             .node(op, inputs, {"y"})
             .output("y")
             .import());
  };
  CHECK(type_after("Reshape", {"x", "heads"}) == "f32[b, n, 3, 4]");
  CHECK(type_after("Reshape", {"x", "rows"}) == "f32[12*b, n]");
  CHECK(type_after("Slice", {"x", "zero", "end", "one"}) == "f32[b, n, 12]");
  CHECK(type_after("Slice", {"x", "zero", "length", "one"}) == "f32[b, n, 12]");
  CHECK(type_after("Slice", {"x", "last", "begin", "one", "last"}) == "f32[b, n, 12]");
  CHECK(type_after("Slice", {"x", "one", "end", "one"}) == "f32[b, n - min(n, 1), 12]");
  CHECK(type_after("Slice", {"x", "zero", "last", "one"}) == "f32[b, n - min(n, 1), 12]");
  CHECK(type_after("Slice", {"x", "last", "end", "one"}) == "f32[b, min(n, 1), 12]");
  CHECK(type_after("Expand", {"x", "shape"}) == "f32[b, n, 12]");
  CHECK(type_after("Range", {"zero", "length", "one"}) == "i64[n]");
}

TEST_CASE("one amount that is computed at run time leaves the other axes alone") {
  const auto graph =
      GraphWriter()
          .input("x", {"n", "3"})
          .input("amount", {"1"}, kInt64)
          .initializer(int_tensor("fixed", {0, 1, 1}))
          .initializer(int_tensor("pairs", {2, 2}))
          .initializer(int_tensor("flat", {-1}))
          .node("Concat", {"amount", "fixed"}, {"listed"}, {int_attribute("axis", 0)})
          .node("Reshape", {"listed", "pairs"}, {"paired"})
          .node("Transpose", {"paired"}, {"swapped"})
          .node("Reshape", {"swapped", "flat"}, {"pads"})
          .node("Pad", {"x", "pads"}, {"y"})
          .output("y")
          .import();
  CHECK(graph->body.results[0].dim(1) == 5);
}

TEST_CASE("every node is named after its source") {
  std::vector<Strings> sources;
  for_each_node(two_steps().import()->body,
                [&](const Node& node) { sources.push_back(node.origin.sources); });
  CHECK(sources == std::vector<Strings>{{"make_negated"}, {"make_y"}});
}

TEST_CASE("a long chain in reverse order is sorted without recursion") {
  constexpr int kLength = 50001;
  GraphWriter writer;
  for (int i = kLength; i > 0; --i)
    writer.node("Neg", {std::to_string(i - 1)}, {std::to_string(i)});
  CHECK(run(*writer.input("0", {"1"}).output(std::to_string(kLength)).import(), {{3}}) ==
        Numbers{-3});
}

TEST_CASE("a malformed graph is refused with its node named") {
  const auto with = [](const std::string& op, const Strings& inputs,
                       const std::vector<Message>& attributes = {}) {
    return two_steps()
        .node(op, inputs, {"bad"}, attributes)
        .node("Abs", {"bad"}, {"end"})
        .output("end")
        .import();
  };
  CHECK_THROWS_WITH(with("Neg", {"end"}), mentions("cycle") && mentions("'make_end'"));
  CHECK_THROWS_WITH(
      with("Neg", {"negatde"}),
      mentions("node 'make_bad' (Neg): 'negatde' is not defined") && mentions("'negated'?"));
  CHECK_THROWS_WITH(with("Add", {"x", ""}), mentions("'make_bad' (Add): input 1 is missing"));
  CHECK_THROWS_WITH(with("Conv", {"x", "z"}),
                    mentions("'x' is f32[batch], but must have at least rank 3"));
  CHECK_THROWS_WITH(with("Cast", {"x"}), mentions("the attribute 'to' is missing"));
  CHECK_THROWS_WITH(with("Softmax", {"x"}, {int_attribute("axis", 4)}),
                    mentions("axis 4 is out of range"));

  const GraphWriter body = GraphWriter().node("Neg", {"nowhere"}, {"inner"}).output("inner");
  CHECK_THROWS_WITH(
      with("If", {"x"}, {body.as_attribute("then_branch"), body.as_attribute("else_branch")}),
      mentions("'make_bad' (If): 'nowhere' is not defined"));
  CHECK_THROWS_WITH(two_steps().node("Abs", {"x"}, {"y"}).import(),
                    mentions("'y' is defined twice"));
  CHECK_THROWS_WITH(two_steps().output("absent").import(), mentions("'absent' is not defined"));
}

TEST_CASE("unsupported ops are listed all at once, those in subgraphs too") {
  const GraphWriter body = GraphWriter().node("Hidden", {"x"}, {"inner"}).output("inner");
  const GraphWriter writer = two_steps()
                                 .node("Unheard", {"y"}, {"a"})
                                 .node("Unheard", {"a"}, {"b"})
                                 .node("com.example.Relu", {"b"}, {"c"})
                                 .node("If", {"c"}, {"d"}, {body.as_attribute("then_branch")})
                                 .output("d");
  try {
    writer.import();
    FAIL("the import succeeded");
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::unsupported);
    CHECK(std::string(error.what()) ==
          "the model uses 3 ops that Braze does not support:\n"
          "  Hidden (opset 18): node 'make_inner'\n"
          "  Unheard (opset 18): nodes 'make_a', 'make_b'\n"
          "  com.example.Relu: node 'make_c'\n"
          "  an op of a custom domain needs its maker's runtime; export it as standard ops, or as "
          "a function in the model\n"
          "  docs/operators.md lists the standard ops that Braze has");
  }
}

TEST_CASE("an opset from the future is refused") {
  CHECK_THROWS_WITH(model_in(two_steps().model(1000))->import({}), mentions("opset 1000"));
}

TEST_CASE("a function that calls itself is refused") {
  const Message call = Message().text(1, "x").text(2, "y").text(4, "Again").text(7, "local");
  const Message function =
      Message().text(1, "Again").text(4, "x").text(5, "y").message(7, call).text(10, "local");
  const std::string model =
      GraphWriter().input("x", {"1"}).node("local.Again", {"x"}, {"y"}).output("y").model() +
      Message().message(25, function).bytes();
  CHECK_THROWS_WITH(model_in(model)->import({}), mentions("may not call itself"));
}

}  // namespace
}  // namespace brz::testing
