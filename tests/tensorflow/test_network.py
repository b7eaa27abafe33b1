"""What TensorFlow cannot run or refuses, among the ops of networks."""

import numpy as np
import pytest
import tensorflow as tf
from cases_network import CASES
from gradients import with_gradients
from reference import case, floats, runner, without_defaults

import braze
from onnx_support import EACH_MODE, assert_same_outputs, open_session, run_session
from shell_support import braze_command

ops = tf.raw_ops
COVERS = {"BatchNormWithGlobalNormalization"}


@EACH_MODE
@pytest.mark.parametrize("scales", [False, True])
def test_the_batch_norm_of_old_graphs(mode, scales):
    """TensorFlow no longer builds this op, and names the function that replaces it."""
    inputs = {"x": floats(2, 3, 4, 5), "mean": floats(5), "variance": floats(5, low=0.5, high=2)}
    inputs |= {"offset": floats(5), "scale": floats(5)}
    with tf.Graph().as_default() as graph:
        for name, array in inputs.items():
            tf.compat.v1.placeholder(tf.float32, array.shape, name)
    model = graph.as_graph_def()
    node = model.node.add(name="y", op="BatchNormWithGlobalNormalization", input=inputs)
    node.attr["T"].type = tf.float32.as_datatype_enum
    node.attr["variance_epsilon"].f = 0.01
    node.attr["scale_after_normalization"].b = scales
    given = inputs if scales else {**inputs, "scale": None}
    wanted = tf.nn.batch_normalization(**given, variance_epsilon=0.01).numpy()
    session = open_session(model.SerializeToString(), mode, fetches=["y"])
    assert_same_outputs(run_session(session, mode, inputs), [wanted])


@pytest.mark.parametrize("name", ["pools_with_positions", "second_gradients"])
def test_pools_take_the_empty_batches_that_tensorflow_refuses(name):
    example = case(CASES[name].function, *CASES[name].feeds[0])
    whole = example.trace()(*example.feeds[0])
    outputs = runner(example, "jit")(*example.all_feeds()[-1])
    assert_same_outputs(outputs, [y.numpy()[:0] for y in whole])


def suppress(boxes, sigma=0.0, overlap=0.5):
    return tf.image.non_max_suppression_with_scores(boxes, boxes[:, 0], 2, overlap, 0.0, sigma)


def unfit_gradient(x, sizes):
    return ops.Conv2DBackpropInput(
        input_sizes=sizes, filter=x, out_backprop=x, strides=[1, 1, 1, 1], padding="SAME"
    )


@EACH_MODE
@pytest.mark.parametrize(
    ("example", "message"),
    [
        (case(suppress, floats(3, 4), np.float32(-0.5)), "sigma cannot be negative"),
        (case(lambda x: suppress(x, overlap=1.5), floats(3, 4)), "between 0 and 1"),
        (case(tf.image.resize, floats(1, 3, 3, 1), np.int32([0, 2])), "positive height and width"),
        (case(unfit_gradient, floats(2, 2, 2, 2), np.int32([2, 5, 2, 2]), empty=False), "shape"),
    ],
)
def test_bad_input_is_named(mode, example, message):
    with pytest.raises(braze.BrazeError, match=message):
        runner(example, mode)(*example.all_feeds()[0])


def test_a_dilated_convolution_works_on_no_padded_blocks(tmp_path):
    def function(x, w):
        return tf.nn.convolution(x, w, padding="SAME", dilations=18)

    traced = case(with_gradients(function), floats(1, 4, 4, 2), floats(3, 3, 2, 2)).trace()
    (tmp_path / "graph.pb").write_bytes(without_defaults(traced.graph))
    text = braze_command("opt", tmp_path / "graph.pb").stdout
    assert "dilations = [18, 18]" in text
    assert "324" not in text
