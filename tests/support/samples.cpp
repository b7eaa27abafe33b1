#include "tests/support/samples.h"

#include "ir/analysis/queries.h"
#include "ir/text/text.h"

namespace brz::testing {

std::unique_ptr<Graph> graph_of(const std::string& text) { return parse_graph("bir 2 " + text); }

Tensor small_numbers(Random& random, DType dtype, Ints dims) {
  const int64_t low = is_signed(dtype) || is_float(dtype) ? -2 : 0;
  Ints values(element_count(to_shape(dims)).constant());
  for (int64_t& value : values) value = random.integer(low, dtype == DType::boolean ? 1 : 2);
  return Tensor::from_ints(dtype, std::move(dims), values);
}

std::vector<Tensor> small_inputs(const Graph& graph, const SymbolValues& sizes) {
  Bindings bindings;
  for (const auto& input : graph.body.parameters) {
    for (const std::string& symbol : input->defines) {
      bindings.set(symbol, sizes.at(sizes.contains(symbol) ? symbol : ""));
    }
  }
  Random random(1);
  std::vector<Tensor> inputs;
  for (const auto& input : graph.body.parameters) {
    const Type& type = input->type();
    inputs.push_back(small_numbers(random, type.dtype, bindings.evaluate(type.shape)));
  }
  return inputs;
}

int64_t count_ops(const Graph& graph, Op op) {
  int64_t count = 0;
  for_each_node(graph.body, [&](const Node& node) { count += node.op == op ? 1 : 0; });
  return count;
}

}  // namespace brz::testing
