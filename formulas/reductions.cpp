#include "formulas/reductions.h"

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "ir/analysis/contents.h"

namespace brz {
namespace {

Value log_add_exp(Value a, Value b) {
  const Value larger = maximum(a, b);
  return select(abs(larger) < kInfinity, larger + log1p(exp(minimum(a, b) - larger)), larger);
}

Value shifted_if_exclusive(Value totals, double identity, const Scanning& scanning) {
  if (!scanning.exclusive) return totals;
  const int64_t shift = scanning.backward ? -1 : 1;
  return pad_axis(totals, identity, scanning.axis, shift, -shift);
}

}  // namespace

Value as_float(Value x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::f64); }

Value l2_norm(Value x, const Ints& axes, bool keep_axes) {
  return sqrt(reduce(square(as_float(x)), Op::add, axes, keep_axes));
}

// A mean is off by its rounding error, which a norm would blow up where the variance is tiny. The
// pass that sums the squares also measures that error.
Moments moments(Value x, const Ints& axes) {
  const Value count = size_as(x.graph(), count_along(x, axes), x.dtype());
  const double largest = largest_finite(x.dtype());
  // Each term is divided first, so that the sum of huge elements stays finite.
  const Value sum = reduce(x * (1 / count), Op::add, axes, true);
  const Value estimate = select(sum > largest, largest, select(sum < -largest, -largest, sum));
  const Value rough = x - estimate;
  const Value error = mean(rough, axes);
  const Value squares = mean(square(rough), axes);
  const Value is_finite = abs(error) < kInfinity;
  const Value has_overflowed = is_finite & equal(squares, kInfinity);
  return {select(is_finite, estimate + error, sum), rough - error,
          select(has_overflowed, squares, abs(squares - square(error))), estimate, error};
}

Value all_of(Value conditions) {
  return reduce(conditions, Op::bit_and, all_axes(conditions.rank()));
}

void check_all(Value conditions, std::string message) {
  const Value holds = all_of(conditions);
  if (known_contents(holds) != Shape{1}) check(holds, std::move(message));
}

Value running_total(Value x, Op combine, const Scanning& scanning) {
  return shifted_if_exclusive(scan(x, combine, scanning.axis, scanning.backward),
                              combine == Op::mul ? 1 : 0, scanning);
}

// A loop, since no one shift keeps the exponentials of every prefix in range.
Value running_log_sum_exp(Value x, const Scanning& scanning) {
  const auto ordered = [&](Value rows) { return scanning.backward ? reverse(rows, 0) : rows; };
  const Value rows = ordered(move_axis(widen(x), scanning.axis, 0));
  const Value nothing = full(x.graph(), {rows.dtype(), row_shape(rows)}, -kInfinity);
  const auto add_row = [&](Value number, const Values& totals) {
    return Values(2, log_add_exp(totals[0], pick(rows, 0, number)));
  };
  const Value totals = ordered(counted_loop(x.graph(), rows.dim(0), {nothing}, true, add_row)[1]);
  return shifted_if_exclusive(cast(move_axis(totals, 0, scanning.axis), x.dtype()), -kInfinity,
                              scanning);
}

}  // namespace brz
