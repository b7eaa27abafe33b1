// Questions about nodes that look into their regions.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// Visits every node of `region` and of the regions inside it, parents first. Parameters are
/// left out.
void for_each_node(const Region& region, const std::function<void(Node&)>& visit);

/// The same for the fusions that are kernels, and not a stage in another fusion.
void for_each_kernel(const Region& region, const std::function<void(Node&)>& visit);

/// The operands of `node` and the outside values that its regions use, each once.
Values used_values(const Node& node);

/// The symbols that must have values before `node` runs.
std::vector<std::string> used_symbols(const Node& node);

/// The names of the model's nodes that `node` and the nodes inside it came from, each once.
/// Constants do not count.
std::vector<std::string> sources_in(const Node& node);

/// Which of the region's parameters `value` is, if it is one.
std::optional<size_t> parameter_position(const Region& region, Value value);

/// The value whose memory `value` shares: itself, unless it is a reshape.
Value without_reshapes(Value value);

/// Where a node of a placed graph runs, and where a value is: the CPU, unless a GPU is named.
Device device_of(const Node& node);
Device device_of(Value value);

/// Whether `node`, or a node in its regions, has the trait.
bool contains_trait(const Node& node, Trait trait);

}  // namespace brz
