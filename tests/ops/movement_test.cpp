// Maps that read their operands in another order than they lie in.
#include "ir/builder.h"
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

TEST_CASE("transposes of whole and ragged blocks") {
  const Size n = Size::symbol("n");
  const Size m = Size::symbol("m");
  const std::vector<std::string> targets = op_targets();
  size_t turn = 0;
  for (const DType dtype : {DType::f32, DType::f64, DType::f16, DType::boolean}) {
    for (const Shape& shape : {Shape{2, 32, 48}, Shape{2, 19, 37}, Shape{2, n, m}}) {
      Graph graph;
      const Value turned = transpose(graph.add_input("x", {dtype, shape}), {0, 2, 1});
      graph.add_output("turned", turned);
      graph.add_output("padded", pad(turned, 1, {0, 3, 5}, {1, 2, 9}));
      // Whole blocks of it lie before and after the tensor.
      graph.add_output("framed", pad(turned, 1, {0, 0, 70}, {0, 0, 70}));
      check_agreement(graph, {{{"", 0}}, {{"", 1}}, {{"n", 35}, {"m", 18}}},
                      targets[turn++ % targets.size()]);
    }
  }
}

TEST_CASE("a row that ends one lane into a vector leaves the next row whole") {
  for (const std::string& target : op_targets()) {
    for (const int64_t columns : {9, 17, 33, 65}) {
      Graph graph;
      const Value halves = graph.add_input("halves", {DType::bf16, {columns, 16}});
      const Value words = graph.add_input("words", {DType::i32, {columns, 16}});
      graph.add_output("turned", transpose(halves, {1, 0}));
      graph.add_output("bytes", cast(transpose(words, {1, 0}), DType::i8));
      check_agreement(graph, uniform_sizes({1}), target);
    }
  }
}

TEST_CASE("a scatter along rows of which there is at most one") {
  Graph graph;
  const Size n = Size::symbol("n");
  const Value table = graph.add_input("x", {DType::f32, {n, 4, Size::symbol("m")}});
  const Value rows = slice_axis(table, 0, 0, floor_div(mod(n, 2) + 2, 3));
  const Value row_ends = pad(rows, 1, {0, 0, 0}, {0, 0, 2});
  const Value places = iota(graph, {DType::i64, {2}}, 0);
  graph.add_output("y", scatter(row_ends, -slice_axis(row_ends, 2, 0, 2), {places}, 2, false));
  check_agreement(graph, uniform_sizes({2, 19}));
}

TEST_CASE("bytes that pass through a type of fewer bits") {
  Graph graph;
  const Value bytes = graph.add_input("x", {DType::u8, {Size::symbol("n")}});
  graph.add_output("y", bitcast(bitcast(bytes * 37, DType::i4), DType::u8));
  check_agreement(graph, uniform_sizes({70}));
}

TEST_CASE("each column of a narrow table") {
  for (const std::string& target : op_targets()) {
    for (const int64_t columns : {2, 3, 4, 5, 7}) {
      Graph graph;
      const Value table = graph.add_input("x", {DType::f32, {Size::symbol("n"), columns}});
      graph.add_output("ends", slice_axis(table, 1, 0, 1) - slice_axis(table, 1, columns - 1, 1));
      graph.add_output("largest", reduce(table, Op::max, {1}));
      check_agreement(graph, uniform_sizes({32, 37}), target);
    }
  }
}

}  // namespace
}  // namespace brz::testing
