#include "tests/support/random/size_ranges.h"

#include <algorithm>

namespace brz::testing {
namespace {

template <class Operation>
SizeRange over_corners(SizeRange a, SizeRange b, const Operation& operation) {
  const auto [low, high] = std::minmax({operation(a.low, b.low), operation(a.low, b.high),
                                        operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

}  // namespace

void SizeRanges::declare_if_new(const Size& size, int64_t high) {
  if (const std::string* name = size.as_symbol()) symbols_.try_emplace(*name, SizeRange{0, high});
}

SizeRange SizeRanges::of(const Size& size) const {
  const SizeRange range = of_expression(size);
  return {std::max<int64_t>(range.low, 0), range.high};
}

SizeRange SizeRanges::of_expression(const Size& size) const {
  SizeRange total{size.offset(), size.offset()};
  for (const Term& term : size.terms()) {
    SizeRange product{term.coefficient, term.coefficient};
    for (const AtomRef& atom : term.factors) {
      product = over_corners(product, of_atom(*atom), checked_mul);
    }
    total = {total.low + product.low, total.high + product.high};
  }
  return total;
}

SizeRange SizeRanges::of_atom(const Atom& atom) const {
  if (atom.kind == Atom::Kind::symbol) return symbols_.at(atom.name);
  SizeRange a = of_expression(atom.operands.front());
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    const SizeRange b = of_expression(atom.operands[i]);
    switch (atom.kind) {
      case Atom::Kind::floor_div:
        a = over_corners(a, b, [](int64_t dividend, int64_t divisor) {
          return floor_div(dividend, std::max<int64_t>(divisor, 1)).constant();
        });
        break;
      case Atom::Kind::mod: a = {0, b.high - 1}; break;
      case Atom::Kind::min: a = {std::min(a.low, b.low), std::min(a.high, b.high)}; break;
      case Atom::Kind::max: a = {std::max(a.low, b.low), std::max(a.high, b.high)}; break;
      default: a = {std::min(a.low, b.low), std::max(a.high, b.high)}; break;
    }
  }
  return a;
}

}  // namespace brz::testing
