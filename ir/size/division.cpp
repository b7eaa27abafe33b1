// Floor division and remainders of sizes.
#include <algorithm>
#include <numeric>

#include "ir/size/atoms.h"

namespace brz {
namespace {

/// A dividend as `divisor * quotient + rest`. The rest may be of any size.
struct Division {
  Size quotient;
  Size rest;
};

/// Removes one `atom` from `factors`. False if there is none.
bool remove_factor(std::vector<AtomRef>& factors, const Atom& atom) {
  const auto found = std::ranges::find_if(
      factors, [&](const AtomRef& factor) { return compare_forms(*factor, atom) == 0; });
  if (found == factors.end()) return false;
  factors.erase(found);
  return true;
}

std::optional<Term> divide_exactly(Term term, const Term& divisor) {
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const AtomRef& atom : divisor.factors) {
    if (!remove_factor(term.factors, *atom)) return std::nullopt;
  }
  return term;
}

Term common_factor(Term a, const Term& b) {
  // Only 2^63 is too large, and its half divides it.
  const uint64_t divisor = std::gcd(magnitude(a.coefficient), magnitude(b.coefficient));
  Term common{static_cast<int64_t>(divisor > INT64_MAX ? divisor / 2 : divisor), {}};
  for (const AtomRef& atom : b.factors) {
    if (remove_factor(a.factors, *atom)) common.factors.push_back(atom);
  }
  return common;
}

/// The largest monomial that divides every part of `size`, which is not 0.
Term content(const Size& size) {
  Term common = size.offset() != 0 ? Term{size.offset(), {}} : size.terms().front();
  for (const Term& term : size.terms()) common = common_factor(term, common);
  return common;
}

/// Moves the plain multiples of `divisor` into the quotient.
Division split_multiples(const Size& dividend, const Size& divisor) {
  const Term leading = divisor.is_constant() ? Term{divisor.offset(), {}} : divisor.terms().front();
  Division result{0, dividend};
  for (const Term& term : dividend.terms()) {
    const std::optional<Term> multiple = divide_exactly(term, leading);
    if (!multiple) continue;
    const Size part = from_term(*multiple);
    const Size rest = result.rest - part * divisor;
    if (rest.terms().size() < result.rest.terms().size()) result = {result.quotient + part, rest};
  }
  if (divisor.is_constant()) {
    const int64_t whole = floor_div_values(result.rest.offset(), divisor.offset());
    result = {result.quotient + whole, result.rest - divisor * whole};
  }
  return result;
}

bool provably_below(const Size& size, const Size& limit) {
  return provably_nonnegative(size) && provably_lt(size, limit);
}

/// A dividend as `step * coarse + fine`, where `fine` is below `step` and the divisor is
/// `step * divisor`. The fine part, such as a vector's lane, cannot change the quotient.
struct Coarsened {
  Size step;
  Size coarse;
  Size fine;
  Size divisor;
};

std::optional<Coarsened> coarsen(const Size& dividend, const Size& divisor) {
  const Term divisor_content = content(divisor);
  for (const Term& term : dividend.terms()) {
    const Size step = from_term(common_factor(term, divisor_content));
    if (step == 1 || step == divisor) continue;
    const auto [coarse, fine] = split_multiples(dividend, step);
    const Division smaller = split_multiples(divisor, step);
    if (smaller.rest == 0 && provably_below(fine, step)) {
      return Coarsened{step, coarse, fine, smaller.quotient};
    }
  }
  return std::nullopt;
}

bool never_positive(const Size& divisor) { return interval_of(divisor).highest <= 0; }

bool has_terms(const Size& size, const Size& part) {
  return std::ranges::all_of(part.terms(), [&](const Term& wanted) {
    const Size alone = from_term(wanted);
    return std::ranges::any_of(size.terms(), [&](const Term& term) {
      return term.coefficient == wanted.coefficient && from_term(term) == alone;
    });
  });
}

/// `rest / divisor`, where no multiple of the divisor can be split off `rest`. It merges nested
/// divisions: `(x/2 + 1) / 3` is `(x + 2) / 6`.
Size divide_rest(const Size& rest, const Size& divisor) {
  const Size shifted = rest - rest.offset();
  const Atom* inner = shifted.as_atom();
  if (inner == nullptr || inner->kind != Atom::Kind::floor_div)
    return make_atom(Atom::Kind::floor_div, {rest, divisor});
  const Size& inner_divisor = inner->operands[1];
  // Divisors that are huge together stay apart, or the dividend could overflow.
  const auto factor = [](const Size& size) { return static_cast<double>(size.offset()); };
  if (factor(inner_divisor) * factor(divisor) > kMaxSymbolValue) {
    return make_atom(Atom::Kind::floor_div, {rest, divisor});
  }
  return floor_div(inner->operands[0] + inner_divisor * rest.offset(), inner_divisor * divisor);
}

/// While it lives, `recombine_remainders` does nothing. Finding a remainder's quotient makes sums
/// that hold deeper remainders, and to recombine those too would take time exponential in depth.
class QuotientSearch {
 public:
  QuotientSearch() { is_running = true; }
  QuotientSearch(const QuotientSearch&) = delete;
  QuotientSearch& operator=(const QuotientSearch&) = delete;
  ~QuotientSearch() { is_running = false; }

