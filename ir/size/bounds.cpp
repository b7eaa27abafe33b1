// Proofs of inequalities between sizes, and the minima and maxima that they simplify.
#include <algorithm>

#include "ir/size/atoms.h"

namespace brz {
namespace {

/// Proves `size >= 0` by replacing its outermost atom with a bound, until intervals decide.
class Prover {
 public:
  bool nonnegative(const Size& size) {
    const Interval interval = interval_of(size);
    if (interval.lowest >= 0) return true;
    if (interval.highest < 0 || --steps_left_ < 0) return false;
    const Atom* atom = outermost_atom(size);
    if (atom == nullptr) return false;
    const std::optional<LinearSplit> split = split_on(size, *atom);
    if (!split) return false;
    const bool rising = nonnegative(split->cofactor);
    if (!rising && !nonnegative(-split->cofactor)) return false;
    return eliminate(*atom, *split, rising);
  }

 private:
  static const Atom* outermost_atom(const Size& size) {
    const Atom* outermost = nullptr;
    for (const Term& term : size.terms()) {
      for (const AtomRef& atom : term.factors) {
        if (atom->depth > (outermost != nullptr ? outermost->depth : 0)) outermost = atom.get();
      }
    }
    return outermost;
  }

  /// `rising`: the size grows with the atom, so the atom's lower bound matters.
  bool eliminate(const Atom& atom, const LinearSplit& split, bool rising) {
    const auto holds_at = [&](const Size& bound) {
      return nonnegative(split.cofactor * bound + split.rest);
    };
    const std::vector<Size>& operands = atom.operands;
    switch (atom.kind) {
      case Atom::Kind::symbol: return holds_at(rising ? 0 : operands[0] - 1);
      case Atom::Kind::mod:
        if (rising) return holds_at(0);
        return holds_at(operands[1] - 1) || (nonnegative(operands[0]) && holds_at(operands[0]));
      case Atom::Kind::floor_div: return eliminate_quotient(atom, split, rising);
      default:
        // The atom is one of its operands, and a minimum or maximum is also bounded by each.
        if (atom.kind == (rising ? Atom::Kind::max : Atom::Kind::min)) {
          return std::ranges::any_of(operands, holds_at);
        }
        return std::ranges::all_of(operands, holds_at);
    }
  }

  bool eliminate_quotient(const Atom& atom, const LinearSplit& split, bool rising) {
    const Size& dividend = atom.operands[0];
    const Size& divisor = atom.operands[1];
    // The size is an integer, so it is at least 0 if divisor * size is above -divisor.
    const Size multiple = rising ? dividend - divisor + 1 : dividend;
    if (nonnegative(split.cofactor * multiple + (split.rest + 1) * divisor - 1)) return true;
    if (rising) return atom.lowest >= 0 && nonnegative(split.cofactor * atom.lowest + split.rest);
    if (!nonnegative(dividend)) return false;
    if (const Atom* index = dividend.as_atom();
        index != nullptr && index->kind == Atom::Kind::symbol && !index->operands.empty()) {
      const Size last = ceil_div(index->operands[0], divisor) - 1;
      if (mod(index->operands[0], divisor) == 0 &&
          nonnegative(split.cofactor * last + split.rest)) {
        return true;
      }
    }
    return nonnegative(split.cofactor * dividend + split.rest);
  }

  int steps_left_ = 48;
};

bool is_at_most(const Size& a, const Size& b) {
  // Comparing intervals first spares a subtraction that would overflow at the ends of int64_t.
  const Interval first = interval_of(a);
  const Interval second = interval_of(b);
  if (first.highest <= second.lowest) return true;
  return first.lowest <= second.highest && provably_le(a, b);
}

bool form_before(const Size& a, const Size& b) { return compare_forms(a, b) < 0; }

/// The operands of `size` if it is an atom of that kind, and otherwise itself. They are sorted.
std::span<const Size> operands_of(Atom::Kind kind, const Size& size) {
  const Atom* atom = size.as_atom();
  return atom != nullptr && atom->kind == kind ? std::span(atom->operands) : std::span(&size, 1);
}

/// The atom `kind(a, b)`, flattened. It drops each `y` for which another operand `x` has `covers(x,
/// y)`, as `min(n, n + 1)` drops `n + 1`.
template <class Covers>
Size merge_operands(Atom::Kind kind, const Size& a, const Size& b, const Covers& covers) {
  if (a == b || covers(a, b)) return a;
  if (covers(b, a)) return b;
  std::span<const Size> longer = operands_of(kind, a);
  std::span<const Size> shorter = operands_of(kind, b);
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  // No operand of an atom covers another, so only those that are new to it need comparing.
  std::vector<Size> added;
  std::ranges::set_difference(shorter, longer, std::back_inserter(added), form_before);
  std::vector<Size> kept(longer.begin(), longer.end());
  for (const Size& operand : added) {
    // Of two that cover each other, the one whose form comes first stays.
    const auto beats_it = [&](const Size& other) {
      return covers(other, operand) && (form_before(other, operand) || !covers(operand, other));
    };
    if (std::ranges::any_of(kept, beats_it)) continue;
    std::erase_if(kept, [&](const Size& other) { return covers(operand, other); });
    kept.insert(std::ranges::upper_bound(kept, operand, form_before), operand);
  }
  return kept.size() == 1 ? kept.front() : make_atom(kind, std::move(kept));
}

/// Whether `a` is the result of broadcasting it against `b`: `a` is 1 only where `b` is.
bool decides_broadcast(const Size& a, const Size& b) {
  if (b == 1) return true;
  if (b.is_constant()) return a.is_constant() && a != 1;
  const Interval interval = interval_of(a);
  if (interval.lowest > 1 || interval.highest < 1) return true;
  const std::string* symbol = a.as_symbol();
  if (symbol == nullptr) return false;
  // Spares substituting in a broadcast of hundreds of symbols, of which all others would remain.
  const auto is_other_symbol = [&](const Size& operand) {
    const Atom* atom = operand.as_atom();
    return atom != nullptr && atom->operands.empty() && atom->name != *symbol;
  };
  if (std::ranges::all_of(operands_of(Atom::Kind::broadcast, b), &Size::as_symbol) &&
      std::ranges::any_of(operands_of(Atom::Kind::broadcast, b), is_other_symbol)) {
    return false;
  }
  return substitute(b, *symbol, 1) == 1;
}

}  // namespace

bool provably_nonnegative(const Size& size) {
  if (size.is_constant()) return size.offset() >= 0;
  try {
    return Prover().nonnegative(size);
  } catch (const Error&) {
    return false;  // a bound overflowed
  }
}

Size min(const Size& a, const Size& b) { return merge_operands(Atom::Kind::min, a, b, is_at_most); }

Size max(const Size& a, const Size& b) {
  return merge_operands(Atom::Kind::max, a, b,
                        [](const Size& x, const Size& y) { return is_at_most(y, x); });
}

Size broadcast_size(const Size& a, const Size& b) {
  return merge_operands(Atom::Kind::broadcast, a, b, decides_broadcast);
}

}  // namespace brz
