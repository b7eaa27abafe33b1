// A run's inputs, from files or made up.
#pragma once

#include <vector>

#include "cli/arguments.h"
#include "cli/files/npz.h"

namespace brz::cli {

/// An input from `--input` replaces the one of its name in an archive.
std::vector<NamedTensor> read_inputs(const Arguments& arguments);

std::vector<NamedTensor> read_variables(const Arguments& arguments);

/// Adds a random tensor for each port that has neither a value nor a default, and says on stderr
/// which sizes it had to choose. A sequence gets one tensor.
void add_random_inputs(const Arguments& arguments, const std::vector<braze::Port>& ports,
                       std::vector<NamedTensor>& inputs);

/// Refers to the names in `inputs`.
std::vector<braze::Input> as_feed(const std::vector<NamedTensor>& inputs);

}  // namespace brz::cli
