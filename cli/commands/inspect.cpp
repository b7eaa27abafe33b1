// The commands that look into a compile.
#include <fmt/core.h>

#include "braze/error.h"
#include "cli/commands/commands.h"
#include "cli/inputs.h"
#include "cli/output_paths.h"
#include "cli/values.h"

namespace brz::cli {

void explain(const Arguments& arguments) {
  const std::vector<NamedTensor> inputs = read_inputs(arguments);
  fmt::print("{}", braze::tools::explain({arguments.model, as_values({}, inputs)},
                                         arguments.session, arguments.question));
}

void verify(const Arguments& arguments) {
  std::vector<NamedTensor> inputs = read_inputs(arguments);
  const std::vector<NamedTensor> variables = read_variables(arguments);
  const std::vector<braze::Port> ports =
      braze::tools::declared_inputs(arguments.model, arguments.session);
  add_random_inputs(arguments, ports, inputs);
  const braze::tools::Verdict verdict =
      braze::tools::verify({arguments.model, as_values(ports, inputs), as_feed(variables)},
                           arguments.session, arguments.tolerance);
  if (!verdict.fault) {
    fmt::print("{} passes and {} runs of kernels agree with the interpreter\n", verdict.passes,
               verdict.kernels);
    return;
  }
  const std::string stem = reproducer_stem(arguments);
  std::vector<NamedTensor> members;
  for (const auto& [name, value] : verdict.inputs) members.push_back({name, value});
  braze::tools::write_file(stem + ".bir", verdict.reproducer);
  braze::tools::write_file(stem + ".npz", format_npz(members));
  throw braze::Error(
      braze::ErrorKind::internal,
      fmt::format("{0}\n  to see it in a small graph, run this with the same options:\n"
                  "  braze verify {1}.bir --inputs {1}.npz",
                  *verdict.fault, stem));
}

}  // namespace brz::cli
