"""Transcendental functions and activations."""

import numpy as np
import tensorflow as tf
from reference import EDGES, apply_all, case, floats, pairs, with_gradients

raw = tf.raw_ops
ELEMENTARY = "Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf"
ACTIVATIONS = (raw.Relu, raw.Relu6, raw.LeakyRelu, raw.Elu, raw.Selu, raw.Softplus, raw.Softsign)


def around_zero(dtype):
    return np.r_[EDGES, floats(30), floats(10) * 1e-3].astype(dtype)


def elementary(x):
    return apply_all(ELEMENTARY, x)


def of_two(x, y):
    return tf.atan2(x, y), apply_all("Xlogy Xlog1py", x, y)


def error_functions(x, p):
    return apply_all("Erfc", x), apply_all("Erfinv Ndtri", p), tf.math.ndtri(p**20)


def error_function_case(dtype, reach, rtol):
    x = np.r_[np.nan, -np.inf, np.inf, 99, np.linspace(-6, reach, 200)]
    p = np.r_[np.nan, -1, 1, 0, 2, 0.5, np.linspace(-0.98, 0.98, 198)]
    return case(error_functions, x.astype(dtype), p.astype(dtype), rtol=rtol, atol=0)


def gamma_functions(x):
    return apply_all("Lgamma Digamma", x)


def zeta_functions(s, q):
    return tf.math.zeta(s, q), tf.math.polygamma(s, q)


def differentiable(x):
    names = ELEMENTARY.replace("Acosh ", "")
    return apply_all(f"{names} Erfc Erfinv Lgamma Digamma", x), tf.acosh(x + 1), of_two(x, x + 1)


def activations(x):
    return (
        [activation(features=x) for activation in ACTIVATIONS],
        tf.nn.leaky_relu(x, 1.5),
        apply_all("Sigmoid Tanh", x),
    )


def activation_gradients(dy, x):
    ops = (raw.ReluGrad, raw.Relu6Grad, raw.LeakyReluGrad, raw.SoftplusGrad, raw.SoftsignGrad)
    return (
        [op(gradients=dy, features=x) for op in ops],
        [op(gradients=dy, outputs=x) for op in (raw.EluGrad, raw.SeluGrad)],
        [op(y=x, dy=dy) for op in (raw.SigmoidGrad, raw.TanhGrad)],
    )


def softmaxes(x):
    return tf.nn.softmax(x), tf.nn.log_softmax(x)


def biases(x, last, first):
    return (
        tf.nn.bias_add(x, last),
        tf.nn.bias_add(x, first, data_format="NCHW"),
        raw.BiasAddV1(value=x, bias=last),
    )


def fake_quantized(x, low, high):
    quantize = tf.quantization
    return (
        quantize.fake_quant_with_min_max_args(x),
        quantize.fake_quant_with_min_max_args(x, -0.3, 1.1, num_bits=3, narrow_range=True),
        quantize.fake_quant_with_min_max_vars(x, low[0], high[0], num_bits=4),
        quantize.fake_quant_with_min_max_vars(x, low[1], high[1]),
        quantize.fake_quant_with_min_max_vars_per_channel(x, low, high, num_bits=5),
    )


CASES = {
    "elementary_float32": case(elementary, around_zero(np.float32), rtol=1e-5, atol=0),
    # TensorFlow's Erf of an infinite f64 is NaN.
    "elementary_float64": case(
        elementary, around_zero(np.float64).clip(-99, 99), rtol=1e-12, atol=0
    ),
    "of_two": case(of_two, *pairs(EDGES)),
    "half_precision": case(
        lambda x: (apply_all("Exp Log Sin Erf Erfc Lgamma", x), activations(x)),
        around_zero(np.float16),
        atol=2e-3,
    ),
    "erf_float32": error_function_case(np.float32, 9, 2e-5),
    "erf_float64": error_function_case(np.float64, 26, 1e-12),
    "gamma_float32": case(gamma_functions, np.r_[EDGES, floats(40) * 9, np.float32([1e30])]),
    "gamma_float64": case(
        gamma_functions,
        np.r_[EDGES, floats(40, dtype=float) * 9, 1e-200, 1e200],
        rtol=1e-12,
        atol=1e-13,
    ),
    "zeta": case(
        zeta_functions,
        *pairs([0, 0.5, 1, 2, 2.5, 3, 8, 40], [-3.3, -2, 0, 0.1, 1, 4.5, 25, 1e3, np.nan]),
        rtol=1e-10,
        atol=0,
    ),
    "function_gradients": case(with_gradients(differentiable), floats(9, low=0.1, high=0.9)),
    "activations": case(activations, around_zero(np.float32)),
    "integer_activations": case(lambda x: (tf.nn.relu(x), tf.nn.relu6(x)), np.int32([-4, 0, 3, 9])),
    "activation_gradients": case(
        with_gradients(lambda x: (activations(x), softmaxes(x), tf.nn.gelu(x), tf.nn.silu(x))),
        floats(4, 5) * 4,
    ),
    "activation_gradients_at_edges": case(
        activation_gradients, *pairs(np.float32([-2, 0, np.nan]), EDGES)
    ),
    "softmax_at_edges": case(
        softmaxes, np.float32([[0, -np.inf, 1], [900, 0, -900], [np.nan, 0, 1]])
    ),
    "biases": case(with_gradients(biases), floats(2, 3, 5, 4), floats(4), floats(3)),
    "fake_quantization": case(
        with_gradients(fake_quantized),
        floats(9, 4) * 2,
        np.float32([-1.3, 0, 0.2, -3]),
        np.float32([0.9, 0, 2.1, -0.4]),
    ),
}
