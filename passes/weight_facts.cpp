#include "passes/weight_facts.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <set>

#include "ir/analysis/views.h"

namespace brz {
namespace {

constexpr int64_t kSamples = 512;
constexpr size_t kFewValues = 16;
constexpr int kShortFractionBits = 6;

bool is_short(double number) {
  int exponent = 0;
  const double scaled = std::ldexp(std::frexp(number, &exponent), kShortFractionBits);
  return number == std::floor(number) || scaled == std::floor(scaled);
}

void find_magnitudes(const Tensor& tensor, WeightFacts& facts) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  facts.largest = 0;
  facts.smallest = kInfinity;
  if (tensor.dtype() == DType::f32) {
    // As integers, the magnitudes keep their order and a NaN is above them all. Less 1, so is 0.
    uint32_t highest = 0;
    uint32_t lowest = std::numeric_limits<uint32_t>::max();
    const std::byte* data = tensor.data();
    for (int64_t i = 0; i < tensor.count(); ++i) {
      uint32_t bits = 0;
      std::memcpy(&bits, data + (i * sizeof(float)), sizeof(float));
      bits &= std::numeric_limits<int32_t>::max();
      highest = std::max(highest, bits);
      lowest = std::min(lowest, bits - 1);
    }
    facts.largest = std::bit_cast<float>(highest);
    if (highest != 0) facts.smallest = std::bit_cast<float>(lowest + 1);
  } else {
    for (int64_t i = 0; i < tensor.count() && !std::isnan(facts.largest); ++i) {
      const double magnitude = std::abs(tensor.double_at(i));
      facts.largest = std::max(magnitude, facts.largest);
      if (magnitude != 0) facts.smallest = std::min(facts.smallest, magnitude);
    }
  }
  if (std::isnan(facts.largest)) facts.largest = kInfinity;
}

/// The operand with the most elements of its own.
Value main_operand(const Node& node) {
  return std::ranges::max(node.operands, {}, [](Value x) {
    while (x.op() == Op::broadcast) x = x.node->operands.front();
    return estimate(element_count(x.shape()));
  });
}

/// At least the magnitude of each element; infinite or NaN if that is not known.
double magnitude_bound(Value x, int depth) {
  constexpr int kMaxDepth = 8;
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  if (depth > kMaxDepth || is_storage(x.dtype())) return kUnknown;
  const Values& operands = x.node->operands;
  WeightFacts facts;
  if (x.op() == Op::constant) {
    find_magnitudes(x.node->tensor(), facts);
    return facts.largest;
  }
  const bool is_wide = x.dtype() == DType::f32 || x.dtype() == DType::f64;
  if (has_trait(x.op(), Trait::view) || (x.op() == Op::cast && is_wide))
    return magnitude_bound(operands[0], depth + 1);
  if (x.op() != Op::mul || !is_wide) return kUnknown;
  const double bound =
      magnitude_bound(operands[0], depth + 1) * magnitude_bound(operands[1], depth + 1);
  return bound <= std::numeric_limits<float>::max() ? bound : kUnknown;
}

/// Whether `holds` is true of the bits of each element.
template <class Test>
bool all_bits(Value x, const Test& holds) {
  x = under_views(x);
  if (x.op() == Op::concat)
    return std::ranges::all_of(x.node->operands, [&](Value part) { return all_bits(part, holds); });
  if (x.op() != Op::constant) return false;
  // In pieces, so that the loop is vectorized, and ordinary weights end it at once.
  constexpr int64_t kPiece = 1024;
  const Tensor& tensor = x.node->tensor();
  for (int64_t first = 0; first < tensor.count(); first += kPiece) {
    const std::byte* data = tensor.data() + (first * sizeof(float));
    const int64_t count = std::min(kPiece, tensor.count() - first);
    uint32_t failures = 0;
    for (int64_t i = 0; i < count; ++i) {
      uint32_t bits = 0;
      std::memcpy(&bits, data + (i * sizeof(float)), sizeof(float));
      failures |= holds(bits) ? 0 : 1;
    }
    if (failures != 0) return false;
  }
  return true;
}

}  // namespace

std::optional<DType> exact_half_type(Value x) {
  if (x.dtype() != DType::f32) return std::nullopt;
  if (all_bits(x, [](uint32_t bits) { return (bits & 0xFFFFU) == 0; })) return DType::bf16;
  const auto fits_f16 = [](uint32_t bits) {
    // Adding a half rounds a small number to the steps of f16's subnormals.
    const float size = std::abs(std::bit_cast<float>(bits));
    return ((bits & 0x1FFFU) == 0) & (size <= 65504) &
           ((size >= 0.25F) | ((size + 0.5F) - 0.5F == size));
  };
  return all_bits(x, fits_f16) ? std::optional(DType::f16) : std::nullopt;
}

bool are_finite(Value weights) {
  return magnitude_bound(weights, 0) <= std::numeric_limits<float>::max();
}

WeightFacts facts_of(Value weights) {
  bool is_computed = false;
  for (; !weights.node->operands.empty(); weights = main_operand(*weights.node))
    is_computed |= has_trait(weights.op(), Trait::elementwise) && weights.op() != Op::cast;
  if (weights.op() != Op::constant) return {};
  const Tensor& tensor = weights.node->tensor();
  const Tensor readable = is_storage(tensor.dtype())
                              ? Tensor::borrow(DType::u8, {tensor.bytes()}, tensor.data(), nullptr)
                              : tensor;

  // A step that shares no factor with the usual sizes reaches all taps and channels.
  constexpr int64_t kStep = 7919;
  const int64_t count = readable.count();
  const int64_t samples = std::min(count, kSamples);
  std::set<double> values;
  for (int64_t i = 0; i < samples; ++i) {
    const double value = readable.double_at(count > kSamples ? i * kStep % count : i);
    if (!std::isnan(value)) values.insert(value);
  }
  const bool repeats = values.size() <= kFewValues && 2 * std::ssize(values) <= samples;
  WeightFacts facts = {repeats || values.size() <= 1 ||
                       (!is_computed && std::ranges::all_of(values, is_short))};
  find_magnitudes(readable, facts);
  return facts;
}

}  // namespace brz
