// Bugs on request, to rehearse what finds them or recovers from them.
#pragma once

#include "compiler/kernel/loop_ir.h"
#include "compiler/target.h"
#include "ir/graph.h"

namespace brz {

/// An intrinsic of another architecture, which LLVM accepts and then cannot select.
void plant_fatal_error(kir::Function& function, const HostTarget& host);

/// These exchange the operands of each subtraction of floats.
bool plant_wrong_rewrite(Graph& graph);
void plant_wrong_kernel(kir::Function& function);

}  // namespace brz
