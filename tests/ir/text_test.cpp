#include "ir/text/text.h"

#include <fstream>
#include <sstream>

#include "ir/builder.h"
#include "tests/support/catch.h"
#include "tests/support/random_graph.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

/// The graph as it is read back from its text, which must then print the same.
std::unique_ptr<Graph> round_trip(const Graph& graph) {
  const std::string text = to_text(graph);
  INFO(text);
  std::unique_ptr<Graph> copy = parse_graph(text);
  CHECK(to_text(*copy) == text);
  return copy;
}

std::string replaced(const std::string& text, char letter, const std::string& by) {
  return join(text, "", [&](char each) { return each == letter ? by : std::string(1, each); });
}

std::vector<std::string> as_editors_save(const std::string& text) {
  const std::string windows = replaced(text, '\n', "\r\n");
  return {text, windows, "\xEF\xBB\xBF" + windows, replaced(text, '\n', "\r"),
          replaced(text, ' ', "\t")};
}

TEST_CASE("the sample of version 1 opens, and has every op of that version") {
  std::stringstream text;
  text << std::ifstream(BRAZE_SOURCE_DIR "/tests/released/every_op.bir").rdbuf();
  CHECK(looks_like_text_graph(text.str()));
  const auto graph = round_trip(*parse_graph(text.str()));
  int kinds = 0;
  for (int op = 0; op < kOpCount; ++op) kinds += count_ops(*graph, static_cast<Op>(op)) > 0 ? 1 : 0;
  CHECK(kinds == 79);
  CHECK(graph->input_names ==
        std::vector<std::string>{"x", "i", "flag:0", "image", "list", "list", "list", "entropy"});
  CHECK(graph->output_names ==
        std::vector<std::string>{"dot", "long name", "nonzero", "copy", "copy", "copy"});
  CHECK(graph->input_roles.at(6) == Role::layout);
  CHECK(graph->colocations.at(0) == std::pair<std::string, std::string>("front", "back"));
  CHECK(to_string(graph->body.parameters[1]->origin.device) == "cpu");
  const auto& nodes = graph->body.nodes;
  CHECK(to_string(nodes[0]->origin.device) == "cuda:1");
  CHECK(nodes[0]->origin.group == "front");
  CHECK(to_string(nodes[1]->origin.device) == "cuda");
  CHECK(nodes[2]->origin.sources == std::vector<std::string>{"block/Sign", "other"});
}

TEST_CASE("random graphs round-trip") {
  for (uint64_t seed = 0; seed < 100; ++seed) round_trip(*random_graph(seed).graph);
}

