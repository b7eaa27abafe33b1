"""Shapes, layouts, generators and slices."""

import numpy as np
import tensorflow as tf
from reference import case, floats, integers, with_gradients

ops = tf.raw_ops


def ints(*values):
    return np.array(values, np.int32)


def shapes(x, y):
    return (
        ops.Shape(input=x),
        ops.Shape(input=y, out_type=tf.int64),
        ops.ShapeN(input=[x, y]),
        ops.Size(input=x),
        ops.Size(input=y, out_type=tf.int64),
        ops.Rank(input=x),
        ops.BroadcastArgs(s0=tf.shape(x), s1=tf.shape(y)),
        ops.ConcatOffset(concat_dim=-3, shape=[tf.shape(x), tf.shape(x), tf.shape(x)]),
        ops.DataFormatVecPermute(x=tf.shape(x[None])),
        ops.DataFormatVecPermute(x=tf.shape(x[:, 0]), src_format="NHWC", dst_format="NWHC"),
        ops.DataFormatVecPermute(
            x=tf.stack([tf.shape(x[None, None]), tf.range(5)], 1),
            src_format="NCDHW",
            dst_format="NDHWC",
        ),
    )


def layouts(x):
    rows = tf.shape(x)[0]
    return (
        tf.reshape(x, [-1, 4]),
        tf.reshape(x, [rows, -1]),
        tf.reshape(x, [2, rows, -1, 3]),
        tf.expand_dims(x, -2),
        tf.squeeze(x[:, :1, None], [1, -2]),
        tf.transpose(x, [2, 0, 1]),
        ops.ConjugateTranspose(x=x, perm=[1, 0, 2]),
        tf.broadcast_to(x[:, :1], [2, rows, 5, 4]),
        tf.tile(x, [2, 1, 3]),
    )


def joins(x, y):
    return (
        tf.stack([x, 2 * x], -2),
        tf.unstack(x, axis=1),
        tf.concat([x, y, x], 0),
        tf.concat([x, x[..., :1]], -1),
        ops.Concat(concat_dim=1, values=[y, y]),
        tf.split(x, 2, -1),
        tf.split(y, [1, -1], 1),
    )


def computed_layouts(x, shape, repeats, sizes):
    return (
        tf.reshape(x, shape),
        tf.reshape(x, [shape[0], -1]),
        tf.tile(x, repeats),
        tf.broadcast_to(x[:, :1], [tf.shape(x)[0], repeats[1]]),
        tf.split(x, sizes, 1, num=3),
        tf.fill(repeats, 2.5),
        ops.Empty(shape=repeats, dtype=tf.int64, init=True),
    )


def blocks(x):
    paddings, crops = tf.required_space_to_batch_paddings(tf.shape(x)[1:3], [2, 3])
    batched = ops.SpaceToBatchND(input=x, block_shape=[2, 3], paddings=paddings)
    square = ops.SpaceToBatch(input=x, paddings=[[1, 1], [0, 2]], block_size=2)
    return (
        batched,
        ops.BatchToSpaceND(input=batched, block_shape=[2, 3], crops=crops),
        ops.SpaceToBatchND(input=x, block_shape=[2], paddings=[[2, 0]]),
        square,
        ops.BatchToSpace(input=square, crops=[[0, 1], [2, 1]], block_size=2),
        tf.nn.space_to_depth(x, 2),
        tf.nn.depth_to_space(x, 2),
    )


def generators(x, count, step):
    rows = tf.shape(x)[0]
    return (
        ops.ZerosLike(x=x),
        ops.OnesLike(x=x > 0),
        tf.fill([rows, 2], step),
        tf.range(rows),
        tf.range(rows, rows + 3) * 2,
        tf.range(count, -4, -3),
        tf.range(tf.cast(count, tf.int64)),
        tf.range(0.1, 2.0, step),
        tf.range(1.0, 0.0, -0.3) * step,
        ops.LinSpace(start=step, stop=3.0, num=count),
        tf.linspace(x, step, 3),
    )


def hot(indices, depth, on):
    return (
        tf.one_hot(indices, 4),
        tf.one_hot(indices, depth, on, -on, axis=0),
        tf.one_hot(tf.cast(indices, tf.uint8), depth, True, False, axis=1),
        ops.DataFormatDimMap(x=indices),
    )


