// How much a node computes and reads, by its types alone.
#pragma once

#include "ir/graph.h"

namespace brz {

/// How many terms a product or a window combines into one element; 1 for any other op.
Size terms_per_element(const Node& node);

/// A multiply-add counts as two and any other scalar op as one. A product counts as it is written,
/// whatever method computes it.
Size operation_count(const Node& node);

/// The bytes of the operands and results. Of a fusion's gathered or sliced operand, the part read.
Size traffic_bytes(const Node& node);

}  // namespace brz
