// Tensors that are made from numbers alone. Only an exported program's random numbers come here:
// under torch.compile, PyTorch's own generator draws them.
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Type type_of(const AtenNode& node) { return {node.dtype(), node.shape()}; }

template <int number>
Value filled(const AtenNode& node) {
  return full(node.graph(), type_of(node), number);
}

template <int position>
Value filled_with(const AtenNode& node) {
  return broadcast_to(cast(node.input(position), node.dtype()), node.shape());
}

Value range(const AtenNode& node) {
  const auto is_real = [&](const char* name) {
    return node.has(name) && is_float(node.input(name).dtype());
  };
  const DType dtype =
      is_float(node.dtype()) && (is_real("start") || is_real("step")) ? DType::f64 : DType::i64;
  Value steps = iota(node.graph(), {dtype, node.shape()}, 0);
  if (node.has("step")) steps = steps * cast(node.input("step"), dtype);
  return node.has("start") ? steps + cast(node.input("start"), dtype) : steps;
}

/// Each half counts from its own end, so that both ends are exact.
Value evenly_spaced(const AtenNode& node) {
  const DType dtype = is_float(node.dtype()) ? node.working_dtype() : DType::f64;
  const auto end = [&](const char* name) {
    return cast(cast(node.input(name), node.dtype()), dtype);
  };
  const Size count = node.shape().front();
  const Value last = size_as(node.graph(), count - 1, dtype);
  const Value step = (end("end") - end("start")) / maximum(last, 1);
  const Value position = iota(node.graph(), {dtype, {count}}, 0);
  return select(position < size_as(node.graph(), max(floor_div(count, 2), 1), dtype),
                end("start") + step * position, end("end") - step * (last - position));
}

Value fractions(const AtenNode& node, DType dtype) {
  return random_uniform(node.random_key(), {dtype, node.shape()});
}

Value uniform(const AtenNode& node) {
  const Value x = fractions(node, node.dtype());
  if (!node.has("to")) return x;
  return widen(x) * (node.operand("to") - node.operand("from")) + node.operand("from");
}

Value normal(const AtenNode& node) {
  const Value x = random_normal(node.random_key(), {node.working_dtype(), node.shape()});
  return node.has("std") ? x * node.operand("std") + node.operand("mean") : x;
}

Value whole_numbers(const AtenNode& node) {
  const Value low = node.has("low") ? node.input("low") : size_value(node.graph(), 0);
  const Value count = cast(node.input("high") - low, DType::f64);
  return cast(fractions(node, DType::f64) * count, DType::i64) + low;
}

Value coin_flips(const AtenNode& node) {
  return fractions(node, DType::f32) < cast(node.input(node.has("p") ? "p" : "self"), DType::f32);
}

Value permutation(const AtenNode& node) {
  return top_k(fractions(node, DType::f64), 0, node.shape().front(), true)[1];
}

}  // namespace

Rules generator_rules() {
  return {
      {"arange arange.start arange.start_step prims.iota", range},
      {"bernoulli bernoulli.p bernoulli.Tensor", coin_flips},
      {"empty.memory_format empty_like empty_permuted empty_strided new_empty new_empty_strided "
       "new_zeros zero zeros zeros_like _efficientzerotensor",
       filled<0>, Complex::taken},
      {"fill.Scalar fill.Tensor full full_like", filled_with<1>},
      {"linspace linspace.Scalar_Tensor linspace.Tensor_Scalar linspace.Tensor_Tensor",
       evenly_spaced},
      {"new_full", filled_with<2>},
      {"new_ones ones ones_like", filled<1>},
      {"normal_functional normal.Tensor_float normal.Tensor_Tensor normal.float_Tensor "
       "normal.float_float randn randn_like",
       normal},
      {"rand rand_like uniform", uniform},
      {"randint randint.low randint_like randint_like.low_dtype", whole_numbers},
      {"randperm", permutation},
      {"scalar_tensor", filled_with<0>},
  };
}

}  // namespace brz::aten
