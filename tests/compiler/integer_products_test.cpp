// Products of bytes less their zero points, over the whole range of each.
#include "compiler/cpu/schedules.h"
#include "compiler/llvm/codegen_queue.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

/// The first elements are extreme, where an instruction that saturates would go wrong.
Tensor any_bytes(DType dtype, const Ints& dims, uint64_t seed) {
  const Tensor bytes = Tensor::allocate(dtype, dims);
  for (int64_t i = 0; i < bytes.count(); ++i) {
    seed = (seed * 6364136223846793005U) + 1;
    bytes.data()[i] =
        static_cast<std::byte>(i < 200 ? (dtype == DType::u8 ? 255 : 128) : seed >> 56U);
  }
  return bytes;
}

struct Case {
  DType left_dtype;
  Ints left;
  DType right_dtype;
  Ints right;
  bool right_has_zero_points = false;
  std::optional<Sliding> sliding;
};

std::unique_ptr<Graph> graph_for(const Case& each) {
  auto graph = std::make_unique<Graph>();
  const auto input = [&](const char* name, DType dtype, const Ints& dims) {
    return cast(graph->add_input(name, {dtype, to_shape(dims)}), DType::i32);
  };
  const Value bytes = input("left", each.left_dtype, each.left);
  const Value left = bytes - input("zero", each.left_dtype, {});
  Value right = input("right", each.right_dtype, each.right);
  if (each.right_has_zero_points)
    right = right - input("zeros", each.right_dtype, {each.right.back()});
  graph->add_output("y", each.sliding ? conv(left, right, *each.sliding) : matmul(left, right));
  return graph;
}

TEST_CASE("products of bytes are exact") {
  using enum DType;
  const Sliding strided = {{2, 1}, {}, {1, 2}, {1, 0}};
  for (const Case& each :
       std::vector<Case>{{u8, {13, 64}, i8, {64, 40}},
                         {i8, {2, 7, 67}, i8, {67, 19}},
                         {u8, {1, 301}, u8, {301, 33}, true},
                         {u8, {3, 5, 9}, i8, {3, 9, 2}},
                         {u8, {2, 6, 7, 5}, i8, {3, 3, 5, 18}, false, strided},
                         {i8, {1, 6, 7, 16}, u8, {2, 3, 16, 8}, true, strided}}) {
    const auto graph = graph_for(each);
    std::vector<Tensor> inputs;
    for (const auto& parameter : graph->body.parameters) {
      const Type& type = parameter->type();
      inputs.push_back(type.rank() == 0
                           ? Tensor::from_ints(type.dtype, {}, {3})
                           : any_bytes(type.dtype, to_dims(type.shape), inputs.size()));
    }
    for (const std::string& target : runnable_targets()) {
      INFO(join(each.left) << " by " << join(each.right) << " for " << target);
      const auto executor = compile_fully(*graph, target);
      CHECK(count_ops(executor->graph(), Op::interleaved_product) ==
            (target_named(target).is_x86() ? 1 : 0));
      check_run(*executor, *graph, inputs, {0, 0});
    }
  }
}

TEST_CASE("constant weights are exact on both sides of seven bits") {
  for (const int64_t weight : {-65, -64, 64, 65}) {
    Graph graph;
    Ints weights(size_t{40} * 32, weight);
    for (size_t i = 100; i < weights.size(); i += 3)
      weights[i] = static_cast<int64_t>(i % 101) - 50;
    const Value left = cast(graph.add_input("x", {DType::u8, {9, 40}}), DType::i32);
    graph.add_output(
        "y", dot(left, cast(constant(graph, Tensor::from_ints(DType::i8, {40, 32}, weights)),
                            DType::i32)));
    for (const std::string& target : runnable_targets())
      check_run(*compile_fully(graph, target), graph, {any_bytes(DType::u8, {9, 40}, 1)}, {0, 0});
  }
}

TEST_CASE("pairs of bytes that would saturate are noticed wherever they lie") {
  const int64_t weight = GENERATE(127, -128);
  for (const Ints& dims : {Ints{1, 1, 68, 40}, Ints{3, 3, 36, 17}, Ints{1, 1, 2500, 16}}) {
    Graph graph;
    const Ints pixels = {1, 5, 4, dims[2]};
    const Value x = cast(graph.add_input("x", {DType::u8, to_shape(pixels)}), DType::i32);
    const Tensor filter =
        Tensor::from_ints(DType::i8, dims, Ints(element_count(to_shape(dims)).constant(), weight));
    const Shape padding(2, dims[0] / 2);
    graph.add_output(
        "y", conv(x, cast(constant(graph, filter), DType::i32), {.low = padding, .high = padding}));
    for (const std::string& target : runnable_targets()) {
      const auto executor = compile_fully(graph, target);
      for (const int64_t place : {int64_t{0}, (7 * dims[2]) + 34, (20 * dims[2]) - 2}) {
        Ints bytes(20 * dims[2], 3);
        bytes[place] = bytes[place + 1] = 255;
        check_run(*executor, graph, {Tensor::from_ints(DType::u8, pixels, bytes)}, {0, 0});
      }
    }
  }
}

TEST_CASE("a processor with VNNI or sdot multiplies bytes in one instruction") {
  for (const auto& [name, feature] :
       {std::pair("x86-64-v3", "+avxvnni"), std::pair("x86-64-v4", "+avx512bw,+avx512vnni"),
        std::pair("aarch64-dotprod", "+neon,+dotprod")}) {
    HostTarget target = find_target(name);
    target.features = feature;
    target.has_byte_products = true;
    const Executable executable =
        compile_copy(*graph_for({DType::u8, {12, 64}, DType::i8, {64, 64}}), {.host = target});
    CodegenQueue queue(target, 1);
    for_each_kernel(executable.graph->body, [&](const Node& fusion) {
      queue.submit({.name = "kernel",
                    .function = schedule_kernels(fusion, target).back().function,
                    .keep_listings = true});
    });
    std::string assembly;
    for (const CodegenResult& result : queue.finish()) assembly += result.assembly;
    CHECK_THAT(assembly, mentions(target.is_x86() ? "vpdpbusd" : "sdot"));
  }
}

}  // namespace
}  // namespace brz::testing
