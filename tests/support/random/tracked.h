// Builds ops while bounding how far two correct implementations can drift apart. They may fuse
// multiplies and adds, reorder sums, and have math functions that are a few ulps off.
#pragma once

#include <algorithm>
#include <cmath>

#include "ir/builder.h"

namespace brz::testing {

struct Tracked {
  Value value;
  /// The range of the elements. Where it is not finite they may also be NaN.
  double low = 0;
  double high = 0;
  /// How far the implementations may differ. It is infinite where nothing can be said.
  double error = 0;
  /// Whether it may be a product, whose rounding an addition may skip.
  bool contractible = false;

  DType dtype() const { return value.dtype(); }
  const Shape& shape() const { return value.shape(); }
  int64_t rank() const { return value.rank(); }
  double bound() const { return std::max(std::abs(low), std::abs(high)); }
  bool is_wild() const { return !std::isfinite(bound()); }
  bool is_exact() const { return error == 0; }
  /// Whether the error is small enough for a comparison of results to find bugs.
  bool is_reliable() const;
};

/// A value whose bits, a NaN's aside, are the same in every implementation.
Tracked exact(Value value, double low, double high);
/// A scalar of `like`'s element type.
Tracked number(const Tracked& like, double value);
/// `x`, with a range that the caller knows better.
Tracked assume(Tracked x, double low, double high);

/// `value` is made of elements of `x`, or of `a` and `b`.
Tracked moved(Value value, Tracked x);
Tracked merged(Value value, const Tracked& a, const Tracked& b);
/// Each element of `value` combines up to `terms` elements of `x`, in any order.
Tracked combined(Value value, const Tracked& x, Op combine, double terms, bool may_be_empty);
/// Each element of `value` is a sum of up to `terms` products of elements of `a` and `b`.
Tracked sum_of_products(Value value, const Tracked& a, const Tracked& b, double terms);
/// `value` is only defined by the order of the elements of `x`, or by which of them are zero.
Tracked decided_by(Value value, const Tracked& x, double low, double high);

Tracked apply(Op op, const Tracked& x);
Tracked apply(Op op, const Tracked& a, const Tracked& b);
Tracked select(const Tracked& condition, const Tracked& if_true, const Tracked& if_false);
Tracked cast(const Tracked& x, DType dtype);
Tracked bitcast(const Tracked& x, DType dtype);
/// `x` clamped to `limit` either side of 0, with its NaNs replaced.
Tracked tame(const Tracked& x, double limit);

inline Tracked apply(Op op, const Tracked& a, double b) { return apply(op, a, number(a, b)); }
inline Tracked operator+(const Tracked& a, const Tracked& b) { return apply(Op::add, a, b); }
inline Tracked operator-(const Tracked& a, const Tracked& b) { return apply(Op::sub, a, b); }
inline Tracked operator*(const Tracked& a, const Tracked& b) { return apply(Op::mul, a, b); }
inline Tracked operator/(const Tracked& a, const Tracked& b) { return apply(Op::div, a, b); }
inline Tracked operator+(const Tracked& a, double b) { return apply(Op::add, a, b); }
inline Tracked operator*(const Tracked& a, double b) { return apply(Op::mul, a, b); }

}  // namespace brz::testing
