"""What exporters and editing tools really leave in models."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import braze
from onnx_support import EACH_MODE, assert_like_onnx_runtime, open_session, parse, run_session

pytestmark = EACH_MODE


def test_sizes_of_one_name_may_turn_out_to_differ(mode):
    body = "t = Transpose(y) out0 = MatMul(x, t) out1 = Concat<axis=0>(x, y)"
    calls = [
        {"x": np.ones((a, 2)), "y": np.ones((b, 2))} for a, b in ((2, 2), (3, 1), (0, 4), (5, 5))
    ]
    session = assert_like_onnx_runtime(parse("float[n, 2] x, float[n, 2] y", body), mode, calls)
    assert session.report()["compilations"] == (2 if mode == "jit" else 0)


def test_one_input_may_use_a_name_twice(mode):
    calls = [{"x": np.arange(6).reshape(2, 3)}, {"x": np.eye(2)}]
    assert_like_onnx_runtime(parse("float[side, side] x", "out = Transpose(x)"), mode, calls)


def test_an_input_that_decides_the_graph_does_not_fix_a_name_that_differs(mode):
    model = parse("float[n, 2, 2] x, int64[n] axes", "out = ReduceSum(x, axes)")
    calls = [{"x": np.ones((n, 2, 2)), "axes": [1]} for n in (1, 3, 4, 1)]
    assert_like_onnx_runtime(model, mode, calls)


def test_a_call_that_fails_says_which_named_sizes_differ(mode):
    session = open_session(parse("float[n] x, float[n] y", "[sum] out = Add(x, y)"), mode)
    message = r"'sum'.*\n  the size 'n' is 2 on axis 0 of input 'x', but 3 on axis 0 of input 'y'"
    with pytest.raises(braze.InvalidError, match=message):
        session.run(None, {"x": np.ones(2, "f"), "y": np.ones(3, "f")})


def test_stale_annotations_are_ignored(mode):
    model = parse("float[n, 2] x", "y = Transpose(x) out = Neg(y)")
    model.graph.value_info.append(helper.make_tensor_value_info("y", TensorProto.INT8, [7]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("out", TensorProto.FLOAT, [1, 2]))
    x = np.arange(6, dtype="f").reshape(3, 2)
    np.testing.assert_array_equal(run_session(open_session(model, mode), mode, {"x": x})[0], -x.T)


def test_names_may_hold_any_character(mode, tmp_path):
    x, y, z = '../in:0 "a"\n', "%1\\é{}", "输出/*/"
    graph = helper.make_graph(
        [helper.make_node("Exp", [x], [y], name=y), helper.make_node("Softmax", [y], [z], name=x)],
        "odd",
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["2*s0 + é"])],
        [helper.make_tensor_value_info(z, TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    session = open_session(model, mode, dump_dir=tmp_path)
    assert session.run([z], {x: np.zeros(2, "f")})[0].tolist() == [0.5, 0.5]
    assert {x, y} <= {node for cluster in session.report()["clusters"] for node in cluster["nodes"]}


def test_optional_inputs_and_outputs_may_be_empty(mode):
    body = "out0 = Clip(x, , high) out1, , out2 = LayerNormalization(x, scale)"
    assert_like_onnx_runtime(
        parse("float[n, 3] x, float high, float[3] scale", body), mode, [{"n": 2}]
    )


def test_external_data_may_pass_four_gigabytes(mode, tmp_path):
    """The file is sparse. Its table has more than 2^31 elements, and its bias starts past 2^32."""
    rows, width = 2**22 + 2**20, 1024
    marked = {0: 1, 2**21: 2, rows - 1: 3}
    with (tmp_path / "weights").open("wb") as weights:
        for row, mark in marked.items():
            weights.seek(row * width)
            weights.write(bytes([mark]) * width)
        weights.write(np.float32(0.5).tobytes())

    body = "picked = Gather(table, at) wide = Cast<to=1>(picked) out = Add(wide, bias)"
    model = parse("int64[n] at", body)
    for name, kind, dims, offset in (
        ("table", TensorProto.UINT8, [rows, width], 0),
        ("bias", TensorProto.FLOAT, [], rows * width),
    ):
        tensor = model.graph.initializer.add(name=name, data_type=kind, dims=dims)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="offset", value=str(offset))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    session = open_session(tmp_path / "model.onnx", mode, map_weights=True)
    (out,) = run_session(session, mode, {"at": np.array([*marked, 7])})
    np.testing.assert_array_equal(out, np.float32([[1.5], [2.5], [3.5], [0.5]]).repeat(width, 1))
