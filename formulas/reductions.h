// Reductions and running totals beyond those of the IR.
#pragma once

#include <string>

#include "ir/builder.h"

namespace brz {

/// A 16-bit float as f32, a wider one as it is, and anything else as f64.
Value as_float(Value x);

/// Computed and returned in the type that `as_float` gives.
Value l2_norm(Value x, const Ints& axes, bool keep_axes);

/// The statistics of a normalization. The mean and the variance keep the reduced axes.
struct Moments {
  Value mean;
  Value deviation;  // of each element from the mean: exactly 0 where all elements are equal
  Value variance;
  // The mean as a sum, for twice the precision.
  Value rough_mean;
  Value mean_error;
};
/// Of f32 or f64.
Moments moments(Value x, const Ints& axes);

/// Whether each element is true, as a scalar.
Value all_of(Value conditions);
/// Fails the run with `message` unless each element is true.
void check_all(Value conditions, std::string message);

struct Scanning {
  int64_t axis;
  bool backward = false;
  bool exclusive = false;  // whether an element's total leaves the element out
};

/// `combine` is add or mul.
Value running_total(Value x, Op combine, const Scanning& scanning);
Value running_log_sum_exp(Value x, const Scanning& scanning);

}  // namespace brz
