// A variable, as an op that takes its handle sees it.
#pragma once

#include "importers/tensorflow/node.h"

namespace brz::tf {

/// These put the node on the variable's device. A tensor in place of the handle is a variable that
/// has been frozen.
Value read_variable(const TfNode& node, int64_t index);
void write_variable(const TfNode& node, int64_t index, Value value);

/// What an op that has updated its first input gives: a reference variable's handle, or nothing.
Data updated_variable(const TfNode& node);

}  // namespace brz::tf
