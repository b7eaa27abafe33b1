// Attention as models spell it.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "ir/graph.h"

namespace brz::testing {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum class Softmax : uint8_t { plain, divided, drops_nans, zero_if_masked };

struct Spelling {
  DType dtype = DType::f32;
  int64_t head = 16;
  int64_t value_head = 16;
  Softmax softmax = Softmax::plain;
  bool is_widened = false;     // computes in f32, whatever the inputs are
  bool scales_early = false;   // scales the queries and keys, and not the scores
  bool shows_weights = false;  // as a second output
};

Value weights_of(Value scores, Softmax kind);
/// Causal, with a bias for each key, and two heads that share their keys and values.
std::unique_ptr<Graph> attention(const Spelling& spelling);
std::vector<Tensor> attention_inputs(const Graph& graph, int64_t batch, int64_t queries,
                                     int64_t keys);

}  // namespace brz::testing
