#include <fmt/core.h>

#include "braze/error.h"
#include "cli/commands/commands.h"
#include "cli/execution.h"
#include "cli/inputs.h"
#include "cli/values.h"

namespace brz::cli {

void run(const Arguments& arguments) {
  // Before the model, so that a bad path costs no compile.
  std::vector<NamedTensor> inputs = read_inputs(arguments);
  const braze::Session session = open_session(arguments);
  if (arguments.random_inputs) add_random_inputs(arguments, session.inputs(), inputs);

  std::vector<braze::Value> results;
  try {
    results = run_with_watchdog(session, as_values(session.inputs(), inputs), arguments);
  } catch (const braze::Error& error) {
    const std::string message = error.what();
    if (!message.starts_with("missing input")) throw;
    throw braze::Error(error.kind(),
                       message + "\n  use --input NAME=FILE, --inputs FILE.npz or --random-inputs");
  }
  // Files first: a closed pipe on stdout must not cost them.
  save_results(session, results, arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& output = session.outputs()[i].name;
    const std::vector<NamedTensor> tensors = named_tensors(output, results[i]);
    for (const auto& [name, tensor] : tensors) fmt::print("{}: {}\n", name, to_string(tensor));
    if (!tensors.empty()) continue;
    const bool is_sequence = std::holds_alternative<braze::Sequence>(results[i]);
    const char* empty = session.outputs()[i].dtype ? "an empty optional" : "no value";
    fmt::print("{}: {}\n", output, is_sequence ? "an empty sequence" : empty);
  }
}

}  // namespace brz::cli
