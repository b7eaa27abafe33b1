// Dots and convolutions. The inputs are small whole numbers, so every order of summing is exact.
#include <limits>

#include "ir/builder.h"
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

const Size kN = Size::symbol("n");
const Size kM = Size::symbol("m");
const Size kK = Size::symbol("k");

struct Product {
  Shape left;
  Shape right;
  Sliding sliding;
  int64_t groups = 0;  // 0 for a dot
  DType dtype = DType::f32;
};

/// The product with an epilogue. With `weights`, its right operand is a constant.
std::unique_ptr<Graph> graph_for(const Product& product, bool weights) {
  auto graph = std::make_unique<Graph>();
  Random random(2);
  const Value left = graph->add_input("left", {product.dtype, product.left});
  const Value right =
      weights ? constant(*graph, small_numbers(random, product.dtype, to_dims(product.right)))
              : graph->add_input("right", {product.dtype, product.right});
  const Value sums = product.groups == 0 ? matmul(left, right)
                                         : conv(left, right, product.sliding, product.groups);
  const Value bias = graph->add_input("bias", {product.dtype, {sums.dim(-1)}});
  graph->add_output("y", maximum(sums + bias, -3));
  return graph;
}

/// Takes the targets, and weights or not, in turns.
void check_products(const std::vector<Product>& products,
                    const std::vector<SymbolValues>& sizes = {{}}) {
  const std::vector<std::string> targets = op_targets();
  size_t turn = 0;
  for (const Product& product : products) {
    for (const bool weights : {false, true}) {
      if (weights && !is_static(product.right)) continue;
      INFO(fmt::format("{}[{}] by [{}] in {} groups{}", product.dtype, join(product.left),
                       join(product.right), product.groups, weights ? ", constant" : ""));
      check_agreement(*graph_for(product, weights), sizes, targets[turn++ / 3 % targets.size()]);
    }
  }
}

TEST_CASE("dots of static shapes") {
  check_products({{{1, 1}, {1, 1}},
                  {{1, 37}, {37, 53}},
                  {{37, 53}, {53, 1}},
                  {{13, 1}, {1, 19}},
                  {{6, 16}, {16, 16}},
                  {{7, 17}, {17, 2}},
                  {{29, 31}, {31, 67}},
                  {{37}, {37, 5}},
                  {{3, 5, 7}, {7, 9}},
                  {{2, 3, 5, 7}, {2, 3, 7, 9}},
                  {{2, 1, 5, 7}, {3, 7, 33}},
                  {{5, 0}, {0, 7}},
                  {{2, 5, 0}, {2, 0, 1}},
                  {{0, 4}, {4, 7}},
                  {{5, 4}, {4, 0}}});
}

TEST_CASE("dots that need several passes and blocks") {
  check_products({{{13, 9001}, {9001, 35}}, {{1031, 19}, {19, 41}}, {{19, 130}, {130, 1031}}});
  check_products({{{kN, kK}, {kK, kM}}}, {{{"n", 11}, {"k", 9001}, {"m", 19}},
                                          {{"n", 1031}, {"k", 5}, {"m", 35}},
                                          {{"n", 5}, {"k", 70}, {"m", 1031}}});
}

TEST_CASE("dots of symbolic shapes") {
  std::vector<SymbolValues> sizes = uniform_sizes({2, 7, 33});
  for (const char* symbol : {"n", "m", "k"}) {
    for (const int64_t size : {0, 1}) sizes.push_back({{"", 19}, {symbol, size}});
  }
  check_products({{{kN, 24}, {24, 40}},
                  {{5, kK}, {kK, 9}},
                  {{1, kK}, {kK, kM}},
                  {{kN, kK}, {kK, 1}},
                  {{kN, kK}, {kK, kM}},
                  {{kN, kM, 6}, {6, 5}},
                  {{kN, 2, kM, kK}, {kN, 2, kK, kM}}},
                 sizes);
}

TEST_CASE("the batch axes of a dot broadcast at run time") {
  check_products({{{kN, 3, 5}, {kM, 5, 18}}},
                 {{{"", 4}}, {{"n", 1}, {"m", 4}}, {{"n", 4}, {"m", 1}}, {{"n", 0}, {"m", 1}}});
}

TEST_CASE("products of every element type") {
  std::vector<Product> products;
  for (const DType dtype : kArithmeticDTypes) {
    if (dtype == DType::boolean) continue;
    products.push_back({{7, 70}, {70, 19}, {}, 0, dtype});
    products.push_back({{1, 9, 4}, {3, 2, 6}, {.low = {1}}, 2, dtype});
    products.push_back({{1, 9, 5}, {3, 1, 5}, {.high = {1}}, 5, dtype});
  }
  check_products(products);
}

