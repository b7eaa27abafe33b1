// Runs consecutive kernels a block of rows at a time, so that what passes between them stays in one
// core's cache and is never stored whole. Attention is such a chain: a product, passes over its
// rows, and another product. So is a depthwise convolution between two plain ones.
#pragma once

#include "compiler/cpu/row_stage.h"

namespace brz {

/// Puts such fusions into one, whose attribute `block` is the most rows that a stage takes at once.
bool chain_kernels(Graph& graph, const HostTarget& target);

/// The rows of a chain's last stage that no block may cross, if it has no window.
Size rows_between_breaks(std::span<const RowStage> stages);

/// The lines of its input, with the padding, that `lines` of a convolution's output need.
Size lines_read(const Node& conv, const Size& lines);
Size line_bytes(Value images);

Kernel schedule_chain(const Node& chain, const HostTarget& target);

}  // namespace brz