TEST_CASE("hand-written text may leave out types, defaults and names") {
  CHECK(to_text(*graph_of(R"(
    graph(%x: f32[n, 2 * (3 + 1),]) {  # a comment
      %sum=reduce(combine=add,%x,axes=[1])
      %7 = slice(%sum, steps = [1]) : f32[n / 2]
      %ones = constant(1) : u8[2]
      return %7 as y, %ones
    })")) == R"(bir 1
graph(%x: f32[n, 8]) {
  %sum = reduce(%x, axes = [1], combine = add) : f32[n]
  %0 = slice(%sum) : f32[n/2]
  %ones = constant([1, 1]) : u8[2]
  return %0 as "y", %ones
}
)");
}

TEST_CASE("odd names survive") {
  const std::string name =
      GENERATE(as<std::string>(), "", "0", "1.5", "a b", "min", "return", "as", "on", "%", "#",
               "\"\\", "line\nbreak", "größe/α:0", std::string("a\0b", 3));
  Graph graph;
  const Value x = graph.add_input(name, {DType::f32, {Size::symbol(name)}});
  graph.origin = {{name}, {}, name};
  graph.add_output(name, -abs(x));
  const auto copy = round_trip(graph);
  CHECK(copy->input_names.at(0) == name);
  CHECK(copy->output_names.at(0) == name);
  for (const auto& node : copy->body.nodes) {
    CHECK(node->type() == x.type());
    CHECK(node->origin.sources == std::vector{name});
    CHECK(node->origin.group == name);
  }
}

TEST_CASE("constants keep every bit") {
  Random random(1);
  for (const DType dtype : kArithmeticDTypes) {
    std::vector<Tensor> tensors = {
        Tensor::from_doubles(dtype, {10},
                             {0, -0.0, kInf, -kInf, kNaN, 0.1, 5e-324, 1e-45, 1e-40, 6e-8}),
        Tensor::allocate(dtype, {2, 0})};
    for (const int64_t count : {1, 20, 300}) {
      const Tensor noise = Tensor::allocate(dtype, {count});
      for (std::byte& byte : std::span(noise.data(), noise.bytes())) {
        byte = static_cast<std::byte>(random.integer(0, dtype == DType::boolean ? 1 : 255));
      }
      tensors.push_back(noise);
    }
    for (const Tensor& tensor : tensors) {
      Graph graph;
      graph.add_output("y", constant(graph, tensor));
      CHECK(round_trip(graph)->body.nodes.front()->tensor() == tensor);
    }
  }
}

TEST_CASE("the extremes of sizes survive") {
  Graph graph;
  const Size n = Size::symbol("n");
  graph.add_input("x", {DType::f32, {n}});
  const Shape values = {INT64_MIN, INT64_MAX, n + INT64_MIN, n * INT64_MIN, floor_div(-n, 3) - 7};
  graph.add_output("y", shape_value(graph, values));
  CHECK(round_trip(graph)->body.nodes.front()->sizes("values") == values);
}

TEST_CASE("errors give the line and the column") {
  const auto [line, message] = GENERATE(table<std::string, std::string>({
      {"%y = nope(%x)", "3:6: there is no op 'nope'"},
      {"%y = neg(%z)", "3:11: %z is not defined here"},
      {"%x = neg(%x)", "3:1: %x is defined twice"},
      {"%y = neg(%x) : f32[3]", "3:1: neg gives f32[n], not f32[3]"},
      {"%y = neg(%x) : f33[n]", "3:16: 'f33' is not an element type"},
      {"%y = neg(%x %x)", "3:13: expected ',' or ')', not \"%x)\""},
      {"%y, %z = neg(%x)", "3:1: neg has 1 results, not 2"},
      {"%y = neg(%x) on(tpu)", "3:17: 'tpu' is not a device"},
      {"%y = concat(%x, axes = 0)", "3:17: concat has no attribute 'axes', only axis"},
      {"%y = concat(%x, axis = 0, axis = 0)", "3:1: an attribute is given twice"},
      {"%y = reshape(%x) : f32[m]", "3:1: the size 'm' is not defined"},
      {"%y = constant(300) : u8[]", "3:25: '300' is no value of u8"},
      {"%y = constant([1, 2]) : f32[3]", "3:30: f32[3] has 3 elements, not 2"},
      {"%y = constant(elided) : f32[3]", "3:15: this constant was left out"},
      {"%y = neg(%x) from(\"open)", "3:19: a string does not end on its line"},
      {"%\"größe\" = nope(%x)", "3:12: there is no op 'nope'"},
      {"%y = slice(%x, starts = [m]) : f32[1]", "3:1: node 'y' (slice): the size 'm' is not"},
  }));
  for (const std::string& text :
       as_editors_save("bir 1 # first\ngraph(%x: f32[n]) {\n" + line + "\nreturn %x }")) {
    CHECK_THROWS_WITH(parse_graph(text), mentions(message));
  }
}

TEST_CASE("an error in an input points at that input") {
  CHECK_THROWS_WITH(parse_graph("\xEF\xBB\xBF"
                                "bir 1 graph(%x: f32[2*n]) {\nreturn %x }"),
                    mentions("1:13: ") && mentions("the size 'n' is not defined"));
}

TEST_CASE("line ends, a byte-order mark and tabs change nothing") {
  const std::string text = to_text(*graph_of(R"(graph(%x: f32[n, 2], %go: bool[]) {
    %c = constant([1.5, -2]) : f32[2]
    %y = if(%go) { %z = neg(%x) yield %z } { yield %x }
    return %y, %c as "two"
  })"));
  for (const std::string& saved : as_editors_save("# A comment\n\n" + text + "# and another")) {
    CHECK(looks_like_text_graph(saved));
    CHECK(to_text(*parse_graph(saved)) == text);
  }
}

TEST_CASE("text that is cut anywhere, or nested without end, is an error") {
  const std::string text = to_text(*random_graph(3).graph);
  for (size_t length = 0; length + 2 < text.size(); length += 7) {
    CHECK_THROWS_AS(parse_graph(text.substr(0, length)), Error);
  }
  CHECK_THROWS_WITH(graph_of("graph(%x: f32[" + std::string(100'000, '(')), mentions("nested"));
}

TEST_CASE("a short text cannot stand for a polynomial that fills the memory") {
  const std::string sums =
      join(all_axes(40), "*", [](int64_t i) { return fmt::format("(n{} + 1)", i); });
  CHECK_THROWS_WITH(parse_size(sums), mentions("more than 65536 factors"));
}

TEST_CASE("a newer version is refused") {
  CHECK_THROWS_WITH(parse_graph("bir 4 whatever comes next"),
                    mentions("version 4") && mentions("reads up to 3"));
}

TEST_CASE("reading may fix sizes and fetch inner values") {
  const std::string text = "bir 1 graph(%x: f32[n, m]) { %a = neg(%x) %b = abs(%a) return %b }";
  const auto graph = parse_graph(text, {{{"n", 3}}, {"a"}});
  CHECK(graph->body.results.at(0).op() == Op::neg);
  CHECK(to_string(graph->body.results.at(0).type()) == "f32[3, m]");
  CHECK_THROWS_WITH(parse_graph(text, {{{"k", 3}}}), mentions("no input has a size named 'k'"));
  CHECK_THROWS_WITH(parse_graph(text, {{}, {"c"}}), mentions("there is no value 'c'"));
}

}  // namespace
}  // namespace brz::testing
