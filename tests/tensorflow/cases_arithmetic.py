"""Element-wise arithmetic, comparisons, logic and conversions."""

import numpy as np
import tensorflow as tf
from reference import EDGES, apply_all, case, floats, integers, pairs, with_gradients

raw = tf.raw_ops
BFLOAT16 = tf.bfloat16.as_numpy_dtype


def integer_edges(dtype):
    limits = np.iinfo(dtype)
    negative = [limits.min, limits.min + 1, -7, -3, -2] if limits.min else []
    return np.array([*negative, 0, 1, 2, 3, 7, 64, limits.max], dtype)


def float_unary(x):
    names = "Abs Neg Sign Floor Ceil Round Sqrt Rsqrt Square Inv Reciprocal"
    return apply_all(f"{names} IsNan IsInf IsFinite", x), raw.Rint(x=tf.cast(x, tf.float64))


def comparisons(x, y):
    return apply_all("Less LessEqual Greater GreaterEqual Equal NotEqual Maximum Minimum", x, y)


def float_binary(x, y):
    names = "Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod SquaredDifference Pow"
    return comparisons(x, y), apply_all(f"{names} DivNoNan MulNoNan Xdivy", x, y)


def wide_float_binary(x, y):
    return float_binary(x, y), apply_all("Mod TruncateMod TruncateDiv ApproximateEqual", x, y)


def integer_binary(x, y):
    divisor = tf.where(tf.equal(y, 0), tf.ones_like(y), y)
    return (
        comparisons(x, y),
        apply_all("AddV2 Sub Mul BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", x, y),
        apply_all("Div TruncateDiv FloorDiv FloorMod", x, divisor),
        apply_all("Invert PopulationCount", x),
    )


def signed_integers(x, y):
    return (
        apply_all("Abs Neg Sign Square Round", x),
        apply_all("Mod TruncateMod SquaredDifference", x, y),
        raw.Pow(x=x, y=tf.abs(y)),
        tf.add_n([x, y, x]),
        raw.ClipByValue(t=x, clip_value_min=tf.cast(-3, x.dtype), clip_value_max=tf.abs(y)),
    )


def logic(a, b, x, y):
    return (
        apply_all("LogicalAnd LogicalOr Equal NotEqual", a, b),
        raw.LogicalNot(x=a),
        raw.Select(condition=a, x=x, y=y),
        raw.Select(condition=b[:, 0], x=x, y=y),
        raw.Select(condition=tf.reduce_any(b), x=x, y=y),
        raw.SelectV2(condition=b, t=x, e=-1.0),
        raw.Equal(x=x, y=[1.0, 2.0], incompatible_shape_error=False),
        raw.NotEqual(x=x, y=[1.0, 2.0], incompatible_shape_error=False),
        raw.AccumulateNV2(inputs=[x, y, x], shape=x.shape),
    )


def casts(x, n):
    small = [tf.bool, tf.int8, tf.int32, tf.int64, tf.float16, tf.bfloat16, tf.float64]
    return (
        [tf.cast(x, dtype) for dtype in small],
        [tf.cast(n, dtype) for dtype in [*small, tf.uint8, tf.uint16, tf.uint64, tf.float32]],
        tf.cast(x > 0, tf.float32),
    )


def truncating_casts(x):
    exact = tf.cast(x, tf.float64) / 3
    narrowings = [(x, tf.float16), (x, tf.bfloat16), (exact, tf.float32)]
    return [
        tf.cast(raw.Cast(x=source, DstT=dtype, Truncate=True), tf.float64)
        for source, dtype in narrowings
    ]


def bitcasts(x, octets):
    return (
        [tf.bitcast(x, dtype) for dtype in (tf.int32, tf.uint8, tf.int16)],
        tf.bitcast(x, tf.int64),
        tf.bitcast(octets, tf.uint32),
        tf.bitcast(octets, tf.int8),
    )


def arithmetic_on_sizes(x):
    """Each result is an axis or a shape, which the importer has to know."""
    shape = tf.shape(x)
    last = tf.cast((shape[1] - 8) // 3 % 2, tf.int64)
    half = tf.maximum(tf.reduce_prod(shape) // 2, 0) * tf.reduce_prod(shape[:0])
    return (
        tf.reduce_sum(x, last),
        tf.reshape(x, [half, 2]),
        (shape - 5) // 3,
        (shape - 5) % [2, 3],
        shape // tf.maximum(shape[0], 1),
    )


def differentiable(x, y):
    return (
        apply_all("AddV2 Sub Mul RealDiv Pow Maximum Minimum SquaredDifference", x, y),
        apply_all("DivNoNan MulNoNan Xdivy FloorMod", x, y),
        apply_all("Abs Neg Square Sqrt Rsqrt Reciprocal Inv", x),
        tf.where(x > y, x, y),
        tf.add_n([x, x * y]),
    )


def gradient_ops(y, dy):
    return [op(y=y, dy=dy) for op in (raw.SqrtGrad, raw.RsqrtGrad, raw.InvGrad, raw.ReciprocalGrad)]


def positive(*shape):
    return floats(*shape, low=0.3, high=3)


def nonzero(*shape, dtype):
    return integers(*shape, low=1, dtype=dtype) * np.resize([1, -1], shape).astype(dtype)


CASES = {
    "unary_float32": case(float_unary, EDGES),
    "unary_float64": case(float_unary, EDGES.astype(np.float64), rtol=1e-12, atol=0),
    "unary_float16": case(float_unary, EDGES.astype(np.float16)),
    "binary_float32": case(wide_float_binary, *pairs(EDGES)),
    "binary_float64": case(wide_float_binary, *pairs(EDGES.astype(np.float64)), rtol=1e-12),
    "binary_bfloat16": case(float_binary, *pairs(EDGES.astype(BFLOAT16))),
    **{
        f"binary_{dtype}": case(integer_binary, *pairs(integer_edges(dtype)))
        for dtype in ("int8", "int32", "int64", "uint8", "uint16", "uint64")
    },
    "signed_int32": case(signed_integers, integers(20, 3), nonzero(20, 3, dtype=np.int32)),
    "logic": case(logic, floats(4, 3) > 0, floats(4, 1) > 0, floats(4, 3), floats(4, 3)),
    "texts": case(
        lambda x: [tf.equal(x + "b", "ab"), tf.not_equal(x, "")], np.array(["a", "", "ab"], object)
    ),
    "casts": case(casts, floats(12, low=-99, high=99), integer_edges(np.int64)),
    "truncating_casts": case(truncating_casts, np.r_[EDGES, floats(20)], rtol=0, atol=0),
    "bitcasts": case(bitcasts, floats(5, 2), integers(5, 4, low=0, high=256, dtype=np.uint8)),
    "sizes": case(arithmetic_on_sizes, floats(3, 4), also=[(floats(8, 4),)]),
    "gradients": case(
        with_gradients(differentiable),
        positive(4, 3),
        positive(4, 1),
        also=[(positive(2, 3), positive(1, 1))],
    ),
    "gradients_at_edges": case(gradient_ops, *pairs(EDGES, np.float32([0, -2, 1]))),
}
