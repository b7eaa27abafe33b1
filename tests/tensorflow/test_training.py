"""Variables, the updates of optimizers, and whole training runs."""

import inspect
import pickle
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import new_graph, reference_session, v1
from reference import floats, ops_in, without_defaults

import braze
from onnx_support import EACH_MODE, assert_same_outputs, open_session
from shell_support import with_gpus

raw = tf.raw_ops


def fresh(resource, positive=False):
    start = floats(5, 3, low=0.5, high=2) if positive else floats(5, 3)
    return v1.Variable(start, use_resource=resource)


def updates(g, rows, resource):
    """One op of each kind, each on variables of its own."""
    some = tf.gather(g, rows)
    pairs = tf.stack([rows, rows % 3], 1)

    def new(count=1):
        made = [fresh(resource, positive=i > 0) for i in range(count)]
        return [each.handle if resource else each for each in made]

    def call(name, *inputs, **attributes):
        op = getattr(raw, ("Resource" if resource else "") + name)
        return op(**dict(zip(inspect.signature(op).parameters, inputs, strict=False)), **attributes)

    adam = (0.8, 0.9, 0.01, 0.9, 0.99, 1e-3, g)
    ops = [
        call("ApplyGradientDescent", *new(), 0.1, g),
        call("ApplyMomentum", *new(2), 0.1, g, 0.9),
        call("ApplyMomentum", *new(2), 0.1, g, 0.9, use_nesterov=True),
        call("ApplyAdam", *new(3), *adam),
        call("ApplyAdam", *new(3), *adam, use_nesterov=True),
        call("ApplyAdagrad", *new(2), 0.1, g),
        call("ApplyRMSProp", *new(3), 0.1, 0.9, 0.5, 1e-3, g),
        *(call(f"Scatter{how}", *new(), rows, some) for how in ("Add", "Sub", "Update")),
        *(getattr(fresh(resource), how)(g) for how in ("assign", "assign_add", "assign_sub")),
    ]
    if not resource:
        old = raw.Variable(shape=[5, 3], dtype=tf.float32)
        tf.compat.v1.add_to_collection("starts", raw.Assign(ref=old, value=floats(5, 3)))
        side = raw.RefSwitch(data=raw.RefIdentity(input=old), pred=g[0, 0] > 0)
        merged = raw.RefMerge(inputs=list(side))[0]
        return [*ops, raw.AssignAdd(ref=merged, value=g), raw.IsVariableInitialized(ref=old)]
    w = fresh(True)
    return [
        *ops,
        call("ApplyKerasMomentum", *new(2), 0.1, g, 0.9),
        call("ApplyKerasMomentum", *new(2), 0.1, g, 0.9, use_nesterov=True),
        call("ApplyAdamWithAmsgrad", *new(4), *adam),
        call("ApplyAdagradV2", *new(2), 0.1, 1e-3, g),
        call("SparseApplyAdagrad", *new(2), 0.1, some, rows),
        call("SparseApplyMomentum", *new(2), 0.1, some, rows, 0.9),
        call("SparseApplyKerasMomentum", *new(2), 0.1, some, rows, 0.9),
        *(call(f"Scatter{how}", *new(), rows, some) for how in ("Mul", "Div", "Min", "Max")),
        call("ScatterAdd", *new(), rows, 2.0),
        *(
            call(f"ScatterNd{how}", *new(), pairs, some[:, 0])
            for how in ("Add", "Sub", "Update", "Min", "Max")
        ),
        fresh(True)[1:4:2].assign(g[:2]),
        *(w.sparse_read(rows), w.gather_nd(pairs), raw.VariableShape(input=w.handle)),
        *(w.is_initialized(), raw.DisableCopyOnRead(resource=w.handle)),
    ]


def updates_in_control_flow(g, rows, resource):
    total, flips = fresh(resource), fresh(resource)

    def trip(i):
        added = tf.cond(i % 2 > 0, lambda: total.assign_add(g), lambda: flips.assign(-flips))
        with tf.control_dependencies([added]):
            return i + 1

    return [tf.while_loop(lambda i: i < tf.size(rows), trip, [0], parallel_iterations=1)]


def reference_in_a_loop(g, rows, resource):
    """The variable itself is carried from trip to trip, and out of the loop."""

    def trip(i, total):
        added = raw.AssignAdd(ref=total, value=g)
        with tf.control_dependencies([added]):
            return i + 1, added

    start = [0, fresh(resource)._ref()]
    count, total = v1.while_loop(lambda i, _: i < tf.size(rows), trip, start, parallel_iterations=1)
    return [count, raw.AssignSub(ref=total, value=g * g)]


def update_graph(program, resource, frames):
    with new_graph(frames) as graph:
        g, rows = v1.placeholder(tf.float32, [5, 3], "g"), v1.placeholder(tf.int32, [None], "rows")
        fetches = [each.name for each in tf.nest.flatten(program(g, rows, resource))]
        tf.group(v1.global_variables_initializer(), *v1.get_collection("starts"), name="start")
        return graph, fetches, [each.value().name for each in v1.global_variables()]


UPDATES = {
    "resources": update_graph(updates, resource=True, frames=False),
    "references": update_graph(updates, resource=False, frames=True),
    "in_functions": update_graph(updates_in_control_flow, resource=True, frames=False),
    "in_frames": update_graph(updates_in_control_flow, resource=True, frames=True),
    "carried_reference": update_graph(reference_in_a_loop, resource=False, frames=True),
}
COVERS = set().union(*(ops_in(graph.as_graph_def()) for graph, _, _ in UPDATES.values()))


