"""Which axes of a batch's tensors have had one size in all batches so far.

TensorFlow's specs cannot say so. Any two unknown sizes might then be broadcast against each other,
which keeps kernels apart and puts a sum into each gradient.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

Ties = list[int]
"""For each axis of each tensor, the number of the first axis that it is tied to."""


def ties_after(earlier: Ties | None, shapes: Sequence[tuple[int, ...]]) -> Ties:
    sizes = [size for shape in shapes for size in shape]
    kinds = list(zip(earlier or sizes, sizes, strict=True))
    return [kinds.index(kind) for kind in kinds]


def with_ties(batch: Any, ties: Ties) -> Any:
    """The traced batch, whose unknown sizes are taken from the axes that they are tied to."""
    leaves = tf.nest.flatten(batch, expand_composites=True)
    sizes: list[Any] = []
    for position, x in enumerate(leaves):
        if x is None:
            continue
        first = len(sizes)
        sizes += [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]
        own = range(first, len(sizes))
        if any(tf.is_tensor(sizes[axis]) and ties[axis] != axis for axis in own):
            tied = [sizes[ties[axis] if tf.is_tensor(sizes[axis]) else axis] for axis in own]
            leaves[position] = tf.reshape(x, tied)
    return tf.nest.pack_sequence_as(batch, leaves, expand_composites=True)
