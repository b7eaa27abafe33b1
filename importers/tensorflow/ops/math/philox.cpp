#include "importers/tensorflow/ops/math/philox.h"

#include <numbers>

#include "formulas/formulas.h"
#include "formulas/numbers/random.h"
#include "formulas/reductions.h"

namespace brz::tf {
namespace {

/// Four u32 words for each counter. They make four numbers, or two of 64 bits.
using Block = std::array<Value, 4>;

Value low_half(Value x) { return cast(x, DType::u32); }
Value high_half(Value x) { return cast(shift_right(x, 32), DType::u32); }

Value whole(Value low, Value high) {
  return cast(low, DType::u64) | shift_left(cast(high, DType::u64), 32);
}

/// The blocks that lie these u64 distances beyond the generator's counter.
Block blocks_at(const Philox& generator, Value distances) {
  constexpr int kRounds = 10;
  const Value low = generator.counter[0] + distances;
  const Value high = generator.counter[1] + cast(low < distances, DType::u64);
  Block words = {low_half(low), high_half(low), low_half(high), high_half(high)};
  std::array key = {low_half(generator.key), high_half(generator.key)};
  for (int round = 0; round < kRounds; ++round) {
    const Value first = cast(words[0], DType::u64) * 0xd2511f53;
    const Value second = cast(words[2], DType::u64) * 0xcd9e8d57;
    words = {high_half(second) ^ words[1] ^ key[0], low_half(second),
             high_half(first) ^ words[3] ^ key[1], low_half(first)};
    key = {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85};
  }
  return words;
}

int64_t numbers_per_block(DType dtype) { return byte_width(dtype) == 8 ? 2 : 4; }

/// 0, 1, ... as a u64 column, with a row for each block that this type needs.
Value block_numbers(Graph& graph, const Type& type) {
  const Size count = ceil_div(element_count(type.shape), numbers_per_block(type.dtype));
  return iota(graph, {DType::u64, {count, 1}}, 0);
}

Block blocks_for(const Philox& generator, const Type& type) {
  return blocks_at(generator, block_numbers(generator.key.graph(), type));
}

/// The first elements of a matrix.
Value cut_to(const Type& type, Value rows) {
  const Value first = slice_axis(flattened(rows), 0, 0, element_count(type.shape));
  return cast(reshape(first, type.shape), type.dtype);
}

/// The low bits are the fraction of a float from 1 to 2, which then loses its 1.
Value fraction(Value bits, DType dtype) {
  const int count = fraction_bits(dtype);
  const DType wide = accumulator_dtype(dtype);
  const Value kept = shift_left(bits & ((int64_t{1} << count) - 1), fraction_bits(wide) - count);
  return bitcast(kept | bitcast(scalar(bits.graph(), wide, 1), bits.dtype()), wide) - 1;
}

Values uniform_numbers(const Block& words, DType dtype) {
  Values numbers(words.begin(), words.end());
  if (dtype == DType::f64) numbers = {whole(words[1], words[0]), whole(words[3], words[2])};
  for (Value& number : numbers) number = fraction(number, dtype);
  return numbers;
}

/// Box and Muller's method.
Values normal_numbers(const Block& words, DType dtype) {
  Values numbers = uniform_numbers(words, accumulator_dtype(dtype));
  for (size_t i = 0; i < numbers.size(); i += 2) {
    const Value radius = sqrt(log(maximum(numbers[i], 1e-7)) * -2);
    const Value angle = numbers[i + 1] * (2 * std::numbers::pi);
    numbers[i] = radius * apply(Op::sin, angle);
    numbers[i + 1] = radius * apply(Op::cos, angle);
  }
  return numbers;
}

}  // namespace

Philox Philox::seeded(Value first, Value second) {
  Graph& graph = first.graph();
  const Value zero = scalar(graph, DType::u64, 0);
  const Value fixed_key = constant(graph, Tensor::from_ints(DType::u64, {}, {0x02461e293ec8f720}));
  const Block mixed =
      blocks_at({fixed_key, {cast(first, DType::u64), cast(second, DType::u64)}}, zero);
  return {whole(mixed[0], mixed[1]), {zero, whole(mixed[2], mixed[3])}};
}

Value Philox::bits(const Type& type) const {
  if (!is_integer(type.dtype) || byte_width(type.dtype) < 4) {
    fail_invalid("these random numbers must be integers of 32 or 64 bits, not {}", type.dtype);
  }
  const Block words = blocks_for(*this, type);
  if (byte_width(type.dtype) == 4) return cut_to(type, concat({words.begin(), words.end()}, 1));
  return cut_to(type, concat({whole(words[0], words[1]), whole(words[2], words[3])}, 1));
}

Value Philox::uniform(const Type& type) const {
  return cut_to(type, concat(uniform_numbers(blocks_for(*this, type), type.dtype), 1));
}

Value Philox::normal(const Type& type) const {
  return cut_to(type, concat(normal_numbers(blocks_for(*this, type), type.dtype), 1));
}

// Each row of a block's worth of results has its own run of blocks, and keeps the first that fit.
Value Philox::truncated_normal(const Type& type) const {
  constexpr int kBlocksPerResult = 64;
  Graph& graph = key.graph();
  const int64_t width = numbers_per_block(type.dtype);
  const Value starts = block_numbers(graph, type) * (width * kBlocksPerResult);
  const auto draw = [&](const Values& carried) -> Values {
    const Value trip = carried[0];
    Value filled = carried[1];
    Value rows = carried[2];
    for (const Value number : normal_numbers(blocks_at(*this, starts + trip), type.dtype)) {
      const Value fits = abs(number) < 2;
      rows = select(fits & equal(iota(graph, {DType::i32, {width}}, 0), filled), number, rows);
      filled = filled + cast(fits, DType::i32);
    }
    return {~all_of(filled >= width), trip + 1, filled, rows};
  };
  const Values initial = {scalar(graph, DType::u64, 0),
                          full(graph, {DType::i32, starts.shape()}, 0),
                          full(graph, {accumulator_dtype(type.dtype), {starts.dim(0), width}}, 0)};
  return cut_to(type, loop(scalar(graph, DType::boolean, 1), initial, draw)[2]);
}

}  // namespace brz::tf
