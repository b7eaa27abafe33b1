// What a node asks of its placement.
#pragma once

#include <string_view>

#include "importers/tensorflow/proto.h"
#include "ir/origin.h"

namespace brz::tf {

/// The request of a device string, such as `/job:worker/task:0/device:GPU:1` or `/gpu:*`. What it
/// leaves open is taken from `outer`. Jobs, and kinds other than CPUs and GPUs, request nothing.
Device parse_device_string(std::string_view text, Device outer);

/// The nodes that its `_class` attribute names.
Names colocation_targets(const NodeDef& node);

}  // namespace brz::tf
