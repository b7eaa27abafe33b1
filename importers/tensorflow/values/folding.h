// Computes the constants that the `Evaluator` passes over: texts, and tensors of any size.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace brz::tf {

/// The value, if it follows from constants without a branch or a loop. It owns its texts.
std::optional<Tensor> fold_whole(Value value);

}  // namespace brz::tf
