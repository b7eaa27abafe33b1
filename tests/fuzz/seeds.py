"""Writes the fuzzers' seeds, from the project's files and from the models that its tests make.

usage: seeds.py FOLDER
"""

import hashlib
import importlib.util
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import braze
from onnx_suite import CASES, as_feed
from shell_support import BRAZE, DTYPES, ROOT

# A larger input costs more time than it brings.
LARGEST = {"onnx": 3000, "graph_def": 20_000, "text": 6000, "artifact": 16_000, "numpy": 2000}
TESTS = ROOT / "tests"
NOT_MODELS = "not test_onnx_backend and not test_every_"


def contents(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


class Collector:
    """A plugin that ends each test where it would first open a model, or start a program."""

    def __init__(self):
        self.models = []

    @pytest.fixture(autouse=True)
    def intercept(self, monkeypatch):
        def keep(_session, source, *_arguments, **_options):
            if isinstance(source, bytes):
                self.models.append(source)
            pytest.skip()

        monkeypatch.setattr(braze.Session, "__init__", keep)
        monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.skip())


def models_of_tests(*patterns):
    collector = Collector()
    files = [str(path) for pattern in patterns for path in sorted(TESTS.glob(pattern))]
    pytest.main([*files, "-k", NOT_MODELS, "--disable-warnings"], [collector])
    return collector.models


def with_constant_integers(case):
    """Sizes and axes reach the importer's rules only where they are constants."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for name, value in as_feed(model, case.data_sets[0][0]).items():
        if isinstance(value, np.ndarray) and value.dtype == np.int64:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model.SerializeToString()


def onnx_seeds():
    yield from contents("tests/traps/*/*.onnx", "examples/*/*.onnx")
    yield from models_of_tests("python/test_onnx_*.py")
    for name, case in CASES.items():
        if "expanded" not in name:
            yield with_constant_integers(case)


def one_graph_for_each_op(model):
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(model)
    ops = {node.name: node.op for node in graph.node}
    outputs = [node for node in graph.node if re.fullmatch(r"Identity(_\d+)?", node.name)]
    for name in {ops.get(node.input[0].split(":")[0]): node.name for node in outputs}.values():
        yield tf.compat.v1.graph_util.extract_sub_graph(graph, [name]).SerializeToString()


def graph_def_seeds():
    yield from contents("tests/cases/*/*.pb")
    yield from models_of_tests("python/test_tensorflow_*.py")
    if importlib.util.find_spec("tensorflow"):
        for model in models_of_tests("tensorflow/test_ops.py"):
            yield from one_graph_for_each_op(model)


def converted(models, command, *flags):
    """What the command writes for each model that it takes."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "model"), Path(folder, "result")
        for model in models:
            source.write_bytes(model)
            output = ("-o", result) if command == "compile" else ()
            words = [BRAZE, command, source, *flags, *output]
            done = subprocess.run(words, capture_output=True, check=False)
            if done.returncode == 0:
                yield result.read_bytes() if output else done.stdout


def text_seeds(models):
    yield from contents("tests/ir/*.bir")
    for text in contents("tests/passes/cases/*.bir"):
        yield from (b"bir 2\n" + each for each in re.findall(rb"(?ms)^graph\(.*?^}\n", text))
    for text in contents("tests/*/*_test.cpp"):
        yield from (b"bir 2\n" + each for each in re.findall(rb'(?s)R"\(\s*(graph\(.*?)\)"', text))
    yield from converted(models[::8], "opt")
    yield from converted(models[1::40], "opt", "--target", "host")


def artifact_seeds(models):
    yield from contents("tests/python/*.brz")
    yield from converted(models[::30], "compile")
    yield from converted(models[1::200], "compile", "--target", "sm_80")


def numpy_seeds():
    def saved(save, *arrays, **options):
        file = io.BytesIO()
        save(file, *arrays, **options)
        return file.getvalue()

    yield from contents("tests/*/*/*.npz", "examples/*/*.npy")
    for dtype in map(np.dtype, [*DTYPES, "U3", "S2"]):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        for each in (array, array.T, array[0, 0], array[:0], array.astype(dtype.newbyteorder())):
            yield saved(np.save, each)
        yield saved(np.lib.format.write_array, array, version=(2, 0))
        yield saved(np.savez_compressed, array, array.T)


def write(folder, seeds):
    small = sorted({seed for seed in seeds if len(seed) <= LARGEST[folder.name]})
    folder.mkdir(parents=True, exist_ok=True)
    for seed in small:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    print(f"{len(small)} seeds in {folder}")
    return small


if __name__ == "__main__":
    home = Path(sys.argv[1])
    models = write(home / "onnx", onnx_seeds()) + write(home / "graph_def", graph_def_seeds())
    write(home / "text", text_seeds(models))
    write(home / "artifact", artifact_seeds(models))
    write(home / "numpy", numpy_seeds())
