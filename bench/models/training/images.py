"""Convolutional networks, in one to three dimensions."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from bench.models.training.batches import CLASSES, NO_LABEL


def convolved(x: Any, width: int, window: int = 3, activation: Any = "relu", **more: int) -> Any:
    layer = getattr(layers, f"Conv{len(x.shape) - 2}D")
    x = layers.BatchNormalization()(layer(width, window, padding="same", use_bias=False, **more)(x))
    return layers.Activation(activation)(x)


def _residual(x: Any, width: int, strides: int = 1) -> Any:
    y = convolved(convolved(x, width, strides=strides), width, activation=None)
    if strides > 1:
        x = convolved(x, width, 1, None, strides=strides)
    return layers.ReLU()(x + y)


def _stages(x: Any, width: int, count: int) -> list[Any]:
    """Those of a ResNet-18."""
    x = layers.MaxPooling2D(3, 2, "same")(convolved(x, width, 7, strides=2))
    stages = []
    for stage in range(count):
        x = _residual(_residual(x, width << stage, 2 if stage > 0 else 1), width << stage)
        stages.append(x)
    return stages


def _u_net(x: Any, width: int, depth: int, outputs: int) -> Any:
    rank = len(x.shape) - 2
    skips = []
    for level in range(depth):
        skips.append(convolved(convolved(x, width << level), width << level))
        x = getattr(layers, f"MaxPooling{rank}D")(2)(skips[-1])
    x = convolved(convolved(x, width << depth), width << depth)
    for level in reversed(range(depth)):
        x = getattr(layers, f"Conv{rank}DTranspose")(width << level, 2, 2)(x)
        x = convolved(layers.Concatenate()([x, skips[level]]), width << level)
        x = convolved(x, width << level)
    return getattr(layers, f"Conv{rank}D")(outputs, 1)(x)


def resnet(size: int = 64, width: int = 64) -> Any:
    x = keras.Input((size, size, 3))
    logits = layers.Dense(CLASSES)(layers.GlobalAveragePooling2D()(_stages(x, width, 4)[-1]))
    model = keras.Model(x, logits)
    model.compile(
        keras.optimizers.SGD(0.001, momentum=0.9),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    return model


def _mean_of_labelled(labels: Any, values: Any) -> Any:
    kept = tf.boolean_mask(values, labels != NO_LABEL)
    return tf.math.divide_no_nan(tf.reduce_sum(kept), tf.cast(tf.size(kept), kept.dtype))


def masked_loss(labels: Any, logits: Any) -> Any:
    known = tf.maximum(tf.cast(labels, tf.int32), 0)
    return _mean_of_labelled(labels, tf.nn.sparse_softmax_cross_entropy_with_logits(known, logits))


def masked_accuracy(labels: Any, logits: Any) -> Any:
    hits = tf.cast(labels, tf.int64) == tf.argmax(logits, -1)
    return _mean_of_labelled(labels, tf.cast(hits, logits.dtype))


def u_net_1d(size: int = 1024, width: int = 32) -> Any:
    x = keras.Input((size, 8))
    model = keras.Model(x, _u_net(x, width, 3, CLASSES))
    model.compile("adam", masked_loss, metrics=[masked_accuracy])
    return model


def dice_loss(masks: Any, logits: Any) -> Any:
    def of_one(pair: Any) -> Any:
        mask, chance = pair[0], tf.sigmoid(pair[1])
        return 1 - (2 * tf.reduce_sum(mask * chance) + 1) / (tf.reduce_sum(mask + chance) + 1)

    return tf.map_fn(of_one, (masks, logits), fn_output_signature=logits.dtype)


def u_net_3d(size: int = 32, width: int = 16) -> Any:
    x = keras.Input((size, size, size, 1))
    model = keras.Model(x, _u_net(x, width, 2, 1))
    model.compile("adam", dice_loss)
    return model


def deeplab(size: int = 128, width: int = 64) -> Any:
    """DeepLabv3+, on three stages of a ResNet-18."""
    x = keras.Input((size, size, 3))
    fine, _, coarse = _stages(x, width, 3)
    pooled = convolved(layers.GlobalAveragePooling2D(keepdims=True)(coarse), 4 * width, 1)
    branches = [
        layers.UpSampling2D(size // 16, interpolation="bilinear")(pooled),
        convolved(coarse, 4 * width, 1),
        *(convolved(coarse, 4 * width, dilation_rate=rate) for rate in (6, 12, 18)),
    ]
    y = convolved(layers.Concatenate()(branches), 4 * width, 1)
    y = layers.UpSampling2D(4, interpolation="bilinear")(y)
    y = layers.Concatenate()([y, convolved(fine, width * 3 // 4, 1)])
    y = layers.Conv2D(CLASSES, 1)(convolved(convolved(y, 4 * width), 4 * width))
    model = keras.Model(x, layers.UpSampling2D(4, interpolation="bilinear")(y))
    model.compile(
        "adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"]
    )
    return model
