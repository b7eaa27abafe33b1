// A compile, with the reasons that the passes gave on the way.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inspect/inspected_call.h"

namespace brz {

struct CompileLog {
  /// Takes over the graph of `inspected`, and compiles it.
  CompileLog(InspectedCall& inspected, DumpFolder& dumps);

  /// A node of the model.
  struct Source {
    std::string why_there;
    std::vector<std::string> why_not_fused;
    std::string removed_by;  // the pass after which no node has its name
  };

  std::map<std::string, Source> sources;
  Executable executable;
};

/// `a, b and 3 more`.
std::string list_names(const std::vector<std::string>& names, size_t most);

std::string summarize(const CompileLog& log, bool lists_kernels);
std::string describe_source(const CompileLog& log, const std::string& name);

}  // namespace brz
