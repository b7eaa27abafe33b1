"""`braze.from_tensorflow` and `braze.export_tensorflow`."""

import collections
import pickle
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from reference import floats, integers

import braze
from onnx_support import assert_same_outputs, run_session
from shell_support import braze_command

ROWS = tf.TensorSpec([None, 3])


def convert(*arguments, mode="interpret", **options):
    return braze.from_tensorflow(*arguments, mode=mode, fallback=False, cache=False, **options)


def assert_gives(session, inputs, expected, mode="interpret"):
    assert [port.name for port in session.get_inputs()] == list(inputs)
    assert [port.name for port in session.get_outputs()] == list(expected)
    assert_same_outputs(run_session(session, mode, inputs), list(expected.values()))


class Affine(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(floats(3, 200), name="weights")
        self.bias = tf.constant(floats(200))
        self.calls = tf.Variable(0, name="calls")

    @tf.function(input_signature=[ROWS])
    def __call__(self, x):
        return x @ self.weights + self.bias

    @tf.function(input_signature=[ROWS])
    def counted(self, x):
        self.calls.assign_add(1)
        return {"y": self(x), "calls": self.calls.read_value()}


def test_a_function_brings_its_variables_and_tensors():
    model, x = Affine(), floats(2, 3)
    assert_gives(convert(model, mode="jit"), {"x": x}, {"output_0": model(x)}, "jit")
    session = convert(model.__call__.get_concrete_function())
    assert_gives(session, {"x": x}, {"output_0": model(x)})
    assert session.get_variables() == {}


def test_names_follow_arguments_and_keys():
    pair = collections.namedtuple("Pair", "low high")

    @tf.function
    def function(features, X, parts, add, scale=2.0, unused=None):
        total = features["b"] + X * scale + parts[0] - parts[1] + add
        return total, {"mul": -total, "X": X, "n": None}, pair(features["a"], 1)

    a, b, c, d, e, f = floats(6, 2, 3)
    named = tf.TensorSpec([None, 3], name="offset")
    session = convert(function, [{"b": b, "a": a}, ROWS, [d, e], named, 3.0, ROWS])
    inputs = {"a": a, "b": b, "X": c, "parts_0": d, "parts_1": e, "offset": f, "unused": f}
    total = b + c * 3 + d - e + f
    expected = {"output_0": total, "X_1": c, "mul": -total, "low": a, "high": np.int32(1)}
    assert [port.name for port in session.get_outputs()] == list(expected)
    assert_same_outputs(session.run(None, inputs), list(expected.values()))


def test_frozen_variables_are_read_in_loops_and_branches():
    table = tf.Variable(floats(4, 3))
    others = [tf.Variable(x) for x in (True, "text", tf.constant([1.5], tf.bfloat16), floats(0, 2))]

    def function(ids):
        total = tf.zeros(3)
        for i in ids:
            total += tf.gather(table, i) if i > 1 else table[0]
        return total, *(tf.identity(x) for x in others)

    ids = integers(5, low=0, high=4)
    total, *values = convert(function, tf.TensorSpec([None], tf.int32)).run(None, {"ids": ids})
    assert_same_outputs([total], [function(ids)[0]])
    assert [x.tolist() for x in values] == [True, "text", [1.5], []]


def test_updated_variables_live_in_the_session():
    model, x = Affine(), floats(2, 3)
    model.calls.assign(5)
    session = convert(model.counted)
    for calls in (6, 7):
        assert_gives(session, {"x": x}, {"calls": np.int32(calls), "y": model(x)})
    assert sorted(session.get_variables()) == ["calls", "weights"]
    assert model.calls.numpy() == 5

    frozen = convert(model.counted, freeze=True)
    assert [frozen.run(["calls"], {"x": x})[0] for _ in range(2)] == [5, 5]


def test_variables_that_are_not_frozen_can_be_set():
    model = Affine()
    session = convert(model, freeze=False)
    session.set_variables({"weights": np.zeros((3, 200), np.float32)})
    assert_gives(session, {"x": floats(1, 3)}, {"output_0": model.bias[None]})


def test_a_function_without_results_runs_its_updates_and_asserts():
    first, second = tf.Variable(1.0), tf.Variable(2.0)

    def step(amount):
        tf.debugging.assert_positive(amount, "not upwards")
        first.assign_add(amount)
        second.assign(second * first)

    session = convert(step, [np.float32(0)])
    session.run(None, {"amount": np.float32(2)})
    with pytest.raises(braze.InvalidError, match="not upwards"):
        session.run(None, {"amount": np.float32(-1)})
    assert session.get_variables() == {"Variable": 3, "Variable_1": 6}


def two_headed(as_dict):
    a, b = keras.Input((3,), name="left"), keras.Input((3,), name="right")
    hidden = keras.layers.BatchNormalization()(keras.layers.Dense(4)(a - b))
    outputs = [keras.layers.Dropout(0.5)(hidden), keras.layers.Dense(1)(a)]
    if as_dict:
        return keras.Model({"left": a, "right": b}, {"hidden": outputs[0], "score": outputs[1]})
    return keras.Model([b, a], outputs)


def test_keras_models_run_in_inference_mode():
    a, b = floats(2, 5, 3)
    model = two_headed(as_dict=True)
    assert_gives(convert(model), {"left": a, "right": b}, model({"left": a, "right": b}))
    model = two_headed(as_dict=False)
    expected = dict(zip(["output_0", "output_1"], model([b, a]), strict=True))
    for signature in (None, [b, a], [[ROWS, ROWS]]):
        assert_gives(convert(model, signature), {"right": b, "left": a}, expected)
    model = keras.Sequential([keras.Input((3,), name="rows"), keras.layers.Dense(2)])
    assert_gives(convert(model), {"rows": a}, {"output_0": model(a)})


def test_a_keras_subclass_needs_a_signature():
    class Doubler(keras.Model):
        def call(self, x, training=True):
            return x * (3 if training else 2)

    with pytest.raises(braze.InvalidError, match="pass input_signature"):
        convert(Doubler())
    x = floats(2, 3)
    assert_gives(convert(Doubler(), ROWS), {"input_0": x}, {"output_0": 2 * x})


def test_saved_models(tmp_path):
    model, x = Affine(), floats(2, 3)
    signatures = {"serving_default": model.__call__, "count": model.counted}
    tf.saved_model.save(model, tmp_path, signatures)
    loaded = tf.saved_model.load(tmp_path)
    for source in (tmp_path, str(tmp_path / "saved_model.pb"), loaded, loaded.__call__):
        assert_gives(convert(source), {"x": x}, {"output_0": model(x)})
    for source in (tmp_path, loaded):
        session = convert(source, signature="count")
        assert [session.run(["calls"], {"x": x})[0] for _ in range(2)] == [1, 2]
    with pytest.raises(braze.InvalidError, match="one of 'count', 'serving_default'"):
        convert(tmp_path, signature="predict")


def test_a_keras_export(tmp_path):
    model, inputs = two_headed(as_dict=True), {"left": floats(2, 3), "right": floats(2, 3)}
    expected = model(inputs)
    model.export(tmp_path, verbose=False)
    assert_gives(convert(tmp_path), inputs, expected)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_saved_model_of_version_1(tmp_path, use_resource):
    v1, weights, rows = tf.compat.v1, floats(3, 2), floats(4, 3)
    with tf.Graph().as_default(), v1.Session() as session:
        x = tf.abs(v1.placeholder(tf.float32, [None, 3]))
        y = tf.matmul(x, v1.Variable(weights, use_resource=use_resource), name="in")
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"in": x}, {"y:0": y})
    assert_gives(convert(tmp_path / "model"), {"in": rows}, {"y_0": rows @ weights})


