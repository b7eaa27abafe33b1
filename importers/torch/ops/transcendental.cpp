// Elementary and special functions, and the activations that are made of them.
#include "formulas/numbers/elementary.h"
#include "formulas/numbers/special_functions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

template <Op op>
Value unary(const AtenNode& node) {
  return apply(op, node.operand(0));
}

template <Value (*formula)(Value)>
Value of_one(const AtenNode& node) {
  return formula(node.operand(0));
}

/// In f64, where powers of the base give whole numbers once they are rounded.
template <int base>
Value logarithm(const AtenNode& node) {
  return log(cast(node.input(0), DType::f64)) / std::log(base);
}

Value exponential_unit(const AtenNode& node) {
  const Value x = node.operand(0);
  return select(x > 0, x, expm1(x * node.operand("input_scale")) * node.operand("alpha")) *
         node.operand("scale");
}

Value derivative_of_digamma(const AtenNode& node) {
  const Value x = node.operand(1);
  return node.integer(0) == 0 ? digamma(x) : polygamma(node.operand(0), x);
}

/// PyTorch gives each pole the same sign.
Value zeta(const AtenNode& node) {
  const Value s = node.operand(0);
  const Value q = node.operand(1);
  return select((s > 1) & (q <= 0) & equal(q, floor(q)), kInfinity, hurwitz_zeta(s, q));
}

}  // namespace

Rules transcendental_rules() {
  using N = const AtenNode&;
  return {
      {"acos prims.acos", of_one<arc_cosine>},
      {"acosh prims.acosh", of_one<area_cosine>},
      {"asin prims.asin", of_one<arc_sine>},
      {"asinh prims.asinh", of_one<area_sine>},
      {"atan prims.atan", of_one<arc_tangent>},
      {"atan2 prims.atan2",
       [](N node) { return apply(Op::atan2, node.operand(0), node.operand(1)); }},
      {"atanh prims.atanh", of_one<area_tangent>},
      {"cos prims.cos", unary<Op::cos>},
      {"cosh prims.cosh", of_one<hyperbolic_cosine>},
      {"digamma prims.digamma", of_one<digamma>},
      {"elu", exponential_unit},
      {"erf prims.erf", unary<Op::erf>},
      {"erfc prims.erfc", of_one<complementary_erf>},
      {"erfinv prims.erf_inv", of_one<inverse_erf>},
      {"exp prims.exp", unary<Op::exp>},
      {"exp2 prims.exp2",
       [](N node) { return pow(scalar(node.graph(), node.working_dtype(), 2), node.operand(0)); }},
      {"expm1 prims.expm1", unary<Op::expm1>},
      {"gelu", [](N node) { return gelu(node.operand(0), node.text("approximate") == "tanh"); }},
      {"hypot prims.hypot", [](N node) { return hypotenuse(node.operand(0), node.operand(1)); }},
      {"leaky_relu", [](N node) { return leaky_relu(node.operand(0), node.operand(1)); }},
      {"lgamma prims.lgamma", of_one<log_gamma>},
      {"log prims.log", unary<Op::log>},
      {"log10 prims.log10", logarithm<10>},
      {"log1p prims.log1p", unary<Op::log1p>},
      {"log2 prims.log2", logarithm<2>},
      {"polygamma", derivative_of_digamma},
      {"rsqrt prims.rsqrt", [](N node) { return 1 / sqrt(node.operand(0)); }},
      {"sigmoid", unary<Op::logistic>},
      {"silu", [](N node) { return node.operand(0) * logistic(node.operand(0)); }},
      {"sin prims.sin", unary<Op::sin>},
      {"sinh prims.sinh", of_one<hyperbolic_sine>},
      {"special_ndtri prims.ndtri", of_one<normal_quantile>},
      {"special_zeta special_zeta.self_scalar special_zeta.other_scalar prims.zeta", zeta},
      {"sqrt prims.sqrt", unary<Op::sqrt>},
      {"tan prims.tan", of_one<tangent>},
      {"tanh prims.tanh", unary<Op::tanh>},
  };
}

}  // namespace brz::aten
