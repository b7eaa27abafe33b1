// Keeps weights of 2 to 16 bits as they are, in panels, for a kernel that decodes them as it goes.
//
// A panel has a row of 32-bit words for each 4, 8 or 16 steps in depth, with one word for each
// column. Code `j` of a word lies in byte `j % 4`, so that one shift and one mask give four bytes.
// The factors lie in panels of their own. A `packed_product` takes the left operand and all these
// panels, and its region has the model's own formula for a weight, and a dot.
//
// With `is_rounded`, its first three operands are a left operand that the model has rounded to
// bytes: those as `[group, row, 16]`, and as `[group, row]` their step and their sum times the
// step. Each weight is then `(code - zero) * scale`.
#pragma once

#include "compiler/kernel/weight_formula.h"

namespace brz {

/// It is the same for all products of a target, so that tied weights are packed alike, and held
/// once.
struct Packing {
  int64_t width;  // of a panel
  int64_t most_bits;
  bool multiplies_bytes = false;  // whether the target has a kernel for `is_rounded`
};

/// The steps in depth that a kernel writes out: those of one word.
inline int64_t codes_per_step(int64_t bits) { return bits < 16 ? 32 / bits : 8; }

class PackedWeights {
 public:
  /// Of a constant `[columns, depth]` or `[matrices, columns, depth]`. Nothing if it has no
  /// narrower form, or is so small that it stays in a cache anyway, and is better decoded at load.
  static std::optional<PackedWeights> of(Value weights, const Packing& packing);

  /// `left` times the transposed weights, or that one of the matrices, in the type of `left`.
  Value product(Value left, const std::optional<Size>& matrix) const;
  /// What that `gather` takes from the weights, on their first axis.
  Value rows(const Node& gather) const;

 private:
  PackedWeights(WeightFormula formula, Type type, const Packing& packing)
      : formula_(std::move(formula)), type_(std::move(type)), packing_(packing) {}

  struct Panels;
  Panels pack() const;

  WeightFormula formula_;
  Type type_;
  Packing packing_;
};

}  // namespace brz
