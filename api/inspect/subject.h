// A model's graph for one call, and what a tool needs in order to compile and run it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "api/options.h"
#include "api/tools.h"
#include "importers/model.h"

namespace brz {

struct Subject {
  /// For the target, or without one for this machine.
  Subject(const braze::tools::Call& call, const braze::SessionOptions& options,
          const std::optional<std::string>& target = {});

  /// One tensor for each input of the graph. Throws if the call lacks one.
  std::vector<Tensor> operands(const braze::tools::Call& call) const;

  std::unique_ptr<Model> model;
  std::unique_ptr<Graph> graph;
  CompileOptions compiling;
};

}  // namespace brz
