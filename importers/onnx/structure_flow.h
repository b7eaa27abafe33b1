// Passes ONNX's sequences and optionals through branches and loops.
#pragma once

#include <functional>

#include "importers/common/structures.h"

namespace brz::onnx {

/// `branch`, on structures.
Structures branch_structures(Value condition, const std::function<Structures()>& if_true,
                             const std::function<Structures()>& if_false);

using StructureTrip = std::function<Structures(Value number, const Structures& states)>;

/// `conditional_loop`, on structures.
Structures loop_structures(Value condition, const std::optional<Integer>& limit,
                           const Structures& initial, bool has_rows, const StructureTrip& trip);

}  // namespace brz::onnx
