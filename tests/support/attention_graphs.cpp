#include "tests/support/attention_graphs.h"

#include "ir/builder.h"
#include "tests/support/samples.h"

namespace brz::testing {

Value weights_of(Value scores, Softmax kind) {
  const Value x = cast(scores, DType::f32);
  Value largest = reduce(x, Op::max, {-1}, true);
  if (kind == Softmax::zero_if_masked) largest = select(equal(largest, -kInfinity), 0, largest);
  const Value powers = exp(x - largest);
  const Value sum = reduce(powers, Op::add, {-1}, true);
  const Value inverse =
      kind == Softmax::zero_if_masked ? select(equal(sum, 0), 0, 1 / sum) : 1 / sum;
  const Value weights =
      cast(kind == Softmax::divided ? powers / sum : powers * inverse, scores.dtype());
  return kind == Softmax::drops_nans ? select(not_equal(weights, weights), 0, weights) : weights;
}

std::unique_ptr<Graph> attention(const Spelling& spelling) {
  auto graph = std::make_unique<Graph>();
  const Size batch = Size::symbol("b");
  const Size queries = Size::symbol("q");
  const Size keys = Size::symbol("k");
  const auto heads = [&](const char* name, const Size& length, int64_t count, int64_t width) {
    Value x = graph->add_input(name, {spelling.dtype, {batch, length, count, width}});
    if (spelling.is_widened) x = cast(x, DType::f32);
    return broadcast_to(transpose(x, {0, 2, 1, 3}), {batch, 2, length, width});
  };
  const Value q = heads("queries", queries, 2, spelling.head);
  const Value k = transpose(heads("keys", keys, 1, spelling.head), {0, 1, 3, 2});
  const Value v = heads("values", keys, 1, spelling.value_head);
  const Value bias = graph->add_input("bias", {q.dtype(), {batch, 1, 1, keys}});
  const Value scaled = spelling.scales_early ? dot(q * 0.5, k * 0.5) : dot(q, k) * 0.25;
  const Type grid = {DType::i64, {queries, keys}};
  const Value is_seen =
      iota(*graph, grid, 1) - iota(*graph, grid, 0) <= size_value(*graph, keys) / 2;
  const Value weights = weights_of(select(is_seen, scaled + bias, -kInfinity), spelling.softmax);
  graph->add_output("y", cast(transpose(dot(weights, v), {0, 2, 1, 3}), spelling.dtype));
  if (spelling.shows_weights) graph->add_output("weights", weights);
  return graph;
}

std::vector<Tensor> attention_inputs(const Graph& graph, int64_t batch, int64_t queries,
                                     int64_t keys) {
  Random random(3);
  std::vector<Tensor> inputs = small_inputs(graph, {{"b", batch}, {"q", queries}, {"k", keys}});
  for (Tensor& input : inputs) input = random_tensor(random, input.dtype(), input.dims(), -1, 1);
  return inputs;
}

}  // namespace brz::testing
