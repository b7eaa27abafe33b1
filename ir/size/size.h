// Symbolic integers: tensor sizes, and the index arithmetic of kernels.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"

namespace brz {

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

/// `coefficient` times the product of `factors`, which are sorted and never empty.
struct Term {
  int64_t coefficient;
  std::vector<AtomRef> factors;
};

/// No symbol is larger than this, so that `min(n, INT64_MAX)` is `n`.
inline constexpr int64_t kMaxSymbolValue = int64_t{1} << 48;

/// A polynomial over atoms, in canonical form. `a == b` compares forms: when it is true the sizes
/// are always equal, and when it is false they may still be equal at run time.
/// Arithmetic that overflows 64 bits throws.
class Size {
 public:
  Size(int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor)

  /// An unknown that is at least 0.
  static Size symbol(std::string name);
  /// A symbol that is also known to be below `extent`: a loop's variable.
  static Size index(std::string name, Size extent);
  static Size from_atom(AtomRef atom);
  /// Sorts and merges `terms`.
  static Size from_terms(std::vector<Term> terms, int64_t offset);

  bool is_constant() const { return terms_ == nullptr; }
  /// The value of a size that `is_constant`.
  int64_t constant() const;
  /// The atom that this size consists of, or null.
  const Atom* as_atom() const;
  /// The name of the symbol that this size consists of, or null.
  const std::string* as_symbol() const;

  std::span<const Term> terms() const {
    return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
  }
  int64_t offset() const { return offset_; }
  uint64_t hash() const;

  friend bool operator==(const Size& a, const Size& b);

 private:
  int64_t offset_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  enum class Kind : uint8_t { symbol, floor_div, mod, min, max, broadcast };
  Kind kind;
  std::string name;            // of a symbol
  std::vector<Size> operands;  // a symbol made by Size::index holds its extent here
  uint64_t hash;
  int depth;       // greater than that of any atom in its operands
  int64_t lowest;  // the range of its values, which saturates at the ends of int64_t
  int64_t highest;
};

/// A total order on forms, for sorting. It says nothing of values.
std::strong_ordering compare_forms(const Size& a, const Size& b);
std::strong_ordering compare_forms(const Atom& a, const Atom& b);

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator-(const Size& a);
Size operator*(const Size& a, const Size& b);
inline Size& operator+=(Size& a, const Size& b) { return a = a + b; }
inline Size& operator*=(Size& a, const Size& b) { return a = a * b; }

/// Divisors are taken to be positive: `n * m / m` is `n`. One that is not gives some value and
/// never traps.
Size floor_div(const Size& a, const Size& divisor);
Size ceil_div(const Size& a, const Size& divisor);
Size mod(const Size& a, const Size& divisor);
Size round_up(const Size& a, const Size& multiple);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
/// The size that broadcasting `a` against `b` gives: whichever is not 1. If neither is 1 and they
/// differ it is one of them, and a `broadcast` op to that size fails.
Size broadcast_size(const Size& a, const Size& b);

/// True only if it holds for all values of the symbols; false means "not known".
bool provably_nonnegative(const Size& size);
inline bool provably_le(const Size& a, const Size& b) { return provably_nonnegative(b - a); }
inline bool provably_lt(const Size& a, const Size& b) { return provably_nonnegative(b - a - 1); }

/// A guess, for choosing between schedules. Results never depend on it.
int64_t estimate(const Size& size);

/// Replaces each symbol for which `replacement` gives a size, and simplifies.
using Substitution = std::function<std::optional<Size>(const std::string&)>;
Size substitute(const Size& size, const Substitution& replacement);
Size substitute(const Size& size, std::string_view symbol, const Size& replacement);

bool uses_symbol(const Size& size, std::string_view symbol);
/// Appends the symbols of `size` that `symbols` lacks.
void collect_symbols(const Size& size, std::vector<std::string>& symbols);
/// `c` such that `size` is `c * symbol + rest`, where neither `c` nor `rest` uses the symbol.
std::optional<Size> linear_coefficient(const Size& size, std::string_view symbol);

/// The values of symbols during a run.
class Bindings {
 public:
  void set(std::string_view symbol, int64_t value);
  std::optional<int64_t> find(std::string_view symbol) const;
  /// Every symbol of `size` must be set.
  int64_t evaluate(const Size& size) const;
  std::vector<int64_t> evaluate(std::span<const Size> sizes) const;

 private:
  int64_t evaluate(const Atom& atom) const;
  std::vector<std::pair<std::string, int64_t>> values_;
};

/// As in the text form: `2*n + (h + 1)/2`.
std::string to_string(const Size& size);

/// These throw on overflow.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

}  // namespace brz

template <>
struct fmt::formatter<brz::Size> : brz::ToStringFormatter<brz::Size> {};
