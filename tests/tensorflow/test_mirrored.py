"""MirroredStrategy. TensorFlow fixes its devices at its start, so each case has a process."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.distribute.values import PerReplica
from test_fit import assert_same_histories, history_of, on_braze

import braze
from bench.models import training
from bench.models.training import batches
from shell_support import ROOT, with_gpus

COVERS = {"CollectiveGatherV2", "CollectiveReduceV2"}
CPUS, GPUS = ["CPU:0", "CPU:1"], ["GPU:0", "GPU:1"]


def in_a_process(case, *arguments, env=os.environ):
    folders = [Path(braze.__file__).parents[1], ROOT, ROOT / "tests" / "python"]
    done = subprocess.run(
        [sys.executable, __file__],
        input=pickle.dumps((case.__name__, arguments)),
        stdout=subprocess.PIPE,
        env={**env, "PYTHONPATH": os.pathsep.join(map(str, folders))},
        check=True,
        timeout=900,
    )
    return pickle.loads(done.stdout)


def detector_history(devices, uses_braze):
    with tf.distribute.MirroredStrategy(devices).scope():
        model = training.model("detector.yolo", size=32, width=1)
    history = history_of(on_braze(model) if uses_braze else model, batches.boxes(9, 32), 6)
    return history, uses_braze and model.train_function.session.report()


def test_a_detector_trains_on_two_gpus_with_a_last_batch_of_one_row():
    ours, report = in_a_process(detector_history, GPUS, True, env=with_gpus("80,90"))
    theirs, _ = in_a_process(detector_history, CPUS, False)
    assert_same_histories(ours, theirs, rtol=1e-2)
    assert {each["reason"] for each in report["clusters"]} <= {None, "opaque op"}
    convolving = {each["device"] for each in report["clusters"] if "conv" in each["ops"]}
    assert convolving == {"cuda:0", "cuda:1"}


def a_table():
    strategy = tf.distribute.MirroredStrategy(CPUS)
    ids = np.arange(14, dtype=np.int32).reshape(7, 2) % 9
    seen = []
    for prepare in (on_braze, lambda model: model):
        keras.utils.set_random_seed(0)
        with strategy.scope():
            hidden = [keras.layers.Embedding(9, 4), keras.layers.Flatten(), keras.layers.Dense(8)]
            model = keras.Sequential([keras.Input((2,), dtype="int32"), *hidden])
            model.compile("sgd", "mse")
        y = np.sin(np.arange(56, dtype=np.float32)).reshape(7, 8)
        history = prepare(model).fit(ids, y, 4, epochs=2, shuffle=False, verbose=0).history
        seen.append([history["loss"], model.predict(ids[:5], 4, verbose=0), *model.get_weights()])
    return seen


def test_sparse_gradients():
    for ours, theirs in zip(*in_a_process(a_table), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def own_step_on_a_table(devices, uses_braze):
    """The replicas get as many rows, then different numbers, and then one gets none."""
    strategy = tf.distribute.MirroredStrategy(devices)
    with strategy.scope():
        table = tf.Variable(np.sin(np.arange(36, dtype=np.float32)).reshape(9, 4), name="table")
        optimizer = keras.optimizers.SGD(0.1)
        optimizer.build([table])

    def of_replica(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(table, ids) ** 2)
        optimizer.apply_gradients([(tape.gradient(loss, table), table)])
        return loss

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)] * 2)
    def step(a, b):
        return strategy.reduce("SUM", strategy.run(of_replica, [PerReplica([a, b])]), None)

    library = step.get_concrete_function().graph.as_graph_def().library
    ops = {node.op for function in library.function for node in function.node_def}
    feeds = [([1, 2], [2, 8]), ([0, 0, 3], [5]), ([4], [])]
    feeds = [{"a": np.int32(a), "b": np.int32(b)} for a, b in feeds]
    if uses_braze:
        session = braze.from_tensorflow(step, fallback=False)
        losses = [session.run(None, feed)[0] for feed in feeds]
        session.write_back()
    else:
        losses = [step(**feed).numpy() for feed in feeds]
    return ops, losses, [each.numpy() for each in table.values]


def test_sparse_gradients_in_a_step_of_ones_own():
    ops, *ours = in_a_process(own_step_on_a_table, CPUS, True)
    _, *theirs = in_a_process(own_step_on_a_table, CPUS, False)
    assert "CollectiveGatherV2" in ops
    for mine, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, wanted, rtol=1e-5)


def sums_in_branches():
    """Each replica has two Ifs that are ready at once, and its own predicate."""
    spec = tf.TensorSpec([None])

    def summed(x, goes, key):
        def together():
            doubled = tf.raw_ops.CollectiveReduceV2(
                input=2 * x,
                group_size=2,
                group_key=1,
                instance_key=key,
                ordering_token=[],
                merge_op="Add",
                final_op="Id",
            )
            return doubled + x

        def nested():
            return tf.cond(x[0] < 99, together, lambda: x)

        return tf.cond(goes, together if key == 1 else nested, lambda: -x)

    @tf.function(input_signature=[spec, spec])
    def step(a, b):
        return [summed(x * key, x[0] > 0, key) for x in (a, b) for key in (1, 2)]

    session = braze.from_tensorflow(step, fallback=False)
    found = [session.run(None, {"a": [a], "b": [b]}) for a, b in [(1.0, 10.0), (-1.0, -10.0)]]
    with pytest.raises(braze.InvalidError, match="the replicas take different branches"):
        session.run(None, {"a": [1.0], "b": [-1.0]})
    return np.squeeze(found).tolist()


def test_replicas_meet_in_a_branch_that_all_take():
    assert in_a_process(sums_in_branches) == [[23, 46, 32, 64], [1, 2, 10, 20]]


def scaled_losses():
    """Its optimizer has one If around the updates of all replicas."""
    strategy = tf.distribute.MirroredStrategy(CPUS)
    x = np.sin(np.arange(28, dtype=np.float32)).reshape(7, 4)
    seen = []
    for prepare in (on_braze, lambda model: model):
        keras.utils.set_random_seed(0)
        with strategy.scope():
            model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
            model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)), "mse")
        history = prepare(model).fit(x, x, 4, epochs=2, shuffle=False, verbose=0).history
        seen.append([history["loss"], *model.get_weights()])
    return seen


def test_all_replicas_in_one_branch():
    for ours, theirs in zip(*in_a_process(scaled_losses), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def sums_and_gathers():
    strategy = tf.distribute.MirroredStrategy([*CPUS, "CPU:2"])

    def of_replica(x):
        context = tf.distribute.get_replica_context()
        mine = x * tf.cast(context.replica_id_in_sync_group + 1, x.dtype)
        mean = context.all_reduce("MEAN", mine)
        return context.all_reduce("SUM", mine * mean), context.all_gather(mine, 0)

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def step(x):
        return tf.nest.flatten(strategy.experimental_local_results(strategy.run(of_replica, [x])))

    assert {op.type for op in step.get_concrete_function().graph.get_operations()} >= COVERS
    x = np.float32([[1, 2], [3, 4]])
    return x, braze.from_tensorflow(step, fallback=False).run(None, {"x": x})


def test_each_replica_gets_the_sums_and_the_parts():
    x, results = in_a_process(sums_and_gathers)
    np.testing.assert_array_equal(results[::2], [12 * x * x] * 3)
    np.testing.assert_array_equal(results[1::2], [np.concatenate([x, 2 * x, 3 * x])] * 3)


if __name__ == "__main__":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 3)
    name, given = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](*given), sys.stdout.buffer)
