// Random valid graphs for property tests:
//
//   const RandomGraph sample = random_graph(seed);
//   for (uint64_t draw = 0; draw < 4; ++draw) {
//     const std::vector<Tensor> inputs = sample.draw_inputs(draw);
//     CHECK_SAME(run(*sample.graph, inputs), interpret(*sample.graph, inputs), sample.tolerances);
//   }
//
// No run fails, and any two correct implementations agree within the tolerances.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "tests/support/tensors.h"

namespace brz::testing {

struct RandomGraphOptions {
  /// A step is a few ops, a layer of a model, or an `if` or `while` with steps of its own.
  int steps = 8;
  /// No value has more, whatever the inputs' sizes.
  int64_t max_elements = 60000;
  /// Masks, indices and counters are bool and i64 even if these are left out.
  std::vector<DType> dtypes{kArithmeticDTypes.begin(), kArithmeticDTypes.end()};
  bool symbolic_sizes = true;
  bool layers = true;                // softmax, norms, attention, dot, conv and pooling
  bool control_flow = true;          // if, while and check
  bool data_dependent_sizes = true;  // nonzero and bind_size
};

/// The values that a symbol of the inputs may take.
struct SymbolDomain {
  std::string name;
  int64_t low;
  int64_t high;
  /// If set, an earlier symbol that this one must broadcast against.
  std::string partner;
};

/// The elements that an input may have.
struct InputDomain {
  double low;
  double high;
  bool extremes;  // also NaN, infinities, -0, and the largest and smallest numbers
};

struct RandomGraph {
  uint64_t seed = 0;
  std::unique_ptr<Graph> graph;
  std::vector<Tolerance> tolerances;  // one per output
  std::vector<SymbolDomain> symbols;
  std::vector<InputDomain> domains;  // one per input

  /// Draw 0 has the largest sizes, draw 1 the smallest (mostly 0), and draw 2 sizes of 1 where they
  /// are allowed. Later draws mix those with sizes on both sides of vector widths.
  std::vector<Tensor> draw_inputs(uint64_t draw) const;
};

RandomGraph random_graph(uint64_t seed, const RandomGraphOptions& options = {});

/// The first seed and the end: 0 and `usual_count`, unless BRAZE_TEST_SEEDS=FIRST:END is set.
std::pair<uint64_t, uint64_t> seed_range(uint64_t usual_count);

/// A copy of `graph` without inputs: these tensors are constants in their place.
std::unique_ptr<Graph> with_constant_inputs(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace brz::testing
