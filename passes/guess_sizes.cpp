#include "passes/guess_sizes.h"

#include <algorithm>
#include <map>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

/// The least that the deepest layer is taken to leave of a sequence, and of an image's side.
constexpr int64_t kShortestLength = 48;
constexpr int64_t kShortestSide = 16;
constexpr int64_t kLargestGuess = 1 << 18;
/// A batch of items that have this many elements is mostly small.
constexpr int64_t kLargeItem = 4096;
constexpr int64_t kSmallBatch = 1;

/// The spatial sizes of the results of convolutions and poolings that depend on one symbol alone.
struct Extents {
  Shape sizes;
  bool is_of_image = false;
};

std::map<std::string, Extents> extents_by_symbol(const Graph& graph) {
  std::map<std::string, Extents> found;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op != Op::conv && node.op != Op::reduce_window) return;
    const Shape& shape = node.type().shape;
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      std::vector<std::string> symbols;
      collect_symbols(shape[axis], symbols);
      if (symbols.size() != 1) continue;
      Extents& extents = found[symbols.front()];
      extents.is_of_image |= std::count_if(shape.begin() + 1, shape.end(), [](const Size& size) {
                               return !size.is_constant();
                             }) > 1;
      if (std::ranges::count(extents.sizes, shape[axis]) == 0) extents.sizes.push_back(shape[axis]);
    }
  });
  return found;
}

int64_t guess_length(const std::string& symbol, const Extents& extents) {
  const auto value_at = [&](const Size& size, int64_t guess) {
    const TypicalSizes trial({{symbol, guess}});
    return estimate(size);
  };
  const int64_t wanted = extents.is_of_image ? kShortestSide : kShortestLength;
  int64_t guess = TypicalSizes::kDefault;
  for (const Size& size : extents.sizes) {
    if (value_at(size, kLargestGuess) < wanted) continue;  // it does not grow with the symbol
    while (guess < kLargestGuess && value_at(size, guess) < wanted) guess *= 2;
  }
  return guess;
}

}  // namespace

TypicalSizes guess_sizes(const Graph& graph) {
  std::unordered_map<std::string, int64_t> values;
  for (const auto& [symbol, extents] : extents_by_symbol(graph))
    values[symbol] = guess_length(symbol, extents);

  const std::unordered_map<std::string, int64_t> lengths = values;
  for (const auto& input : graph.body.parameters) {
    const TypicalSizes known(lengths);
    const Shape& shape = input->type().shape;
    if (shape.size() < 2 || shape.front().as_symbol() == nullptr) continue;
    if (estimate(element_count(Shape(shape.begin() + 1, shape.end()))) >= kLargeItem &&
        (shape.size() > 2 || !shape.back().is_constant())) {
      values.try_emplace(*shape.front().as_symbol(), kSmallBatch);
    }
  }
  return TypicalSizes(std::move(values));
}

}  // namespace brz
