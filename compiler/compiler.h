// From a graph to an executable.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/target.h"
#include "passes/partition/placement.h"
#include "passes/sequences.h"
#include "runtime/executable.h"
#include "runtime/fault.h"
#include "support/progress.h"

namespace brz {

struct CompileOptions {
  HostTarget host = find_target("host");
  int threads = 0;  // to compile on; 0 for as many as the process may use
  InjectedFault fault;
  /// One for each of `cuda:0`, `cuda:1`, ...
  std::vector<GpuTarget> gpus;
  /// Its `gpu_count` is taken from `gpus`.
  PlacementOptions placement;
  /// Lets f32 products on a GPU round their operands to 10 bits, and so use its tensor cores.
  bool allow_tf32 = false;
  /// If given, it is called between passes and kernels, and throws to end the compile.
  std::function<void()> poll;
  Progress::Listener progress;
  /// If given, it is told why a node does not share the kernel of a node that reads it.
  Remark why_not_fused;
  /// An object file has no executor, and must tell all sizes from those of the inputs.
  bool is_for_object_file = false;
  /// Has entry functions call the TimingCallbacks, for a profile. Such code must not be stored.
  bool times_fusions = false;
};

/// The passes that follow the neutral ones, and end in clusters of fusions for the target.
std::vector<Pass> lowering_passes(const CompileOptions& options);

/// Colocation, which must see the graph before anything is folded away, and then both lists.
std::vector<Pass> all_passes(const CompileOptions& options);

/// The passes of these names, from that list. Throws, listing the names, if one is unknown.
std::vector<Pass> passes_named(const std::vector<std::string>& names,
                               const CompileOptions& options);

/// For a graph that has been through all passes.
Executable generate_code(std::unique_ptr<Graph> graph, const CompileOptions& options,
                         DumpFolder& dumps);

/// Runs all passes and generates code. A pass or a kernel that fails is recorded in the
/// executable with its cause, and is no error.
Executable compile(std::unique_ptr<Graph> graph, const CompileOptions& options, DumpFolder& dumps,
                   std::vector<Timing>& timings);

}  // namespace brz
