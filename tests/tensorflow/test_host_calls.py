"""Ops that Braze lacks run in TensorFlow, between the compiled parts."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tensorflow as tf
from reference import floats, texts

import braze
from onnx_support import EACH_MODE, assert_same_outputs

MATRIX = tf.TensorSpec([None, 3], name="x")


def hosted(function, ops, signature=(MATRIX,), **options):
    with pytest.warns(braze.BrazeWarning) as caught:
        session = braze.from_tensorflow(function, list(signature), **options)
    (warning,) = (each for each in caught if each.category is braze.BrazeWarning)
    assert warning.filename == __file__
    assert [line.split(":")[0].strip() for line in str(warning.message).splitlines()[1:]] == ops
    return session


def factored(x):
    gram = tf.matmul(x, x, transpose_a=True) + tf.eye(3)
    values, vectors = tf.linalg.eigh(gram)
    return tf.tanh(values) * 2, tf.abs(vectors)


def in_a_loop(x):
    total = tf.zeros([3, 3])
    for i in tf.range(tf.shape(x)[0]):
        values, vectors = factored(x[: i + 1])
        total += values * vectors
    return (total,)


def of_unknown_rank(x):
    y = tf.py_function(lambda x: x[x > 0], [x * 2], tf.float32)
    return y + 1, tf.reduce_sum(y) + x


def with_sizes_of_its_own(x):
    kept = tf.numpy_function(lambda x: x[x[:, 0] > 0], [x], tf.float32)
    kept.set_shape([None, 3])
    return tf.exp(kept), tf.shape(kept)


def of_complex_numbers(x):
    return (tf.math.real(tf.math.acosh(tf.complex(x, x + 1)) * 2) + 1,)


def with_ranks_that_differ(x):
    return (tf.reduce_sum(tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: x[:, 0])) + x,)


PROGRAMS = {
    factored: ["SelfAdjointEigV2"],
    in_a_loop: ["SelfAdjointEigV2"],
    of_unknown_rank: ["AddV2", "EagerPyFunc", "Rank", "Sum"],
    with_sizes_of_its_own: ["PyFunc"],
    of_complex_numbers: ["Acosh", "Mul", "Real"],
    with_ranks_that_differ: ["Rank", "StatelessIf", "Sum"],
}


@EACH_MODE
@pytest.mark.parametrize("program", PROGRAMS)
def test_one_missing_op_blocks_nothing(program, mode):
    function = tf.function(program, input_signature=[MATRIX])
    session = hosted(function, PROGRAMS[program], mode=mode)
    for x in (floats(4, 3), -np.abs(floats(1, 3)), floats(0, 3)):
        assert_same_outputs(session.run(None, {"x": x}), function(x))
    reasons = {each["reason"] for each in session.report()["clusters"]}
    assert mode == "interpret" or reasons == {None, "runs in TensorFlow"}
    with pytest.raises(braze.UnsupportedError):
        braze.from_tensorflow(function, fallback=False)


@pytest.mark.parametrize("shape", [[3, 3], None])
def test_with_fallback_off_all_missing_ops_are_named_at_once(shape):
    def both(x):
        return tf.linalg.cholesky(x) + tf.linalg.sqrtm(x)

    with pytest.raises(braze.UnsupportedError, match=r"(?s)Cholesky.*MatrixSquareRoot.*fallback"):
        braze.from_tensorflow(both, [tf.TensorSpec(shape)], fallback=False)


def test_texts_cross_as_bytes():
    function = tf.function(lambda x: tf.strings.to_hash_bucket(x + "!", 97) * 2)
    session = hosted(function, ["StringToHashBucket"], [tf.TensorSpec([None], tf.string, "x")])
    x = texts("a", "ü", b"\xff\0")
    assert_same_outputs(session.run(None, {"x": x}), [function(tf.constant(x))])


def test_summaries_are_written_in_order(tmp_path):
    writer, step = tf.summary.create_file_writer(str(tmp_path)), tf.Variable(0, dtype=tf.int64)

    def logged(x):
        with writer.as_default(step.assign_add(1)):
            tf.summary.write("total", tf.reduce_sum(x))
        return x * 2

    session = hosted(logged, ["FlushSummaryWriter", "WriteSummary"])
    for value in (1, 2):
        session.run(None, {"x": np.full((1, 3), value, np.float32)})
    writer.flush()
    events = tf.compat.v1.train.summary_iterator(str(next(tmp_path.iterdir())))
    written = [(e.step, tf.make_ndarray(each.tensor)) for e in events for each in e.summary.value]
    assert written == [(1, 3), (2, 6)]


def test_an_iterator_and_a_table_that_changes_stay_tensorflows(tmp_path):
    numbers = iter(tf.data.Dataset.range(10))
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def step():
        key = next(numbers)
        earlier = table.lookup(key - 1)
        earlier.set_shape([])
        table.insert(key, key * 10)
        return earlier + 1

    session = hosted(step, ["IteratorGetNext", "LookupTableFindV2", "LookupTableInsertV2"], [])
    assert [session.run(None, {})[0] for _ in range(3)] == [0, 1, 11]
    assert table.size() == 3
    with pytest.raises(braze.UnsupportedError, match="lives in this process"):
        braze.export_tensorflow(step, tmp_path / "step.pb")


def test_an_op_in_tensorflow_updates_the_sessions_variables():
    def program():
        w, a, b = (tf.Variable(np.full(3, value, np.float32)) for value in (1, 0.1, 0))

        def step(x):
            tf.raw_ops.ResourceApplyFtrl(
                **{"var": w.handle, "accum": a.handle, "linear": b.handle, "grad": x[0] * w},
                **{"lr": 0.1, "l1": 0.0, "l2": 0.0, "lr_power": -0.5},
            )
            tf.debugging.assert_less(x, 9.0)
            return w * 2

        return step

    session, reference, x = hosted(program(), ["ResourceApplyFtrl"]), program(), floats(1, 3)
    for _ in range(3):
        assert_same_outputs(session.run(None, {"x": x}), [reference(x)])
        with pytest.raises(braze.InvalidError):
            session.run(None, {"x": x + 20})


def test_errors_reach_the_caller_and_change_nothing():
    calls = tf.Variable(0, name="calls")

    def fussy(x):
        if len(x) == 2:
            raise ValueError("not two")
        return x[:, : len(x)]

    def step(x):
        calls.assign_add(1)
        y = tf.py_function(fussy, [x], tf.float32)
        y.set_shape([None, 3])
        return y

    session = hosted(step, ["EagerPyFunc"])
    with pytest.raises(tf.errors.OpError, match="not two"):
        session.run(None, {"x": floats(2, 3)})
    with pytest.raises(braze.InvalidError, match=r"f32\[1, 1\], but the graph declares"):
        session.run(None, {"x": floats(1, 3)})
    session.run(None, {"x": floats(3, 3)})
    assert session.get_variables() == {"calls": 1}
    with pytest.raises(braze.UnsupportedError, match="cannot be pickled"):
        pickle.dumps(session)


def test_a_session_that_its_own_function_refers_to_is_freed():
    class Owner:
        def step(self, x):
            return tf.py_function(lambda x: self and x, [x], tf.float32)

    owner = Owner()
    owner.session = hosted(owner.step, ["EagerPyFunc"])
    session = weakref.ref(owner.session)
    del owner
    gc.collect()
    assert session() is None


def test_complex_results_and_variables():
    phase = tf.Variable(1j, dtype=tf.complex64)

    def step(x):
        return tf.complex(x, x) * phase.assign(phase * 1j), tf.complex(x, -x)

    with pytest.warns(braze.BrazeWarning):
        session = braze.from_tensorflow(step, [MATRIX])
    x = floats(2, 3)
    np.testing.assert_allclose(session.run(None, {"x": x}), [-x - 1j * x, x - 1j * x])


SAVE_TABLES = """
import sys, tensorflow as tf
model, tables = tf.Module(), tf.lookup.experimental
model.tables = [
    tables.MutableHashTable(tf.int64, tf.int64, -1),
    tables.DenseHashTable(tf.int64, tf.int64, -1, -8, -9),
]
for table in model.tables:
    table.insert(*tf.constant([[1, 2], [10, 20]], tf.int64))
look_up = tf.function(lambda x: [table.lookup(x) for table in model.tables])
signature = look_up.get_concrete_function(tf.TensorSpec([None], tf.int64))
tf.saved_model.save(model, sys.argv[1], signature)
"""


@pytest.mark.filterwarnings("ignore::braze.BrazeWarning")
def test_saved_tables_that_can_change_bring_their_contents(tmp_path):
    # In this process, a table of the same name would stand in for one that is not restored.
    subprocess.run([sys.executable, "-c", SAVE_TABLES, tmp_path], check=True)
    for load in (str, tf.saved_model.load):
        found = braze.from_tensorflow(load(tmp_path)).run(None, {"x": [1, 2, 3]})
        np.testing.assert_array_equal(found, [[10, 20, -1]] * 2)
