// Functions of f32 and f64 that the IR has no op for. Each keeps its relative accuracy near zero,
// and overflows only where the result does.
#pragma once

#include "ir/builder.h"

namespace brz {

Value tangent(Value x);
Value arc_sine(Value x);
Value arc_cosine(Value x);
Value arc_tangent(Value x);

Value hyperbolic_sine(Value x);
Value hyperbolic_cosine(Value x);
Value area_sine(Value x);
Value area_cosine(Value x);
Value area_tangent(Value x);

Value softplus(Value x);
Value softsign(Value x);
Value elu(Value x, double alpha);
Value leaky_relu(Value x, Operand slope);
Value gelu(Value x, bool by_tanh);

Value truncated(Value x);
Value hypotenuse(Value a, Value b);
Value with_sign_of(Value x, Value magnitude);

}  // namespace brz
