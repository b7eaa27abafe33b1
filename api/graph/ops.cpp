// The public functions on expressions, each a call of the IR's builder.
#include "api/graph/access.h"
#include "formulas/formulas.h"

namespace braze {
namespace {

using Access = GraphAccess;
using Axes = std::vector<int64_t>;
using brz::Op;

template <class Make>
Expr from_one(const char* name, const Expr& x, const Make& make) {
  const Access::State& state = Access::state(x);
  return Access::build(state, name, [&] { return make(Access::unwrap(state, x)); });
}

Expr unary(const char* name, Op op, const Expr& x) {
  return from_one(name, x, [&](brz::Value value) { return apply(op, value); });
}

Expr binary(const char* name, Op op, const Operand& a, const Operand& b) {
  const Access::State& state = Access::state(a, b);
  return Access::build(state, name, [&] {
    return brz::apply(op, Access::unwrap(state, a, b), Access::unwrap(state, b, a));
  });
}

Expr reduction(const char* name, Op op, const Expr& x, const Axes& axes, bool keep_axes) {
  return from_one(name, x, [&](brz::Value value) { return reduce(value, op, axes, keep_axes); });
}

Axes from_front(Axes axes, int64_t rank) {
  for (int64_t& axis : axes) axis = brz::normalize_axis(axis, rank);
  return axes;
}

void require_floats(brz::Value x) {
  if (!is_float(x.dtype())) brz::fail_invalid("it takes floats, not {}; cast it", x.type());
}

/// The values that `body` gives. The expressions that it makes are of no use afterwards.
template <class Body>
brz::Values in_region(const Access::State& state, const Body& body) {
  const struct Restorer {
    const Access::State& state;
    std::shared_ptr<OpenRegion> outer;
    brz::Origin origin;
    ~Restorer() {
      state->region = outer;
      state->graph.origin = origin;
    }
  } restorer{state, std::exchange(state->region, std::make_shared<OpenRegion>()),
             state->graph.origin};
  return Access::unwrap(state, body());
}

}  // namespace

Expr operator+(const Operand& a, const Operand& b) { return binary("add", Op::add, a, b); }
Expr operator-(const Operand& a, const Operand& b) { return binary("subtract", Op::sub, a, b); }
Expr operator*(const Operand& a, const Operand& b) { return binary("multiply", Op::mul, a, b); }
Expr operator/(const Operand& a, const Operand& b) { return binary("divide", Op::div, a, b); }
Expr operator-(const Expr& x) { return unary("negate", Op::neg, x); }
Expr pow(const Operand& a, const Operand& b) { return binary("pow", Op::pow, a, b); }
Expr minimum(const Operand& a, const Operand& b) { return binary("minimum", Op::min, a, b); }
Expr maximum(const Operand& a, const Operand& b) { return binary("maximum", Op::max, a, b); }

Expr operator<(const Operand& a, const Operand& b) { return binary("compare", Op::lt, a, b); }
Expr operator<=(const Operand& a, const Operand& b) { return binary("compare", Op::le, a, b); }
Expr operator>(const Operand& a, const Operand& b) { return binary("compare", Op::gt, a, b); }
Expr operator>=(const Operand& a, const Operand& b) { return binary("compare", Op::ge, a, b); }
Expr equal(const Operand& a, const Operand& b) { return binary("equal", Op::eq, a, b); }
Expr operator&(const Operand& a, const Operand& b) { return binary("and", Op::bit_and, a, b); }
Expr operator|(const Operand& a, const Operand& b) { return binary("or", Op::bit_or, a, b); }
Expr operator~(const Expr& x) { return unary("not", Op::bit_not, x); }

Expr where(const Expr& condition, const Operand& if_true, const Operand& if_false) {
  const Access::State& state = Access::state(if_true, if_false);
  return Access::build(state, "where", [&] {
    return brz::select(Access::unwrap(state, condition), Access::unwrap(state, if_true, if_false),
                       Access::unwrap(state, if_false, if_true));
  });
}

Expr cast(const Expr& x, DType dtype) {
  return from_one("cast", x,
                  [&](brz::Value value) { return cast(value, brz::to_internal(dtype)); });
}

Expr abs(const Expr& x) { return unary("abs", Op::abs, x); }
Expr floor(const Expr& x) { return unary("floor", Op::floor, x); }
Expr sqrt(const Expr& x) { return unary("sqrt", Op::sqrt, x); }
Expr exp(const Expr& x) { return unary("exp", Op::exp, x); }
Expr log(const Expr& x) { return unary("log", Op::log, x); }
Expr sin(const Expr& x) { return unary("sin", Op::sin, x); }
Expr cos(const Expr& x) { return unary("cos", Op::cos, x); }
Expr tanh(const Expr& x) { return unary("tanh", Op::tanh, x); }
Expr erf(const Expr& x) { return unary("erf", Op::erf, x); }
Expr sigmoid(const Expr& x) { return unary("sigmoid", Op::logistic, x); }
Expr relu(const Expr& x) { return binary("relu", Op::max, x, 0); }

Expr reshape(const Expr& x, const Shape& shape) {
  return from_one("reshape", x,
                  [&](brz::Value value) { return reshape(value, Access::unwrap(shape)); });
}

Expr broadcast_to(const Expr& x, const Shape& shape) {
  return from_one("broadcast_to", x,
                  [&](brz::Value value) { return broadcast_to(value, Access::unwrap(shape)); });
}

Expr transpose(const Expr& x, const Axes& permutation) {
  return from_one("transpose", x, [&](brz::Value value) {
    return transpose(value, from_front(permutation, value.rank()));
  });
}

Expr slice(const Expr& x, int64_t axis, const Size& start, const Size& size) {
  return from_one("slice", x, [&](brz::Value value) {
    return slice_axis(value, axis, Access::unwrap(start), Access::unwrap(size));
  });
}

Expr concat(const Exprs& parts, int64_t axis) {
  if (parts.empty()) throw Error(ErrorKind::invalid, "concat needs at least one part");
  const Access::State& state = Access::state(parts.front());
  return Access::build(state, "concat", [&] { return concat(Access::unwrap(state, parts), axis); });
}

Expr gather(const Expr& x, const Expr& indices, int64_t axis) {
  return from_one("gather", x, [&](brz::Value value) {
    return pick(value, brz::normalize_axis(axis, value.rank()),
                Access::unwrap(Access::state(x), indices), /*wrap=*/true);
  });
}

Expr reduce_sum(const Expr& x, const Axes& axes, bool keep_axes) {
  return reduction("reduce_sum", Op::add, x, axes, keep_axes);
}

Expr reduce_mean(const Expr& x, const Axes& axes, bool keep_axes) {
  return from_one("reduce_mean", x, [&](brz::Value value) {
    require_floats(value);
    return cast(mean(widen(value), from_front(axes, value.rank()), keep_axes), value.dtype());
  });
}

Expr reduce_min(const Expr& x, const Axes& axes, bool keep_axes) {
  return reduction("reduce_min", Op::min, x, axes, keep_axes);
}

Expr reduce_max(const Expr& x, const Axes& axes, bool keep_axes) {
  return reduction("reduce_max", Op::max, x, axes, keep_axes);
}

Expr argmax(const Expr& x, int64_t axis) {
  return from_one("argmax", x, [&](brz::Value value) { return arg_reduce(value, Op::max, axis); });
}

Expr softmax(const Expr& x, int64_t axis) {
  return from_one("softmax", x, [&](brz::Value value) {
    require_floats(value);
    return softmax(value, brz::normalize_axis(axis, value.rank()));
  });
}

Expr matmul(const Expr& a, const Expr& b) {
  return from_one("matmul", a, [&](brz::Value value) {
    return matmul(value, Access::unwrap(Access::state(a), b));
  });
}

Exprs if_else(const Expr& condition, const std::function<Exprs()>& if_true,
              const std::function<Exprs()>& if_false) {
  const Access::State state = Access::state(condition);
  return Access::build(state, "if_else", [&] {
    return branch(
        Access::unwrap(state, condition), [&] { return in_region(state, if_true); },
        [&] { return in_region(state, if_false); });
  });
}

Exprs while_loop(const Exprs& state, const std::function<Expr(const Exprs&)>& condition,
                 const std::function<Exprs(const Exprs&)>& body) {
  const Expr enters = condition(state);
  const Access::State& graph = Access::state(enters);
  const auto iterate = [&](const brz::Values& carried) {
    return in_region(graph, [&] {
      Exprs next = body(Access::wrap(graph, carried));
      if (next.size() != state.size()) {
        brz::fail_invalid("the state has {} values, but the body gives {}", state.size(),
                          next.size());
      }
      next.insert(next.begin(), condition(next));
      return next;
    });
  };
  return Access::build(graph, "while_loop", [&] {
    return loop(Access::unwrap(graph, enters), Access::unwrap(graph, state), iterate);
  });
}

}  // namespace braze
