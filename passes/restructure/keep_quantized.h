#pragma once

#include <functional>

#include "ir/graph.h"

namespace brz {

/// Moves the scales of dequantized operands behind their product or their maximum, which is then
/// one of integers, as a QDQ model means it to be:
///
///     dot((a - za) * sa, (b - zb) * sb)   =>   dot(a - za, b - zb) * (sa * sb)
///
/// The sums are exact. The division of the next QuantizeLinear then moves into those scales, which
/// may change its result by a step at a rounding tie. `is_wanted` picks the products.
bool keep_quantized(Graph& graph, const std::function<bool(const Node&)>& is_wanted);

}  // namespace brz
