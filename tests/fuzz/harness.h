// What the fuzzers do with an input, and what they count as a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "ir/model/model.h"

namespace brz::fuzz {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

[[noreturn]] void report_finding(std::string_view what);

/// Runs `body` with little memory for tensors. It may refuse its input; an internal error or an
/// exception that is not Braze's ends the process.
void allow_refusal(const std::function<void()>& body);

/// The graph's text must be read, and must then print the same.
void check_round_trip(const Graph& graph);

/// Interprets the graph on small inputs, and gives up where that would take long.
void run_briefly(const Graph& graph);

/// Imports the model, runs the passes that need no target, and then does the two things above.
void exercise(const Model& model);

}  // namespace brz::fuzz
