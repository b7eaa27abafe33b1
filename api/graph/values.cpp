// Sizes and expressions, and their way to and from the IR.

#include "api/graph/access.h"
#include "ir/narrow.h"

namespace braze {

struct Expr::Impl {
  GraphAccess::State state;
  std::weak_ptr<OpenRegion> region;  // `value` may dangle once this has expired
  brz::Value value;
  brz::Type type;
};

namespace {

template <class Combine>
Size combined(const Size& a, const Size& b, const Combine& combine) {
  return brz::with_public_errors(
      [&] { return GraphAccess::wrap(combine(GraphAccess::unwrap(a), GraphAccess::unwrap(b))); });
}

}  // namespace

Size::Size(std::string name) {
  if (name.empty()) throw Error(ErrorKind::invalid, "the name of a size cannot be empty");
  *this = GraphAccess::wrap(brz::Size::symbol(std::move(name)));
}

Size Size::number(int64_t value) { return GraphAccess::wrap(value); }

std::optional<int64_t> Size::value() const {
  return impl_->value.is_constant() ? std::optional(impl_->value.constant()) : std::nullopt;
}

Size operator+(const Size& a, const Size& b) { return combined(a, b, std::plus()); }
Size operator-(const Size& a, const Size& b) { return combined(a, b, std::minus()); }
Size operator*(const Size& a, const Size& b) { return combined(a, b, std::multiplies()); }

Size operator/(const Size& a, const Size& b) {
  return combined(a, b, [](const brz::Size& size, const brz::Size& divisor) {
    if (provably_le(divisor, 0)) brz::fail_invalid("cannot divide a size by {}", divisor);
    return floor_div(size, divisor);
  });
}

DType Expr::dtype() const { return brz::to_public(impl_->type.dtype); }

Shape Expr::shape() const {
  Shape shape;
  for (const brz::Size& size : impl_->type.shape) shape.push_back(GraphAccess::wrap(size));
  return shape;
}

Size Expr::size(int64_t axis) const {
  return brz::with_public_errors([&] {
    return GraphAccess::wrap(impl_->type.shape[brz::normalize_axis(axis, impl_->type.rank())]);
  });
}

void check_number(double number, brz::DType dtype) {
  if (is_float(dtype) || is_narrow_float(dtype)) return;
  if (brz::Tensor::from_doubles(dtype, {}, {number}).double_at(0) == number) return;
  brz::fail_invalid("the number {} is not a value of {}", number, to_string(dtype));
}

const GraphAccess::State& GraphAccess::state(const Graph& graph) { return graph.impl_; }
const GraphAccess::State& GraphAccess::state(const Expr& expr) { return expr.impl_->state; }

const GraphAccess::State& GraphAccess::state(const Operand& a, const Operand& b) {
  for (const Operand* operand : {&a, &b}) {
    if (const auto* expr = std::get_if<Expr>(&operand->value_)) return state(*expr);
  }
  throw Error(ErrorKind::invalid,
              "two plain numbers have no element type; make one of them with Graph::full");
}

Size GraphAccess::wrap(brz::Size size) {
  return Size(std::make_shared<const Size::Impl>(Size::Impl{std::move(size)}));
}

Expr GraphAccess::wrap(const State& state, brz::Value value) {
  return Expr(
      std::make_shared<const Expr::Impl>(Expr::Impl{state, state->region, value, value.type()}));
}

Exprs GraphAccess::wrap(const State& state, const brz::Values& values) {
  Exprs exprs;
  for (const brz::Value value : values) exprs.push_back(wrap(state, value));
  return exprs;
}

brz::Shape GraphAccess::unwrap(const Shape& shape) {
  brz::Shape sizes;
  for (const Size& size : shape) {
    if (size.value().value_or(0) < 0) {
      brz::fail_invalid("a size cannot be {}", *size.value());
    }
    sizes.push_back(unwrap(size));
  }
  return sizes;
}

brz::Value GraphAccess::unwrap(const State& state, const Expr& expr) {
  const Expr::Impl& impl = *expr.impl_;
  if (impl.state != state) brz::fail_invalid("an operand, {}, is of another graph", impl.type);
  if (impl.region.expired()) {
    brz::fail_invalid("an operand, {}, was made inside a branch or loop; return it from there",
                      impl.type);
  }
  return impl.value;
}

brz::Values GraphAccess::unwrap(const State& state, const Exprs& exprs) {
  brz::Values values;
  for (const Expr& expr : exprs) values.push_back(unwrap(state, expr));
  return values;
}

brz::Operand GraphAccess::unwrap(const State& state, const Operand& operand, const Operand& other) {
  if (const auto* expr = std::get_if<Expr>(&operand.value_)) return unwrap(state, *expr);
  const double number = std::get<double>(operand.value_);
  check_number(number, std::get<Expr>(other.value_).impl_->type.dtype);
  return number;
}

std::string GraphAccess::begin_node(Graph::Impl& state, const char* function) {
  brz::Origin& origin = state.graph.origin = state.scoped;
  if (origin.sources.empty())
    origin.sources = {fmt::format("{}_{}", function, ++state.numbers[function])};
  return origin.sources.front();
}

}  // namespace braze
