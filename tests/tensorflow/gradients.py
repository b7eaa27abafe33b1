"""Adds gradients to the outputs of a case's function."""

import tensorflow as tf


def with_gradients(function):
    """Each output, and then its gradient for each float argument that it depends on."""

    def both(*arguments):
        sources = [x for x in arguments if x.dtype.is_floating]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(sources)
            outputs = tf.nest.flatten(function(*arguments))
        gradients = [
            tape.gradient(y, sources, output_gradients=y * y + 1)
            for y in outputs
            if y.dtype.is_floating
        ]
        return [*outputs, *(x for x in tf.nest.flatten(gradients) if x is not None)]

    return both
