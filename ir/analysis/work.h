// How much a node computes and reads, by its types alone.
#pragma once

#include "ir/graph.h"

namespace brz {

/// The terms of one element of a product or a window; 1 for any other op.
Size terms_per_element(const Node& node);

/// A multiply-add counts as two and any other scalar op as one. A product counts as it is written,
/// whatever method computes it.
Size operation_count(const Node& node);

/// Operands and results, each once. Of an operand that a fusion only picks from, what it picks.
Size traffic_bytes(const Node& node);

}  // namespace brz
