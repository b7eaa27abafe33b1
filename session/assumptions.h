// What an imported graph assumes of the calls that it serves.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "session/calls/size_assumptions.h"

namespace brz {

/// Inputs are known by their positions in the model.
struct Assumptions {
  static constexpr int64_t kAbsent = -1;

  std::vector<std::string> fetches;
  /// For each input that has a default or declares no rank: its rank, or kAbsent.
  std::vector<std::pair<size_t, int64_t>> ranks;
  std::vector<std::pair<size_t, Tensor>> values;
  SizeAssumptions sizes;

  bool hold_for(const std::vector<std::string>& call_fetches, Arguments arguments) const;
  /// `error`, with a line for each size name that the call's inputs give different values.
  Error explain(const Error& error, const Signature& signature, Arguments arguments) const;
};

class Artifact;

struct SpecializedGraph {
  std::unique_ptr<Graph> graph;
  Assumptions assumptions;
  /// Set in place of `graph` for an artifact, whose graph need not be read if a plan can run.
  const Artifact* artifact = nullptr;

  explicit operator bool() const { return graph != nullptr || artifact != nullptr; }
};

/// Imports the graph for one call, assuming as little of it as the model allows.
SpecializedGraph import_for_call(const Model& model, const Signature& signature,
                                 const std::map<std::string, int64_t>& dims,
                                 const std::vector<std::string>& fetches, Arguments arguments);

/// Imports the graph for calls that give just the required inputs. The result is false if it cannot
/// be known before such a call.
SpecializedGraph import_ahead_of_calls(const Model& model, const Signature& signature,
                                       const std::map<std::string, int64_t>& dims,
                                       const std::vector<std::string>& fetches);

}  // namespace brz
