// What the files that implement sizes share.
#pragma once

#include "ir/size/size.h"

namespace brz {

struct Interval {
  int64_t lowest;
  int64_t highest;
};

Interval interval_of(const Size& size);

/// Whether `size`, written out, has more than that many atoms. Atoms are shared, so a size may be
/// exponentially longer than the work that made it.
bool is_longer_than(const Size& size, int64_t atoms);

/// The atom as given, without simplifying.
Size make_atom(Atom::Kind kind, std::vector<Size> operands, std::string name = {});

/// What an atom of that kind, other than a symbol, makes of two operands, simplified.
Size combine(Atom::Kind kind, const Size& a, const Size& b);

inline Size from_term(Term term) {
  return term.factors.empty() ? Size(term.coefficient) : Size::from_terms({std::move(term)}, 0);
}

/// `size` as `cofactor * atom + rest`.
struct LinearSplit {
  Size cofactor;
  Size rest;
};
/// Empty if the atom is squared. It may still occur inside other atoms.
std::optional<LinearSplit> split_on(const Size& size, const Atom& atom);

/// Turns `d * (x / d) + x % d` back into `x`, which undoes a reshape's index arithmetic.
Size recombine_remainders(Size size);

inline uint64_t magnitude(int64_t value) {
  return value < 0 ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

/// Both give 0 for a divisor that is not positive.
int64_t floor_div_values(int64_t a, int64_t divisor);
int64_t mod_values(int64_t a, int64_t divisor);

}  // namespace brz
