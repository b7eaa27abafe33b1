// Finds which nodes of a graph are needed, and an order in which to import them.
#pragma once

#include <unordered_set>
#include <vector>

#include "importers/onnx/proto.h"

namespace brz::onnx {

struct Schedule {
  /// Each after those that it uses, and otherwise in the file's order.
  std::vector<const NodeProto*> nodes;
  Names wanted;
  /// The wanted names, and every name that the nodes use.
  std::unordered_set<std::string_view> used;
};

/// Refuses a cycle, and a name that is defined twice.
Schedule schedule(const GraphProto& graph, const Names& wanted);

}  // namespace brz::onnx
