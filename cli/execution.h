// What the commands that run a model share.
#pragma once

#include <span>
#include <vector>

#include "cli/arguments.h"

namespace brz::cli {

/// Loads the model, and sets its variables from the files of `--variables`.
braze::Session open_session(const Arguments& arguments);

braze::RunOptions run_options(const Arguments& arguments);

std::vector<braze::Value> run_with_watchdog(const braze::Session& session,
                                            std::span<const braze::NamedValue> feed,
                                            const Arguments& arguments);

/// Writes the files of `--output`, `--save-variables` and `--report`.
void save_results(const braze::Session& session, const std::vector<braze::Value>& results,
                  const Arguments& arguments);

}  // namespace brz::cli
