#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/inputs.h"
#include "cli/values.h"

namespace brz::cli {

void compile(const Arguments& arguments) {
  const std::vector<NamedTensor> inputs = read_inputs(arguments);
  std::vector<std::string> targets = arguments.targets;
  if (targets.empty()) targets.emplace_back("host");
  const std::vector<braze::tools::KernelCounts> kernels = braze::tools::compile_artifact(
      {arguments.model}, arguments.session, as_values({}, inputs), targets, arguments.output_file);
  if (arguments.output_file == "/dev/stdout") return;
  for (size_t i = 0; i < targets.size(); ++i) {
    fmt::print("{}: {} CPU kernels, {} GPU kernels\n", targets[i], kernels[i].host,
               kernels[i].device);
  }
}

}  // namespace brz::cli