TEST_CASE("convolutions of static shapes") {
  const Sliding same = {.low = {1, 1}, .high = {1, 1}};
  check_products({{{2, 19, 3}, {4, 3, 7}, {{3}, {2}, {5}, {0}}, 1},
                  {{1, 11, 13, 3}, {7, 7, 3, 20}, {{2, 2}, {}, {3, 3}, {3, 3}}, 1},
                  {{2, 7, 5, 17}, {3, 3, 17, 19}, {{2, 1}, {}, {1, 1}, {1, 1}}, 1},
                  {{1, 7, 5, 32}, {1, 1, 32, 33}, {{2, 2}}, 1},
                  {{1, 9, 9, 18}, {3, 2, 18, 1}, {{1, 2}, {3, 2}, {0, 4}, {2, 0}}, 1},
                  {{1, 6, 7, 12}, {3, 3, 4, 15}, same, 3},
                  {{1, 6, 7, 40}, {3, 3, 20, 2}, same, 2},
                  {{2, 6, 7, 19}, {3, 3, 1, 19}, same, 19},
                  {{1, 9, 8, 5}, {5, 5, 1, 15}, {{2, 1}, {1, 2}, {2, 3}, {2, 3}}, 5},
                  {{1, 6, 7, 1}, {3, 3, 1, 9}, same, 1},
                  {{1, 4, 5, 6, 17}, {2, 3, 2, 17, 9}, {{1, 2, 1}, {}, {1, 0, 1}, {0, 2, 1}}, 1},
                  {{1, 3, 3, 20}, {3, 3, 20, 5}, {}, 1},
                  {{1, 2, 16}, {3, 16, 5}, {{40}, {50}, {300}, {300}}, 1},
                  {{1, 0, 16}, {2, 16, 5}, {.low = {2}, .high = {1}}, 1},
                  {{1, 4, 0}, {2, 0, 5}, {}, 1},
                  {{1, 5, 5, 700}, {3, 3, 700, 18}, same, 1},
                  {{1, 3, 9001}, {2, 9001, 17}, {}, 1},
                  {{1, 3000, 2}, {2900, 2, 3}, {{9}}, 1}});
}

TEST_CASE("convolutions with small groups") {
  const Sliding same = {.low = {1, 1}, .high = {1, 1}};
  check_products(
      {{{1, 5, 14, 16}, {3, 3, 1, 16}, same, 16},
       {{2, 9, 11, 21}, {5, 5, 1, 21}, {{2, 2}, {}, {2, 1}, {2, 3}}, 21},
       {{1, 300, 16}, {9, 1, 16}, {{1}, {3}, {12}, {0}}, 16},
       {{1, 3, 4, 5, 18}, {2, 1, 3, 1, 18}, {{1, 1, 3}, {1, 1, 2}, {0, 0, 2}, {1, 0, 2}}, 18},
       {{1, 1, 1, 16}, {7, 7, 1, 16}, {.low = {3, 3}, .high = {3, 3}}, 16},
       {{1, 0, 16}, {2, 1, 16}, {.low = {2}, .high = {1}}, 16},
       {{1, 5, 9, 22}, {3, 3, 2, 22}, same, 11},
       {{1, 5, 9, 20}, {3, 3, 4, 20}, {{2, 2}, {}, {1, 1}, {1, 1}}, 5},
       {{1, 5, 9, 24}, {3, 3, 8, 24}, same, 3},
       {{1, 4, 9, 16}, {3, 3, 1, 16}, same, 16, DType::f16},
       {{1, 4, 9, 16}, {3, 3, 2, 16}, same, 8, DType::f64}});
  check_products({{{kN, kM, kK, 17}, {3, 3, 1, 17}, same, 17},
                  {{kN, kM, kK, 16}, {3, 3, 4, 16}, {{2, 2}, {}, {1, 1}, {1, 1}}, 4}},
                 uniform_sizes({2, 9}));
}

TEST_CASE("an infinity stays in its group") {
  const auto graph = graph_for({{1, 1, 16}, {1, 4, 16}, {}, 4}, false);
  std::vector<double> pixel(16, 1);
  pixel[5] = std::numeric_limits<double>::infinity();
  check_run(*compile_for(*graph), *graph,
            {f32({1, 1, 16}, pixel), f32({1, 4, 16}, {1}), f32({16}, {0})});
}

TEST_CASE("a convolution reads an image from its planes") {
  const auto graph = graph_of(R"(
    graph(%x: f32[n, 3, m, k], %w: f32[3, 5, 3, 19], %v: f32[2, 1, 3, 8]) {
      %pixels = transpose(%x, permutation = [0, 2, 3, 1])
      %y = conv(%pixels, %w, low = [1, 2], high = [1, 2], strides = [2, 1], dilations = [1, 2])
      %z = conv(%pixels, %v)
      return %y, %z
    })");
  for (const std::string& target : op_targets())
    check_agreement(
        *graph,
        {{{"n", 2}, {"m", 9}, {"k", 14}}, {{"n", 1}, {"m", 1}, {"k", 4}}, {{"", 5}, {"n", 0}}},
        target);
}

