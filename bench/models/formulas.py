"""Workloads that are a few lines of arithmetic, in ONNX's text syntax."""

from pathlib import Path

import numpy as np

from bench.models.files import Inputs, normal


def _save(graph: str, path: Path, weights: Inputs | None = None) -> None:
    import onnx.parser

    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    for name, array in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, path)


def adam_inputs() -> Inputs:
    inputs = normal(**dict.fromkeys(["p", "g", "m", "v"], (2**20,)))
    return {**inputs, "v": np.square(inputs["v"])}


def adam(path: Path, inputs: Inputs) -> None:
    vector = f"float[{inputs['p'].size}]"
    graph = f"""
        adam ({vector} p, {vector} g, {vector} m, {vector} v)
            => ({vector} new_p, {vector} new_m, {vector} new_v)
        <float beta1 = {{0.9}}, float rest1 = {{0.1}}, float beta2 = {{0.999}},
         float rest2 = {{0.001}}, float rate = {{0.001}}, float epsilon = {{1e-8}}> {{
            kept_m = Mul(m, beta1)
            added_m = Mul(g, rest1)
            new_m = Add(kept_m, added_m)
            square = Mul(g, g)
            kept_v = Mul(v, beta2)
            added_v = Mul(square, rest2)
            new_v = Add(kept_v, added_v)
            root = Sqrt(new_v)
            divisor = Add(root, epsilon)
            direction = Div(new_m, divisor)
            step = Mul(direction, rate)
            new_p = Sub(p, step)
        }}"""
    _save(graph, path)


def gelu_norm_inputs() -> Inputs:
    return normal(x=(2048, 768), r=(2048, 768))


def gelu_norm_weights() -> Inputs:
    return normal(b=(768,), gain=(768,), shift=(768,))


def gelu_norm(path: Path, inputs: Inputs) -> None:
    rows = f"float{list(inputs['x'].shape)}"
    graph = f"""
        gelu_norm ({rows} x, {rows} r) => ({rows} y)
        <float root2 = {{1.4142135}}, float one = {{1}}, float half = {{0.5}}> {{
            biased = Add(x, b)
            scaled = Div(biased, root2)
            erf = Erf(scaled)
            gate = Add(erf, one)
            gated = Mul(biased, gate)
            gelu = Mul(gated, half)
            sum = Add(gelu, r)
            y = LayerNormalization<axis = -1, epsilon = 1e-5>(sum, gain, shift)
        }}"""
    _save(graph, path, gelu_norm_weights())


def cross_entropy_inputs() -> Inputs:
    rows, classes = 200_000, 5
    random = np.random.default_rng(1)
    return {
        **normal(logits=(rows, classes)),
        "targets": np.eye(classes, dtype=np.float32)[random.integers(0, classes, rows)],
        "mask": (random.random(rows) < 0.8).astype(np.float32),
    }


def cross_entropy(path: Path, inputs: Inputs) -> None:
    rows, classes = inputs["logits"].shape
    table = f"float[{rows}, {classes}]"
    graph = f"""
        cross_entropy ({table} logits, {table} targets, float[{rows}] mask) => (float loss)
        <int64[1] last = {{1}}> {{
            logs = LogSoftmax<axis = 1>(logits)
            weighted = Mul(logs, targets)
            likelihoods = ReduceSum<keepdims = 0>(weighted, last)
            losses = Neg(likelihoods)
            masked = Mul(losses, mask)
            total = ReduceSum<keepdims = 0>(masked)
            count = ReduceSum<keepdims = 0>(mask)
            loss = Div(total, count)
        }}"""
    _save(graph, path)


def iou_inputs() -> Inputs:
    corners, sides = np.random.default_rng(0).random((2, 2, 1000, 2), np.float32)
    a, b = np.concatenate([corners, corners + sides / 2 + 0.01], axis=-1)
    return {"a": a, "b": b}


def iou(path: Path, inputs: Inputs) -> None:
    rows, columns = len(inputs["a"]), len(inputs["b"])
    graph = f"""
        iou (float[{rows}, 4] a, float[{columns}, 4] b) => (float[{rows}, {columns}] iou)
        <float zero = {{0}}> {{
            a_left, a_top, a_right, a_bottom = Split<axis = 1>(a)
            across = Transpose(b)
            b_left, b_top, b_right, b_bottom = Split<axis = 0>(across)
            a_width = Sub(a_right, a_left)
            a_height = Sub(a_bottom, a_top)
            a_area = Mul(a_width, a_height)
            b_width = Sub(b_right, b_left)
            b_height = Sub(b_bottom, b_top)
            b_area = Mul(b_width, b_height)
            left = Max(a_left, b_left)
            top = Max(a_top, b_top)
            right = Min(a_right, b_right)
            bottom = Min(a_bottom, b_bottom)
            signed_width = Sub(right, left)
            signed_height = Sub(bottom, top)
            width = Max(signed_width, zero)
            height = Max(signed_height, zero)
            shared = Mul(width, height)
            both = Add(a_area, b_area)
            either = Sub(both, shared)
            iou = Div(shared, either)
        }}"""
    _save(graph, path)


def loop_inputs() -> Inputs:
    return {"trips": np.array(10_000, np.int64), **normal(start=(1, 16), drive=(1, 16))}


def loop(path: Path, inputs: Inputs) -> None:
    """state = tanh(state @ w + drive), a contraction, so that rounding does not build up."""
    width = inputs["start"].shape[1]
    state = f"float[1, {width}]"
    graph = f"""
        loop (int64 trips, {state} start, {state} drive) => ({state} end) <bool yes = {{1}}> {{
            end = Loop(trips, yes, start) <
                body = step (int64 trip, bool going, {state} state) => (bool again, {state} next) {{
                    again = Identity(going)
                    mixed = MatMul(state, w)
                    driven = Add(mixed, drive)
                    next = Tanh(driven)
                }}>
        }}"""
    _save(graph, path, {"w": np.multiply(normal(w=(width, width))["w"], 0.1)})
