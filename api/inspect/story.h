// A compile, with the reasons that the passes gave on the way.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/inspect/subject.h"
#include "ir/analysis.h"

namespace brz {

struct Story {
  /// Compiles the subject's graph, and takes it over.
  Story(Subject& subject, DumpFolder& dumps);

  /// A node of the model.
  struct Source {
    std::string why_there;
    std::vector<std::string> why_not_fused;
    std::string removed_by;  // the pass after which no node has its name
  };

  std::map<std::string, Source> sources;
  Executable executable;
};

/// For a composite, its own name.
std::string op_name(const Node& node);

/// `a, b and 3 more`.
std::string list_names(const std::vector<std::string>& names, size_t most);

std::string summarize(const Story& story, bool lists_kernels);
std::string describe_source(const Story& story, const std::string& name);

}  // namespace brz
