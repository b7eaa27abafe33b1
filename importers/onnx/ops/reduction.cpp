// Reductions and running totals.
#include <algorithm>

#include "importers/formulas.h"
#include "importers/loops.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

using Reduction = Value (*)(Value x, const Ints& axes, bool keep_axes);

template <Reduction reduction>
Value over_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  Ints axes = normalize_axes(node.axes(1).value_or(Ints()), x.rank());
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = all_axes(x.rank());
  std::ranges::sort(axes);
  return cast(reduction(x, axes, node.flag("keepdims", true)), x.dtype());
}

Value as_float(Value x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::f64); }

Value sum(Value x, const Ints& axes, bool keep) { return reduce(x, Op::add, axes, keep); }

Value product(Value x, const Ints& axes, bool keep) {
  return reduce(widen(x), Op::mul, axes, keep);
}

Value largest(Value x, const Ints& axes, bool keep) {
  return reduce(x, x.dtype() == DType::boolean ? Op::bit_or : Op::max, axes, keep);
}

Value smallest(Value x, const Ints& axes, bool keep) {
  return reduce(x, x.dtype() == DType::boolean ? Op::bit_and : Op::min, axes, keep);
}

Value l1_norm(Value x, const Ints& axes, bool keep) { return sum(abs(x), axes, keep); }

Value sum_of_squares(Value x, const Ints& axes, bool keep) {
  return sum(square(widen(x)), axes, keep);
}

Value l2_norm(Value x, const Ints& axes, bool keep) {
  return sqrt(sum_of_squares(as_float(x), axes, keep));
}

Value log_of_sum(Value x, const Ints& axes, bool keep) { return log(sum(as_float(x), axes, keep)); }

Value log_of_exp_sum(Value x, const Ints& axes, bool keep) {
  return log_sum_exp(as_float(x), axes, keep);
}

template <Op combine>
Value position_of(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis(0, x.rank());
  const Value position = arg_reduce(x, combine, axis, node.flag("select_last_index"));
  return node.flag("keepdims", true) ? unsqueeze(position, {axis}) : position;
}

template <Op combine>
Value running(const OnnxNode& node) {
  const Value x = node.input(0);
  const Ints axes = normalize_axes(node.constant_input(1).to_ints(), x.rank());
  if (axes.size() != 1) fail_invalid("it takes one axis, but has {}", axes.size());
  const bool backward = node.flag("reverse");
  const Value totals = scan(x, combine, axes[0], backward);
  if (!node.flag("exclusive")) return totals;
  const int64_t shift = backward ? -1 : 1;
  return pad_axis(totals, combine == Op::mul ? 1 : 0, axes[0], shift, -shift);
}

Value log_add_exp(Value a, Value b) {
  const Value larger = maximum(a, b);
  return select(abs(larger) < kInfinity, larger + log1p(exp(minimum(a, b) - larger)), larger);
}

/// A loop, since no one shift keeps the exponentials of every prefix in range.
Value running_log_sum_exp(const OnnxNode& node) {
  const int64_t axis = node.axis(0, node.input(0).rank());
  const Value x = move_axis(widen(node.input(0)), axis, 0);
  const Value nothing =
      full(node.graph(), {x.dtype(), sub_shape(x.shape(), 1, x.rank())}, -kInfinity);
  const auto add_row = [&](Value number, const Values& totals) {
    return Values(2, log_add_exp(totals[0], pick(x, 0, number)));
  };
  const Value totals = counted_loop(node.graph(), x.dim(0), {nothing}, true, add_row)[1];
  return cast(move_axis(totals, 0, axis), node.input(0).dtype());
}

}  // namespace

Rules reduction_rules() {
  return {
      {"ArgMax", position_of<Op::max>},
      {"ArgMin", position_of<Op::min>},
      {"CumProd", running<Op::mul>},
      {"CumSum", running<Op::add>},
      {"LogCumSumExp", running_log_sum_exp},
      {"ReduceL1", over_axes<l1_norm>},
      {"ReduceL2", over_axes<l2_norm>},
      {"ReduceLogSum", over_axes<log_of_sum>},
      {"ReduceLogSumExp", over_axes<log_of_exp_sum>},
      {"ReduceMax", over_axes<largest>},
      {"ReduceMean", over_axes<mean>},
      {"ReduceMin", over_axes<smallest>},
      {"ReduceProd", over_axes<product>},
      {"ReduceSum", over_axes<sum>},
      {"ReduceSumSquare", over_axes<sum_of_squares>},
  };
}

}  // namespace brz::onnx
