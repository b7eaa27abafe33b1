// Ways to run small graphs in the interpreter's tests.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "tests/support/catch.h"
#include "tests/support/tensors.h"

namespace brz::testing {

/// Cuts work into single items and does them last first, as no thread pool is likely to.
class ScrambledContext : public RunContext {
 public:
  void parallel_for(int64_t count, int64_t item_cost,
                    const std::function<void(int64_t, int64_t)>& body) override;
};

/// Runs the graph. It also checks that the inputs stay as they were, and that the results depend
/// neither on the inputs' alignment nor on how work is cut.
std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs);
/// `text` starts after the word `graph`.
std::unique_ptr<Graph> parse(const std::string& text);
std::vector<Tensor> run_text(const std::string& text, const std::vector<Tensor>& inputs);

/// Runs what `build` makes of graph inputs that stand for the tensors.
Tensor evaluate(const std::vector<Tensor>& inputs,
                const std::function<Value(const Values&)>& build);
Tensor evaluate(const Tensor& x, const std::function<Value(Value)>& build);

/// Every index below `dims`, in row-major order.
std::vector<Ints> all_indices(const Ints& dims);
double at(const Tensor& tensor, const Ints& index);
/// A tensor of `element(index)`.
Tensor tabulate(DType dtype, const Ints& dims, const std::function<double(const Ints&)>& element);

}  // namespace brz::testing
