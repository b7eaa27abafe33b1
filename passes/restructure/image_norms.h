#pragma once

#include "ir/graph.h"

namespace brz {

/// Expands the group and instance norms that follow a convolution with `norm_by_lines`, so that
/// their tensors can stay channels-last. That includes PyTorch's spelling of a group norm:
///
///     x[n, c, h, w] -> reshape [n, groups, c * h * w / groups] -> instance_norm -> reshape
bool expand_image_norms(Graph& graph);

}  // namespace brz
