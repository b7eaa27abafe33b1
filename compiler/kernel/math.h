// Elementary functions of f32 and f64 values, scalar or vector, written in the loop IR. They
// vectorize and need no library. Special values are those of libm; docs/math.md gives their
// accuracy.
#pragma once

#include "compiler/kernel/loop_builder.h"

namespace brz::kir {

Value exp(Value x);
Value expm1(Value x);
Value log(Value x);
Value log1p(Value x);
Value sin(Value x);
Value cos(Value x);
Value tanh(Value x);
Value erf(Value x);
Value logistic(Value x);
/// Either operand may be a scalar beside a vector.
Value pow(Value x, Value y);
Value atan2(Value y, Value x);
Value fmod(Value x, Value y);

}  // namespace brz::kir
