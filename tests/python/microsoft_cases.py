"""The ops of com.microsoft, over their attributes and optional inputs."""

import numpy as np
from numpy import float32 as f32
from numpy import int8 as i8
from numpy import int32 as i32
from numpy import uint8 as u8

import attention_reference
from op_cases import Fed, among, cases_of, weights

CASES = []
add = cases_of("com.microsoft", CASES)

IMAGE = Fed("n 4 s+2 6")
PIXELS = Fed("n s+2 6 4")
ROWS = Fed("n s 8")
VECTOR = weights(8)

for activation, numbers in [
    ("Relu", []),
    ("Tanh", []),
    ("Sigmoid", []),
    ("LeakyRelu", [0.3]),
    ("Clip", [-0.5, 1.0]),
    ("HardSigmoid", [0.3, 0.4]),
]:
    given = {"activation_params": numbers} if numbers else {}
    add(
        "FusedConv",
        IMAGE,
        weights(8, 2, 3, 3),
        VECTOR,
        activation=activation,
        group=2,
        pads=[1, 0, 1, 1],
        **given,
    )
add("FusedConv", IMAGE, weights(8, 4, 1, 1), None, Fed("n 8 s+2 6"), activation="Relu")
add(
    "FusedConv",
    IMAGE,
    weights(8, 4, 2, 2),
    activation="Relu",
    strides=[2, 1],
    auto_pad="SAME_UPPER",
)
add(
    "NhwcConv",
    PIXELS,
    weights(8, 3, 2, 4),
    VECTOR,
    strides=[1, 2],
    same_as="""x = Transpose<perm=[0,3,1,2]>(a) w = Transpose<perm=[0,3,1,2]>(b)
        y = Conv<strides=[1,2]>(x, w, c) out = Transpose<perm=[0,2,3,1]>(y)""",
)
for activation, given in [
    ("Relu", {}),
    ("Softplus", {}),
    ("LeakyRelu", {"activation_alpha": 0.3}),
    ("Elu", {"activation_alpha": 0.7}),
    ("HardSigmoid", {"activation_alpha": 0.3, "activation_beta": 0.4}),
    ("Selu", {"activation_alpha": 1.5, "activation_gamma": 1.2}),
    ("ScaledTanh", {"activation_alpha": 1.5, "activation_beta": 0.6}),
]:
    add(
        "FusedGemm",
        Fed("n 5"),
        weights(8, 5),
        VECTOR,
        transB=1,
        alpha=0.5,
        beta=2.0,
        activation=activation,
        **given,
    )
add("FusedGemm", Fed("5 n"), weights(5, 8), transA=1, activation="Tanh")
add("FusedMatMul", ROWS, Fed("n p 8"), transB=1, alpha=0.25)
add("FusedMatMul", Fed("n 8 s"), weights(8, 3), transA=1)
add("FusedMatMul", Fed("s n 2 8"), Fed("8 n 2 p"), transBatchA=1, transBatchB=1)
add("FusedMatMul", Fed("8 n s"), Fed("p n 8"), transBatchA=1, transBatchB=1, transA=1, transB=1)
add("TransposeMatMul", ROWS, weights(3, 8), transB=1, alpha=2.0)

add("Gelu", ROWS)
add("BiasGelu", ROWS, VECTOR)
add("FastGelu", ROWS)
add("FastGelu", ROWS, VECTOR)
add("QuickGelu", ROWS)
add("QuickGelu", ROWS, alpha=1.0)
add(
    "GemmFastGelu",
    ROWS,
    weights(8, 8),
    VECTOR,
    same_as='x = MatMul(a, b) y = Add(x, c) out = Gelu<approximate="tanh">(y)',
)
add(
    "BiasSplitGelu",
    ROWS,
    VECTOR,
    same_as="x = Add(a, b) l, r = Split<axis=2, num_outputs=2>(x) g = Gelu(r) out = Mul(l, g)",
)
add("BiasAdd", ROWS, VECTOR, ROWS, same_as="out = Sum(a, b, c)")

