#pragma once

#include "ir/graph.h"

namespace brz {

/// Keeps the activations of a convolutional network channels-last from end to end.
///
/// An importer wraps each channels-first convolution in two transposes. This pass moves the second
/// one down through whatever follows, until it meets the first one of the next convolution:
///
///     conv -> transpose -> relu -> transpose -> conv     becomes     conv -> relu -> conv
bool sink_transposes(Graph& graph);

}  // namespace brz