TEST_CASE("a convolution does not store padding that its strides skip") {
  constexpr int64_t kFar = int64_t{1} << 40;
  const Product product = {{1, 2, 3}, {2, 3, 2}, {{kFar}, {}, {kFar}, {kFar}}, 1};
  const std::vector<Tensor> inputs = {f32({1, 2, 3}, {1}), f32({2, 3, 2}, {1}), f32({2}, {0, 1})};
  CHECK_SAME(compile_for(*graph_for(product, false))->run(inputs)[0],
             f32({1, 3, 2}, {0, 1, 6, 7, 0, 1}));
}

TEST_CASE("convolutions of symbolic shapes") {
  const Sliding same = {.low = {1, 1}, .high = {1, 1}};
  std::vector<SymbolValues> sizes = uniform_sizes({2, 9});
  for (const char* symbol : {"n", "m", "k"}) {
    for (const int64_t size : {0, 1}) sizes.push_back({{"", 5}, {symbol, size}});
  }
  check_products({{{kN, kM, kK, 3}, {3, 3, 3, 8}, same, 1},
                  {{kN, kM, kK, 16}, {3, 3, 16, 17}, {{2, 2}, {}, {1, 1}, {1, 1}}, 1},
                  {{kN, kM, kK, 6}, {3, 3, 1, 6}, same, 6},
                  {{1, kM, 4, kK}, {3, 3, kK, kN}, same, 1},
                  {{1, 6, kK}, {2, kK, kN}, {}, 1},
                  {{kN, kM, 4}, {3, 4, 5}, {.low = {kN + 1}, .high = {kM + 1}}, 1}},
                 sizes);
}

TEST_CASE("convolutions whose window or channels come at run time") {
  const auto graph = graph_of(R"(
    graph(%x: f32[2, n, c], %w: f32[k, d, o]) {
      %y = conv(%x, %w, groups = 2, low = [1], high = [2], strides = [2])
      return %y
    })");
  check_agreement(*graph, {{{"n", 9}, {"k", 3}, {"c", 6}, {"d", 3}, {"o", 38}},
                           {{"n", 9}, {"k", 1}, {"c", 2}, {"d", 1}, {"o", 2}},
                           {{"n", 1}, {"k", 4}, {"c", 0}, {"d", 0}, {"o", 4}},
                           {{"n", 70}, {"k", 60}, {"c", 140}, {"d", 70}, {"o", 4}}});
  check_products({{{1, kN, 3}, {kK, 1, 3}, {}, 3}, {{1, kN, 3}, {kK, 3, 5}, {}, 1}},
                 {{{"n", 12}, {"k", 1}}, {{"n", 12}, {"k", 5}}, {{"n", 12}, {"k", 13}}});
}

TEST_CASE("a product's operands and results may be views") {
  const auto graph = graph_of(R"(
    graph(%a: f32[k, n], %b: f32[m, k], %r: f32[m, n]) {
      %at = transpose(%a, permutation = [1, 0])
      %bt = transpose(%b, permutation = [1, 0])
      %p = dot(%at, %bt)
      %pt = transpose(%p, permutation = [1, 0])
      %sum = add(%pt, %r)
      %mask = gt(%sum, %r)
      %back = slice(%r, starts = [m - 1, 0], steps = [-1, 1]) : f32[m, n]
      %q = dot(%back, %p)
      %ones = constant(1) : f32[]
      %wide = broadcast(%ones) : f32[n, 5]
      %totals = dot(%r, %wide)
      return %p, %sum, %mask, %q, %totals
    })");
  for (const std::string& target : op_targets()) {
    check_agreement(*graph, {{{"", 0}}, {{"", 1}}, {{"n", 7}, {"m", 19}, {"k", 33}}}, target);
  }
}

TEST_CASE("a view on the way to a product's operand may be stored") {
  check_agreement(*graph_of(R"(
    graph(%x: f32[9, 7], %w: f32[7, 5]) {
      %columns = transpose(%x, permutation = [1, 0])
      %some = slice(%columns, starts = [0, 2]) : f32[7, 6]
      %rows = transpose(%some, permutation = [1, 0])
      %y = dot(%rows, %w)
      return %some, %y
    })"));
}

TEST_CASE("a dot's epilogue is part of its kernel") {
  const auto executor = compile_for(*graph_for({{kN, 24}, {24, 40}}, true));
  CHECK(count_ops(executor->graph(), Op::fusion) == count_ops(executor->graph(), Op::cluster));
}

}  // namespace
}  // namespace brz::testing