add(".SimplifiedLayerNormalization", ROWS, VECTOR, outputs=(0, 1), epsilon=0.01)
add(".SimplifiedLayerNormalization", Fed("n 3 8"), weights(3, 8), axis=1)
add(
    "SimplifiedLayerNormalization",
    ROWS,
    VECTOR,
    epsilon=0.0,
    same_as="""q = Mul(a, a) x = Constant<value_ints=[2]>() m = ReduceMean(q, x)
        r = Sqrt(m) y = Div(a, r) out = Mul(y, b)""",
)
add("SkipLayerNormalization", ROWS, ROWS, VECTOR)
add(
    "SkipLayerNormalization",
    ROWS,
    Fed("s 8"),
    VECTOR,
    VECTOR + 1,
    -VECTOR,
    outputs=(0, 3),
    epsilon=0.1,
)
add(
    "SkipLayerNormalization",
    Fed("n 8"),
    Fed("n 8"),
    VECTOR,
    None,
    VECTOR,
    outputs=(0, 1, 2),
    same_as="x = Sum(a, b, e) out0, out1, out2 = LayerNormalization<epsilon=1e-12>(x, c)",
)
add(
    "SkipLayerNormalization",
    *[Fed("n s 8", np.float16)] * 2,
    VECTOR.astype(np.float16),
    tolerance=4e-3,
)
add("SkipSimplifiedLayerNormalization", ROWS, ROWS, VECTOR)
add(
    "SkipSimplifiedLayerNormalization",
    ROWS,
    Fed("1 s 8"),
    VECTOR,
    -VECTOR,
    outputs=(0, 3),
    epsilon=0.1,
)

GROUP_NORM = "GroupNormalization<num_groups=2>"
add(
    "GroupNorm",
    IMAGE,
    weights(4),
    weights(4) + 1,
    groups=2,
    activation=0,
    channels_last=0,
    same_as=f"out = {GROUP_NORM}(a, b, c)",
)
add(
    "GroupNorm",
    PIXELS,
    weights(4),
    weights(4) + 1,
    groups=2,
    activation=1,
    same_as=f"""x = Transpose<perm=[0,3,1,2]>(a) y = {GROUP_NORM}(x, b, c)
        g = Sigmoid(y) z = Mul(y, g) out = Transpose<perm=[0,2,3,1]>(z)""",
)
add(
    "SkipGroupNorm",
    PIXELS,
    weights(4),
    weights(4) + 1,
    Fed("n 1 1 4"),
    -weights(4),
    groups=2,
    activation=0,
    outputs=(0, 1),
    same_as=f"""t = Sum(a, d, e) x = Transpose<perm=[0,3,1,2]>(t) y = {GROUP_NORM}(x, b, c)
        out0 = Transpose<perm=[0,2,3,1]>(y) out1 = Identity(t)""",
)


def lengths(random, shape, sizes):
    return random.integers(1, sizes["s"] + 1, shape)


def padding(random, shape, sizes):
    return np.arange(shape[-1]) < random.integers(1, shape[-1] + 1, [*shape[:-1], 1])


