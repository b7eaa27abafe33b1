// Reductions and running totals.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/reductions.h"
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
  return running_total(x, combine, {axes[0], node.flag("reverse"), node.flag("exclusive")});
}

Value running_log_of_exp_sum(const OnnxNode& node) {
  return running_log_sum_exp(node.input(0), {node.axis(0, node.input(0).rank())});
}

}  // namespace

Rules reduction_rules() {
  return {
      {"ArgMax", position_of<Op::max>},
      {"ArgMin", position_of<Op::min>},
      {"CumProd", running<Op::mul>},
      {"CumSum", running<Op::add>},
      {"LogCumSumExp", running_log_of_exp_sum},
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
