#include "tests/interpreter/evaluate.h"

#include "ir/text/text.h"

namespace brz::testing {

void ScrambledContext::parallel_for(int64_t count, int64_t /*item_cost*/,
                                    const std::function<void(int64_t, int64_t)>& body) {
  for (int64_t item = count; item-- > 0;) body(item, item + 1);
}

std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> copies;
  for (const Tensor& input : inputs) copies.push_back(misaligned(input));
  const Interpreter interpreter(graph);
  RunContext plain;
  std::vector<Tensor> results = interpreter.run(inputs, plain);
  ScrambledContext scrambled;
  CHECK_SAME(interpreter.run(copies, scrambled), results);
  CHECK_SAME(inputs, copies);
  return results;
}

std::unique_ptr<Graph> parse(const std::string& text) { return parse_graph("bir 1 graph" + text); }

std::vector<Tensor> run_text(const std::string& text, const std::vector<Tensor>& inputs) {
  return run_graph(*parse(text), inputs);
}

Tensor evaluate(const std::vector<Tensor>& inputs,
                const std::function<Value(const Values&)>& build) {
  Graph graph;
  Values values;
  for (const Tensor& input : inputs) {
    values.push_back(graph.add_input(fmt::format("x{}", values.size()), input.type()));
  }
  graph.origin.sources = {"subject"};
  graph.add_output("y", build(values));
  return run_graph(graph, inputs).front();
}

Tensor evaluate(const Tensor& x, const std::function<Value(Value)>& build) {
  return evaluate(std::vector{x}, [&](const Values& values) { return build(values[0]); });
}

std::vector<Ints> all_indices(const Ints& dims) {
  std::vector<Ints> indices(element_count(to_shape(dims)).constant(), Ints(dims.size()));
  for (int64_t position = 0; position < std::ssize(indices); ++position) {
    int64_t rest = position;
    for (size_t axis = dims.size(); axis-- > 0; rest /= dims[axis]) {
      indices[position][axis] = rest % dims[axis];
    }
  }
  return indices;
}

double at(const Tensor& tensor, const Ints& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    position = position * tensor.dims()[axis] + index[axis];
  }
  return tensor.double_at(position);
}

Tensor tabulate(DType dtype, const Ints& dims, const std::function<double(const Ints&)>& element) {
  std::vector<double> values;
  for (const Ints& index : all_indices(dims)) values.push_back(element(index));
  return Tensor::from_doubles(dtype, dims, values);
}

}  // namespace brz::testing
