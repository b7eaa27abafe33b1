"""The attention ops of com.microsoft in NumPy, from their specifications.

ONNX Runtime has no rotary embedding on a CPU, and shares a cache only between bound buffers.
"""

import numpy as np


def in_heads(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def rotated(x, first, size):
    """Elements i and i + size / 2 are one complex number, which turns with the position."""
    half = size // 2
    angles = np.outer(first + np.arange(x.shape[2]), 10000.0 ** (-2 * np.arange(half) / size))
    turned = (x[..., :half] + 1j * x[..., half:size]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag, x[..., size:]], -1).astype(x.dtype)


def appended(cache, rows, filled):
    if filled is None:
        return np.concatenate([cache, rows], -2)
    cache = cache.copy()
    cache[..., filled : filled + rows.shape[-2], :] = rows
    return cache


def attend(queries, keys, values, mask, attributes):
    scores = queries @ keys.swapaxes(2, 3) / np.sqrt(queries.shape[3])
    if mask is not None:
        scores += np.where(mask[:, None, None], 0, -10000)
    if attributes.get("unidirectional"):
        count, total = scores.shape[2:]
        scores = np.where(np.tri(count, total, total - count), scores, -np.inf)
    powers = np.exp(scores - scores.max(3, keepdims=True))
    heads = powers / powers.sum(3, keepdims=True) @ values
    return heads.swapaxes(1, 2).reshape(len(heads), heads.shape[2], -1).astype(queries.dtype)


def attention(attributes, x, weights, bias, mask=None, past=None, _=None, filled=None):
    parts = np.split(x @ weights + bias, 3, 2)
    queries, keys, values = (in_heads(part, attributes["num_heads"]) for part in parts)
    if past is None:
        past = np.stack([keys, values])[..., :0, :]
    filled = None if filled is None else filled.item()
    first = past.shape[3] if filled is None else filled
    if attributes.get("do_rotary"):
        size = attributes.get("rotary_embedding_dim", queries.shape[3])
        queries, keys = rotated(queries, first, size), rotated(keys, first, size)
    present = appended(past, np.stack([keys, values]), filled)
    return [attend(queries, *present[..., : first + x.shape[1], :], mask, attributes), present]


def multi_head_attention(attributes, *inputs):
    queries, keys, values, _, mask, _, past_keys, past_values, filled, *sources = inputs
    queries, keys, values = (in_heads(x, attributes["num_heads"]) for x in (queries, keys, values))
    filled = filled.item()
    presents = [appended(past_keys, keys, filled), appended(past_values, values, filled)]
    caches = np.stack(presents)[..., : filled + keys.shape[2], :]
    seen = caches.copy()
    for table in sources:
        beams = table.shape[1]
        for search, beam, row in np.ndindex(len(table), beams, filled):
            source = search * beams + table[search, beam, row]
            seen[:, search * beams + beam, :, row] = caches[:, source, :, row]
    return [attend(queries, *seen, mask, attributes), *presents]
