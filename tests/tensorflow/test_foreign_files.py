"""Each of TensorFlow's other files is named, with a line of Python that converts it."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import pytest
import tensorflow as tf
from reference import floats

import braze
from onnx_support import assert_same_outputs
from shell_support import BRAZE

WEIGHTS, ROWS = floats(3, 2), floats(4, 3)


def untrained():
    return keras.Sequential([keras.Input((3,), name="x"), keras.layers.Dense(2, use_bias=False)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "it's here"
    folder.mkdir()
    model = untrained()
    model.set_weights([WEIGHTS])
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    model.save(folder / "unzipped", zipped=False)
    model.save_weights(folder / "model.weights.h5")
    model.export(folder / "saved", verbose=False)
    tf.train.Checkpoint(model=model).save(folder / "objects" / "ckpt")

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        tf.matmul(v1.placeholder(tf.float32, [None, 3], "x"), v1.Variable(WEIGHTS), name="y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(folder / "before" / "model.ckpt"), global_step=7)
    shutil.move(folder / "before", folder / "names")
    with tf.Graph().as_default() as graph:
        tf.matmul(v1.placeholder(tf.float32, [None, 3], "x"), WEIGHTS, name="y")
        (folder / "graph.pbtxt").write_text(f"# A comment.\n{graph.as_graph_def()}")
        v1.train.export_meta_graph(str(folder / "constants.meta"))
    return folder


@functools.cache
def converted_by(line):
    if "disable_eager_execution" in line:  # which lasts for the process
        subprocess.run([sys.executable, "-c", line.replace("OUTPUT", "y")], check=True)
    else:
        exec(line, {"model": untrained()})
    return Path("converted.pb").read_bytes()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("graph.pbtxt", "graph in text form"),
        ("model.keras", "a Keras model"),
        ("model.h5", "a Keras model in an HDF5 file"),
        ("unzipped", "a folder with a Keras model"),
        ("model.weights.h5", "a Keras HDF5 file, which holds weights but no graph"),
        ("saved", "a folder with a TensorFlow SavedModel"),
        ("saved/saved_model.pb", "the graph of a TensorFlow SavedModel"),
        ("saved/variables", "checkpoint inside a SavedModel"),
        ("objects", "a folder with a TensorFlow checkpoint, which holds weights but no graph"),
        ("objects/checkpoint", "the list that names a TensorFlow checkpoint"),
        ("objects/ckpt-1", "the prefix of a TensorFlow checkpoint"),
        ("objects/ckpt-1.index", "the index of a TensorFlow checkpoint"),
        ("objects/ckpt-1.data-00000-of-00001", "the data of a TensorFlow checkpoint"),
        ("names", "a folder with a TensorFlow checkpoint"),
        ("names/model.ckpt-7", "the prefix of a TensorFlow checkpoint"),
        ("names/model.ckpt-7.meta", "MetaGraphDef"),
        ("constants.meta", "MetaGraphDef"),
    ],
)
def test_the_advice_works(folder, name, kind, tmp_path, monkeypatch):
    refused = subprocess.run([BRAZE, "run", folder / name], capture_output=True, text=True)
    assert refused.returncode == 1
    first, _, line = refused.stderr.splitlines()
    assert kind in first

    monkeypatch.chdir(tmp_path)
    outputs = braze.Session(converted_by(line.strip()), "interpret").run(None, {"x": ROWS})
    assert_same_outputs(outputs, [ROWS @ WEIGHTS])
