// Hands the nodes that Braze cannot import to the TensorFlow that the graph came from.
#pragma once

#include <functional>
#include <string>

#include "importers/tensorflow/node.h"

namespace brz::tf {

struct ImportState;

/// The outputs that `build` gives. If it finds the node unsupported, whatever it has added is taken
/// back, and the host runs the node. So a loop goes to the host whole only if no smaller part can.
Data build_or_call_host(const TfNode& node, const std::function<Data()>& build);

/// Has the host note a foreign or complex value as the result of that name.
void fetch_from_host(ImportState& state, const std::string& name, const Datum& foreign);

}  // namespace brz::tf
