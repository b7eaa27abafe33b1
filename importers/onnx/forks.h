// Imports nodes whose ranks depend on a condition, as after PyTorch's squeeze of a dynamic axis.
//
// The import forks at such a node. It and the nodes that depend on it go into both sides of an
// `if`, until the values that are still needed agree in rank:
//
//   y = If(n == 1, Squeeze(x), x)         z = if (n == 1) { reshape(squeeze(x)) }
//   z = Reshape(y, [-1])            =>        else { reshape(x) }
//
// A side on which a later node cannot run is dropped, and a check takes its place. Where too much
// would be copied, the graph is specialized on the condition instead.
#pragma once

#include "importers/onnx/schedule.h"

namespace brz::onnx {

class Scope;

void import_with_forks(Scope& scope, const Schedule& schedule);

}  // namespace brz::onnx
