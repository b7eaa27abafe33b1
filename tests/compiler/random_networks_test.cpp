// Random stacks of layers, large enough for the schedules that the small random graphs never reach.
#include <cmath>
#include <numeric>

#include "ir/builder.h"
#include "ir/text/text.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"
#include "tests/support/random_graph.h"

namespace brz::testing {
namespace {

class Network {
 public:
  explicit Network(uint64_t seed) : random_(seed) {
    const Shape planes = {size("n", 1, 3), between(1, 4) == 1 ? 3 : channels(), size("h", 1, 30),
                          size("w", 1, 20)};
    Value x = between(0, 1) == 0
                  ? move_axis(graph.add_input("x", {DType::f32, planes}), 1, -1)
                  : graph.add_input("x", {DType::f32, permuted(planes, {0, 2, 3, 1})});
    for (int64_t layers = between(1, 4); layers > 0; --layers) {
      x = finish(layer(x), x);
      if (between(0, 9) == 0) graph.add_output(fmt::format("inner{}", layers), x);
    }
    graph.add_output("y", between(0, 2) == 0 ? move_axis(x, -1, 1) : x);
  }

  Graph graph;
  SymbolValues sizes;

 private:
  int64_t between(int64_t low, int64_t high) { return random_.integer(low, high); }
  int64_t channels() { return between(0, 1) == 0 ? 8 * between(1, 6) : between(1, 40); }

  Size size(const char* name, int64_t low, int64_t high) {
    const int64_t value = sizes[name] = between(low, high);
    return between(0, 3) == 0 ? Size::symbol(name) : Size(value);
  }

  /// Scaled so that sums stay near 1.
  Value weights(const Ints& dims) {
    const int64_t count = element_count(to_shape(dims)).constant();
    const double scale =
        0.5 / std::sqrt(static_cast<double>(count) / static_cast<double>(dims.back()));
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(between(-100, 100)) / 50 * scale;
    return constant(graph, Tensor::from_doubles(DType::f32, dims, values));
  }

  Value convolve(Value x, int64_t outputs, int64_t groups) {
    Ints dims;
    Sliding sliding;
    const int64_t stride = between(0, 3) == 0 ? 2 : 1;
    for (int axis = 0; axis < 2; ++axis) {
      dims.push_back(between(0, 1) == 0 ? 3 : between(1, 5));
      sliding.strides.push_back(stride);
      sliding.dilations.push_back(between(0, 4) == 0 ? 2 : 1);
      const int64_t padding = ((dims.back() - 1) * sliding.dilations.back()) + between(0, 1);
      sliding.low.emplace_back(between(0, padding));
      sliding.high.push_back(padding - sliding.low.back());
    }
    dims.insert(dims.end(), {x.dim(-1).constant() / groups, outputs});
    return conv(x, weights(dims), sliding, groups);
  }

  static Value softmax(Value x) {
    const Value powers = exp(x - reduce(x, Op::max, {-1}, true));
    return powers / reduce(powers, Op::add, {-1}, true);
  }

  Value layer(Value x) {
    const int64_t depth = x.dim(-1).constant();
    switch (between(0, 7)) {
      case 0: return convolve(x, channels(), 1);
      case 1: return convolve(x, depth, depth);
      case 2: return convolve(x, depth, depth / std::gcd(depth, int64_t{1} << between(1, 4)));
      case 3: return conv(x, weights({1, 1, depth, channels()}), {});
      case 4: return dot(x, weights({depth, channels()}));
      case 5: return dot(softmax(dot(x, move_axis(x, -1, -2)) * 0.05), x);
      case 6: return softmax(x);
      default: {
        const int64_t wide = 8 * between(1, 4);
        return convolve(maximum(conv(x, weights({1, 1, depth, wide}), {}), 0), wide, wide);
      }
    }
  }

  Value finish(Value y, Value x) {
    if (between(0, 1) == 0) y = y + weights({y.dim(-1).constant()});
    if (y.shape() == x.shape() && between(0, 1) == 0) y = y + x;
    return between(0, 2) == 0 ? y * logistic(y) : y;
  }

  Random random_;
};

TEST_CASE("compiled code agrees with the interpreter on random networks") {
  const std::vector<std::string> targets = runnable_targets();
  const auto [first, end] = seed_range(80);
  for (uint64_t seed = first; seed < end; ++seed) {
    const Network network(seed);
    const std::string& target = targets[seed % targets.size()];
    INFO("seed " << seed << " for " << target << ":\n" << to_text(network.graph, {0}));
    std::unique_ptr<Executor> executor;
    CHECK_NOTHROW(executor = compile_fully(network.graph, target, 3));
    if (executor)
      check_run(*executor, network.graph, small_inputs(network.graph, network.sizes), {1e-3, 1e-3});
  }
}

}  // namespace
}  // namespace brz::testing
