"""Convolutions, pools and norms."""

from functools import partial

import numpy as np
import tensorflow as tf
from gradients import with_gradients
from reference import case, floats, integers

ops = tf.raw_ops
LOOSE = {"rtol": 1e-3, "atol": 1e-3}
PADS = [0, 0, 2, 1, 0, 1, 0, 0]


def small(*shape):
    return floats(*shape) / 3


def tied(*shape):
    return integers(*shape, low=-2, high=3).astype(np.float32)


def compiled(function):
    """XLA has the groups, dilations and formats that TensorFlow's own CPU kernels lack."""
    return tf.function(function, jit_compile=True, autograph=False)


def beside_xla(function, *arrays, **options):
    return case(function, *arrays, reference=compiled(function), **options)


def conv(x, w, stride=(1, 1), padding="SAME", dilation=(1, 1), op=ops.Conv2D):
    extra = {"explicit_paddings": PADS} if padding == "EXPLICIT" else {}
    strides, dilations = [1, *stride, 1], [1, *dilation, 1]
    return op(input=x, filter=w, strides=strides, padding=padding, dilations=dilations, **extra)


depthwise = partial(conv, op=ops.DepthwiseConv2dNative)


def plain_convolutions(x, w):
    return conv(x, w), conv(x, w, (2, 3)), conv(x, w, (2, 1), "EXPLICIT")


def valid_convolutions(x, w):
    return conv(x, w, padding="VALID"), conv(x, w, (2, 2), "VALID"), conv(x, w[:1, :1], (2, 2))


def dilated_and_grouped(x, w):
    return (
        conv(x, w, dilation=(2, 3)),
        conv(x, w, (2, 3), "EXPLICIT", (3, 2)),
        depthwise(x, tf.reshape(w, [3, 2, 4, 3]), dilation=(2, 2)),
    )


def through_blocks(x, w):
    """TensorFlow moves blocks of pixels to the batch for these, and back."""
    cropped = tf.batch_to_space(
        tf.nn.conv2d(tf.space_to_batch(x, [2, 2], [[2, 2], [1, 3]]), w, 1, "VALID"),
        [2, 2],
        [[0, 3], [0, 1]],
    )
    return (
        tf.nn.convolution(x, w, padding="SAME", dilations=[7, 2]),
        tf.nn.convolution(x, w, padding="VALID", dilations=[1, 3]),
        tf.nn.depthwise_conv2d(x, w[..., :2], [1] * 4, "SAME", dilations=[3, 3]),
        cropped,
    )


def channels_first(x, w):
    common = {"data_format": "NCHW", "strides": [1, 1, 2, 2]}
    pads = [0, 0, 0, 0, 1, 0, 1, 1]
    window = [1, 1, 3, 2]
    return (
        ops.Conv2D(input=x, filter=w, padding="EXPLICIT", explicit_paddings=pads, **common),
        ops.DepthwiseConv2dNative(input=x, filter=w, padding="SAME", **common),
        ops.MaxPool(input=x, ksize=window, padding="SAME", **common),
        ops.AvgPool(value=x, ksize=window, padding="SAME", **common),
    )


def volumes_channels_first(x, w):
    common = {"data_format": "NCDHW", "strides": [1, 1, 2, 1, 2], "padding": "SAME"}
    return (
        ops.Conv3D(input=x, filter=w, **common),
        ops.AvgPool3D(input=x, ksize=[1, 1, 2, 2, 3], **common),
    )


def gradients_that_take_tensors(x, w):
    given = {"input": x, "filter": w, "strides": [1, 2, 2, 1], "padding": "SAME"}
    y = ops.Conv2D(**given)
    return (
        ops.Conv2DBackpropInputV2(out_backprop=y, **given),
        ops.Conv2DBackpropFilterV2(out_backprop=y, **given),
    )


def gradients_that_take_sizes(x, w):
    y = conv(x, w, (2, 2))
    return tf.gradients(y, [x, w], y)


def sizes_as_inputs(y, x, w, input_sizes, filter_sizes):
    common = {"out_backprop": y, "strides": [1, 2, 2, 1], "padding": "SAME"}
    return (
        ops.Conv2DBackpropInput(input_sizes=input_sizes, filter=w, **common),
        ops.Conv2DBackpropInput(input_sizes=input_sizes[1:3], filter=w, **common),
        ops.Conv2DBackpropFilter(input=x, filter_sizes=filter_sizes, **common),
    )


