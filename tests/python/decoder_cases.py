"""The ops of com.microsoft's language models, over their attributes and optional inputs."""

import numpy as np
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import int64 as i64
from numpy import uint8 as u8

from op_cases import Fed, among, cases_of, weights

CASES = []
add = cases_of("com.microsoft", CASES)


def codes(*shape):
    return weights(*shape, dtype=u8)


def scales(*shape, dtype=f32):
    return (weights(*shape) / 32).astype(dtype)


def few_bits(depth, columns, bits, block, *more, dtype=f32, **attributes):
    blocks = -(-depth // block)
    add(
        "MatMulNBits",
        Fed(f"n s {depth}", dtype),
        codes(columns, blocks, block * bits // 8),
        scales(columns, blocks, dtype=dtype) / dtype(2 ** (bits - 2)),
        *more,
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
        **attributes,
    )


# From 32,768 weights on, they stay packed.
few_bits(32, 5, 4, 16)
few_bits(192, 200, 4, 32)
few_bits(200, 179, 4, 64, codes(179, 2), None, weights(179))
few_bits(192, 200, 4, 16, weights(200, 12) + 8)
few_bits(256, 160, 2, 32, codes(160, 2))
few_bits(256, 160, 8, 128, codes(160, 2))
few_bits(192, 200, 4, 32, dtype=f16, tolerance=4e-3)
few_bits(200, 179, 4, 32, codes(179, 4), accuracy_level=4, tolerance=3e-2)
few_bits(256, 160, 2, 64, accuracy_level=4, tolerance=3e-2)
for quant_type, depth, columns in [(0, 320, 210), (1, 200, 179), (1, 7, 9)]:
    count = depth * columns
    add(
        "MatMulBnb4",
        Fed(f"n s {depth}"),
        codes(-(-count // 2)),
        scales(-(-count // 64)),
        K=depth,
        N=columns,
        block_size=64,
        quant_type=quant_type,
    )

TOKENS = among("n s", [0, 3, 299, -1, -300], i64)
add("GatherBlockQuantized", codes(300, 64), TOKENS, scales(300, 4), block_size=32)
add("GatherBlockQuantized", codes(300, 64), TOKENS, scales(300, 4), codes(300, 2), block_size=32)
add("GatherBlockQuantized", codes(300, 32), TOKENS, scales(300, 8), block_size=16, bits=2)
add(
    "GatherBlockQuantized",
    codes(300, 2, 40),
    among("n", [1, 299, 300, -301], i32),
    scales(300, 2, 3, dtype=f16),
    codes(300, 2, 3),
    block_size=16,
    bits=8,
    quantize_axis=2,
    tolerance=2e-3,
)

ANGLES = np.arange(40)[:, None] * 0.7 ** np.arange(8)
COS, SIN = np.cos(ANGLES).astype(f32), np.sin(ANGLES).astype(f32)
POSITIONS = among("n s", range(40), i64)
add("RotaryEmbedding", Fed("n s 48"), POSITIONS, COS, SIN)
add("RotaryEmbedding", Fed("n 3 s 16"), np.array([4]), COS, SIN, interleaved=1)
add("RotaryEmbedding", Fed("n s 48"), POSITIONS, COS, SIN, num_heads=2, rotary_embedding_dim=16)


def cached_attention(length, past, *more, packed=False, capacity=None, dtype=f32, **attributes):
    """Sizes are "s", "p" or numbers. A `capacity` is that of a cache which is not full."""

    def total(sizes):
        return sum(sizes.get(x) or int(x) for x in (length, past))

    def lengths(random, shape, sizes):
        is_ragged = length == "1"
        return total(sizes) - 1 - random.integers(0, 2, shape) * is_ragged

    def cache(random, shape, sizes):
        """ONNX Runtime keeps only the rows before an item's new ones."""
        values = random.standard_normal(shape)
        values[:, :, total(sizes) - (sizes.get(length) or int(length)) - (length == "1") :] = 0
        return values

    widths = [128] if packed else [64, 32, 32]
    fresh = [Fed(f"n {length} {width}", dtype) for width in widths]
    caches = [None if past == "0" else Fed(f"n 2 {capacity or past} 16", dtype, cache)] * 2
    add(
        "GroupQueryAttention",
        *[*fresh, None, None][:3],
        *caches,
        Fed("n", i32, lengths),
        Fed("", i32, lambda _, __, sizes: total(sizes)),
        *more,
        num_heads=4,
        kv_num_heads=2,
        **{"outputs": (0, 1, 2)} | attributes,
    )


cached_attention("s", "0")
cached_attention("s", "0", COS, SIN, packed=True, do_rotary=1, local_window_size=3)
cached_attention("s", "0", causal=0, scale=0.1, softcap=0.7)
cached_attention("s", "0", None, None, None, Fed("n 1 s s"), smooth_softmax=1)
cached_attention("1", "p", COS, SIN, do_rotary=1, rotary_interleaved=1)
cached_attention("1", "p", packed=True, local_window_size=2)
cached_attention("1", "p", COS, SIN, among("n 1", range(40), i64), do_rotary=1)
cached_attention("1", "p", None, None, None, None, weights(4), capacity="24")
cached_attention("1", "p", dtype=f16, tolerance=4e-3)

ROUTED = [Fed("n 64"), Fed("n 5")]
for activation, normalizes in [("relu", 0), ("gelu", 1), ("silu", 0), ("identity", 1)]:
    add(
        "MoE",
        *ROUTED,
        weights(5, 24, 64) / 4,
        weights(5, 24),
        weights(5, 64, 24) / 4,
        weights(5, 64) if normalizes else None,
        k=2,
        activation_type=activation,
        normalize_routing_weights=normalizes,
        tolerance=1e-3,
    )
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 3, "tolerance": 1e-3}
LIMITED = {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 0.9}
add("MoE", *ROUTED, weights(5, 48, 64) / 4, None, weights(5, 64, 24) / 4, **SWIGLU, **LIMITED)
add(
    "QMoE",
    *ROUTED,
    *(codes(5, 256, 32), scales(5, 256), weights(5, 256)),
    *(codes(5, 64, 64), scales(5, 64), weights(5, 64)),
    **SWIGLU,
    **LIMITED,
)
add(
    "QMoE",
    *ROUTED,
    *(codes(5, 256, 64), scales(5, 256, 2) / 16, None),
    *(codes(5, 64, 128), scales(5, 64, 4) / 16, None),
    *(None, None, None, codes(5, 256, 2), codes(5, 64, 4)),
    expert_weight_bits=8,
    block_size=32,
    normalize_routing_weights=1,
    # ONNX Runtime rounds the activations for blocks of 8 bits.
    **SWIGLU | {"tolerance": 0.1},
)
add(
    "QMoE",
    *ROUTED,
    *(codes(5, 256, 32), scales(5, 256, 2), None),
    *(codes(5, 64, 64), scales(5, 64, 4), None),
    *(None, None, None, codes(5, 256, 1), codes(5, 64, 2), None),
    among("n 5", [0.1, 0.4, 0.9], f32),
    block_size=32,
    **SWIGLU,
)
add(
    "QMoE",
    *ROUTED,
    *(codes(5, 256, 32), scales(5, 256, 2), None),
    *(codes(5, 64, 64), scales(5, 64, 4)),
    block_size=32,
    accuracy_level=4,
    **SWIGLU | {"tolerance": 3e-2},
)
