#include "tests/interpreter/rival.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "tests/support/tensors.h"

namespace brz::testing {
namespace {

using Tensors = std::vector<Tensor>;

bool is_math_function(Op op) {
  return (op >= Op::exp && op <= Op::logistic) || op == Op::pow || op == Op::atan2;
}

Tensor run_small_graph(const Tensors& operands, const std::function<Value(const Values&)>& build) {
  Graph graph;
  Values inputs;
  for (const Tensor& operand : operands) inputs.push_back(graph.add_input("x", operand.type()));
  graph.add_output("y", build(inputs));
  return interpret(graph, operands).front();
}

Value reduce_in_a_chain(Value x, Op combine, const Ints& axes) {
  const DType dtype = x.dtype();
  x = cast(x, accumulator_dtype(dtype));
  for (const int64_t axis : axes) x = slice_axis(scan(x, combine, axis, true), axis, 0, 1);
  return cast(squeeze(x, axes), dtype);
}

class Rival {
 public:
  explicit Rival(Bindings sizes) : sizes_(std::move(sizes)) {}

  Tensors run(const Region& region, std::span<const Tensor> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) record(*region.parameters[i], {arguments[i]});
    for (const auto& node : region.nodes) record(*node, run(*node, read(node->operands)));
    return read(region.results);
  }

 private:
  Tensors read(const Values& values) const {
    Tensors tensors;
    for (const Value value : values) tensors.push_back(values_.at(value));
    return tensors;
  }

  void record(const Node& node, const Tensors& results) {
    for (int i = 0; i < std::ssize(results); ++i) {
      values_[node.result(i)] = results[i];
      for (int64_t axis = 0; axis < results[i].rank(); ++axis) {
        const std::string* symbol = node.types[i].shape[axis].as_symbol();
        if (symbol != nullptr && std::ranges::count(node.defines, *symbol) > 0) {
          sizes_.set(*symbol, results[i].dims()[axis]);
        }
      }
      if (results[i].dims() != sizes_.evaluate(node.types[i].shape)) {
        fail_internal("{} gave {}, not {}", describe(node), results[i].type(), node.types[i]);
      }
    }
  }

  Tensors run(const Node& node, Tensors operands) {
    if (node.op == Op::branch) return run(node.regions[1 - operands[0].int_at(0)], {});
    if (node.op == Op::loop) {
      while (operands[0].int_at(0) != 0) {
        operands = run(node.regions[0], std::span(operands).subspan(1));
      }
      return {operands.begin() + 1, operands.end()};
    }
    if (!node.regions.empty()) return run(node.regions[0], operands);
    Tensors results = evaluate_node(node, operands, sizes_, context_);
    if (!results.empty() && is_float(results[0].dtype()))
      results[0] = vary(node, operands, results[0]);
    return results;
  }

  Tensor vary(const Node& node, const Tensors& operands, const Tensor& usual) {
    if (is_math_function(node.op)) return with_errors(usual);
    if (node.op == Op::add || node.op == Op::sub) return fused(node, operands, usual);
    if (node.op == Op::reduce && operands[0].count() > 0) {
      return run_small_graph(operands, [&](const Values& v) {
        return reduce_in_a_chain(v[0], *node.combiner(), node.integers("axes"));
      });
    }
    if (!has_trait(node.op, Trait::product)) return usual;
    return run_small_graph(operands, [&](const Values& v) {
      Node wide{node.op, {cast(v[0], DType::f64), cast(v[1], DType::f64)}, node.attributes};
      for (Attribute& attribute : wide.attributes) {
        auto* pads = std::get_if<Shape>(&attribute.value);
        if (pads != nullptr) *pads = to_shape(sizes_.evaluate(*pads));
      }
      return cast(v[0].graph().add(std::move(wide)).result(), usual.dtype());
    });
  }

  /// For a 16-bit float, enough to tip its rounding.
  Tensor with_errors(const Tensor& x) {
    double error = x.dtype() == DType::f64 ? 0x1p-50 : 0x1p-21;
    if (byte_width(x.dtype()) == 2) error = x.dtype() == DType::f16 ? 0x1p-11 : 0x1p-8;
    std::vector<double> values = to_doubles(x);
    for (double& value : values) value *= 1 + random_.real(-error, error);
    return Tensor::from_doubles(x.dtype(), x.dims(), values);
  }

  Tensor fused(const Node& node, const Tensors& operands, const Tensor& usual) const {
    const size_t side = node.operands[0].op() == Op::mul ? 0 : 1;
    if (node.operands[side].op() != Op::mul) return usual;
    const Tensors factors = read(node.operands[side].node->operands);
    const double second_sign = node.op == Op::sub ? -1 : 1;
    std::vector<double> values(usual.count());
    for (int64_t i = 0; i < usual.count(); ++i) {
      values[i] =
          std::fma((side == 1 ? second_sign : 1) * factors[0].double_at(i), factors[1].double_at(i),
                   (side == 0 ? second_sign : 1) * operands[1 - side].double_at(i));
    }
    return Tensor::from_doubles(usual.dtype(), usual.dims(), values);
  }

  Bindings sizes_;
  RunContext context_;
  Random random_{0};
  std::unordered_map<Value, Tensor> values_;
};

}  // namespace

std::vector<Tensor> run_rival(const Graph& graph, std::span<const Tensor> inputs) {
  return Rival(bind_inputs(graph, inputs)).run(graph.body, inputs);
}

}  // namespace brz::testing
