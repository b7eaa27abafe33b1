// f16 and bf16 in the loop IR. In registers they are f32 values that the 16-bit type can hold.
// A GPU converts them itself. For a CPU, these routines use no instruction that some lack.
#pragma once

#include "compiler/kernel/loop_builder.h"
#include "ir/dtype.h"

namespace brz::kir {

Value float16_from_bits(DType dtype, Value bits);
/// `x` must be a value of the type already.
Value float16_to_bits(DType dtype, Value x);
/// The nearest value of the type to an f32, ties to even.
Value round_to_float16(DType dtype, Value x);

/// An f32 that rounds to the same 16-bit float as the f64 does. It is rounded to odd, since
/// rounding to nearest twice is not the same as rounding once.
Value narrow_for_float16(Value x);

}  // namespace brz::kir
