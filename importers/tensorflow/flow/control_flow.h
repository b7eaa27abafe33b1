// Branches and loops over data, which also carry the resources that they change.
#pragma once

#include <functional>
#include <vector>

#include "importers/tensorflow/scope.h"

namespace brz::tf {

/// Builds only one side if the bool scalar is known.
Data choose(ImportState& state, Value predicate, const std::function<Data()>& if_true,
            const std::function<Data()>& if_false);

/// What a loop has before a trip: whether to make it, and the data for it.
struct Turn {
  Value continues;
  Data data;
};

/// `trip` gets its number, an i64 scalar. A tensor is taken to change if `changes` says so, and
/// otherwise only once a trip is seen to change it; so `trip` is called more than once.
Data repeat(ImportState& state, const Turn& first, const std::vector<bool>& changes,
            const std::function<Turn(Value number, const Data&)>& trip);

}  // namespace brz::tf
