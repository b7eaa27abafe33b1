// Conversions between element types.
#pragma once

#include "interpreter/interpreter.h"

namespace brz::kernels {

/// Op::cast on `count` aligned elements.
void convert_elements(DType from, const void* source, DType to, void* target, int64_t count);

/// Op::cast on an aligned tensor. It gives `x` itself if that has the type.
Tensor convert(const Tensor& x, DType dtype, RunContext& context);

/// `x` in the type in which ops compute with it: see accumulator_dtype.
inline Tensor widen(const Tensor& x, RunContext& context) {
  return convert(x, accumulator_dtype(x.dtype()), context);
}

}  // namespace brz::kernels
