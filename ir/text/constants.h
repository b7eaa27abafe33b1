// How the text form writes constants, and which attributes it may leave out.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// One element, in the fewest digits that give it back.
std::string number_text(const Tensor& tensor, int64_t position);

/// `1.5`, `[1, 2, 3]`, or `bytes "0000803f"` for large tensors and unusual NaNs.
std::string constant_text(const Tensor& tensor);

/// The tensor of these numbers in row-major order. One number fills it.
Tensor tensor_from_numbers(const Type& type, const std::vector<std::string_view>& numbers);
Tensor tensor_from_hex(const Type& type, std::string_view digits);

/// The value of an attribute that the text does not give: strides of 1, no padding and the like.
std::optional<AttributeValue> default_attribute(const Node& node, std::string_view name);

}  // namespace brz
