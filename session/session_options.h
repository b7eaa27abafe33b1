// The meaning of a session's options, as far as it needs no compiler.
#pragma once

#include <optional>
#include <string>

#include "braze/session.h"
#include "ir/graph.h"

namespace brz {

/// Throws if an option has a value that is wrong for every model.
void check_options(const braze::SessionOptions& options);

/// Of any kind for `auto`. Throws if there is no such device.
Device home_device(const std::string& name);

/// Gives a warning to the options' `log`, or to stderr.
void log_warning(const braze::SessionOptions& options, const std::string& message);

/// Who asks for a GPU, if anyone does: the options, or a node of `graph`.
std::optional<std::string> find_gpu_request(const braze::SessionOptions& options,
                                            const Graph& graph);
std::optional<std::string> find_gpu_request(Device home, const Graph& graph);

}  // namespace brz
