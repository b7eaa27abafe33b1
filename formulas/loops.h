// Loops that count their trips, and stack what each trip gives.
#pragma once

#include <functional>
#include <optional>

#include "formulas/integers.h"

namespace brz {

/// From the trip's number, an i64 scalar, and the states, it gives the next states and then a row
/// for each stacked output. It is called more than once.
using Trip = std::function<Values(Value number, const Values& states)>;

/// Runs while the condition holds, and no more than `limit` times if that is given. Here `trip`
/// gives the next condition in front of its other results. Gives the last states, then the stacks.
Values conditional_loop(Value condition, const std::optional<Integer>& limit, const Values& initial,
                        bool has_rows, const Trip& trip);

Values counted_loop(Graph& graph, const Size& count, const Values& initial, bool has_rows,
                    const Trip& trip);

}  // namespace brz
