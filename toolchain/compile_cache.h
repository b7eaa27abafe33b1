// Compiling, unless the cache on disk has the result.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/compiler.h"

namespace brz {

struct Compiled {
  Executable executable;
  bool is_from_cache = false;
  std::vector<std::string> warnings;  // about placement
};

/// As `compile`, whose warnings it repeats on a hit. The code uses only the `needed_features` of
/// its CPU. What failed is not kept, and dumps and injected faults pass the cache by.
Compiled compile_with_cache(std::unique_ptr<Graph> graph, CompileOptions options, bool use_cache,
                            DumpFolder& dumps, std::vector<Timing>& timings);

/// The features, all known to `cpu_has`, that a CPU must have to run code for `target`.
std::vector<std::string> needed_features(const HostTarget& target);

/// One message for each kernel and entry function that failed to compile.
std::vector<std::string> code_failures(const Executable& executable);

}  // namespace brz
