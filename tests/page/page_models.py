"""The models that the tests of the page look at."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Without its first node, every value after it gets another number.
REDUNDANT = "\n".join(
    [
        "bir 1",
        "graph(%x: f32[4]) {",
        "  %0 = cos(%x)",
        "  %1 = exp(%x)",
        "  %2 = exp(%x)",
        "  %3 = add(%1, %2)",
        *(f"  %{i + 1} = sin(%{i})" for i in range(3, 20)),
        '  %21 = tanh(%20) from("last/Tanh")',
        '  return %21 as "y"',
        "}",
    ]
)

TWO_KERNELS = """bir 1
graph(%image: f32[2, 3], %weights: f32[3, 4]) {
  %product = dot(%image, %weights)
  %hidden = abs(%product)
  %total = reduce(%hidden, axes = [0, 1], combine = add)
  return %hidden, %total
}"""

TOWERS = """bir 1
graph(%x: f32[8, 8]) {
  %left = dot(%x, %x) on(cuda:0)
  %right = exp(%x) on(cuda:1)
  %sum = add(%left, %right) on(cpu)
  return %sum as "y"
}"""

CONTROL_FLOW = """bir 1
graph(%x: f32[n], %limit: f32[], %flag: bool[]) {
  %yes = constant(true) : bool[]
  %y = while(%yes, %x) (%v: f32[n]) {
    %next = if(%flag) : f32[n] {
      %grown = add(%v, %x)
      yield %grown
    } {
      %doubled = add(%v, %v)
      yield %doubled
    }
    %sum = reduce(%next, axes = [0], combine = add)
    %again = le(%sum, %limit)
    yield %again, %next
  }
  %found = nonzero(%y) : i64[1, k]
  return %found as "positions"
}"""


def residual_layers(count):
    """Ten nodes a layer, with layers of 16 widths. Each reads the mask, from the very top."""
    random = np.random.default_rng(0)
    nodes, weights = [], []

    def add(name, op, *inputs):
        nodes.append(helper.make_node(op, inputs, [name], name=name))
        return name

    def weight(*shape):
        values = random.standard_normal(shape, np.float32)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    x = "x"
    for i in range(count):
        layer, width = f"layer{i}", 24 + 8 * (i % 16)
        up = add(f"{layer}/up", "MatMul", x, weight(16, width))
        biased = add(f"{layer}/bias", "Add", up, weight(width))
        gated = add(f"{layer}/gate", "Mul", biased, add(f"{layer}/sigmoid", "Sigmoid", biased))
        down = add(f"{layer}/down", "MatMul", gated, weight(width, 16))
        scores = add(f"{layer}/softmax", "Softmax", add(f"{layer}/mask", "Add", down, "mask"))
        x = add(f"{layer}/skip", "Add", x, add(f"{layer}/scale", "Mul", scores, weight(16)))
        x = add(f"{layer}/tanh", "Tanh", x)
    ports = [
        helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", 16]) for n in ("x", "mask", x)
    ]
    graph = helper.make_graph(nodes, "layers", ports[:2], ports[2:], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()
