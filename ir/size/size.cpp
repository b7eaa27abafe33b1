// Sizes as polynomials: their canonical form, sums and products.
#include "ir/size/size.h"

#include <algorithm>
#include <limits>

#include "ir/limits.h"
#include "ir/size/atoms.h"

namespace brz {
namespace {

constexpr int kMaxFactors = 1 << 16;

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29U);
}

/// Higher degrees first. This is a monomial order, as polynomial division needs.
std::strong_ordering compare_factors(const Term& a, const Term& b) {
  if (const auto order = b.factors.size() <=> a.factors.size(); order != 0) return order;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto order = compare_forms(*a.factors[i], *b.factors[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

bool atom_before(const AtomRef& a, const AtomRef& b) { return compare_forms(*a, *b) < 0; }

__extension__ using Wide = __int128;

constexpr Wide kUnbounded = std::numeric_limits<int64_t>::max();

int64_t saturate(Wide value) {
  return static_cast<int64_t>(std::clamp(value, -kUnbounded, kUnbounded));
}

Interval multiply(Interval a, Interval b) {
  const auto [lowest, highest] =
      std::minmax({Wide{a.lowest} * b.lowest, Wide{a.lowest} * b.highest,
                   Wide{a.highest} * b.lowest, Wide{a.highest} * b.highest});
  return {saturate(lowest), saturate(highest)};
}

Interval interval_of_atom(Atom::Kind kind, const std::vector<Size>& operands) {
  if (operands.empty()) return {0, kMaxSymbolValue};
  Interval result = interval_of(operands.front());
  const Interval last = interval_of(operands.back());
  switch (kind) {
    case Atom::Kind::symbol: return {0, std::max<int64_t>(result.highest, 1) - 1};
    case Atom::Kind::mod: return {0, std::max<int64_t>(last.highest, 1) - 1};
    case Atom::Kind::floor_div: {
      const int64_t least = std::max<int64_t>(last.lowest, 1);
      const int64_t most = std::max<int64_t>(last.highest, 1);
      return {floor_div_values(result.lowest, result.lowest < 0 ? least : most),
              floor_div_values(result.highest, result.highest < 0 ? most : least)};
    }
    default:
      for (const Size& operand : operands) {
        const auto [lowest, highest] = interval_of(operand);
        result.lowest = kind == Atom::Kind::max ? std::max(result.lowest, lowest)
                                                : std::min(result.lowest, lowest);
        result.highest = kind == Atom::Kind::min ? std::min(result.highest, highest)
                                                 : std::max(result.highest, highest);
      }
      return result;
  }
}

void append_scaled(std::vector<Term>& terms, const Size& size, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : size.terms()) {
    terms.push_back({checked_mul(term.coefficient, scale), term.factors});
  }
}

Size add_scaled(const Size& a, const Size& b, int64_t scale) {
  const int64_t offset = checked_add(a.offset(), checked_mul(b.offset(), scale));
  if (a.is_constant() && b.is_constant()) return offset;
  if (b == 0) return a;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  append_scaled(terms, b, scale);
  Size sum = Size::from_terms(std::move(terms), offset);
  return a.is_constant() || b.is_constant() ? sum : recombine_remainders(std::move(sum));
}

[[noreturn]] void fail_too_long() {
  fail_unsupported("a size is a formula of more than {} factors\n  fix its symbols with --dim",
                   kMaxFactors);
}

/// What is left of `budget` after the atoms of `size`. It stops counting below 0.
int64_t count_down(const Size& size, int64_t budget) {
  for (const Term& term : size.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (--budget < 0) return budget;
      for (const Size& operand : atom->operands) budget = count_down(operand, budget);
    }
  }
  return budget;
}

/// Each product may square a polynomial's length, so a few lines of a model could fill the memory.
void check_product_length(const Size& a, const Size& b) {
  const auto factors = [](const Size& size) {
    size_t count = 0;
    for (const Term& term : size.terms()) count += term.factors.size();
    return count;
  };
  if ((factors(a) * b.terms().size()) + (factors(b) * a.terms().size()) > kMaxFactors)
    fail_too_long();
}

}  // namespace

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_invalid("the size {} + {} is too large", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_invalid("the size {} * {} is too large", a, b);
  return product;
}

Interval interval_of(const Size& size) {
  Wide lowest = size.offset();
  Wide highest = size.offset();
  for (const Term& term : size.terms()) {
    Interval product = {term.coefficient, term.coefficient};
    for (const AtomRef& atom : term.factors) {
      product = multiply(product, {atom->lowest, atom->highest});
    }
    // A bound that saturated may lie anywhere beyond, so no other term can make up for it.
    constexpr Wide kBeyondAnySum = kUnbounded << 32;
    lowest += product.lowest == -kUnbounded ? -kBeyondAnySum : product.lowest;
    highest += product.highest == kUnbounded ? kBeyondAnySum : product.highest;
  }
  return {saturate(lowest), saturate(highest)};
}

bool is_longer_than(const Size& size, int64_t atoms) { return count_down(size, atoms) < 0; }

