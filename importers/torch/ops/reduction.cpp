// Reductions, running totals and orders.
#include "formulas/reductions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

/// No axes mean all, but to the prims and to `any` an empty list means none.
Ints axes_of(const AtenNode& node) {
  const int64_t rank = node.with_axis(0).rank();
  const Ints axes = node.integers(node.has("dims") ? "dims" : "dim");
  const bool may_be_none = node.has("dims") || (node.op().ends_with(".dims") && node.has("dim"));
  return axes.empty() && !may_be_none ? all_axes(rank) : normalize_axes(axes, rank);
}

/// Converted to the result's type, as the argument `dtype` asks, before they are widened.
Value terms_of(const AtenNode& node) {
  const DType wide = node.dtype() == DType::boolean ? DType::i64 : node.working_dtype();
  return cast(cast(node.with_axis(0), node.dtype()), wide);
}

template <Op combine>
Value reduced(const AtenNode& node) {
  return reduce(terms_of(node), combine, axes_of(node), node.flag("keepdim"));
}

template <Op combine>
Value logical(const AtenNode& node) {
  return reduce(cast(node.with_axis(0), DType::boolean), combine, axes_of(node),
                node.flag("keepdim"));
}

Values variance_and_mean(const AtenNode& node) {
  const Value x = widen(node.with_axis(0));
  const Ints axes = axes_of(node);
  const Moments found = moments(x, axes);
  const Value count = size_as(node.graph(), count_along(x, axes), x.dtype());
  Value correction =
      scalar(node.graph(), x.dtype(), !node.has("unbiased") || node.flag("unbiased") ? 1 : 0);
  if (node.has("correction")) correction = cast(node.input("correction"), x.dtype());
  return {found.variance * (count / maximum(count - correction, 0)),
          select(count > 0, found.mean, std::nan(""))};
}

Value comparable(Value x) { return x.dtype() == DType::boolean ? cast(x, DType::u8) : x; }

template <Op combine>
Value position_of_extreme(const AtenNode& node) {
  const Value x = comparable(node.with_axis(0));
  if (!node.has("dim")) return arg_reduce(flattened(x), combine, 0);
  return arg_reduce(x, combine, node.axis("dim", x.rank()));
}

template <Op combine>
Values extreme(const AtenNode& node) {
  return {reduced<combine>(node), position_of_extreme<combine>(node)};
}

/// PyTorch keeps the running totals of floats in f64.
template <Op combine>
Value running(const AtenNode& node) {
  const Value x = terms_of(node);
  return scan(is_float(x.dtype()) ? cast(x, DType::f64) : x, combine, node.axis("dim", x.rank()));
}

template <Op combine>
Values running_extreme(const AtenNode& node) {
  const Value x = comparable(node.with_axis(0));
  const int64_t axis = node.axis("dim", x.rank());
  const Value best = scan(x, combine, axis);
  return {best, scan(select(equal(x, best) | is_nan(x), index_along(x, axis), 0), Op::max, axis)};
}

Value running_log_sum(const AtenNode& node) {
  const Value x = cast(node.with_axis(0), DType::f64);
  return running_log_sum_exp(x, {node.axis("dim", x.rank())});
}

Values sorted(const AtenNode& node) {
  const Value x = comparable(node.with_axis(0));
  const int64_t axis = node.axis("dim", x.rank());
  return top_k(x, axis, x.dim(axis), !node.flag("descending"));
}

Values leading(const AtenNode& node) {
  const Value x = comparable(node.with_axis(0));
  const Size count = node.input(0).rank() == 0 ? 1 : node.position("k").size();
  return top_k(x, node.axis("dim", x.rank()), count, !node.flag("largest"));
}

Values kth_smallest(const AtenNode& node) {
  const Value x = node.with_axis(0);
  const int64_t axis = node.axis("dim", x.rank());
  const Size count = node.position("k").size();
  const Values first = top_k(x, axis, count, true);
  return {take(first[0], axis, count - 1), take(first[1], axis, count - 1)};
}

/// The lower of two middle elements, or the first NaN.
Values median(const AtenNode& node) {
  const Value x = node.has("dim") ? node.with_axis(0) : flattened(node.input(0));
  const int64_t axis = node.has("dim") ? node.axis("dim", x.rank()) : 0;
  if (x.dim(axis) == 0) fail_unsupported("it has no elements");
  const Size count = ceil_div(x.dim(axis), 2);
  const Values first = top_k(x, axis, count, true);
  const Value largest = reduce(x, Op::max, {axis});
  return {select(is_nan(largest), largest, take(first[0], axis, count - 1)),
          select(is_nan(largest), arg_reduce(x, Op::max, axis), take(first[1], axis, count - 1))};
}

}  // namespace

Rules reduction_rules() {
  return {
      {"all all.dim all.dims", logical<Op::bit_and>},
      {"amax max prims.amax", reduced<Op::max>},
      {"amin min prims.amin", reduced<Op::min>},
      {"any any.dim any.dims", logical<Op::bit_or>},
      {"argmax", position_of_extreme<Op::max>},
      {"argmin", position_of_extreme<Op::min>},
      {"cummax", running_extreme<Op::max>},
      {"cummin", running_extreme<Op::min>},
      {"cumprod", running<Op::mul>},
      {"cumsum", running<Op::add>},
      {"kthvalue", kth_smallest},
      {"logcumsumexp", running_log_sum},
      {"max.dim", extreme<Op::max>},
      {"mean mean.dim",
       [](const AtenNode& node) {
         return mean(terms_of(node), axes_of(node), node.flag("keepdim"));
       }},
      {"median median.dim", median},
      {"min.dim", extreme<Op::min>},
      {"prod prod.dim_int prims.prod", reduced<Op::mul>},
      {"sort sort.stable", sorted},
      {"sum sum.dim_IntList prims.sum", reduced<Op::add>},
      {"topk", leading},
      {"var.correction var.dim var_mean.correction prims.var", variance_and_mean},
  };
}

}  // namespace brz::aten