def strided(x):
    return (
        x[1:],
        x[:, -1],
        x[::-1, 1, ::2],
        x[..., None, 3:0:-2],
        x[None, -2:, ..., 0],
        x[:, 2:1],
        x[-100:100:3, -100::-1],
        x[: tf.shape(x)[0] // 2, ..., -1:-100:-1],
    )


def computed_slices(x, i, j, step):
    return (
        x[:, i],
        x[:, i : i + 1],
        x[:, i:j],
        x[:, j:i:-2, j],
        x[:, i:j:step],
        x[::step, None, :, i::step],
        tf.slice(x, [0, abs(i), 1], [-1, 1, j]),
    )


def updates(x, y, i):
    def update(value, begin, end, strides, **masks):
        return ops.TensorStridedSliceUpdate(
            input=x, begin=begin, end=end, strides=strides, value=value, **masks
        )

    whole = {"begin_mask": 1, "end_mask": 1}
    return (
        update(y, [0, i], [0, i + 1], [1, 1], shrink_axis_mask=2, **whole),
        update(y[:, None, :2], [0, 1, 3], [0, 2, 0], [-1, 1, -2], **whole),
        update(2 * x, [0], [0], [1], ellipsis_mask=1),
    )


def borders(x, paddings):
    return (
        tf.pad(x, [[1, 0], [0, 2], [0, 0]]),
        tf.pad(x, paddings, constant_values=1.5),
        tf.pad(x, [[0, 0], [2, 1], [0, 3]], "SYMMETRIC"),
        tf.pad(x, paddings, "SYMMETRIC"),
    )


def mirrors(x, paddings):
    return borders(x, paddings), tf.pad(x, [[0, 0], [2, 1], [0, 3]], "REFLECT")


def turns(x, lengths, shift):
    return (
        tf.reverse(x, [0, -1]),
        tf.reverse_sequence(x, lengths, seq_axis=2),
        tf.reverse_sequence(tf.transpose(x), tf.cast(lengths, tf.int64), 0, 2),
        tf.roll(x, [1, -5, 2], [0, 2, -1]),
        tf.roll(x, shift, 1),
    )


def reduction_gradients(x):
    return tf.reduce_mean(x, 1), tf.reduce_sum(x, [0, -1]), tf.reduce_prod(x, [2, 1])


CASES = {
    "shapes": case(shapes, floats(2, 3, 4), floats(5, 1, 1, 4)),
    "layouts": case(with_gradients(layouts), floats(2, 3, 4), also=[(floats(5, 3, 4),)]),
    "joins": case(with_gradients(joins), floats(2, 3, 4), floats(5, 3, 4)),
    "squeeze_without_axes": case(
        tf.squeeze, floats(2, 1, 3), also=[(floats(1, 1, 3),), (floats(1, 1, 1),)]
    ),
    "reshape_beside_zero": case(
        lambda x: (tf.reshape(x[:0], [0, -1]), tf.reshape(x[:, :0], [-1, 0, 2])), floats(3, 4)
    ),
    "parallel_concat": case(
        lambda x: ops.ParallelConcat(values=[x, -x], shape=[2, 3]), floats(1, 3), empty=False
    ),
    "computed_layouts": case(
        computed_layouts,
        *(floats(4, 6), ints(2, -1, 3), ints(2, 3), ints(1, -1, 2)),
        also=[
            (floats(4, 6), ints(1, 8, 3), ints(0, 1), ints(0, 6, 0)),
            (floats(0, 6), ints(0, -1, 3), ints(1, 0), ints(-1, 3, 3)),
        ],
        empty=False,
    ),
    "blocks": case(with_gradients(blocks), floats(2, 4, 6, 4), also=[(floats(1, 2, 4, 4),)]),
    "generators": case(
        generators,
        *(floats(3), np.int32(5), np.float32(0.25)),
        also=[(floats(1), np.int32(1), np.float32(0.7))],
    ),
    "one_hot": case(hot, integers(3, 5, low=-2, high=4), np.int32(3), np.float32(2)),
    "strided_slices": case(with_gradients(strided), floats(5, 3, 4), also=[(floats(1, 2, 5),)]),
    "computed_slices": case(
        with_gradients(computed_slices),
        *(floats(2, 5, 4), np.int32(1), np.int32(3), np.int32(2)),
        also=[
            (floats(3, 5, 4), np.int32(-1), np.int32(0), np.int32(-2)),
            (floats(3, 6, 4), np.int32(-5), np.int32(-1), np.int32(-1)),
        ],
    ),
    "slice_updates": case(with_gradients(updates), floats(2, 3, 4), floats(2, 4), np.int32(-1)),
    "borders": case(borders, floats(2, 3, 4), ints([0, 0], [3, 1], [0, 4])),
    # TensorFlow neither reflects an empty tensor, nor has a gradient for mirroring one.
    "border_gradients": case(
        with_gradients(mirrors),
        *(floats(2, 3, 4), ints([0, 0], [3, 1], [0, 4])),
        also=[(floats(1, 4, 4), ints([1, 1], [0, 0], [2, 0]))],
        empty=False,
    ),
    "turns": case(with_gradients(turns), floats(3, 2, 4), ints(4, 0, 3), np.int32(-7)),
    "reverse_by_flags": case(
        lambda x: ops.Reverse(tensor=x, dims=[True, False]), floats(3, 2), empty=False
    ),
    "shapes_in_gradients": case(
        with_gradients(reduction_gradients), floats(2, 3, 4), also=[(floats(3, 2, 2),)]
    ),
}
