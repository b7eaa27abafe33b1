// Ops that draw random numbers.
#include "formulas/numbers/random.h"

#include <bit>

#include "formulas/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value key_of(const OnnxNode& node) {
  std::optional<uint64_t> seed;
  if (const AttributeProto* given = node.find_attribute("seed")) {
    // Dropout's seed is an integer, and that of the other ops a float.
    seed = given->ints.empty() ? std::bit_cast<uint32_t>(node.real("seed")) : node.integer("seed");
  }
  return random_key(node.graph(), node.random_site(), seed);
}

Type stated_type(const OnnxNode& node) {
  return {node.dtype("dtype", DType::f32), to_sizes(to_integers(node.integers("shape")))};
}

Type type_like_input(const OnnxNode& node) {
  return {node.dtype("dtype", node.input(0).dtype()), node.input(0).shape()};
}

template <Type (*type_of)(const OnnxNode&)>
Value uniform(const OnnxNode& node) {
  const Type type = type_of(node);
  const double low = node.real("low", 0);
  const double high = node.real("high", 1);
  const Value unit = random_uniform(key_of(node), type);
  if (low == 0 && high == 1) return unit;
  const Value drawn = cast(widen(unit) * (high - low) + low, type.dtype);
  // Rounding may reach the upper end, which the range leaves out.
  return low < high ? select(drawn < high, drawn, low) : drawn;
}

template <Type (*type_of)(const OnnxNode&)>
Value normal(const OnnxNode& node) {
  const Type type = type_of(node);
  const Value unit = random_normal(key_of(node), {accumulator_dtype(type.dtype), type.shape});
  return cast(unit * node.real("scale", 1) + node.real("mean", 0), type.dtype);
}

Value bernoulli(const OnnxNode& node) {
  const Value chance = widen(node.input(0));
  return cast(random_uniform(key_of(node), chance.type()) < chance, type_like_input(node).dtype);
}

Value multinomial(const OnnxNode& node) {
  const Size count = Integer{node.integer("sample_size", 1), {}}.size();
  return cast(random_classes(key_of(node), node.input_of_rank(0, 2), count),
              node.dtype("dtype", DType::i32));
}

Values dropout(const OnnxNode& node) {
  Graph& graph = node.graph();
  const Value x = node.input(0);
  const auto keep_all = [&]() -> Values {
    if (!node.has_output(1)) return {x};
    return {x, full(graph, {node.opset() < 10 ? x.dtype() : DType::boolean, x.shape()}, 1)};
  };
  const auto drop_some = [&]() -> Values {
    const DType dtype = accumulator_dtype(x.dtype());
    const Value ratio =
        node.has_input(1) ? cast(node.scalar_input(1), dtype) : scalar(graph, dtype, 0.5);
    check((ratio >= 0) & (ratio < 1), "the ratio must be at least 0, and below 1");
    const Value kept = random_uniform(key_of(node), {dtype, x.shape()}) >= ratio;
    const Value y = cast(widen(x) * select(kept, 1 / (1 - ratio), 0), x.dtype());
    return node.has_output(1) ? Values{y, kept} : Values{y};
  };
  if (!node.has_input(2)) return keep_all();
  const Value is_training = node.scalar_input(2);
  const std::optional<bool> known = node.try_decide(is_training);
  if (!known) return branch(is_training, drop_some, keep_all);
  return *known ? drop_some() : keep_all();
}

}  // namespace

Rules random_rules() {
  return {
      {"Bernoulli", bernoulli},
      {"Dropout", dropout},
      {"Multinomial", multinomial},
      {"RandomNormal", normal<stated_type>},
      {"RandomNormalLike", normal<type_like_input>},
      {"RandomUniform", uniform<stated_type>},
      {"RandomUniformLike", uniform<type_like_input>},
  };
}

}  // namespace brz::onnx
