// Sessions for the graphs of a TensorFlow or a PyTorch that runs in this process. Like tools.h,
// this header is for the Python package, and is not installed.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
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

/// The overloads that have an import rule.
BRAZE_API std::vector<std::string> aten_ops();
/// See importers/torch/aten_model.h.
BRAZE_API std::map<std::string, std::string> aten_refusals(std::string program);

/// The addresses of `GOMP_parallel` and `omp_get_thread_num`, or zeros.
using OpenMpFunctions = std::pair<uintptr_t, uintptr_t>;
/// A session whose kernels run on that OpenMP runtime's threads.
BRAZE_API Session open_aten(std::string program, SessionOptions options, OpenMpFunctions open_mp);

/// Makes each output that has a tensor in that memory, and gives the others new tensors. The caller
/// vouches that they overlap nothing, since checking is quadratic in their number. The model's
/// `variables` are the caller's too, and get their new values if the call succeeds.
BRAZE_API void run_partly_into(const Session& session, std::span<const Input> inputs,
                               std::span<const Tensor> variables,
                               std::span<std::optional<Tensor>> outputs, const RunOptions& options);

}  // namespace braze::tools
