// Between NumPy's arrays of texts and tensors. Bytes that are not UTF-8 pass through Python's
// "surrogateescape" unchanged.
#pragma once

#include <string_view>

#include <nanobind/nanobind.h>

#include "braze/tensor.h"

namespace brz {

/// Whether the array holds objects, or one of NumPy's kinds of string.
bool holds_texts(nanobind::handle array);

/// Each element must be a str or bytes. `name` is for error messages.
braze::Tensor texts_from_array(nanobind::handle array, std::string_view name);

/// An array of str objects.
nanobind::object texts_to_array(const braze::Tensor& tensor);

}  // namespace brz
