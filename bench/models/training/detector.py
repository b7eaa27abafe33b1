"""A small YOLOv3, whose loss collects a mask image by image in a TensorArray."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from bench.models.training.batches import ANCHORS, CLASSES, STRIDE
from bench.models.training.images import convolved

IGNORED_OVERLAP = 0.5


def _overlaps(boxes: Any, others: Any) -> Any:
    """The intersection over union of each box with each other one, on a new last axis."""
    a, b = boxes[..., None, :], others
    low = tf.maximum(a[..., :2] - a[..., 2:] / 2, b[..., :2] - b[..., 2:] / 2)
    high = tf.minimum(a[..., :2] + a[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2)
    common = tf.reduce_prod(tf.maximum(high - low, 0), -1)
    return common / (tf.reduce_prod(a[..., 2:], -1) + tf.reduce_prod(b[..., 2:], -1) - common)


def detection_loss(truth: Any, raw: Any) -> Any:
    cells, anchors = raw.shape[1], ANCHORS.astype(raw.dtype.as_numpy_dtype)
    grid = tf.cast(tf.stack(tf.meshgrid(tf.range(cells), tf.range(cells)), -1), raw.dtype)[
        :, :, None
    ]
    boxes = tf.concat(
        [(tf.sigmoid(raw[..., :2]) + grid) / cells, tf.exp(raw[..., 2:4]) * anchors], -1
    )
    has_object = truth[..., 4]

    def mask_of(image: Any, masks: Any) -> tuple[Any, Any]:
        true_boxes = tf.boolean_mask(truth[image, ..., :4], has_object[image] > 0)
        best = tf.reduce_max(_overlaps(boxes[image], true_boxes), -1)
        return image + 1, masks.write(image, tf.cast(best < IGNORED_OVERLAP, raw.dtype))

    start = tf.TensorArray(raw.dtype, 0, dynamic_size=True, element_shape=has_object.shape[1:])
    _, masks = tf.while_loop(lambda image, _: image < tf.shape(raw)[0], mask_of, (0, start))
    is_background = (1 - has_object) * masks.stack()

    entropy = tf.nn.sigmoid_cross_entropy_with_logits
    extents = tf.math.log(tf.where(has_object[..., None] > 0, truth[..., 2:4] / anchors, 1))
    classes = tf.one_hot(tf.cast(truth[..., 5], tf.int32), CLASSES, dtype=raw.dtype)
    of_objects = (
        tf.reduce_sum(entropy(truth[..., :2] * cells - grid, raw[..., :2]), -1)
        + tf.reduce_sum(tf.square(extents - raw[..., 2:4]), -1)
        + tf.reduce_sum(entropy(classes, raw[..., 5:]), -1)
    )
    presence = entropy(has_object, raw[..., 4]) * (has_object + is_background)
    return tf.reduce_sum(has_object * of_objects + presence, [1, 2, 3])


def yolo(size: int = 160, width: int = 16) -> Any:
    def leaky(x: Any, channels: int, window: int = 3, **more: int) -> Any:
        return layers.LeakyReLU(0.1)(convolved(x, channels, window, None, **more))

    x = keras.Input((size, size, 3))
    stages = [leaky(x, width)]
    for stage in range(1, 6):
        y = leaky(stages[-1], width << stage, strides=2)
        stages.append(y + leaky(leaky(y, width << (stage - 1), 1), width << stage))
    y = layers.UpSampling2D(2)(leaky(stages[5], 8 * width, 1))
    y = leaky(leaky(layers.Concatenate()([y, stages[4]]), 8 * width, 1), 16 * width)
    y = layers.Conv2D(len(ANCHORS) * (5 + CLASSES), 1)(y)
    cells = size // STRIDE
    model = keras.Model(x, layers.Reshape((cells, cells, len(ANCHORS), 5 + CLASSES))(y))
    model.compile("adam", detection_loss)
    return model
