// Walks over sizes: their values, their symbols, substitution and printing.
#include <algorithm>
#include <limits>
#include <unordered_set>

#include "ir/size/atoms.h"
#include "ir/size/typical_sizes.h"
#include "ir/text/names.h"

namespace brz {
namespace {

/// Up to this length, the plainest way to go through a list is the fastest.
constexpr size_t kShortList = 16;

bool is_symbol(const AtomRef& atom) { return atom->kind == Atom::Kind::symbol; }

template <class Visit>
bool any_symbol(const Size& size, const Visit& visit) {
  return std::ranges::any_of(size.terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const AtomRef& atom) {
      if (is_symbol(atom)) return visit(atom->name);
      return std::ranges::any_of(atom->operands,
                                 [&](const Size& operand) { return any_symbol(operand, visit); });
    });
  });
}

Size substitute_in(const AtomRef& atom, const Substitution& replacement) {
  if (is_symbol(atom)) {
    std::optional<Size> replaced = replacement(atom->name);
    return replaced ? *replaced : Size::from_atom(atom);
  }
  std::vector<Size> operands;
  operands.reserve(atom->operands.size());
  for (const Size& operand : atom->operands) operands.push_back(substitute(operand, replacement));
  if (operands == atom->operands) return Size::from_atom(atom);
  Size result = operands.front();
  for (size_t i = 1; i < operands.size(); ++i) result = combine(atom->kind, result, operands[i]);
  return result;
}

std::string grouped(const Size& size) {
  const bool plain = size.as_symbol() != nullptr || (size.is_constant() && size.offset() >= 0);
  return plain ? to_string(size) : fmt::format("({})", size);
}

std::string atom_text(const Atom& atom, bool alone) {
  switch (atom.kind) {
    case Atom::Kind::symbol: return quote_if_needed(atom.name);
    case Atom::Kind::min: return fmt::format("min({})", join(atom.operands));
    case Atom::Kind::max: return fmt::format("max({})", join(atom.operands));
    case Atom::Kind::broadcast: return fmt::format("broadcast({})", join(atom.operands));
    default:
      const std::string text =
          join(atom.operands, atom.kind == Atom::Kind::mod ? "%" : "/", grouped);
      return alone ? text : fmt::format("({})", text);
  }
}

}  // namespace

Size combine(Atom::Kind kind, const Size& a, const Size& b) {
  switch (kind) {
    case Atom::Kind::floor_div: return floor_div(a, b);
    case Atom::Kind::mod: return mod(a, b);
    case Atom::Kind::min: return min(a, b);
    case Atom::Kind::max: return max(a, b);
    default: return broadcast_size(a, b);
  }
}

int64_t estimate(const Size& size) {
  try {
    return substitute(size, [](const std::string& name) { return Size(TypicalSizes::of(name)); })
        .constant();
  } catch (const Error&) {
    return std::numeric_limits<int64_t>::max();  // it overflowed
  }
}

Size substitute(const Size& size, const Substitution& replacement) {
  Size result = size.offset();
  // The plain terms of a long sum are added all at once, since one by one would be quadratic.
  std::vector<Term> plain;
  for (const Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const AtomRef& atom : term.factors) product *= substitute_in(atom, replacement);
    if (size.terms().size() > kShortList && product.offset() == 0 && product.terms().size() == 1 &&
        std::ranges::all_of(product.terms().front().factors, is_symbol)) {
      plain.push_back(product.terms().front());
    } else {
      result += product;
    }
  }
  return plain.empty() ? result : result + Size::from_terms(std::move(plain), 0);
}

Size substitute(const Size& size, std::string_view symbol, const Size& replacement) {
  if (!uses_symbol(size, symbol)) return size;
  return substitute(size, [&](const std::string& name) {
    return name == symbol ? std::optional(replacement) : std::nullopt;
  });
}

bool uses_symbol(const Size& size, std::string_view symbol) {
  return any_symbol(size, [&](const std::string& name) { return name == symbol; });
}

