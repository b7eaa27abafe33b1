"""Times loading and compiling of generated graphs, to show how it grows with their size."""

import random
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from bench.engines import BRAZE, ENGINES, Job
from bench.models.files import cached, normal
from bench.report import duration
from bench.worker import Worker

WIDTH = 32
# Stands for a new weight among a node's operands.
MATRIX, VECTOR = (WIDTH, WIDTH), (WIDTH,)

Node = tuple[str, list[int | tuple[int, ...]]]
"""An op and its operands. Value 0 is the input, and node i defines value i + 1."""


def _chain(count: int) -> Iterator[Node]:
    """Elementwise ops, each of which reads the last value and an earlier one."""
    choose = random.Random(0)
    for last in range(count):
        op = choose.choice(["Add", "Mul", "Sub", "Max", "Tanh", "Sigmoid"])
        earlier = max(0, last - choose.randrange(1, 20))
        yield op, [last] if op in ("Tanh", "Sigmoid") else [last, earlier]


def _layers(count: int) -> Iterator[Node]:
    """Residual layers, each with weights of its own."""
    for last in range(0, count, 5):
        yield "MatMul", [last, MATRIX]
        yield "Add", [last + 1, VECTOR]
        yield "Relu", [last + 2]
        yield "Add", [last + 3, last]
        yield "Softmax", [last + 4]


def _branches(count: int) -> Iterator[Node]:
    """Short branches from one input, added up."""
    for last in range(0, count, 4):
        yield "Mul", [0, VECTOR]
        yield "Tanh", [last + 1]
        yield "Softmax", [last + 2]
        yield "Add", [last + 3, last]


GRAPHS: dict[str, Callable[[int], Iterator[Node]]] = {
    "chain": _chain,
    "layers": _layers,
    "branches": _branches,
}


def _write(nodes: Iterator[Node], path: Path) -> None:
    import onnx
    from onnx import helper, numpy_helper

    generator = np.random.default_rng(0)
    weights: list[onnx.TensorProto] = []

    def name(operand: int | tuple[int, ...]) -> str:
        if isinstance(operand, int):
            return f"v{operand}"
        array = generator.standard_normal(operand, np.float32)
        weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
        return weights[-1].name

    made = [
        helper.make_node(op, list(map(name, operands)), [name(index)])
        for index, (op, operands) in enumerate(nodes, 1)
    ]
    first, last = (
        helper.make_tensor_value_info(name(index), onnx.TensorProto.FLOAT, ["batch", WIDTH])
        for index in (0, len(made))
    )
    graph = helper.make_graph(made, "generated", [first], [last], weights)
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )


def print_scaling(counts: list[int], threads: int) -> None:
    print("| Graph | Nodes | Load and compile | Growth |\n|---|---|---|---|")
    for kind, nodes in GRAPHS.items():
        before = 0.0
        for count in counts:
            model = cached(f"scaling-{kind}-{count}", partial(_write, nodes(count)))
            with closing(Worker(ENGINES[BRAZE])) as process:
                seconds = process.load(Job(kind, model, normal(v0=(4, WIDTH)), threads))
            growth = f"{seconds / before:.1f}x" if before else ""
            print(f"| {kind} | {count:,} | {duration(seconds)} | {growth} |", flush=True)
            before = seconds
