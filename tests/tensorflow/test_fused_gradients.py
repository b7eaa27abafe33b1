"""The gradients that TensorFlow derives for Keras's attention and norms, and their kernels."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from reference import floats

import braze

layers = keras.layers


def checked_kernels(layer, call, shape, feeds, folder):
    """The kernels that give the layer's gradients, which must be TensorFlow's for each feed."""
    call(tf.constant(feeds[0]))

    @tf.function(input_signature=[tf.TensorSpec(shape)])
    def gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.sin(call(x)))
        return [loss, *tape.gradient(loss, [x, *layer.trainable_weights])]

    # Dropout's state starts out the same in both, and each then steps its own.
    session = braze.from_tensorflow(gradients, freeze=False, fallback=False, dump_dir=folder)
    for x in feeds:
        for ours, theirs in zip(session.run(None, {"x": x}), gradients(x), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-4)
    return [file.stem.split("_", 1)[1] for file in sorted(folder.glob("**/*-k*_*.kir"))]


@pytest.mark.parametrize("shape", [(3, 21, 16), (None, None, 16)], ids=["fixed", "symbolic"])
@pytest.mark.parametrize("dropout", [0, 0.25])
@pytest.mark.parametrize("mask", ["none", "causal", "padding"])
def test_attention_has_one_kernel_for_its_gradients(mask, dropout, shape, tmp_path):
    layer = layers.MultiHeadAttention(4, 8, dropout=dropout, seed=1)

    def call(x):
        is_word = x[..., 0] > -0.5
        padding = is_word[:, None] & is_word[..., None] if mask == "padding" else None
        return layer(x, x, attention_mask=padding, use_causal_mask=mask == "causal", training=True)

    feeds = [floats(3, 21, 16)] + ([] if shape[0] else [floats(1, 70, 16), floats(2, 1, 16)])
    assert "attention_gradient" in checked_kernels(layer, call, shape, feeds, tmp_path)


@pytest.mark.parametrize("shape", [(3, 21, 16), (None, None, 16)], ids=["fixed", "symbolic"])
@pytest.mark.parametrize("kind", ["LayerNormalization", "BatchNormalization", "RMSNormalization"])
def test_the_gradients_of_a_norm_are_fused(kind, shape, tmp_path):
    layer = getattr(layers, kind)()
    checked_kernels(layer, lambda x: layer(x, training=True), shape, [floats(3, 21, 16)], tmp_path)
    (fused,) = tmp_path.glob("**/*-fuse.bir")
    large = "f32[3, 21, 16]" if shape[0] else "f32[x_0, x_1, 16]"
    kernels = re.findall(r"= fusion\(.*?\) : (.*?) from\((.*?)\)", fused.read_text())
    backward = [nodes for types, nodes in kernels if large in types and "gradient_tape" in nodes]
    # The sums for the scale and the offset, and the gradient of the input.
    assert 1 <= len(backward) <= 3


def test_inputs_share_their_rows_until_a_batch_says_otherwise(tmp_path):
    def model():
        keras.utils.set_random_seed(0)
        x, mask = keras.Input((9, 16)), keras.Input((1, 9), dtype="bool")
        made = keras.Model([x, mask], layers.MultiHeadAttention(8, 4)(x, x, attention_mask=mask))
        made.compile("sgd", "mse")
        return made

    ours, theirs = model(), model()
    braze.compile_keras(ours, fallback=False, dump_dir=tmp_path)
    for rows, masks, is_fused in [(4, 4, True), (3, 3, True), (2, 1, False)]:
        for file in list(tmp_path.glob("**/*.kir")):
            file.unlink()
        batch = (floats(rows, 9, 16), floats(masks, 1, 9) > 0), floats(rows, 9, 16)
        data = tf.data.Dataset.from_tensors(batch)
        losses = [
            each.fit(data, shuffle=False, verbose=0).history["loss"] for each in (ours, theirs)
        ]
        assert losses[0] == pytest.approx(losses[1], rel=1e-4)
        assert any(tmp_path.glob("**/*attention_gradient.kir")) == is_fused
