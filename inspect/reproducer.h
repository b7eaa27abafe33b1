// Cuts a graph down to a small one that still shows a fault.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ir/graph.h"

namespace brz {

struct Example {
  std::unique_ptr<Graph> graph;
  std::vector<Tensor> inputs;
};

/// Searches by halves for the shortest run of nodes that `fails`, with the interpreter's values of
/// the nodes before it as inputs. The result has only plain inputs and outputs, and has been
/// through the text form. A loop or branch is kept or dropped whole.
Example reduce_example(const Example& whole, const std::function<bool(const Example&)>& fails);

}  // namespace brz