  static inline thread_local bool is_running = false;
};

Size quotient_of(const Atom& remainder) {
  const QuotientSearch search;
  return divide_rest(remainder.operands[0], remainder.operands[1]);
}

}  // namespace

int64_t floor_div_values(int64_t a, int64_t divisor) {
  return divisor <= 0 ? 0 : (a / divisor) - (a % divisor < 0 ? 1 : 0);
}

int64_t mod_values(int64_t a, int64_t divisor) {
  return divisor <= 0 ? 0 : (a % divisor) + (a % divisor < 0 ? divisor : 0);
}

Size floor_div(const Size& a, const Size& divisor) {
  if (divisor == 1) return a;
  if (never_positive(divisor)) return 0;
  if (a.is_constant() && divisor.is_constant())
    return floor_div_values(a.offset(), divisor.offset());
  const auto [quotient, rest] = split_multiples(a, divisor);
  if (rest == 0 || provably_below(rest, divisor)) return quotient;
  if (const auto parts = coarsen(rest, divisor)) {
    return quotient + floor_div(parts->coarse, parts->divisor);
  }
  return quotient + divide_rest(rest, divisor);
}

Size mod(const Size& a, const Size& divisor) {
  if (divisor == 1 || never_positive(divisor)) return 0;
  if (a.is_constant() && divisor.is_constant()) return mod_values(a.offset(), divisor.offset());
  Size rest = split_multiples(a, divisor).rest;
  if (rest == 0 || provably_below(rest, divisor)) return rest;
  if (const auto parts = coarsen(rest, divisor)) {
    return parts->step * mod(parts->coarse, parts->divisor) + parts->fine;
  }
  return make_atom(Atom::Kind::mod, {rest, divisor});
}

Size ceil_div(const Size& a, const Size& divisor) {
  // The sum below may overflow where the quotient does not.
  if (a.is_constant() && divisor.is_constant())
    return floor_div(a, divisor) + (mod(a, divisor) != 0 ? 1 : 0);
  return floor_div(a + divisor - 1, divisor);
}

Size round_up(const Size& a, const Size& multiple) { return ceil_div(a, multiple) * multiple; }

Size recombine_remainders(Size size) {
  if (size.terms().size() < 2 || QuotientSearch::is_running) return size;
  for (const Term& term : size.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind != Atom::Kind::mod) continue;
      Term others = term;
      remove_factor(others.factors, *atom);
      const Size scale = from_term(std::move(others));
      const Size& dividend = atom->operands[0];
      const Size& divisor = atom->operands[1];
      const Size whole = scale * divisor * quotient_of(*atom);
      if (whole.is_constant() || !has_terms(size, whole)) continue;
      std::vector<Term> terms(size.terms().begin(), size.terms().end());
      terms.push_back({checked_mul(term.coefficient, -1), term.factors});
      for (const Term& part : whole.terms())
        terms.push_back({checked_mul(part.coefficient, -1), part.factors});
      return recombine_remainders(
          Size::from_terms(std::move(terms), (Size(size.offset()) - whole.offset()).offset()) +
          scale * dividend);
    }
  }
  return size;
}

}  // namespace brz
