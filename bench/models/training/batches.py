"""Examples for the training programs, whose labels follow from their inputs."""

import numpy as np

from bench.models.files import Inputs, normal

CLASSES = 5
NO_LABEL = -1
ANCHORS = np.array([[0.1, 0.15], [0.3, 0.25], [0.6, 0.7]], np.float32)
STRIDE = 16


def signals(count: int, size: int = 1024) -> Inputs:
    """Of several lengths, with a label for each place."""
    x = normal(x=(count, size, 8))["x"]
    labels = x[..., :CLASSES].argmax(-1).astype(np.int32)
    lengths = np.random.default_rng(1).integers(size // 2, size + 1, (count, 1))
    return {"x": x, "y": np.where(np.arange(size) < lengths, labels, NO_LABEL)}


def _blocks(shape: tuple[int, ...], block: int) -> Inputs:
    """Noisy blocks of color, and the blocks alone."""
    coarse = normal(x=(shape[0], *(size // block for size in shape[1:-1]), shape[-1]))["x"]
    for axis in range(1, len(shape) - 1):
        coarse = coarse.repeat(block, axis)
    return {"x": coarse + np.float32(0.3) * normal(x=shape)["x"], "y": coarse}  # type: ignore[operator]


def scenes(count: int, size: int = 128) -> Inputs:
    blocks = _blocks((count, size, size, 3), 8)
    return blocks | {"y": blocks["y"].argmax(-1).astype(np.int32)}


def volumes(count: int, size: int = 32) -> Inputs:
    blocks = _blocks((count, size, size, size, 1), 4)
    return blocks | {"y": np.greater(blocks["y"], 0.5).astype(np.float32)}


def pictures(count: int, size: int = 64) -> Inputs:
    blocks = _blocks((count, size, size, 3), size // 2)
    return blocks | {"y": blocks["y"][:, 0, 0].argmax(-1).astype(np.int32)}


def boxes(count: int, size: int = 160) -> Inputs:
    """For each cell and anchor: a box's center and size, whether there is one, and its class."""
    random, cells = np.random.default_rng(2), size // STRIDE
    y = np.zeros((count, cells, cells, len(ANCHORS), 6), np.float32)
    for image in range(count):
        # Some images have no object.
        for _ in range(image % 4):
            center, anchor = random.uniform(0.05, 0.95, 2), random.integers(len(ANCHORS))
            column, row = (center * cells).astype(int)
            extent = ANCHORS[anchor] * random.uniform(0.7, 1.4, 2)
            y[image, row, column, anchor] = [*center, *extent, 1, random.integers(CLASSES)]
    return {"x": _blocks((count, size, size, 3), 8)["x"], "y": y}


def tokens(count: int, length: int, vocabulary: int) -> Inputs:
    x = np.random.default_rng(3).integers(vocabulary, size=(count, length), dtype=np.int32)
    return {"x": x, "y": x[:, 0] % CLASSES}


def features(*shape: int) -> Inputs:
    x = normal(x=shape)["x"]
    return {"x": x, "y": x.reshape(len(x), -1)[:, -CLASSES:].argmax(-1).astype(np.int32)}