def ends_and_starts(random, _, sizes):
    ends = lengths(random, sizes["n"], sizes)
    return np.append(ends, ends // 2)


WORDS = among("n s", range(9), i32)
SEGMENTS = among("n s", [0, 1], i32)
MASK = Fed("n s", i32, padding)
add(
    "EmbedLayerNormalization",
    WORDS,
    None,
    weights(9, 8),
    weights(12, 8),
    None,
    VECTOR,
    -VECTOR,
    outputs=(0, 1),
)
add(
    "EmbedLayerNormalization",
    WORDS,
    SEGMENTS,
    weights(9, 8),
    weights(12, 8),
    weights(2, 8),
    VECTOR,
    -VECTOR,
    MASK,
    WORDS,
    outputs=(0, 1, 2),
    epsilon=0.01,
)
add(
    "QEmbedLayerNormalization",
    WORDS,
    SEGMENTS,
    *(weights(*shape, dtype=u8) for shape in [(9, 8), (12, 8), (2, 8), (8,), (8,)]),
    MASK,
    *f32([0.01, 0.02, 0.03, 0.004, 0.005]),
    *u8([120, 130, 100, 3, 128]),
    outputs=(0, 1),
    tolerance=1e-3,
)

PROJECTION = weights(8, 24), weights(24)
add("Attention", ROWS, *PROJECTION, num_heads=2)
add("Attention", ROWS, *PROJECTION, Fed("n", i32, lengths), num_heads=2, scale=0.3)
add("Attention", ROWS, *PROJECTION, Fed("n+n", i32, ends_and_starts), num_heads=1)
add("Attention", ROWS, *PROJECTION, MASK, num_heads=4, mask_filter_value=-3.0)
add("Attention", ROWS, *PROJECTION, Fed("n s s", i32, padding), None, Fed("1 2 s s"), num_heads=2)
add(
    "Attention",
    ROWS,
    *PROJECTION,
    Fed("n s+p", i32, padding),
    Fed("2 n 2 p 4"),
    num_heads=2,
    unidirectional=1,
    outputs=(0, 1),
)
add("Attention", ROWS, weights(8, 28), weights(28), num_heads=2, qkv_hidden_sizes=[8, 8, 12])
add(
    "QAttention",
    Fed("n s 8", u8),
    weights(8, 24, dtype=i8) // 2,
    weights(24),
    f32(0.01),
    f32(0.01),
    MASK,
    u8(120),
    i8(0),
    num_heads=2,
)
add(
    "QAttention",
    Fed("n s 8", u8),
    weights(8, 24, dtype=u8),
    weights(24),
    f32(0.01),
    abs(weights(24)) / 100,
    None,
    u8(120),
    weights(24, dtype=u8),
    Fed("2 n 2 p 4"),
    num_heads=2,
    unidirectional=1,
    outputs=(0, 1),
)


def beam_sources(random, shape, sizes):
    """What lies beyond the past must not be read."""
    return np.where(np.arange(shape[2]) < sizes["p"], random.integers(0, shape[1], shape), 99)


FILLED = Fed("1", i32, lambda _, __, sizes: [sizes["p"]])
SEEN = Fed("n s+p", i32, padding)
BUFFER = Fed("2 n 2 s+p+3 4")
for inputs, attributes in [
    ([], {"num_heads": 1, "do_rotary": 1}),
    ([MASK], {"num_heads": 1, "do_rotary": 1, "rotary_embedding_dim": 4, "unidirectional": 1}),
    ([None, Fed("2 n 2 p 4")], {"num_heads": 2, "do_rotary": 1, "unidirectional": 1}),
    ([SEEN, BUFFER, None, FILLED], {"num_heads": 2, "past_present_share_buffer": 1}),
    (
        [None, BUFFER, None, FILLED],
        {"num_heads": 2, "past_present_share_buffer": 1, "do_rotary": 1, "unidirectional": 1},
    ),
]:
    add(
        "Attention",
        ROWS,
        *PROJECTION,
        *inputs,
        outputs=(0, 1),
        reference=attention_reference.attention,
        **attributes,
    )
for batch, mask, sources in [("n", SEEN, []), ("n+n", None, [Fed("n 2 s+p+3", i32, beam_sources)])]:
    add(
        "MultiHeadAttention",
        *[Fed(f"{batch} s 8")] * 3,
        None,
        mask,
        None,
        *[Fed(f"{batch} 2 s+p+3 4")] * 2,
        FILLED,
        *sources,
        num_heads=2,
        unidirectional=1,
        outputs=(0, 1, 2),
        reference=attention_reference.multi_head_attention,
    )
OTHERS = Fed("n p 8")
add("MultiHeadAttention", ROWS, OTHERS, Fed("n p 12"), weights(28), num_heads=2)
add(
    "MultiHeadAttention",
    ROWS,
    OTHERS,
    OTHERS,
    None,
    Fed("n p", i32, padding),
    Fed("n 1 s p"),
    num_heads=2,
    scale=0.3,
)
add(
    "MultiHeadAttention",
    ROWS,
    ROWS,
    ROWS,
    None,
    Fed("n", i32, lengths),
    num_heads=1,
    unidirectional=1,
)
add("MultiHeadAttention", ROWS, *[Fed("n 2 p 4")] * 2, weights(24), num_heads=2)
add(
    "MultiHeadAttention",
    ROWS,
    ROWS,
    ROWS,
    weights(24),
    None,
    None,
    *[Fed("n 2 p 4")] * 2,
    num_heads=2,
    unidirectional=1,
    outputs=(0, 1, 2),
)
add(
    "MultiHeadAttention",
    ROWS,
    OTHERS,
    OTHERS,
    num_heads=2,
    outputs=(3,),
    scale=1.0,
    same_as="""h = Constant<value_ints=[0,0,2,4]>() q = Reshape(a, h) k = Reshape(b, h)
        out = Einsum<equation="nshd,nphd->nhsp">(q, k)""",
)
ATTEND = """qt = Transpose<perm=[0,2,1,3]>(q) kt = Transpose<perm=[0,2,3,1]>(k)
    vt = Transpose<perm=[0,2,1,3]>(v)
    x = MatMul(qt, kt) w = Softmax(x) y = MatMul(w, vt) z = Transpose<perm=[0,2,1,3]>(y)
    shape = Constant<value_ints=[0,0,8]>() out = Reshape(z, shape)"""
PARTS = "i = Constant<value_int=0>() j = Constant<value_int=1>() l = Constant<value_int=2>()"
add(
    "MultiHeadAttention",
    Fed("n s 2 3 4"),
    num_heads=2,
    scale=1.0,
    same_as=f"""{PARTS} q = Gather<axis=3>(a, i) k = Gather<axis=3>(a, j)
        v = Gather<axis=3>(a, l) {ATTEND}""",
)
add(
    "MultiHeadAttention",
    ROWS,
    Fed("n p 2 2 4"),
    num_heads=2,
    scale=1.0,
    same_as=f"""{PARTS} h = Constant<value_ints=[0,0,2,4]>() q = Reshape(a, h)
        k = Gather<axis=3>(b, i) v = Gather<axis=3>(b, j) {ATTEND}""",
)

for byte, zero in [(u8, u8(121)), (i8, i8(-7))]:
    X = Fed("n s 8", byte), f32(0.031), zero
    Y = f32(0.047), byte(zero + 3)
    add("QuantizeLinear", ROWS, *Y)
    add("QuantizeLinear", ROWS, abs(VECTOR) + 0.1, weights(8, dtype=byte), axis=2)
    add("DequantizeLinear", *X)
    add("DequantizeLinear", X[0], abs(VECTOR), weights(8, dtype=byte), axis=-1)
    add("QLinearAdd", *X, Fed("s 1", byte), f32(0.013), zero, *Y, steps=1)
    add("QLinearMul", *X, *X, f32(0.11), zero, steps=1)
    add(
        "QLinearAdd",
        *X[:2],
        None,
        *X,
        f32(0.09),
        steps=1,
        same_as=f"""x = DequantizeLinear(a, b) y = DequantizeLinear(d, e, f) z = Add(x, y)
            out = QuantizeLinear<output_dtype={2 if byte is u8 else 3}>(z, g)""",
    )
    add("QLinearSigmoid", *X, f32(1 / 256), zero, steps=1)
    add("QLinearLeakyRelu", *X, *Y, alpha=0.2, steps=1)
    add("QLinearWhere", among("n s 8", [False, True], bool), *X, X[0], f32(0.02), zero, *Y, steps=1)
    add("QLinearConcat", *Y, *X, Fed("n p 8", byte), *Y, axis=1, steps=1)
    for opset, axis in [(13, -1), (13, 1), (11, 1)]:
        add(
            "QLinearSoftmax",
            *X,
            f32(1 / 256),
            byte(np.iinfo(byte).min),
            opset=opset,
            axis=axis,
            steps=1,
        )
    add(
        "QLinearReduceMean",
        *X,
        *Y,
        axes=[1],
        keepdims=0,
        steps=1,
        same_as="""x = DequantizeLinear(a, b, c) i = Constant<value_ints=[1]>()
            y = ReduceMean<keepdims=0>(x, i) out = QuantizeLinear(y, d, e)""",
    )
    for last in (0, 1):
        PLANES = Fed("n s+2 6 4" if last else "n 4 s+2 6", byte), *X[1:]
        add("QLinearGlobalAveragePool", *PLANES, *Y, channels_last=last, steps=1)
        add(
            "QLinearAveragePool",
            *PLANES,
            *Y,
            kernel_shape=[3, 2],
            strides=[2, 1],
            pads=[1, 0, 1, 1],
            count_include_pad=last,
            channels_last=last,
            steps=1,
        )
        add(
            "QLinearConv",
            *PLANES,
            weights(8, 4, 3, 3, dtype=i8) // 2,
            abs(VECTOR) / 200,
            np.zeros(8, i8),
            *Y,
            i32(VECTOR * 900),
            pads=[1] * 4,
            channels_last=last,
            steps=1,
        )
    add("NhwcMaxPool", Fed("n s+2 6 4", byte), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    # Weights of 7 bits, which ONNX Runtime multiplies exactly on every CPU.
    B = weights(8, 5, dtype=i8) // 2
    COLUMNS = abs(weights(5)) / 100 + 0.001
    add("QGemm", Fed("n 8", byte), *X[1:], B, f32(0.004), i8(0), i32(weights(5) * 900), *Y, steps=1)
    add(
        "QGemm",
        Fed("8 n", byte),
        *X[1:],
        B.T,
        COLUMNS,
        np.zeros(5, i8),
        transA=1,
        transB=1,
        alpha=0.5,
    )
    add("MatMulIntegerToFloat", X[0], B, f32(0.03), f32(0.004))
    add(
        "MatMulIntegerToFloat",
        X[0],
        B,
        f32(0.03),
        COLUMNS,
        zero,
        weights(5, dtype=i8) // 16,
        weights(5),
    )
add("DynamicQuantizeMatMul", ROWS, B, f32(0.004))
add(
    "DynamicQuantizeMatMul",
    ROWS,
    weights(8, 5, dtype=u8),
    COLUMNS,
    weights(5, dtype=u8),
    weights(5),
)


def quantized_lstm(direction, byte, zero, by_column, *optional, outputs=(0, 1, 2), **attributes):
    count = 2 if direction == "bidirectional" else 1
    shape = (count, 20) if by_column else (count,)
    # Without VNNI, ONNX Runtime's sums of larger weights saturate.
    matrices = [weights(count, rows, 20, dtype=byte) // 2 for rows in (8, 5)]
    scales = [abs(weights(2, *shape)[i]) / 100 + 0.002 for i in (0, 1)]
    add(
        "DynamicQuantizeLSTM",
        Fed("s n 8"),
        *matrices,
        *optional,
        *[None] * (5 - len(optional)),
        *(part for scale in scales for part in (scale, np.full(shape, zero, byte))),
        direction=direction,
        hidden_size=5,
        outputs=outputs,
        # A state on a tie may round the other way. test_onnx_quantized_lstm.py is stricter.
        tolerance=0.01,
        **attributes,
    )


SHORTER = Fed("n", i32, lambda random, shape, sizes: random.integers(1, max(sizes["s"], 2), shape))
quantized_lstm("forward", i8, 0, False)
quantized_lstm("reverse", u8, 70, False, weights(1, 40), None, *[Fed("1 n 5")] * 2, weights(1, 15))
quantized_lstm("bidirectional", i8, 0, True, weights(2, 40), None, Fed("2 n 5"), clip=0.9)
quantized_lstm("bidirectional", u8, 60, True, weights(2, 40), SHORTER, *[Fed("2 n 5")] * 2)
quantized_lstm("bidirectional", i8, 0, False, None, SHORTER, outputs=(1, 2), input_forget=1)

add("CDist", Fed("n 8"), weights(11, 8), metric="sqeuclidean")
add("CDist", Fed("n 8", np.float64), Fed("s 8", np.float64), metric="euclidean")
TEXTS = ["Two words", "a, b;; ünï_code 7x ", "", "one", "x;y z"]
add(
    "Tokenizer",
    among("n", TEXTS, object),
    tokenexp="[a-zA-Z0-9_]+",
    mark=0,
    mincharnum=1,
    pad_value="#",
)
add(
    "Tokenizer",
    among("n s", TEXTS, object),
    tokenexp=r"\pL+|\d",
    mark=1,
    mincharnum=2,
    pad_value="#",
)
add(
    "Tokenizer",
    among("n", TEXTS, object),
    separators=[" ", ";+"],
    mark=0,
    mincharnum=1,
    pad_value="",
)
add("Tokenizer", among("n", TEXTS, object), separators=[""], mark=1, mincharnum=1, pad_value="#")
