// Whether two computations of a tensor agree.
#pragma once

#include <optional>
#include <string>

#include "ir/tensor.h"

namespace brz {

/// Says how `got` differs, if it does. Finite floats may be off by `tolerance` times the largest
/// one that is wanted, or by a few roundings of their type where that is more.
std::optional<std::string> find_difference(const Tensor& got, const Tensor& wanted,
                                           double tolerance);

}  // namespace brz