def sized(batch, height, width):
    x, w = small(batch, height, width, 3), small(3, 2, 3, 4)
    y = small(batch, (height + 1) // 2, (width + 1) // 2, 4)
    return y, x, w, np.int32(x.shape), np.int32(w.shape)


def any_rank(x, w):
    return (
        ops.Conv(input=x, filter=w, strides=[1, 2, 1, 1], padding="SAME", batch_dims=2),
        ops.Conv(input=x, filter=w[None], strides=[1, 1, 2, 2, 1], padding="VALID"),
    )


def pools(x):
    return (
        tf.nn.max_pool2d(x, 2, 2, "VALID"),
        tf.nn.max_pool2d(x, 3, 2, "SAME"),
        tf.nn.max_pool2d(x, (3, 2), 1, np.reshape(PADS, (4, 2)).tolist()),
        ops.MaxPoolV2(input=x, ksize=[1, 2, 1, 1], strides=[1, 3, 2, 1], padding="SAME"),
        tf.nn.avg_pool2d(x, 2, 2, "VALID"),
        tf.nn.avg_pool2d(x, (3, 4), (2, 1), "SAME"),
    )


def volume_pools(x):
    return (
        tf.nn.max_pool3d(x, (2, 3, 2), (2, 2, 1), "SAME"),
        tf.nn.avg_pool3d(x, (3, 2, 2), (2, 2, 1), "SAME"),
    )


def pools_with_positions(x):
    return (
        tf.nn.max_pool_with_argmax(x, 3, 2, "SAME"),
        tf.nn.max_pool_with_argmax(x, 2, 1, "VALID", include_batch_in_index=True),
    )


def second_gradients(x, volume):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    deep = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 1, 2, 2, 1], "padding": "VALID"}
    flat = {"orig_input": x, "orig_output": ops.MaxPool(input=x, **window), "grad": x * x}
    maxima = ops.MaxPool3D(input=volume, **deep)
    return (
        ops.MaxPoolGradGrad(**flat, **window),
        ops.MaxPoolGradGradV2(**flat, **window),
        ops.MaxPool3DGradGrad(orig_input=volume, orig_output=maxima, grad=volume * volume, **deep),
    )


def batch_norms(x, scale, offset, mean, variance):
    given = {"x": x, "scale": scale, "offset": offset, "mean": mean, "variance": variance}
    first = {**given, "x": tf.transpose(x, [0, 3, 1, 2]), "data_format": "NCHW"}
    return (
        ops.FusedBatchNorm(**given)[0],
        ops.FusedBatchNormV2(**given, is_training=False)[0],
        ops.FusedBatchNormV3(**first, epsilon=0.1)[0],
        ops.FusedBatchNormV3(**first, is_training=False)[0],
    )


def batch_statistics(x, scale, offset, mean, variance):
    given = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}
    return (
        ops.FusedBatchNorm(x=x, **given)[1:],
        ops.FusedBatchNormV3(x=x[None], exponential_avg_factor=0.3, data_format="NDHWC", **given)[
            :5
        ],
        ops.FusedBatchNormV3(x=tf.cast(x, tf.float16), is_training=False, **given)[:3],
    )


def norm_inputs(*shape):
    channels = shape[-1]
    return floats(*shape), *floats(3, channels), floats(channels, low=0.5, high=2)


def dilations(x, w):
    return (
        tf.nn.dilation2d(x, w, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 1, 1]),
        tf.nn.dilation2d(x, w, [1, 2, 1, 1], "VALID", "NHWC", [1, 2, 3, 1]),
    )


def patches(x):
    return (
        tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
        tf.image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"),
        tf.extract_volume_patches(x[..., None], [1, 2, 2, 2, 1], [1, 2, 1, 2, 1], "SAME"),
    )


_FILTER = small(3, 2, 3, 5)
_CUBE = small(2, 3, 2, 2, 3)

