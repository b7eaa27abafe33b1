// Ops that draw random numbers. Stateless ones give TensorFlow's own numbers, and stateful ones its
// distributions.
#include "formulas/numbers/random.h"

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/ops/math/philox.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value stateful_key(const TfNode& node) {
  const auto first = static_cast<uint64_t>(node.integer("seed", 0));
  const auto second = static_cast<uint64_t>(node.integer("seed2", 0));
  std::optional<uint64_t> seed;
  if (first != 0 || second != 0) seed = first * 0x9e3779b97f4a7c15 + second;
  return random_key(node.graph(), node.random_site(), seed);
}

Philox seeded_by(Value seed) {
  const Value pair = with_shape(seed, {2});
  return Philox::seeded(take(pair, 0, 0), take(pair, 0, 1));
}

// TensorFlow's numbers for its algorithms.
constexpr int kPhilox = 1;
constexpr int kAnyAlgorithm = 3;

// The three ways in which an op gets its generator.
using Source = Philox (*)(const TfNode&);

Philox stateful(const TfNode& node) {
  const Value zero = scalar(node.graph(), DType::u64, 0);
  return {stateful_key(node), {zero, zero}};
}

Philox from_seed(const TfNode& node) { return seeded_by(node.input(1)); }

Philox from_key(const TfNode& node) {
  const Value algorithm = node.scalar_input(3);
  check_all(equal(algorithm, kPhilox) | equal(algorithm, kAnyAlgorithm),
            "the algorithm must be 'philox' or 'auto_select'");
  const Value counter = node.input_of_rank(2, 1);
  return {node.scalar_input(1), {take(counter, 0, 0), take(counter, 0, 1)}};
}

Value default_algorithm(const TfNode& node) { return scalar(node.graph(), DType::i32, kPhilox); }

Values key_and_counter(const TfNode& node) {
  const auto [key, counter] = seeded_by(node.input(0));
  return {reshape(key, {1}), concat({reshape(counter[0], {1}), reshape(counter[1], {1})}, 0)};
}

Values key_counter_and_algorithm(const TfNode& node) {
  Values results = key_and_counter(node);
  results.push_back(default_algorithm(node));
  return results;
}

template <Value (*distribution)(Value key, const Type&)>
Value stateful_floats(const TfNode& node) {
  return distribution(stateful_key(node), {node.dtype("dtype"), node.shape_input(0)});
}

template <Source source, Value (Philox::*distribution)(const Type&) const>
Value floats(const TfNode& node) {
  return (source(node).*distribution)({node.dtype("dtype", DType::f32), node.shape_input(0)});
}

template <Source source>
Value any_integers(const TfNode& node) {
  return source(node).bits({node.dtype("dtype", DType::u64), node.shape_input(0)});
}

/// The ends of the range are the last two inputs.
template <Source source>
Value integers_in_range(const TfNode& node) {
  const Value low = node.scalar_input(node.input_count() - 2);
  const Value high = node.scalar_input(node.input_count() - 1);
  const Shape shape = node.shape_input(0);
  check_all((low < high) | equal(size_value(node.graph(), element_count(shape)), 0),
            "minval must be below maxval");
  const DType dtype = byte_width(low.dtype()) == 8 ? DType::u64 : DType::u32;
  const Value bits = source(node).bits({dtype, shape});
  return low + cast(apply(Op::rem, bits, cast(high - low, dtype)), low.dtype());
}

/// A class whose logit is not finite is never chosen.
Value choose_classes(const TfNode& node, const Philox& generator) {
  const Value logits = node.input_of_rank(0, 2);
  const Value quantiles =
      generator.uniform({DType::f64, {logits.dim(0), node.integer_input(1).size()}});
  return cast(classes_at(quantiles, select(logits < kInfinity, logits, -kInfinity)),
              node.dtype("output_dtype", DType::i64));
}

Value stateful_classes(const TfNode& node) { return choose_classes(node, stateful(node)); }
Value seeded_classes(const TfNode& node) { return choose_classes(node, seeded_by(node.input(2))); }

Value shuffle_by_sorting(const TfNode& node) {
  const Value x = node.input(0);
  if (x.rank() == 0) return x;
  const Value keys = random_uniform(stateful_key(node), {DType::f64, {x.dim(0)}});
  return pick(x, 0, top_k(keys, 0, x.dim(0), true)[1]);
}

/// Fisher and Yates's method.
Value shuffle_by_swapping(const TfNode& node) {
  Graph& graph = node.graph();
  const Value x = node.input(0);
  if (x.rank() == 0 || provably_le(x.dim(0), 1)) return x;
  const Value rows = count_to(graph, x.dim(0));
  const Value bits = cast(from_key(node).bits({DType::u32, rows.shape()}), DType::i64);
  const Value partners = rows + apply(Op::rem, bits, size_value(graph, x.dim(0)) - rows);
  const auto swap = [&](Value row, const Values& order) -> Values {
    const Value pair = concat({reshape(row, {1}), reshape(pick(partners, 0, row), {1})}, 0);
    return {scatter(order[0], pick(order[0], 0, reverse(pair, 0)), {pair}, 0, false)};
  };
  return pick(x, 0, counted_loop(graph, x.dim(0), {rows}, false, swap)[0]);
}

}  // namespace

Rules random_rules() {
  return {
      {"Multinomial", stateful_classes},
      {"RandomShuffle", shuffle_by_sorting},
      {"RandomStandardNormal", stateful_floats<random_normal>},
      {"RandomUniform", stateful_floats<random_uniform>},
      {"RandomUniformInt", integers_in_range<stateful>},
      {"StatelessMultinomial", seeded_classes},
      {"StatelessRandomGetAlg", default_algorithm},
      {"StatelessRandomGetKeyCounter", key_and_counter, "key counter"},
      {"StatelessRandomGetKeyCounterAlg", key_counter_and_algorithm, "key counter alg"},
      {"StatelessRandomNormal", floats<from_seed, &Philox::normal>},
      {"StatelessRandomNormalV2", floats<from_key, &Philox::normal>},
      {"StatelessRandomUniform", floats<from_seed, &Philox::uniform>},
      {"StatelessRandomUniformFullInt", any_integers<from_seed>},
      {"StatelessRandomUniformFullIntV2", any_integers<from_key>},
      {"StatelessRandomUniformInt", integers_in_range<from_seed>},
      {"StatelessRandomUniformIntV2", integers_in_range<from_key>},
      {"StatelessRandomUniformV2", floats<from_key, &Philox::uniform>},
      {"StatelessShuffle", shuffle_by_swapping},
      {"StatelessTruncatedNormal", floats<from_seed, &Philox::truncated_normal>},
      {"StatelessTruncatedNormalV2", floats<from_key, &Philox::truncated_normal>},
      {"TruncatedNormal", floats<stateful, &Philox::truncated_normal>},
  };
}

}  // namespace brz::tf
