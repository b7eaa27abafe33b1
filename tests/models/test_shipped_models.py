"""Models as ONNX Runtime's tools and the converters write them, with fallback off."""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
from bench.error import as_numbers
from bench.models import classical, pretrained, shipped
from bench.models.files import quantize
from bench.workloads import WORKLOADS
from comparison import Comparison

IMAGE = pretrained.resnet18_inputs()
NETWORKS = {
    "resnet50": (partial(pretrained.from_timm, "resnet50", "resnet50.a1_in1k"), IMAGE),
    "mobilenetv2": (WORKLOADS["mobilenetv2"].model, WORKLOADS["mobilenetv2"].inputs()),
}
SENTENCES = [(1, 7), (3, 40)]


def ops_of(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def layer_by_layer(path, inputs, options):
    """A step at one rounding tie grows through a deep network, so each part between two quantized
    tensors gets ONNX Runtime's own inputs, and is compared by itself."""
    model = onnx.load(path)
    makers = [
        n for n in model.graph.node if n.op_type.startswith(("QuantizeLinear", "QLinear", "QGemm"))
    ]
    names = [node.output[0] for node in makers]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    given = {f"given {name}": value for name, value in zip(names, expected, strict=True)}
    for node in model.graph.node:
        node.input[:] = [f"given {name}" if name in names else name for name in node.input]
    for name, value in given.items():
        dtype = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, value.shape))
    session = braze.Session(model.SerializeToString(), fallback=False)
    for got, want in zip(session.run(None, inputs | given), expected, strict=True):
        off = got.astype(int) - want
        assert abs(off).max() <= 1
        assert np.count_nonzero(off) <= max(off.size // 1000, 2)


@pytest.mark.parametrize("defaults", [False, True], ids=["by-channel", "defaults"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_after_static_quantization(name, form, defaults, tmp_path):
    source, inputs = NETWORKS[name]
    path = tmp_path / "int8.onnx"
    shipped.quantize_statically(shutil.copy(source(), tmp_path), path, inputs, form, defaults)
    options = onnxruntime.SessionOptions()
    if form == "QDQ":
        # The graph's own result, in floats.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    elif not defaults:
        # Or its sums saturate, on CPUs that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
    Comparison(path, 0.15, options).run(inputs)
    layer_by_layer(path, inputs, options)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_network_saved_at_the_extended_level(is_quantized, tmp_path):
    source, inputs = NETWORKS["resnet50"]
    path = shutil.copy(source(), tmp_path)
    if is_quantized:
        shipped.quantize_statically(path, path := tmp_path / "int8.onnx", inputs, "QDQ")
    shipped.save_optimized(path, tmp_path / "saved.onnx", inputs)
    assert ("QLinearAdd" if is_quantized else "FusedConv") in ops_of(tmp_path / "saved.onnx")
    Comparison(tmp_path / "saved.onnx", 0.15 if is_quantized else 1e-4).run(inputs)


def quantize_dynamically(source, path, _):
    quantize(source, path)


@pytest.mark.parametrize(
    ("steps", "op"),
    [
        ([shipped.fuse_minilm], "Attention"),
        ([shipped.fuse_minilm, quantize_dynamically], "QAttention"),
        ([shipped.save_optimized], "BiasGelu"),
        ([quantize_dynamically, shipped.save_optimized], "DynamicQuantizeMatMul"),
    ],
)
def test_a_bert_after_the_optimizers(steps, op, tmp_path):
    path = shutil.copy(pretrained.minilm(), tmp_path)
    for number, step in enumerate(steps):
        step(path, path := tmp_path / f"{number}.onnx", {})
    assert op in ops_of(path)
    comparison = Comparison(path, 0.1 if quantize_dynamically in steps else 1e-4)
    for sizes in SENTENCES:
        comparison.run(pretrained.minilm_inputs(*sizes))


@pytest.mark.parametrize("name", classical.MODELS)
def test_a_classical_model(name, tmp_path):
    path = classical.model(name)
    braze.compile(path, tmp_path / "model.brz")
    peer = onnxruntime.InferenceSession(path)
    for source in (path, tmp_path / "model.brz"):
        session = braze.Session(source, fallback=False, cache=False)
        for rows in (1, 13, 300):
            inputs = classical.inputs(name, rows)
            for got, want in zip(session.run(None, inputs), peer.run(None, inputs), strict=True):
                assert type(got) is type(want)
                np.testing.assert_allclose(as_numbers(got), as_numbers(want), 1e-4, 1e-5)
        for cluster in session.report()["clusters"]:
            assert cluster["ran"] == "compiled" or all(
                op.startswith("string_") for op in cluster["ops"]
            )


def test_boosted_trees_with_categories_and_missing_values():
    from lightgbm import LGBMRegressor
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(0, 80, 4000), random.standard_normal((4000, 3))]).astype(
        "f"
    )
    y = random.standard_normal(80)[x[:, 0].astype(int)] + x[:, 1] * x[:, 2]
    x[random.random(x.shape) < 0.1] = np.nan
    trained = LGBMRegressor(n_estimators=20, verbose=-1).fit(x, y, categorical_feature=[0])
    model = convert_lightgbm(trained, initial_types=[("X", FloatTensorType([None, 4]))])
    (got,) = braze.Session(model.SerializeToString(), fallback=False).run(None, {"X": x})
    np.testing.assert_allclose(got[:, 0], trained.predict(x), 1e-4, 1e-5)


CLIENT = """
import sys
import numpy
from huggingface_hub import snapshot_download

if sys.argv[1] == "braze":
    import braze.onnxruntime
    sys.modules["onnxruntime"] = braze.onnxruntime
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

name = "Xenova/all-MiniLM-L6-v2"
TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
folder = snapshot_download(name, allow_patterns=["*.json", "onnx/model.onnx"])
embedder = TextEmbedding(name, specific_model_path=folder, threads=2)
assert type(embedder.model.model).__module__.startswith(sys.argv[1])
numpy.save(sys.argv[2], list(embedder.embed(["A cat sat on the mat.", "Hello", ""])))
"""


def test_fastembed_gives_its_usual_results(tmp_path):
    for engine in ("onnxruntime", "braze"):
        subprocess.run([sys.executable, "-c", CLIENT, engine, tmp_path / engine], check=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "braze.npy"), np.load(tmp_path / "onnxruntime.npy"), atol=1e-5
    )
