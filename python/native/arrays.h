// Between NumPy arrays and tensors, without copying. This goes through NumPy's C API, whose cost
// per array is small beside a call to a tiny model.
#pragma once

#include <string_view>

#include <nanobind/nanobind.h>

#include "braze/tensor.h"

namespace brz {

void import_numpy();

bool is_array(nanobind::handle value);

/// The NumPy types of bf16 and of the narrow numbers need ml_dtypes.
nanobind::object numpy_dtype(braze::DType dtype);

/// A tensor that borrows the elements of `array`, which is first replaced by a copy unless it is
/// row-major, aligned and in the machine's byte order. `name` is for error messages.
braze::Tensor borrow_array(nanobind::object& array, std::string_view name);

/// An array that keeps the tensor alive.
nanobind::object to_array(braze::Tensor tensor);

}  // namespace brz