def test_an_export_has_the_same_inputs_and_outputs(tmp_path):
    model, x, path = Affine(), floats(2, 3), tmp_path / "model.pb"
    with pytest.raises(braze.InvalidError, match="freeze=True"):
        braze.export_tensorflow(model.counted, path)
    assert not path.exists()
    braze.export_tensorflow(model.counted, path, freeze=True)
    session = braze.Session(path, "interpret")
    assert_gives(session, {"x": x}, {"calls": np.int32(0), "y": model(x)})


def test_a_training_step_is_exported_with_its_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, x = Affine(), floats(2, 3)
    braze.export_tensorflow(model.counted, "step.pb", variables="step.npz")
    np.save("x.npy", x)
    files = ["--input", "x=x.npy", "--variables", "step.npz"]
    assert "dot" in braze_command("bench", "step.pb", *files, "--profile", "--seconds", 0.01).stdout
    assert "dot" in braze_command("explain", "step.pb").stdout
    braze.compile("step.pb", "step.brz")
    session = braze.Session("step.brz", fallback=False)
    session.restore_variables("step.npz")
    for calls in (1, 2):
        assert_gives(session, {"x": x}, {"calls": np.int32(calls), "y": model(x)}, "jit")


def test_a_pickled_session_cannot_write_back():
    model = Affine()
    session = pickle.loads(pickle.dumps(convert(model.counted)))
    assert session.run(["calls"], {"x": floats(1, 3)}) == [1]
    with pytest.raises(braze.InvalidError, match="get_variables"):
        session.write_back()


def preprocessing():
    words, number = (
        keras.Input((1,), dtype="string", name="words"),
        keras.Input((1,), dtype="int64", name="number"),
    )
    vectorizer = keras.layers.TextVectorization(output_sequence_length=4, ngrams=2)
    vectorizer.adapt(["The cat sat.", "A dog, and the cat!"])
    outputs = [
        keras.layers.StringLookup(vocabulary=["cat", "dog"], num_oov_indices=3)(words),
        keras.layers.IntegerLookup(vocabulary=[7, 11], output_mode="one_hot")(number),
        keras.layers.Hashing(17)(words),
        vectorizer(words),
    ]
    return keras.Model([words, number], outputs)


def test_the_layers_that_prepare_texts_bring_their_tables(tmp_path):
    model = preprocessing()
    inputs = {
        "words": np.array([["cat"], ["the DOG sat"], [""]], object),
        "number": np.int64([[11], [0], [7]]),
    }
    expected = model([tf.constant(each) for each in inputs.values()])
    model.export(tmp_path / "saved", verbose=False)
    braze.export_tensorflow(tmp_path / "saved", tmp_path / "graph.pb")
    sessions = [
        convert(each)
        for each in (model, tmp_path / "saved", tf.saved_model.load(tmp_path / "saved"))
    ]
    for session in (*sessions, braze.Session(tmp_path / "graph.pb", fallback=False)):
        assert_same_outputs(session.run(None, inputs), expected)


def test_what_cannot_be_converted_is_named(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="not int"):
        convert(3)
    with pytest.raises(braze.InvalidError, match="no folder with a SavedModel"):
        convert(tmp_path)
    with pytest.raises(braze.InvalidError, match="pass input_signature"):
        convert(tf.function(lambda x: x))
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(ModuleNotFoundError, match="pip install tensorflow"):
        convert(tmp_path)
