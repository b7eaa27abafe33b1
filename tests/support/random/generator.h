// Grows a random graph step by step. A step tries something with the values made so far, and its
// results are dropped if they are too large or too inexact.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/random/size_ranges.h"
#include "tests/support/random/tracked.h"
#include "tests/support/random_graph.h"

namespace brz::testing {

/// Thrown by a step that finds no way to go on.
struct GiveUp {};

class Generator {
 public:
  using Filter = std::function<bool(const Tracked&)>;

  Generator(RandomGraph& sample, const RandomGraphOptions& options);
  void generate();

  Graph& graph;
  const RandomGraphOptions& options;
  Random random;
  SizeRanges ranges;

  /// Runs `count` steps inside an `if` or a `while`, and gives the last value made. They prefer
  /// `start`. Their values are forgotten afterwards.
  Tracked nested_steps(const Tracked& start, int count);
  int depth() const { return depth_; }
  /// Offers a step's other results to later steps.
  void offer(const Tracked& x);

  /// An earlier value, more likely a recent one.
  std::optional<Tracked> find(const Filter& filter);
  /// An earlier value, or now and then a new leaf.
  Tracked pick(const Filter& filter);
  Tracked any();
  Tracked exact_value();
  Tracked with_axes(int64_t min_rank = 1);
  /// `x` as small floats.
  Tracked as_floats(const Tracked& x);
  /// A value of the same element type that broadcasts to the shape of `x`.
  Tracked companion(const Tracked& x);

  /// An input or a constant. The chance applies to static types: others are inputs if they can be.
  Tracked leaf(const Type& type, const InputDomain& domain, double input_chance);
  Tracked leaf(const Type& type);

  DType random_dtype(const std::function<bool(DType)>& filter = {});
  DType float_dtype() { return random_dtype(is_float); }
  int64_t random_axis(const Tracked& x) { return random.integer(0, x.rank() - 1); }
  Ints random_permutation(int64_t rank);
  /// A number, or a symbol of the inputs, whose values fit the range. A symbol is defined by
  /// the first leaf that has it.
  Size random_size(int64_t low, int64_t high);
  Shape random_shape(int64_t rank);
  /// A symbol of the inputs that is equal to `size` unless one of them is 1, if it is such a
  /// symbol.
  Size broadcast_partner(const Size& size);

 private:
  bool try_step();
  bool fits(const Type& type) const;
  bool is_input_symbol(const Size& size) const;
  bool is_defined(const Size& size) const;
  bool can_be_input(const Type& type) const;
  Size add_symbol(int64_t low, int64_t high, std::string partner);
  void add_outputs();

  RandomGraph& sample_;
  std::vector<Tracked> pool_;
  int depth_ = 0;
};

struct StepKind {
  int weight;
  Tracked (*run)(Generator& g);
};

std::vector<StepKind> scalar_steps();
std::vector<StepKind> structure_steps();
std::vector<StepKind> layer_steps();
std::vector<StepKind> control_flow_steps();
std::vector<StepKind> data_dependent_steps();

}  // namespace brz::testing
