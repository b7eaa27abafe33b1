#include "compiler/kernel/size_values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

namespace brz {
namespace {

using kir::Scalar;

bool fits_i32(const Size& size) {
  constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();
  return provably_le(size, kLimit) && provably_le(-kLimit, size);
}

/// Both in the wider of their types.
std::pair<kir::Value, kir::Value> alike(kir::Value a, kir::Value b) {
  const Scalar scalar = std::max(a.scalar(), b.scalar());
  return {convert(a, scalar), convert(b, scalar)};
}

void sort_by_change(kir::Values& values) {
  std::ranges::sort(values, {}, [](kir::Value value) {
    return std::tuple(value.lanes(), value.builder->depth_of(value), value.id);
  });
}

/// Sums and products wrap, so if the whole fits an i32 they may be done in that.
kir::Value narrowed(kir::Value x, kir::Value beside, const Size& whole) {
  if (x.lanes() == 1 && beside.lanes() == 1) return x;
  return convert(x, fits_i32(whole) ? Scalar::i32 : Scalar::i64);
}

}  // namespace

kir::Value SizeValues::divide(const Atom& atom) const {
  const Size& top = atom.operands[0];
  const Size& bottom = atom.operands[1];
  kir::Value dividend = value(top);
  kir::Value divisor = value(bottom);
  const bool is_shift =
      bottom.is_constant() && std::has_single_bit(static_cast<uint64_t>(bottom.constant()));
  if (fits_i32(top) && fits_i32(bottom) && (!is_shift || dividend.lanes() > 1)) {
    dividend = convert(dividend, Scalar::i32);
    divisor = convert(divisor, Scalar::i32);
  }
  std::tie(dividend, divisor) = alike(dividend, divisor);
  const bool wants_quotient = atom.kind == Atom::Kind::floor_div;
  if (is_shift) {
    return wants_quotient
               ? signed_shr(dividend, std::countr_zero(static_cast<uint64_t>(bottom.constant())))
               : dividend & (bottom.constant() - 1);
  }
  // This may be computed ahead of a loop that does not run, so it must not trap on any input.
  const kir::Value safe = max(divisor, 1);
  kir::Value quotient;
  if (provably_nonnegative(top)) {
    quotient = binary(kir::Opcode::unsigned_div, dividend, safe);
  } else {
    const kir::Value sign = signed_shr(dividend, bit_width(dividend.scalar()) - 1);
    quotient = binary(kir::Opcode::unsigned_div, dividend ^ sign, safe) ^ sign;
  }
  kir::Value result = wants_quotient ? quotient : dividend - (quotient * safe);
  if (!provably_le(1, bottom)) result = select(divisor > 0, result, 0);
  return result.lanes() == 1 ? convert(result, Scalar::i64) : result;
}

kir::Value SizeValues::atom_value(const Atom& atom) const {
  if (atom.kind == Atom::Kind::symbol) return lookup_(atom.name);
  if (atom.kind == Atom::Kind::floor_div || atom.kind == Atom::Kind::mod) return divide(atom);
  kir::Value result = value(atom.operands.front());
  for (const Size& operand : std::span(atom.operands).subspan(1)) {
    const auto [a, b] = alike(result, value(operand));
    if (atom.kind == Atom::Kind::broadcast) {
      result = select(equal(a, 1), b, a);
    } else {
      result = atom.kind == Atom::Kind::min ? min(a, b) : max(a, b);
    }
  }
  return result;
}

kir::Values SizeValues::term_values(const Size& size) const {
  kir::Values terms;
  for (const Term& term : size.terms()) {
    kir::Values factors;
    for (const AtomRef& atom : term.factors) factors.push_back(atom_value(*atom));
    sort_by_change(factors);
    kir::Value product = builder_.index(term.coefficient);
    for (const kir::Value factor : factors) {
      product = narrowed(factor, product, size) * narrowed(product, factor, size);
    }
    terms.push_back(product);
  }
  sort_by_change(terms);
  return terms;
}

kir::Value SizeValues::value(const Size& size) const {
  kir::Value sum = builder_.index(size.offset());
  for (const kir::Value term : term_values(size))
    sum = narrowed(term, sum, size) + narrowed(sum, term, size);
  return sum;
}

kir::Value SizeValues::address(kir::Value base, const Size& position, int64_t width) const {
  for (const kir::Value term : term_values(position)) base = offset(base, term, width);
  return offset(base, position.offset(), width);
}

kir::Value SizeValues::magnitude(const Size& size) const {
  kir::Value sum = builder_.real(Scalar::f64, std::abs(static_cast<double>(size.offset())));
  for (const Term& term : size.terms()) {
    kir::Value product =
        builder_.real(Scalar::f64, std::abs(static_cast<double>(term.coefficient)));
    for (const AtomRef& atom : term.factors)
      product = product * abs(convert(atom_value(*atom), Scalar::f64));
    sum = sum + product;
  }
  return sum;
}

}  // namespace brz