@EACH_MODE
@pytest.mark.parametrize("name", UPDATES)
def test_updates(name, mode):
    graph, fetches, reads = UPDATES[name]
    session = open_session(without_defaults(graph), mode, fetches=fetches)
    with reference_session(graph) as reference:
        for engine in (session, reference):
            engine.run(["start"], {})
        for rows in ([4, 0, 2], [], [1, 3]):
            feed = {"g:0": floats(5, 3), "rows:0": np.array(rows, np.int32)}
            for names in (fetches, reads):
                assert_same_outputs(session.run(names, feed), reference.run(names, feed))


def network(images, labels, weights):
    """The sum of the losses."""
    x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, weights[0], 1, "SAME"), weights[1]))
    x = tf.nn.max_pool2d(x, 2, 2, "VALID")
    x = tf.nn.avg_pool2d(tf.nn.relu(tf.nn.conv2d(x, weights[2], 1, "VALID")), 2, 2, "SAME")
    logits = tf.matmul(tf.reshape(x, [-1, 8]), weights[3])
    return tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def training_graph(devices, home):
    with new_graph() as graph:
        images = v1.placeholder(tf.float32, [None, 8, 8, 1], "images")
        labels = v1.placeholder(tf.int32, [None], "labels")
        with tf.device(home):
            shapes = [(3, 3, 1, 4), (4,), (3, 3, 4, 8), (8, 3)]
            weights = [v1.Variable(floats(*each) * 0.3, use_resource=True) for each in shapes]
        rows = tf.shape(images)[0]
        losses = []
        for tower, device in enumerate(devices):
            part = slice(rows * tower // len(devices), rows * (tower + 1) // len(devices))
            with tf.device(device):
                losses.append(network(images[part], labels[part], weights))
        with tf.device(home):
            loss = tf.divide(tf.add_n(losses), tf.cast(rows, tf.float32), "loss")
        v1.train.AdamOptimizer(0.02).minimize(loss, colocate_gradients_with_ops=True, name="train")
        v1.global_variables_initializer()
    return graph


def batches():
    """50 of them, over 33 examples in eights: each fifth has one row."""
    labels = np.arange(33, dtype=np.int32) % 3
    images = floats(3, 8, 8, 1)[labels] + floats(33, 8, 8, 1) * 0.5
    epoch = [
        {"images:0": images[i : i + 8], "labels:0": labels[i : i + 8]} for i in range(0, 33, 8)
    ]
    return epoch * 10


def train(session, feeds):
    session.run(["init"], {})
    return [float(session.run(["loss:0", "train"], feed)[0]) for feed in feeds]


def assert_follows_tensorflow(losses, graph, feeds):
    with reference_session(graph) as reference:
        wanted = train(reference, feeds)
    print(f"largest difference in a loss: {np.abs(np.subtract(losses, wanted)).max():.1e}")
    assert np.mean(wanted[-5:]) < np.mean(wanted[:5]) / 4
    np.testing.assert_allclose(losses, wanted, rtol=1e-3, atol=1e-5)


@EACH_MODE
def test_a_network_trains_on_the_cpu(mode):
    graph, feeds = training_graph([""], ""), batches()
    session = open_session(without_defaults(graph), mode, fetches=["loss:0", "train"])
    assert_follows_tensorflow(train(session, feeds), graph, feeds)
    ran = {cluster["ran"] for cluster in session.report()["clusters"]}
    assert ran == {"compiled" if mode == "jit" else "interpreted"}


# TensorFlow stays out of this process, as it would look for a real driver.
TRAIN_ON_GPUS = """
import pickle, sys, warnings, braze
warnings.simplefilter("error")
model, feeds = pickle.load(sys.stdin.buffer)
session = braze.Session(model, fallback=False, fetches=["loss", "train"])
session.run(["init"], {})
losses = [float(session.run(None, feed)[0]) for feed in feeds]
pickle.dump((losses, session.report()), sys.stdout.buffer)
"""


@pytest.mark.parametrize("home", ["/cpu:0", "/gpu:0"])
def test_a_network_trains_as_two_towers(home):
    graph, feeds = training_graph(["/gpu:0", "/gpu:1"], home), batches()
    done = subprocess.run(
        [sys.executable, "-c", TRAIN_ON_GPUS],
        input=pickle.dumps((without_defaults(graph), feeds)),
        stdout=subprocess.PIPE,
        env=with_gpus("80,90"),
        check=True,
    )
    losses, report = pickle.loads(done.stdout)
    assert_follows_tensorflow(losses, graph, feeds)
    assert {cluster["ran"] for cluster in report["clusters"]} == {"compiled"}
    convolving = {each["device"] for each in report["clusters"] if "conv" in each["ops"]}
    assert convolving == {"cuda:0", "cuda:1"}
    assert report["compilations"] == 2


@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
def test_the_gradient_of_a_recurrence_keeps_its_weights_once(cell):
    """Those of each trip would take 300 MB."""
    layer = getattr(keras.layers, cell)(256, return_sequences=True)
    x = floats(2, 300, 8)
    layer.build(x.shape)

    @tf.function(input_signature=[tf.TensorSpec([None, None, 8], name="x")])
    def gradients(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(layer(x) ** 2)
        return tape.gradient(loss, layer.trainable_weights)

    session = braze.from_tensorflow(gradients, freeze=False, fallback=False, memory_limit=60 << 20)
    for given in (x, x[:1, :3]):
        assert_same_outputs(session.run(None, {"x": given}), gradients(given), 1e-3, 1e-7)
