#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/inputs.h"

namespace brz::cli {

void opt(const Arguments& arguments) {
  const std::vector<NamedTensor> inputs = read_inputs(arguments);
  fmt::print("{}", braze::tools::optimized_text(arguments.model, arguments.session, as_feed(inputs),
                                                arguments.text));
}

}  // namespace brz::cli
