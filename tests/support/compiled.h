// Compiling and running graphs in tests.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "runtime/executor.h"

namespace brz::testing {

/// This machine with tiny caches, so that small tensors take the paths of large ones, and with the
/// form of integer products that it would not choose.
inline constexpr const char* kCramped = "cramped";

/// The schedules of AVX-512, on a machine that has to split their vectors.
inline constexpr const char* kWide = "wide";

/// Like `find_target`, and knows those two.
HostTarget target_named(const std::string& name);

std::unique_ptr<Graph> copy_of(const Graph& graph);

Executable compile_copy(const Graph& graph, const CompileOptions& options = {});

/// With fallback off. Throws if any op that is not opaque would be interpreted.
std::unique_ptr<Executor> compile_fully(const Graph& graph, const std::string& target = "host",
                                        int threads = 2);

/// `host`, and the other targets whose code this machine can run.
std::vector<std::string> runnable_targets();

}  // namespace brz::testing
