// Times generated workloads on cuda:0, from host memory to host memory, and compares their results
// with the CPU's. torch_benchmark.py reads the table, and times the same workloads.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "braze/braze.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "tests/support/tensors.h"

namespace brz::testing {
namespace {

constexpr int kLayers = 4;
constexpr double kSecondsEach = 1;

struct Workload {
  std::string kind;
  DType dtype;
  Ints input;
  Ints small_input;  // for a driver that is very slow
};

std::vector<Workload> workloads() {
  std::vector<Workload> all = {{"softmax", DType::f32, {1, 64}, {1, 8}},
                               {"softmax", DType::f32, {4096, 1024}, {4, 40}},
                               {"mlp", DType::f32, {1, 1024}, {1, 16}}};
  for (const DType dtype : {DType::f32, DType::f16}) {
    all.push_back({"mlp", dtype, {2048, 1024}, {8, 16}});
    all.push_back({"conv", dtype, {16, 56, 56, 64}, {1, 4, 4, 8}});
    all.push_back({"attention", dtype, {48, 512, 64}, {2, 8, 16}});
  }
  return all;
}

Value softmax(Value x) {
  const Value raised = exp(x - reduce(x, Op::max, {-1}, true));
  return raised / reduce(raised, Op::add, {-1}, true);
}

Value layer(const std::string& kind, Value x, Random& random) {
  const int64_t width = x.dim(-1).constant();
  const auto weights = [&](Ints dims, int64_t fan_in) {
    const double bound = std::sqrt(6.0 / static_cast<double>(fan_in));
    return constant(x.graph(), random_tensor(random, x.dtype(), std::move(dims), -bound, bound));
  };
  if (kind == "softmax") return softmax(x) + x;
  if (kind == "attention") {
    return matmul(softmax(matmul(x, transpose(x, {0, 2, 1})) * (1 / std::sqrt(width))), x);
  }
  const Value product = kind == "mlp" ? dot(x, weights({width, width}, width))
                                      : conv(x, weights({3, 3, width, width}, 9 * width),
                                             {.low = {1, 1}, .high = {1, 1}});
  return maximum(product + weights({width}, width), 0);
}

std::string model_text(const std::string& kind, const Type& input) {
  Random random(1);
  Graph graph;
  Value x = graph.add_input("x", input);
  for (int i = 0; i < kLayers; ++i) x = layer(kind, x, random);
  graph.add_output("y", x);
  return to_text(graph);
}

double relative_error(const braze::Tensor& actual, const braze::Tensor& expected) {
  const auto values = [](const braze::Tensor& tensor) {
    return to_doubles(Tensor::borrow(static_cast<DType>(tensor.dtype()), {tensor.element_count()},
                                     tensor.data(), nullptr));
  };
  const std::vector<double> got = values(actual);
  const std::vector<double> want = values(expected);
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    error += (got[i] - want[i]) * (got[i] - want[i]);
    size += want[i] * want[i];
  }
  return std::sqrt(error / size);
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Prints one row, and tells whether the result was right.
bool measure(const Workload& workload, bool small) {
  const Ints& dims = small ? workload.small_input : workload.input;
  Random random(2);
  const Tensor x = random_tensor(random, workload.dtype, dims);
  const std::string model = model_text(workload.kind, x.type());
  const std::vector<braze::Input> inputs = {
      {"x", braze::Tensor::borrow(static_cast<braze::DType>(x.dtype()), dims, x.data())}};

  const auto loading = std::chrono::steady_clock::now();
  const braze::Session session = braze::Session::from_bytes(
      model, {.fallback = false, .device = "cuda:0", .strict_placement = true});
  const double load_seconds = seconds_since(loading);
  const double error = relative_error(
      session.run(inputs)[0], braze::Session::from_bytes(model, {.device = "cpu"}).run(inputs)[0]);

  std::vector<double> times;
  const auto first = std::chrono::steady_clock::now();
  while (times.size() < 3 || (!small && seconds_since(first) < kSecondsEach)) {
    const auto start = std::chrono::steady_clock::now();
    session.run(inputs);
    times.push_back(seconds_since(start));
  }
  std::ranges::sort(times);
  const bool right = error < (workload.dtype == DType::f32 ? 1e-4 : 2e-2);
  fmt::print("{:<10} {:<4} {:<12} {:>10.3f} {:>8.2f} {:>8.1e} {}\n", workload.kind,
             to_string(workload.dtype), join(dims, "x"), times[times.size() / 2] * 1e3,
             load_seconds, error, right ? "ok" : "WRONG");
  std::fflush(stdout);
  return right;
}

}  // namespace
}  // namespace brz::testing

int main(int count, char** words) {
  const bool small = count == 2 && std::string_view(words[1]) == "--small";
  if (count > 1 && !small) {
    std::fputs("usage: gpu_benchmark [--small]\n", stderr);
    return 2;
  }
  fmt::print("{:<10} {:<4} {:<12} {:>10} {:>8} {:>8}\n", "workload", "type", "input", "median ms",
             "load s", "error");
  bool right = true;
  for (const auto& workload : brz::testing::workloads()) {
    try {
      right = brz::testing::measure(workload, small) && right;
    } catch (const std::exception& error) {
      fmt::print(stderr, "error: {}: {}\n", workload.kind, error.what());
      right = false;
    }
  }
  return right ? 0 : 1;
}
