#include "formulas/numbers/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "formulas/formulas.h"

namespace brz {
namespace {

using Words = std::array<Value, 2>;

Value word(Graph& graph, uint64_t bits) {
  return constant(graph, Tensor::from_ints(DType::u64, {}, {std::bit_cast<int64_t>(bits)}));
}

Words halves(Value x) { return {cast(x, DType::u32), cast(shift_right(x, 32), DType::u32)}; }

/// One step of SplitMix64, which is a bijection of `state` and of `input`.
Value absorb(Value state, Value input) {
  Graph& graph = state.graph();
  Value x = state + (input + 1) * word(graph, 0x9e3779b97f4a7c15);
  x = (x ^ shift_right(x, 30)) * word(graph, 0xbf58476d1ce4e5b9);
  x = (x ^ shift_right(x, 27)) * word(graph, 0x94d049bb133111eb);
  return x ^ shift_right(x, 31);
}

Value entropy_input(Graph& graph) {
  const auto found = std::ranges::find(graph.input_roles, Role::entropy);
  if (found == graph.input_roles.end()) {
    return graph.add_input("entropy", {DType::i64, {2}}, Role::entropy);
  }
  return graph.body.parameters[found - graph.input_roles.begin()]->result();
}

/// 64 bits for each element, whose position is the counter.
Words random_bits(Value key, const Shape& shape) {
  Graph& graph = key.graph();
  const Size count = element_count(shape);
  if (provably_le(count, int64_t{1} << 32)) {
    return threefry(halves(key), {reshape(iota(graph, {DType::u32, {count}}, 0), shape),
                                  scalar(graph, DType::u32, 0)});
  }
  return threefry(halves(key), halves(reshape(iota(graph, {DType::u64, {count}}, 0), shape)));
}

/// The leading `count` bits of an unsigned integer, as a fraction that `dtype` holds exactly.
Value fraction(Value bits, int count, DType dtype) {
  const int width = static_cast<int>(8 * byte_width(bits.dtype()));
  // Processors convert signed integers faster.
  const Value whole =
      bitcast(shift_right(bits, width - count), width == 64 ? DType::i64 : DType::i32);
  return cast(whole, dtype) * std::ldexp(1, -count);
}

}  // namespace

int fraction_bits(DType dtype) {
  switch (dtype) {
    case DType::bf16: return 7;
    case DType::f16: return 10;
    case DType::f32: return 23;
    case DType::f64: return 52;
    default: fail_invalid("random numbers must be floats, not {}", dtype);
  }
}

RandomSite RandomSite::within(std::string_view name, Value trip) const {
  // FNV-1a, which unlike std::hash is the same in every build.
  constexpr uint64_t kPrime = 0x100000001b3;
  RandomSite inner = *this;
  inner.names = (inner.names ^ 0xcbf29ce484222325) * kPrime;
  for (const char letter : name)
    inner.names = (inner.names ^ static_cast<uint8_t>(letter)) * kPrime;
  if (trip) inner.trips.push_back(trip);
  return inner;
}

Value random_key(Graph& graph, const RandomSite& site, std::optional<uint64_t> seed) {
  const Value entropy = bitcast(entropy_input(graph), DType::u64);
  Value key = absorb(word(graph, site.names), seed ? word(graph, *seed) : take(entropy, 0, 0));
  key = absorb(key, take(entropy, 0, 1));
  for (const Value trip : site.trips) key = absorb(key, bitcast(trip, DType::u64));
  return key;
}

Words threefry(const Words& key, const Words& counter) {
  constexpr int kRounds = 20;
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array schedule = {key[0], key[1], key[0] ^ key[1] ^ 0x1bd11bda};
  Value a = counter[0] + key[0];
  Value b = counter[1] + key[1];
  for (int round = 1; round <= kRounds; ++round) {
    const int rotation = kRotations.at((round - 1) % kRotations.size());
    a = a + b;
    const Value high = shift_left(b, rotation);
    b = (high | shift_right(b, 32 - rotation)) ^ a;
    if (round % 4 != 0) continue;
    const int injection = round / 4;
    a = a + schedule.at(injection % 3);
    b = b + schedule.at((injection + 1) % 3) + injection;
  }
  return {a, b};
}

Value random_uniform(Value key, const Type& type) {
  const int count = fraction_bits(type.dtype) + 1;
  const auto [low, high] = random_bits(key, type.shape);
  if (type.dtype != DType::f64) return cast(fraction(low, count, DType::f32), type.dtype);
  const Value upper = shift_left(cast(high, DType::u64), 32);
  return fraction(upper | cast(low, DType::u64), count, DType::f64);
}

Value random_normal(Value key, const Type& type) {
  fraction_bits(type.dtype);  // refuses integers
  const DType dtype = accumulator_dtype(type.dtype);
  const auto [low, high] = random_bits(key, type.shape);
  // Box and Muller's method. Half a step keeps the logarithm finite, and tails reach 6.6.
  const Value level = fraction(low, 31, dtype) + std::ldexp(1, -32);
  const Value radius = sqrt(log(level) * -2);
  const Value angle = (fraction(high, 31, dtype) - 0.5) * (2 * std::numbers::pi);
  return cast(radius * apply(Op::cos, angle), type.dtype);
}

Value random_classes(Value key, Value logits, const Size& count) {
  return classes_at(random_uniform(key, {DType::f64, {logits.dim(0), count}}), logits);
}

Value classes_at(Value quantiles, Value logits) {
  Graph& graph = logits.graph();
  const Size& classes = logits.dim(1);
  require_nonnegative(graph, classes - 1, "there is no class to choose");
  // In f32, the running sum would swallow the rare classes of a large vocabulary.
  const Value wide = cast(logits, DType::f64);
  const Value sums = scan(exp(wide - reduce(wide, Op::max, {1}, true)), Op::add, 1);
  const Value total = slice_axis(sums, 1, classes - 1, 1);
  const Value drawn = quantiles * total;
  const Value is_passed = unsqueeze(sums, {1}) <= unsqueeze(drawn, {2});
  return minimum(reduce(cast(is_passed, DType::i64), Op::add, {2}), size_value(graph, classes - 1));
}

}  // namespace brz
