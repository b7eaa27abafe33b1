"""The arithmetic of a workload and the least memory it must move, counted from its graph."""

import json
import math
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from bench.error import as_numbers
from bench.workloads import Workload

# These count one operation for each element of their largest operand or result.
ELEMENTWISE = frozenset(
    """Add AveragePool BatchNormalization Clip Cos Div DynamicQuantizeLinear Erf Exp Gelu
    GlobalAveragePool HardSigmoid HardSwish LayerNormalization LogSoftmax Max MaxPool Min Mul Neg
    Pow Reciprocal ReduceMean ReduceSum Relu Resize Sigmoid Sin Softmax Sqrt Sub Tanh""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Cost:
    flop: int
    bytes: int
    """Each input, output and weight once; of a table, only the rows that are looked up."""


def _flop(op: str, inputs: list[list[int]], outputs: list[list[int]]) -> int:
    match op:
        case "Conv" | "FusedConv":
            return 2 * math.prod(outputs[0]) * math.prod(inputs[1][1:])
        case "QLinearConv":
            return 2 * math.prod(outputs[0]) * math.prod(inputs[3][1:])
        case "Attention":
            return 2 * math.prod(inputs[0]) * (inputs[1][1] + 2 * inputs[0][1])
        case "MatMul" | "MatMulInteger" | "FusedMatMul":
            return 2 * math.prod(outputs[0]) * inputs[0][-1]
        case "Gemm" | "QGemm":
            return 2 * math.prod(inputs[0]) * outputs[0][1]
        case "LSTM" | "GRU":
            return 2 * math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))
    return max(map(math.prod, inputs + outputs)) if op in ELEMENTWISE else 0


def _shapes(event: dict[str, Any], side: str) -> list[list[int]]:
    return [shape for typed in event["args"][f"{side}_type_shape"] for shape in typed.values()]


def _weight_bytes(workload: Workload, results: dict[str, list[int]]) -> Iterator[int]:
    import onnx

    graph = onnx.load(workload.model()).graph
    looked_up = {node.input[0]: node.name for node in graph.node if node.op_type == "Gather"}
    for weight in graph.initializer:
        shape = results.get(looked_up.get(weight.name, ""), weight.dims)
        yield math.prod(shape) * onnx.helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize


def _count(workload: Workload) -> Cost:
    """ONNX Runtime's profile of the unchanged graph has the shapes of every node, in loops too."""
    import onnxruntime

    inputs = workload.inputs()
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(workload.model(), options, ["CPUExecutionProvider"])
        outputs = session.run(None, inputs)
        with open(session.end_profiling()) as profile:  # noqa: PTH123
            events = [event for event in json.load(profile) if event["cat"] == "Node"]
    results = {
        event["name"].removesuffix("_kernel_time"): _shapes(event, "output")[0]
        for event in events
        if event["args"]["op_name"] == "Gather"
    }
    return Cost(
        sum(_flop(e["args"]["op_name"], _shapes(e, "input"), _shapes(e, "output")) for e in events),
        sum(as_numbers(array).nbytes for array in (*inputs.values(), *outputs))
        + sum(_weight_bytes(workload, results)),
    )


def cost_of(workload: Workload) -> Cost:
    path = workload.model().with_suffix(".cost.json")
    if not path.exists():
        path.write_text(json.dumps(asdict(_count(workload))))
    return Cost(**json.loads(path.read_text()))