CASES = {
    "convolutions": case(
        with_gradients(plain_convolutions),
        small(2, 7, 8, 3),
        _FILTER,
        also=[(small(1, 4, 5, 3), _FILTER), (small(17, 1, 1, 3), _FILTER)],
        **LOOSE,
    ),
    "wide_convolutions": case(
        with_gradients(valid_convolutions),
        small(18, 8, 9, 17) / 3,
        small(3, 3, 17, 20),
        empty=False,
        **LOOSE,
    ),
    "dilated_and_grouped": beside_xla(
        with_gradients(dilated_and_grouped), small(2, 9, 8, 4), small(3, 2, 2, 6), **LOOSE
    ),
    "through_blocks": case(
        with_gradients(through_blocks), small(2, 6, 8, 9), small(3, 2, 9, 4), empty=False, **LOOSE
    ),
    "through_blocks_of_any_size": case(
        with_gradients(through_blocks),
        small(2, 6, 8, 3),
        small(3, 2, 3, 4),
        also=[(small(1, 16, 4, 3), small(3, 2, 3, 4))],
        empty=False,
        **LOOSE,
    ),
    # For an empty batch, TensorFlow's kernel leaves the filter's gradient unwritten.
    "depthwise": beside_xla(
        with_gradients(
            lambda x, w: (depthwise(x, w, (2, 2)), depthwise(x, w[..., :1], (1, 1), "EXPLICIT"))
        ),
        small(2, 7, 8, 9),
        small(3, 3, 9, 2),
        also=[(small(1, 4, 5, 9), small(3, 3, 9, 2))],
        **LOOSE,
    ),
    "volumes": case(
        with_gradients(lambda x, w: conv(x, w, (2, 1, 2), dilation=(1, 1, 1), op=ops.Conv3D)),
        small(3, 5, 4, 6, 2),
        _CUBE,
        also=[(small(1, 2, 3, 3, 2), _CUBE)],
        **LOOSE,
    ),
    "channels_first": beside_xla(
        with_gradients(channels_first), small(2, 3, 7, 8), _FILTER, **LOOSE
    ),
    "volumes_channels_first": beside_xla(
        with_gradients(volumes_channels_first), small(3, 2, 5, 4, 6), _CUBE, **LOOSE
    ),
    "gradients_that_take_tensors": case(
        gradients_that_take_tensors,
        *(small(4, 5, 6, 3), _FILTER),
        reference=gradients_that_take_sizes,
    ),
    "sizes_as_inputs": case(
        sizes_as_inputs, *sized(2, 7, 8), also=[sized(1, 4, 3), sized(0, 2, 2)], empty=False
    ),
    "any_rank": beside_xla(any_rank, small(2, 2, 5, 6, 3), _FILTER),
    "half_convolution": case(
        conv, *(x.astype(np.float16) for x in (small(2, 5, 5, 3), _FILTER)), atol=3e-3
    ),
    "pools": case(with_gradients(pools), tied(2, 7, 8, 3), also=[(tied(1, 4, 3, 3),)]),
    "volume_pools": case(with_gradients(volume_pools), tied(2, 5, 4, 3, 2)),
    "pools_with_positions": case(
        with_gradients(pools_with_positions), tied(2, 7, 6, 3), empty=False
    ),
    "pool_over_channels": case(
        lambda x: tf.nn.max_pool2d(x, [1, 1, 1, 3], [1, 1, 1, 3], "VALID"), integers(2, 3, 4, 6)
    ),
    "second_gradients": case(
        second_gradients, floats(2, 5, 6, 3), floats(2, 3, 4, 4, 2), empty=False
    ),
    "batch_norms": case(
        with_gradients(batch_norms),
        *norm_inputs(2, 4, 5, 3),
        also=[norm_inputs(1, 3, 2, 3)],
        **LOOSE,
    ),
    "batch_statistics": case(
        batch_statistics, *norm_inputs(2, 4, 5, 3), also=[norm_inputs(1, 1, 1, 3)], empty=False
    ),
    "local_response": case(
        with_gradients(lambda x: (ops.LRN(input=x), tf.nn.lrn(x, 2, 1.5, 0.3, 0.75))),
        floats(2, 3, 4, 9),
    ),
    "dilations": case(with_gradients(dilations), tied(2, 7, 8, 3), tied(3, 2, 3)),
    "patches": case(patches, integers(2, 7, 8, 3), also=[(integers(1, 2, 3, 3),)]),
}
