// Sessions for the graphs of a TensorFlow that runs in this process. Like tools.h, this header is
// for the Python package, and is not installed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "braze/session.h"
#include "ir/model/host.h"

namespace braze::tools {

/// See brz::Host. `call` may keep its operands.
struct HostProgram {
  bool takes_ops = true;
  std::function<brz::Host::Plan(const brz::Host::Request&)> plan;
  std::function<std::vector<Tensor>(int64_t function, std::vector<Tensor> operands)> call;
};

BRAZE_API Session open_hosted(std::string graph_def, SessionOptions options, HostProgram host);

/// A variable's value without a copy. It never changes: later updates go into other memory.
BRAZE_API Tensor view_variable(const Session& session, std::string_view name);

/// Those that calls may have changed.
BRAZE_API std::vector<std::string> written_variables(const Session& session);

}  // namespace braze::tools
