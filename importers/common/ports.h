// Between a model's inputs and outputs, and the parts that they have in its graph
// (ir/model/role.h).
#pragma once

#include "importers/common/structures.h"
#include "ir/model/input_types.h"

namespace brz {

/// Adds an input that is a tensor. Gives a constant in its place if the options hold its value.
Value add_tensor_input(Graph& graph, const Port& port, InputTypes& types,
                       const ImportOptions& options);

/// Adds the parts of an input that is a sequence or optional. Its named sizes tie it to no other
/// input, since the tensors of a sequence may differ and an optional may be empty.
Structure add_structured_input(Graph& graph, const Port& port, InputTypes& types,
                               const ImportOptions& options);

void add_structured_output(Graph& graph, const std::string& name, const Structure& structure);
/// The output is the only tensor of `holder`, which is a list since only a list's ranks may vary.
void add_output_of_varying_rank(Graph& graph, const std::string& name, const List& holder);

}  // namespace brz
