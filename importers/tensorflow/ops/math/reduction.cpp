// Reductions and running totals.
#include "formulas/formulas.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

using Reduction = Value (*)(Value x, const Ints& axes, bool keep_axes);

template <Reduction reduction>
Value over_axes(const TfNode& node) {
  const Value x = node.input(0);
  const Ints axes = normalize_axes(node.constant_input(1).to_ints(), x.rank());
  return axes.empty() ? x : cast(reduction(x, axes, node.flag("keep_dims")), x.dtype());
}

template <Op combine>
Value plain(Value x, const Ints& axes, bool keep) {
  return reduce(x, combine, axes, keep);
}

Value sum(const TfNode& node) {
  const Value over_broadcast = node.sum_over_broadcast(node.flag("keep_dims"));
  return over_broadcast ? over_broadcast : over_axes<plain<Op::add>>(node);
}

Value product(Value x, const Ints& axes, bool keep) {
  // The product of no sizes has to be a known size too.
  if (x.shape() == Shape{0}) return full(x.graph(), {x.dtype(), Shape(keep ? 1 : 0, 1)}, 1);
  return reduce(widen(x), Op::mul, axes, keep);
}

Value euclidean_norm(const TfNode& node) { return abs(over_axes<l2_norm>(node)); }

template <Op combine>
Value position_of(const TfNode& node) {
  Value x = node.input(0);
  const int64_t axis = node.axis_input(1, x.rank());
  require_nonnegative(node.graph(), x.dim(axis) - 1, "the axis to search along is empty");
  if (x.dtype() == DType::boolean) x = cast(x, DType::u8);
  // TensorFlow passes over NaN.
  if (is_float(x.dtype())) x = select(is_nan(x), combine == Op::max ? -kInfinity : kInfinity, x);
  return cast(arg_reduce(x, combine, axis), node.dtype("output_type", DType::i64));
}

Scanning scanning_of(const TfNode& node) {
  return {node.axis_input(1, node.input(0).rank()), node.flag("reverse"), node.flag("exclusive")};
}

template <Op combine>
Value running(const TfNode& node) {
  return running_total(node.input(0), combine, scanning_of(node));
}

Value running_log_of_exp_sum(const TfNode& node) {
  return running_log_sum_exp(node.input(0), scanning_of(node));
}

}  // namespace

Rules reduction_rules() {
  return {
      {"All", over_axes<plain<Op::bit_and>>},
      {"Any", over_axes<plain<Op::bit_or>>},
      {"ArgMax", position_of<Op::max>},
      {"ArgMin", position_of<Op::min>},
      {"Cumprod", running<Op::mul>},
      {"Cumsum", running<Op::add>},
      {"CumulativeLogsumexp", running_log_of_exp_sum},
      {"EuclideanNorm", euclidean_norm},
      {"Max", over_axes<plain<Op::max>>},
      {"Mean", over_axes<mean>},
      {"Min", over_axes<plain<Op::min>>},
      {"Prod", over_axes<product>},
      {"Sum", sum},
  };
}

}  // namespace brz::tf
