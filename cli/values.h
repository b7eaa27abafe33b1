// Sequences on the command line and in archives, where each tensor goes by a name like `xs[0]`.
#pragma once

#include <string>
#include <vector>

#include "braze/session.h"
#include "cli/files/npz.h"

namespace brz::cli {

std::string item_name(const std::string& sequence, size_t position);

/// Gathers the tensors of each sequence. It refers to the names in `ports` and `inputs`.
std::vector<braze::NamedValue> as_values(const std::vector<braze::Port>& ports,
                                         const std::vector<NamedTensor>& inputs);

/// None for an empty sequence or optional.
std::vector<NamedTensor> named_tensors(const std::string& name, const braze::Value& value);

}  // namespace brz::cli
