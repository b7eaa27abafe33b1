// A model's graph for one call, and what a tool needs in order to compile and run it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "inspect/inspect.h"
#include "ir/model/model.h"
#include "toolchain/compile_options.h"

namespace brz {

struct InspectedCall {
  /// For the target, or without one for this machine.
  InspectedCall(const braze::tools::Call& call, const braze::SessionOptions& options,
                const std::optional<std::string>& target = {});

  /// One tensor for each input of the graph. Throws if the call lacks one.
  std::vector<Tensor> operands(const braze::tools::Call& call) const;

  std::unique_ptr<Model> model;
  std::unique_ptr<Graph> graph;
  CompileOptions compiling;
};

}  // namespace brz
