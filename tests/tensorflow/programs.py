"""Programs with control flow, written once for both of TensorFlow's forms of it.

Each takes `x`, floats of shape [rows, 3], and `n`, an int32 scalar from 0 to the number of rows.
"""

import tensorflow as tf

W = [[0.5, -0.2, 0.1], [0.3, 0.4, -0.6], [-0.1, 0.2, 0.7]]


def loop(count, body, *initial, **options):
    """The last values, for a body that takes the number of the trip and the values."""
    return tf.while_loop(
        lambda i, *_: i < count, lambda i, *v: (i + 1, *body(i, *v)), (0, *initial), **options
    )[1:]


def recurrence(x, n):
    def step(i, h, outputs):
        h = tf.tanh(tf.matmul(h, W) + x[i])
        return h, outputs.write(i, h)

    outputs = tf.TensorArray(tf.float32, n, element_shape=[1, 3])
    h, outputs = loop(n, step, tf.zeros([1, 3]), outputs)
    return h, outputs.stack()


def branches(x, n):
    def many():
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(x) * x, lambda: x[::-1] * 2)

    return tf.cond(n > 1, many, lambda: tf.exp(x) - tf.reduce_max(x, 1, keepdims=True))


def branch_that_changes_sizes(x, n):
    return tf.cond(n > 1, lambda: tf.square(x[:n]), lambda: tf.concat([x, x * x], 0))


def same_predicate_twice(x, n):
    wide = n > 1
    inner = lambda: tf.cond(wide, lambda: x * x, lambda: x + 100)  # noqa: E731
    return tf.cond(wide, lambda: x, lambda: -x) * tf.cond(wide, inner, lambda: tf.cos(x))


def case_chain(x, n):
    pairs = [(tf.equal(n, 0), lambda: x + 1), (tf.equal(n, 1), lambda: x * x)]
    return tf.case(pairs, lambda: tf.sin(x))


def indexed_case(x, n):
    return tf.switch_case(n - 1, [lambda: x + 1, lambda: x * x, lambda: tf.sin(x)])


def branch_in_loop(x, n):
    def step(i, y):
        return (tf.cond(tf.equal(i % 2, 0), lambda: tf.sin(y) * x, lambda: y + x),)

    return loop(n, step, x)


def loop_in_branch(x, n):
    return tf.cond(n > 1, lambda: loop(n, lambda _, y: (tf.tanh(y * x),), x)[0], lambda: x * 3)


def nested_loops(x, n):
    def outer(i, y):
        return loop(i + 1, lambda _, z: (tf.sin(z) + y * 0.5,), y)

    return loop(n, outer, x)


def nested_maps(x, n):
    return tf.map_fn(lambda row: tf.map_fn(lambda v: v * tf.reduce_sum(row), row), x)


def scan_and_fold(x, n):
    sums = tf.scan(lambda total, row: tf.tanh(total) + row, x, tf.ones([3]))
    return sums, tf.foldr(lambda total, row: total * row + 1, x, tf.ones([3]))


def growing_tensor(x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
    grow = lambda _, y: (tf.concat([tf.sin(y), y[:1] * 2], 0),)  # noqa: E731
    return loop(n, grow, tf.concat([x, [[1.0, 2, 3]]], 0), shape_invariants=shapes)


def ragged_array(x, n):
    array = tf.TensorArray(tf.float32, n + 1, infer_shape=False, clear_after_read=False)
    (array,) = loop(n + 1, lambda i, a: (a.write(n - i, tf.square(x[:i])),), array)
    return array.concat(), array.read(0)


def dynamic_array(x, n):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
    (array,) = loop(n, lambda i, a: (a.write(2 * i, x[i] * x[i]).write(2 * i + 1, -x[i]),), array)
    return array.stack(), array.size()


def array_read_back(x, n):
    array = tf.TensorArray(tf.float32, n + 1, clear_after_read=False).write(0, tf.ones([3]))
    (array,) = loop(n, lambda i, a: (a.write(i + 1, tf.sin(a.read(i)) * x[i]),), array)
    return array.gather([n, 0]), array.stack()


def split_and_scatter(x, n):
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False)
    pieces = pieces.split(x, [n, tf.shape(x)[0] - n])
    rows = tf.TensorArray(tf.float32, 3).scatter([2, 0, 1], tf.transpose(x))
    return pieces.read(1) * 2, pieces.concat(), rows.stack()


def loop_until_large(x, n):
    return tf.while_loop(
        lambda y: tf.reduce_sum(y * y) < 50, lambda y: (y * 1.5,), (tf.concat([x, [[1, 1, 1]]], 0),)
    )


def broadcast_decided_at_run_time(x, n):
    return x * x[: tf.where(n > 1, tf.shape(x)[0], 1)]


def calls(x, n):
    inner = tf.function(lambda y, k: loop(k, lambda _, z: (z * tf.cos(y),), y)[0])
    return tf.function(lambda y: inner(y, n) + inner(y * 2, 2))(x)


PROGRAMS = [
    *(recurrence, branches, branch_that_changes_sizes, same_predicate_twice, case_chain),
    *(indexed_case, branch_in_loop, loop_in_branch, nested_loops, nested_maps, scan_and_fold),
    *(growing_tensor, ragged_array, dynamic_array, array_read_back, split_and_scatter),
    *(loop_until_large, broadcast_decided_at_run_time, calls),
]
