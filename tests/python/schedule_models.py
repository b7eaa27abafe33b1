"""Small models that between them reach every CPU schedule, with ONNX Runtime as their reference."""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime

from shell_support import onnx_model


def numbers(random, shape, dtype):
    if np.issubdtype(dtype, np.floating):
        return random.standard_normal(shape).astype(dtype)
    if np.dtype(dtype).itemsize == 1:
        return random.integers(0, 256, shape).astype(dtype)
    return random.integers(0, 5, shape).astype(dtype)


@dataclass
class Case:
    graph: str
    kernel: str  # is in the name of one of its kernels
    sizes: list  # the values of n and m
    weights: dict = field(default_factory=dict)  # shapes, of floats unless the name starts with q
    tolerance: float = 0

    @property
    def model(self):
        model = onnx_model(self.graph)
        model.opset_import.add(domain="com.microsoft", version=1)
        random = np.random.default_rng(1)
        for name, shape in self.weights.items():
            if name.startswith("q"):
                values = numbers(random, shape, np.uint8)
            else:
                values = numbers(random, shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        return model.SerializeToString()

    def feeds(self):
        random = np.random.default_rng(2)
        for values in self.sizes:
            sizes = dict(zip("nm", values, strict=False))
            yield {
                port.name: numbers(
                    random,
                    [sizes.get(d.dim_param, d.dim_value) for d in port.type.tensor_type.shape.dim],
                    onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type),
                )
                for port in onnx_model(self.graph).graph.input
            }

    def assert_right(self, outputs, feed):
        reference = onnxruntime.InferenceSession(self.model, providers=["CPUExecutionProvider"])
        for got, want in zip(outputs, reference.run(None, feed), strict=True):
            tolerance = {"float32": 2e-4, "float16": 4e-3, "float64": 1e-10}.get(want.dtype.name, 0)
            tolerance = self.tolerance or tolerance
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)


CASES = {
    "layers": Case(
        """g (float[n, 70] x) => (float[n, 33] y, int64[n] best) {
            a = MatMul (x, w)
            b = Tanh (a)
            c = MatMul (b, v)
            y = Softmax (c)
            best = ArgMax <axis = 1, keepdims = 0> (c)
        }""",
        "dot",
        [[1], [7], [131]],
        {"w": (70, 130), "v": (130, 33)},
    ),
    "winograd": Case(
        """g (float[1, 32, n, m] x) => (float[1, 40, n, m] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w, b)
            y = Relu (a)
        }""",
        "winograd",
        [[1, 1], [24, 29]],
        {"w": (40, 32, 3, 3), "b": (40,)},
    ),
    "depthwise": Case(
        """g (float[n, 3, 30, 31] x) => (float[n, 19, 7, 8] y) {
            a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)
            b = Conv <group = 19, pads = [1, 1, 1, 1]> (a, d)
            c = HardSwish (b)
            y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
        }""",
        "conv|chain",
        [[1], [3]],
        {"w": (19, 3, 3, 3), "d": (19, 1, 3, 3)},
    ),
    "attention": Case(
        """g (float[2, n, 3, 16] a, float[2, m, 3, 16] b) => (float[2, n, 3, 16] y) {
            q = Transpose <perm = [0, 2, 1, 3]> (a)
            k = Transpose <perm = [0, 2, 3, 1]> (b)
            v = Transpose <perm = [0, 2, 1, 3]> (b)
            s = MatMul (q, k)
            p = Softmax (s)
            o = MatMul (p, v)
            y = Transpose <perm = [0, 2, 1, 3]> (o)
        }""",
        "attention",
        [[1, 1], [59, 70]],
    ),
    "transposes": Case(
        """g (float[n, m] x, uint8[n, m] b, double[n, m] d)
            => (float[m, n] y, uint8[m, n] c, double[m, n] e) {
            y = Transpose (x)
            c = Transpose (b)
            t = Transpose (d)
            e = Sin (t)
        }""",
        "sin",
        [[0, 3], [1, 1], [67, 130]],
    ),
    "rows": Case(
        """g (float[n, m] x, float16[n, m] h)
            => (float[m] s, float[n, m] c, float16[n, m] l, float t) {
            zero = Constant <value_ints = [0]> ()
            one = Constant <value_int = 1> ()
            e = Erf (x)
            s = ReduceMean <keepdims = 0> (e, zero)
            c = CumSum (x, one)
            l = LogSoftmax (h)
            t = ReduceMax <keepdims = 0> (x)
        }""",
        "scan",
        [[1, 1], [150, 301]],
    ),
    "indices": Case(
        """g (int64[n] i, float[5, m] x) => (float[n, 9] e, float[5, m] y) {
            e = Gather (table, i)
            rows = Gather (x, i)
            one = Constant <value_ints = [1]> ()
            at = Unsqueeze (i, one)
            y = ScatterND <reduction = "max"> (x, at, rows)
        }""",
        "scatter",
        [[1, 1], [40, 21]],
        {"table": (5, 9)},
    ),
    "loop": Case(
        """g (float[n, 2, 12] x) => (float[n, 1, 2, 20] y, float[1, 2, 20] h) {
            y, h = LSTM <hidden_size = 20> (x, w, r)
        }""",
        "dot",
        [[1], [17]],
        {"w": (1, 80, 12), "r": (1, 80, 20)},
    ),
    "branch": Case(
        """g (float[n] x) => (float[n] y) {
            sum = ReduceSum <keepdims = 0> (x)
            zero = Constant <value_float = 0.0> ()
            up = Greater (sum, zero)
            y = If <
                then_branch = a () => (float[n] p) { p = Exp (x) },
                else_branch = b () => (float[n] q) { q = Softmax (x) }> (up)
        }""",
        "exp",
        [[1], [2], [3], [100], [1000]],
    ),
    "packed": Case(
        """g (float[n, 512] x, float[2, m, 3] past) => (float[n, 275] y, float[2, ?, 3] present) {
            y = com.microsoft.MatMulNBits <K = 512, N = 275, block_size = 32> (x, q, s)
            present = Concat <axis = 1> (past, rows)
        }""",
        "packed_product",
        [[1, 0], [5, 1], [32, 4000]],
        {"q": (275, 16, 16), "s": (275, 16), "rows": (2, 2, 3)},
    ),
    "rounded": Case(
        """g (float[n, 512] x) => (float[n, 275] y) {
            y = com.microsoft.MatMulNBits
                <K = 512, N = 275, block_size = 32, accuracy_level = 4> (x, q, s)
        }""",
        "packed_product",
        [[1], [19]],
        {"q": (275, 16, 16), "s": (275, 16)},
        # Of sums around 27, whose terms the two engines round in different groups.
        tolerance=1,
    ),
    "int8": Case(
        """g (uint8[n, 67] x, uint8[1, 8, 9, m] image) => (int32[n, 37] y, int32[1, 21, 9, m] z) {
            zero = Constant <value = uint8 {119}> ()
            y = MatMulInteger (x, q, zero, zero)
            z = ConvInteger <pads = [1, 1, 1, 1]> (image, qw, zero, zero)
        }""",
        "",  # the form of the product depends on the target
        [[1, 1], [29, 13]],
        {"q": (67, 37), "qw": (21, 8, 3, 3)},
    ),
}
