// What is particular to the PTX back end.
#include "compiler/gpu/ptx_target.h"
#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "tests/gpu/ptxas.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"
#include "tests/support/gpus.h"
#include "tests/support/random_graph.h"

namespace brz::testing {
namespace {

std::string ptx_of(const Graph& graph, int capability, bool allow_tf32 = false) {
  const Executable executable =
      compile_copy(graph, {.gpus = {{capability}}, .allow_tf32 = allow_tf32});
  return join(executable.device_kernels, "",
              [](const DeviceImage& kernel) { return kernel.failure + kernel.ptx; });
}

std::unique_ptr<Graph> product_of(DType dtype, const Shape& left, const Shape& right) {
  auto graph = std::make_unique<Graph>();
  const Value a = graph->add_input("a", {dtype, left});
  const Value b = graph->add_input("b", {dtype, right});
  const Value sums = left.size() == 4 ? conv(a, b, {.low = {1, 1}, .high = {1, 1}}) : dot(a, b);
  graph->add_output("y", maximum(sums + graph->add_input("bias", {dtype, {right.back()}}), -3));
  return graph;
}

TEST_CASE("the target suits the GPU and its driver") {
  const auto chosen = [](int capability, int driver) {
    const PtxTarget target = choose_ptx_target({capability, driver});
    return std::pair(target.sm, target.isa);
  };
  CHECK(chosen(75, 13000) == std::pair(75, 63));
  CHECK(chosen(88, 13000) == std::pair(87, 74));
  CHECK(chosen(90, 11040) == std::pair(87, 74));
  CHECK(chosen(110, 12080) == std::pair(100, 86));
  CHECK(chosen(150, 14000) == std::pair(121, 88));
  CHECK_THROWS_WITH(chosen(70, 13000), mentions("7.5"));
}

TEST_CASE("a GPU newer than LLVM knows runs the kernels", "[sim]") {
  const TestGpus gpus("150");
  const auto graph = product_of(DType::f16, {9, 40}, {40, 24});
  const Executor executor(compile_copy(*graph, gpus.compile_options()), {.fallback = false});
  const std::vector<Tensor> inputs = small_inputs(*graph);
  CHECK_SAME(executor.run(inputs), interpret(*graph, inputs), kRounding);
  CHECK(gpus.launches() == 1);
}

TEST_CASE("tensor cores take 16-bit floats, and f32 only where that is allowed") {
  const auto ptx = [](DType dtype, int capability, bool allow_tf32) {
    return ptx_of(*product_of(dtype, {70, 40}, {40, 72}), capability, allow_tf32);
  };
  CHECK_THAT(ptx(DType::f16, 80, false),
             mentions("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"));
  CHECK_THAT(ptx(DType::bf16, 90, false),
             mentions("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"));
  CHECK_THAT(ptx(DType::f32, 80, true),
             mentions("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"));
  CHECK_THAT(ptx(DType::f32, 80, false), !mentions("mma") && mentions("fma.rn.f32"));
  CHECK_THAT(ptx(DType::f16, 75, true), !mentions("mma") && mentions("fma.rn.f32"));
}

TEST_CASE("tiles of every height give the right sums") {
  const TestGpus gpus;
  for (const auto& [dtype, allow_tf32] : {std::pair(DType::f32, false),
                                          {DType::f32, true},
                                          {DType::f16, false},
                                          {DType::bf16, false}}) {
    for (const auto& [left, right] : {std::pair(Shape{19, 35}, Shape{35, 70}),
                                      {{131, 35}, {35, 68}},
                                      {{33'000, 9}, {9, 6}},
                                      {{2, 7, 9, 5}, {3, 3, 5, 66}}}) {
      INFO(to_string(dtype) << (allow_tf32 ? " as tf32 " : " ") << join(left));
      const auto graph = product_of(dtype, left, right);
      CompileOptions options = gpus.compile_options();
      options.allow_tf32 = allow_tf32;
      const Executor executor(compile_copy(*graph, options), {.fallback = false});
      const std::vector<Tensor> inputs = small_inputs(*graph);
      CHECK_SAME(executor.run(inputs), interpret(*graph, inputs), kRounding);
    }
  }
  CHECK(gpus.violations() == 0);
}

TEST_CASE("maps move whole vectors, and reductions use shuffles and shared memory") {
  CHECK_THAT(ptx_of(*graph_of("graph(%x: f32[n, 384]) { %y = exp(%x) return %y }"), 80),
             mentions("ld.global.nc.v4") && mentions("st.global.v4"));
  CHECK_THAT(
      ptx_of(
          *graph_of(
              "graph(%x: f32[n, 8192]) { %y = reduce(%x, axes = [1], combine = add) return %y }"),
          80),
      mentions("shfl.sync.bfly") && mentions("st.shared") && mentions("bar.sync"));
}

TEST_CASE("no f32 is computed in pairs, which ptxas would fuse into multiply-adds") {
  const auto graph = graph_of("graph(%x: f32[64]) { %p = mul(%x, %x) %y = add(%p, %x) return %y }");
  CHECK_THAT(ptx_of(*graph, 120), mentions("mul.rn.f32") && !mentions("f32x2"));
}

TEST_CASE("rows, columns and lines of many lengths") {
  for (const Shape& shape :
       {Shape{3, 5}, Shape{70, 33}, Shape{5, 700}, Shape{700, 5}, Shape{3, 5000}, Shape{900, 40}}) {
    for (const DType dtype : {DType::f32, DType::i64, DType::i8}) {
      Graph graph;
      const Value x = graph.add_input("x", {dtype, shape});
      for (const int64_t axis : {0, 1}) {
        graph.add_output("centred", x - reduce(x, Op::add, {axis}, true));
        graph.add_output("any", reduce(x > 1, Op::bit_or, {axis}));
        graph.add_output("sums", scan(x, Op::add, axis, dtype == DType::i64));
      }
      INFO(to_string(x.type()));
      check_agreement(graph);
    }
  }
}

TEST_CASE("ptxas assembles the kernels for every generation of GPU", "[sim]") {
  if (!has_ptxas()) {
    WARN("ptxas is not installed");
    return;
  }
  const auto [first, end] = seed_range(12);
  for (uint64_t seed = first; seed < end; ++seed)
    check_assembles(*random_graph(seed, {.steps = 4}).graph);
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    check_assembles(*product_of(dtype, {33'000, 64}, {64, 64}));
    check_assembles(*product_of(dtype, {2, 7, 9, 5}, {3, 3, 5, 66}));
  }
}

}  // namespace
}  // namespace brz::testing