Size make_atom(Atom::Kind kind, std::vector<Size> operands, std::string name) {
  const Interval interval = interval_of_atom(kind, operands);
  if (interval.lowest == interval.highest && kind != Atom::Kind::symbol) return interval.lowest;
  auto hash = static_cast<uint64_t>(kind);
  for (const char letter : name) hash = mix(hash, static_cast<unsigned char>(letter));
  int depth = operands.empty() ? 0 : 1;
  for (const Size& operand : operands) {
    if (is_longer_than(operand, kMaxFactors)) fail_too_long();
    hash = mix(hash, operand.hash());
    for (const Term& term : operand.terms()) {
      for (const AtomRef& atom : term.factors) depth = std::max(depth, atom->depth + 1);
    }
  }
  if (depth > kMaxSizeDepth)
    fail_unsupported("a size is a formula more than {} deep\n  fix its symbols with --dim",
                     kMaxSizeDepth);
  return Size::from_atom(std::make_shared<const Atom>(Atom{
      kind, std::move(name), std::move(operands), hash, depth, interval.lowest, interval.highest}));
}

Size Size::symbol(std::string name) { return make_atom(Atom::Kind::symbol, {}, std::move(name)); }

Size Size::index(std::string name, Size extent) {
  if (extent == 1) return 0;
  return make_atom(Atom::Kind::symbol, {std::move(extent)}, std::move(name));
}

Size Size::from_atom(AtomRef atom) { return from_terms({Term{1, {std::move(atom)}}}, 0); }

Size Size::from_terms(std::vector<Term> terms, int64_t offset) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Size size(offset);
  if (!merged.empty()) size.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return size;
}

int64_t Size::constant() const {
  if (!is_constant()) fail_internal("the size {} is not a constant", *this);
  return offset_;
}

const Atom* Size::as_atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

const std::string* Size::as_symbol() const {
  const Atom* atom = as_atom();
  return atom != nullptr && atom->kind == Atom::Kind::symbol ? &atom->name : nullptr;
}

uint64_t Size::hash() const {
  uint64_t hash = mix(1, offset_);
  for (const Term& term : terms()) {
    hash = mix(hash, term.coefficient);
    for (const AtomRef& atom : term.factors) hash = mix(hash, atom->hash);
  }
  return hash;
}

bool operator==(const Size& a, const Size& b) {
  return a.offset_ == b.offset_ && (a.terms_ == b.terms_ || compare_forms(a, b) == 0);
}

std::strong_ordering compare_forms(const Size& a, const Size& b) {
  if (const auto order = b.terms().size() <=> a.terms().size(); order != 0) return order;
  for (size_t i = 0; i < a.terms().size() && a.terms().data() != b.terms().data(); ++i) {
    const Term& left = a.terms()[i];
    const Term& right = b.terms()[i];
    if (const auto order = compare_factors(left, right); order != 0) return order;
    if (const auto order = left.coefficient <=> right.coefficient; order != 0) return order;
  }
  return a.offset() <=> b.offset();
}

std::strong_ordering compare_forms(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (const auto order = a.kind <=> b.kind; order != 0) return order;
  if (const auto order = a.name.compare(b.name) <=> 0; order != 0) return order;
  if (const auto order = a.operands.size() <=> b.operands.size(); order != 0) return order;
  for (size_t i = 0; i < a.operands.size(); ++i) {
    if (const auto order = compare_forms(a.operands[i], b.operands[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

Size operator+(const Size& a, const Size& b) { return a == 0 ? b : add_scaled(a, b, 1); }
Size operator-(const Size& a, const Size& b) { return add_scaled(a, b, -1); }
Size operator-(const Size& a) { return add_scaled(0, a, -1); }

Size operator*(const Size& a, const Size& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  const int64_t offset = checked_mul(a.offset(), b.offset());
  if (a.is_constant() && b.is_constant()) return offset;
  check_product_length(a, b);
  std::vector<Term> terms;
  append_scaled(terms, a, b.offset());
  append_scaled(terms, b, a.offset());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term product{checked_mul(left.coefficient, right.coefficient), {}};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(product.factors),
                         atom_before);
      terms.push_back(std::move(product));
    }
  }
  return Size::from_terms(std::move(terms), offset);
}

std::optional<LinearSplit> split_on(const Size& size, const Atom& atom) {
  std::vector<Term> cofactor;
  std::vector<Term> rest;
  int64_t plain = 0;
  for (Term term : size.terms()) {
    const size_t power = std::erase_if(
        term.factors, [&](const AtomRef& factor) { return compare_forms(*factor, atom) == 0; });
    if (power > 1) return std::nullopt;
    if (term.factors.empty()) {
      plain = term.coefficient;
    } else {
      (power == 1 ? cofactor : rest).push_back(std::move(term));
    }
  }
  return LinearSplit{Size::from_terms(std::move(cofactor), plain),
                     Size::from_terms(std::move(rest), size.offset())};
}

}  // namespace brz
