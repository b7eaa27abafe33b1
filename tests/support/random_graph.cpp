#include "tests/support/random_graph.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "ir/text/text.h"
#include "tests/support/random/elements.h"
#include "tests/support/random/generator.h"

namespace brz::testing {
namespace {

int64_t draw_size(Random& random, const SymbolDomain& symbol, uint64_t draw) {
  if (draw == 0) return symbol.high;
  if (draw == 1) return symbol.low;
  if (draw == 2) return std::clamp<int64_t>(1, symbol.low, symbol.high);
  const int64_t size = random.pick({0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 70});
  return size >= symbol.low && size <= symbol.high ? size : random.integer(symbol.low, symbol.high);
}

}  // namespace

std::vector<Tensor> RandomGraph::draw_inputs(uint64_t draw) const {
  Random random(Random(seed).bits() + Random(~draw).bits());
  Bindings sizes;
  for (const SymbolDomain& symbol : symbols) {
    int64_t size = draw_size(random, symbol, draw);
    if (const int64_t other = sizes.find(symbol.partner).value_or(1); other != 1) {
      size = random.chance(0.5) ? other : 1;
    }
    sizes.set(symbol.name, size);
  }
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < domains.size(); ++i) {
    const Type& type = graph->body.parameters[i]->type();
    inputs.push_back(draw_elements(random, type.dtype, sizes.evaluate(type.shape), domains[i]));
  }
  return inputs;
}

std::pair<uint64_t, uint64_t> seed_range(uint64_t usual_count) {
  const char* setting = std::getenv("BRAZE_TEST_SEEDS");
  if (setting == nullptr) return {0, usual_count};
  const std::string text = setting;
  return {std::stoull(text), std::stoull(text.substr(text.find(':') + 1))};
}

RandomGraph random_graph(uint64_t seed, const RandomGraphOptions& options) {
  RandomGraph sample{.seed = seed, .graph = std::make_unique<Graph>()};
  Generator(sample, options).generate();
  return sample;
}

std::unique_ptr<Graph> with_constant_inputs(const Graph& graph, std::span<const Tensor> inputs) {
  ParseOptions options;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = graph.body.parameters[i]->type().shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto* name = shape[axis].as_symbol()) options.sizes[*name] = inputs[i].dims()[axis];
    }
  }
  auto copy = parse_graph(to_text(graph), options);
  auto leaves = std::exchange(copy->body.parameters, {});
  for (size_t i = 0; i < inputs.size(); ++i) {
    leaves[i]->op = Op::constant;
    leaves[i]->attributes = {{"value", inputs[i]}};
  }
  copy->body.nodes.insert(copy->body.nodes.begin(), std::make_move_iterator(leaves.begin()),
                          std::make_move_iterator(leaves.end()));
  copy->input_names.clear();
  copy->input_roles.clear();
  return copy;
}

}  // namespace brz::testing
