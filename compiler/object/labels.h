// An object file has neither strings nor maps, so a classifier's labels move into its header.
//
//   label: string[n] = "dog", "cat"      ->  label: i64[n] = 1, 0   with the labels "cat", "dog"
//   chances: maps from "cat" and "dog"   ->  chances: f32[n, 2]     with the labels "cat", "dog"
#pragma once

#include <map>
#include <string>

#include "ir/graph.h"

namespace brz {

struct Labels {
  Tensor values;  // a vector of strings or of i64
  /// Whether they name the output's columns. If not, its elements are positions among them.
  bool are_columns = false;
};

/// Gives the labels by the name of their output. A graph that takes strings or makes new ones keeps
/// all of its strings.
std::map<std::string, Labels> extract_labels(Graph& graph);

}  // namespace brz
