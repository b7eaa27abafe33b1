// Steps that work element by element.
#include "tests/support/random/generator.h"

namespace brz::testing {
namespace {

/// One of `ops` that takes the type of `x`.
Op op_for(Generator& g, const Tracked& x, std::vector<Op> ops) {
  std::erase_if(ops, [&](Op op) { return !accepts_dtype(op, x.dtype()); });
  if (ops.empty()) throw GiveUp();
  return g.random.pick(ops);
}

Tracked positive(const Tracked& x) { return apply(Op::abs, x) + 0.5; }

Tracked simple_unary(Generator& g) {
  const Tracked x = g.any();
  return apply(op_for(g, x, {Op::neg, Op::abs, Op::sign, Op::bit_not, Op::sqrt}), x);
}

Tracked rounding(Generator& g) {
  const Tracked x = g.pick([](const Tracked& x) { return x.is_exact() && is_float(x.dtype()); });
  return apply(g.random.pick({Op::floor, Op::ceil, Op::round}), x);
}

Tracked math_function(Generator& g) {
  const Tracked x = g.as_floats(g.any());
  const Op op = g.random.pick({Op::sqrt, Op::exp, Op::expm1, Op::log, Op::log1p, Op::sin, Op::cos,
                               Op::tanh, Op::erf, Op::logistic, Op::pow, Op::atan2});
  switch (op) {
    case Op::sqrt:
    case Op::log:
    case Op::log1p: return apply(op, positive(x));
    case Op::pow: return apply(op, positive(x), tame(g.companion(x), 2));
    case Op::atan2: return apply(op, x, tame(g.companion(x), 2));
    default: return apply(op, g.random.chance(0.2) ? x * 4 : x);
  }
}

Tracked with_companion(Generator& g, const Tracked& x, const std::vector<Op>& ops) {
  const Op op = op_for(g, x, ops);
  const Tracked other = g.companion(x);
  return g.random.chance(0.5) ? apply(op, x, other) : apply(op, other, x);
}

Tracked arithmetic(Generator& g) {
  return with_companion(
      g, g.any(),
      {Op::add, Op::add, Op::sub, Op::mul, Op::mul, Op::div, Op::rem, Op::min, Op::max});
}

Tracked integer_op(Generator& g) {
  Tracked x = g.exact_value();
  if (is_float(x.dtype())) x = cast(x * 8, g.random_dtype(is_integer));
  return with_companion(
      g, x, {Op::div, Op::rem, Op::pow, Op::bit_and, Op::bit_or, Op::bit_xor, Op::shl, Op::shr});
}

Tracked comparison(Generator& g) {
  return with_companion(g, g.exact_value(), {Op::eq, Op::ne, Op::lt, Op::le, Op::gt, Op::ge});
}

Tracked selection(Generator& g) {
  const Tracked x = g.any();
  const Tracked other = g.companion(x);
  const Tracked left = g.companion(x);
  const Tracked condition = g.random.chance(0.5) ? apply(Op::ge, left, g.companion(x))
                                                 : g.leaf({DType::boolean, x.shape()});
  return g.random.chance(0.5) ? select(condition, x, other) : select(condition, other, x);
}

Tracked conversion(Generator& g) {
  const Tracked x = g.any();
  const Tracked converted = cast(x, g.random_dtype([&](DType to) { return to != x.dtype(); }));
  return g.random.chance(0.2) ? cast(converted, x.dtype()) : converted;
}

Tracked reinterpretation(Generator& g) {
  const Tracked x =
      g.pick([](const Tracked& x) { return x.is_exact() && x.dtype() != DType::boolean; });
  return bitcast(x, g.random_dtype([&](DType to) {
    return to != x.dtype() && to != DType::boolean && byte_width(to) == byte_width(x.dtype());
  }));
}

/// Whether either side is stretched is known only at run time.
Tracked broadcast_between_symbols(Generator& g) {
  const Tracked x =
      g.pick([](const Tracked& x) { return !is_static(x.shape()) && x.dtype() != DType::boolean; });
  Shape shape;
  for (const Size& size : x.shape()) {
    const Size partner = g.broadcast_partner(size);
    shape.push_back(partner != size || size.is_constant() ? partner : 1);
  }
  const Op op = g.random.pick({Op::add, Op::mul, Op::max});
  return apply(op, x, g.leaf({x.dtype(), shape}));
}

}  // namespace

std::vector<StepKind> scalar_steps() {
  return {{5, simple_unary},     {3, rounding},
          {8, math_function},    {14, arithmetic},
          {6, integer_op},       {5, comparison},
          {4, selection},        {6, conversion},
          {2, reinterpretation}, {3, broadcast_between_symbols}};
}

}  // namespace brz::testing