void collect_symbols(const Size& size, std::vector<std::string>& symbols) {
  size_t searches = 0;
  std::unordered_set<std::string> listed;
  any_symbol(size, [&](const std::string& name) {
    if (++searches == kShortList) listed.insert(symbols.begin(), symbols.end());
    const bool is_new = searches < kShortList ? std::ranges::find(symbols, name) == symbols.end()
                                              : listed.insert(name).second;
    if (is_new) symbols.push_back(name);
    return false;
  });
}

std::optional<Size> linear_coefficient(const Size& size, std::string_view symbol) {
  for (const Term& term : size.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (!is_symbol(atom) || atom->name != symbol) continue;
      const std::optional<LinearSplit> split = split_on(size, *atom);
      if (!split || uses_symbol(split->cofactor, symbol) || uses_symbol(split->rest, symbol)) {
        return std::nullopt;
      }
      return split->cofactor;
    }
  }
  return uses_symbol(size, symbol) ? std::nullopt : std::optional<Size>(0);
}

void Bindings::set(std::string_view symbol, int64_t value) {
  for (auto& [name, bound] : values_) {
    if (name != symbol) continue;
    bound = value;
    return;
  }
  values_.emplace_back(symbol, value);
}

std::optional<int64_t> Bindings::find(std::string_view symbol) const {
  for (const auto& [name, value] : values_) {
    if (name == symbol) return value;
  }
  return std::nullopt;
}

int64_t Bindings::evaluate(const Atom& atom) const {
  if (atom.kind == Atom::Kind::symbol) {
    const std::optional<int64_t> value = find(atom.name);
    if (!value) fail_internal("the size '{}' has no value yet", atom.name);
    return *value;
  }
  int64_t result = evaluate(atom.operands.front());
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    const int64_t next = evaluate(atom.operands[i]);
    switch (atom.kind) {
      case Atom::Kind::floor_div: result = floor_div_values(result, next); break;
      case Atom::Kind::mod: result = mod_values(result, next); break;
      case Atom::Kind::min: result = std::min(result, next); break;
      case Atom::Kind::max: result = std::max(result, next); break;
      default: result = result == 1 ? next : result;
    }
  }
  return result;
}

int64_t Bindings::evaluate(const Size& size) const {
  int64_t sum = size.offset();
  for (const Term& term : size.terms()) {
    int64_t product = term.coefficient;
    for (const AtomRef& atom : term.factors) product = checked_mul(product, evaluate(*atom));
    sum = checked_add(sum, product);
  }
  return sum;
}

std::vector<int64_t> Bindings::evaluate(std::span<const Size> sizes) const {
  std::vector<int64_t> values;
  values.reserve(sizes.size());
  for (const Size& size : sizes) values.push_back(evaluate(size));
  return values;
}

std::string to_string(const Size& size) {
  // The text form reads a minus and then a number, and this number's magnitude does not fit.
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  if (size.offset() == kLowest) return to_string(size + 1) + " - 1";
  if (const auto term = std::ranges::find(size.terms(), kLowest, &Term::coefficient);
      term != size.terms().end()) {
    const Size unit = from_term({1, term->factors});
    return fmt::format("{} - {}", size + unit, unit);
  }
  if (size.is_constant()) return std::to_string(size.offset());
  std::string text;
  for (const Term& term : size.terms()) {
    const bool leading_minus = text.empty() && term.coefficient < 0;
    if (!text.empty()) text += term.coefficient < 0 ? " - " : " + ";
    if (leading_minus) text += '-';
    const bool scaled = magnitude(term.coefficient) != 1;
    if (scaled) text += fmt::format("{}*", magnitude(term.coefficient));
    const bool alone = !scaled && !leading_minus && term.factors.size() == 1;
    text += join(term.factors, "*", [&](const AtomRef& atom) { return atom_text(*atom, alone); });
  }
  if (size.offset() == 0) return text;
  return fmt::format("{} {} {}", text, size.offset() < 0 ? '-' : '+', magnitude(size.offset()));
}

}  // namespace brz
