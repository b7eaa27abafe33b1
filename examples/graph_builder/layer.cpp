// Builds y = relu(x w + b) in code, compiles it once, and runs it on batches of two sizes.
//
//   c++ -std=c++20 examples/graph_builder/layer.cpp $(pkg-config --cflags --libs braze) -o layer
//   ./layer
#include <array>
#include <iostream>

#include <braze/braze.h>

namespace {

using braze::DType;
using braze::Tensor;

braze::Graph make_layer() {
  const std::array<float, 6> weights = {1, -1, 2, 0, 3, 1};
  const std::array<float, 2> bias = {0.5, -3};
  braze::Graph graph;
  const braze::Expr x = graph.input("x", DType::f32, {"batch", 3});
  const braze::Expr w = graph.constant(Tensor::borrow(DType::f32, {3, 2}, weights.data()));
  const braze::Expr b = graph.constant(Tensor::borrow(DType::f32, {2}, bias.data()));
  graph.output("y", relu(matmul(x, w) + b));
  return graph;
}

}  // namespace

int main() {
  try {
    const braze::Session session(make_layer());
    const std::array<float, 6> rows = {1, 2, 3, 0, -1, 4};
    for (const int64_t batch : {1, 2}) {
      const Tensor x = Tensor::borrow(DType::f32, {batch, 3}, rows.data());
      std::cout << to_string(session.run({{"x", x}})[0]) << "\n";
    }
    const braze::Cluster cluster = session.report().clusters.back();
    std::cout << (cluster.compiled ? "compiled" : "interpreted") << " on " << cluster.device
              << "\n";
  } catch (const braze::Error& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}
