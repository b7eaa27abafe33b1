// Finds how constant weights follow from something narrower, whichever format spelled that out.
//
//     weights[n, k] = f(codes[n, k], a[n, k / 32], b[n], ...)
//
// `f` works element by element. The codes have 16 bits or fewer, and the factors hold for a block
// of the depth, or for all of it.
#pragma once

#include <functional>
#include <optional>

#include "ir/analysis/indexing.h"
#include "ir/analysis/integer_ranges.h"

namespace brz {

class WeightFormula {
 public:
  /// Of a constant `[..., columns, depth]`. Nothing if it is made of nothing narrower.
  static std::optional<WeightFormula> of(Value weights);

  struct Codes {
    Value value;  // in the shape of the weights
    int64_t bits;
    int64_t lowest;  // of integers. All lie less than 2^bits above it
  };
  /// Floats come in a type of 16 bits.
  Codes codes() const;
  int64_t bits() const { return bits_; }

  struct Factor {
    Value value;    // [..., columns, blocks], or a table of levels, which is a vector
    int64_t block;  // a power of two; 0 for the whole depth, and for a table
  };
  std::vector<Factor> factors() const;

  /// Builds `f` again, on values of one shape but for the tables. Integer codes come as i32.
  Value evaluate(Value codes, const Values& factors) const;

  /// The same as `(codes - zero) * scale`, if it has that form. All three are f32.
  struct Affine {
    Value zero;
    Value scale;
  };
  bool is_affine() const;
  Affine affine(const Type& type, const Values& factors) const;

 private:
  enum class Kind : uint8_t { number, factor, source, operation, lookup };

  struct Term {
    Kind kind;
    Value value;
    Index index;
    Values views;  // from the weights down to the value: the heads of chains of views
    std::vector<size_t> operands;
    int64_t block = 0;
    IntegerRange range;
    /// The terms through which all that varies within a block reaches this one, ascending.
    std::vector<size_t> gates;
  };

  class Evaluation;

  size_t visit(Value x, Index index, Values views);
  void expand(Term& term);
  std::optional<int64_t> block_of(const Index& index) const;
  IntegerRange range_of(const Term& term) const;
  static std::optional<int64_t> bits_of(const Term& term);
  static Value shown(const Term& term, Value value);
  std::vector<size_t> used_factors() const;
  /// The operand that leads to the codes, if one alone does.
  std::optional<size_t> coded_operand(const Term& term) const;

  Size depth_;               // the variable
  std::vector<Term> terms_;  // each after its operands
  size_t root_ = 0;
  size_t codes_ = 0;
  int64_t bits_ = 0;
};

}  // namespace brz
