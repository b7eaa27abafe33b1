// Every scalar op and cast, for every type, on the values at the edges.
#include "ir/builder.h"
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

Tensor edge_values(DType dtype) {
  if (is_float(dtype)) {
    // The last two are just above ties of f16 and bf16, and would round to them in f32.
    const std::vector<double> magnitudes = {0,
                                            0.5,
                                            1,
                                            1.5,
                                            2.5,
                                            3,
                                            127.5,
                                            255.5,
                                            256,
                                            65504,
                                            65520,
                                            0x1p31,
                                            0x1p32,
                                            0x1p63,
                                            0x1p64,
                                            3.4e38,
                                            1e300,
                                            6e-8,
                                            1e-40,
                                            5e-324,
                                            kInf,
                                            kNaN,
                                            1 + 0x1p-11 + 0x1p-40,
                                            1 + 0x1p-8 + 0x1p-40};
    std::vector<double> values = magnitudes;
    for (const double magnitude : magnitudes) values.push_back(-magnitude);
    return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
  }
  Ints values = {0, 1, -1, 2, -2, 3, -7, 65519, 65520, INT64_MIN, INT64_MAX};
  for (const int bits : {3, 4, 5, 6, 7, 15, 31, 32}) {
    values.insert(values.end(), {(int64_t{1} << bits) - 1, int64_t{1} << bits});
  }
  // Just above ties of bf16 and f32, and would round to them in f64.
  for (const int tie : {52, 36}) values.push_back((int64_t{1} << 60) + (int64_t{1} << tie) + 1);
  return Tensor::from_ints(dtype, {std::ssize(values)}, values);
}

bool is_approximate(Op op, DType dtype) {
  return is_float(dtype) && has_trait(op, Trait::costly) && op != Op::sqrt && op != Op::div &&
         op != Op::rem;
}

/// A few units in the last place, and the smallest step of the type.
Tolerance few_ulps(DType dtype) {
  switch (dtype) {
    case DType::f16: return {0x1p-24, 0x1p-10};
    case DType::bf16: return {0x1p-133, 0x1p-7};
    case DType::f32: return {0x1p-148, 0x1p-21};
    default: return {0x1p-1073, 0x1p-50};
  }
}

/// Runs on all pairs of edge values. `build` adds outputs for the two inputs.
template <class Build>
void check_on_pairs(DType dtype, Tolerance tolerance, const Build& build) {
  const Tensor edges = edge_values(dtype);
  const int64_t count = edges.count();
  Graph graph;
  const Value column = graph.add_input("a", {dtype, {count, 1}});
  const Value row = graph.add_input("b", {dtype, {Size::symbol("n")}});
  build(graph, column, row);
  for (const std::string& target : op_targets()) {
    INFO(to_string(dtype) << " for " << target << ", giving " << join(graph.output_names));
    check_run(*compile_for(graph, target), graph, {edges.reshaped({count, 1}), edges}, tolerance);
  }
}

TEST_CASE("scalar ops agree with the interpreter at the edges") {
  for (const DType dtype : kArithmeticDTypes) {
    for (const bool approximate : {false, true}) {
      const auto build = [&](Graph& graph, Value a, Value b) {
        for (int i = 0; i < static_cast<int>(Op::select); ++i) {
          const auto op = static_cast<Op>(i);
          if (!accepts_dtype(op, dtype) || is_approximate(op, dtype) != approximate) continue;
          graph.add_output(std::string(to_string(op)),
                           info(op).max_operands == 1 ? apply(op, b) : apply(op, a, b));
        }
        graph.add_output("select", select(a < b, a, b));
      };
      if (approximate && !is_float(dtype)) continue;
      check_on_pairs(dtype, approximate ? few_ulps(dtype) : Tolerance(), build);
    }
  }
}

TEST_CASE("casts agree with the interpreter at the edges") {
  for (const DType from : kArithmeticDTypes) {
    check_on_pairs(from, {}, [&](Graph& graph, Value /*a*/, Value b) {
      for (const DType to : kArithmeticDTypes) {
        graph.add_output(fmt::format("{}", to), cast(b, to));
        if (from != DType::boolean && to != DType::boolean && byte_width(from) == byte_width(to)) {
          graph.add_output(fmt::format("bits as {}", to), bitcast(b, to));
        }
      }
    });
  }
}

TEST_CASE("compiled code has the meaning that the design gives") {
  const auto graph = graph_of(R"(
    graph(%a: i32[4], %b: i32[4], %x: f32[4], %z: f32[4], %none: f32[n]) {
      %quotient = div(%a, %b)
      %remainder = rem(%a, %b)
      %sum = add(%a, %b)
      %left = shl(%a, %b)
      %right = shr(%a, %b)
      %whole = cast(%x) : i8[4]
      %high = max(%z, %x)
      %first = arg_reduce(%z, axis = 0, combine = max)
      %last = arg_reduce(%z, axis = 0, combine = max, last = 1)
      %total = reduce(%none, axes = [0], combine = add)
      %least = reduce(%none, axes = [0], combine = min)
      return %quotient, %remainder, %sum, %left, %right, %whole, %high, %first, %last, %total,
             %least
    })");
  const std::vector<Tensor> inputs = {i32({4}, {INT32_MIN, 7, -7, -7}), i32({4}, {-1, 0, 2, 32}),
                                      f32({4}, {kNaN, 300, -kInf, -1.75}), f32({4}, {0, 5, 5, 1}),
                                      f32({0}, {})};
  const std::vector<Tensor> expected = {i32({4}, {INT32_MIN, 0, -3, 0}),
                                        i32({4}, {0, 0, -1, -7}),
                                        i32({4}, {INT32_MAX, 7, -5, 25}),
                                        i32({4}, {0, 7, -28, 0}),
                                        i32({4}, {-1, 7, -2, -1}),
                                        Tensor::from_ints(DType::i8, {4}, {0, 127, -128, -1}),
                                        f32({4}, {kNaN, 300, 5, 1}),
                                        i64({}, {1}),
                                        i64({}, {2}),
                                        f32({}, {0}),
                                        f32({}, {kInf})};
  for (const std::string& target : op_targets()) {
    CHECK_SAME(compile_for(*graph, target)->run(inputs), expected);
  }
}

}  // namespace
}  // namespace brz::testing
