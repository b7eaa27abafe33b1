"""The table of single ops. To add one, give its ONNX nodes and its formula in PyTorch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch.nn import functional


class Operand(NamedTuple):
    """Random numbers. A size that is a name is symbolic."""

    shape: tuple[int | str, ...]
    is_weight: bool = False
    scale: float = 1
    index_limit: int = 0  # if it is not 0, the elements are indices below it


def given(*shape: int | str) -> Operand:
    return Operand(shape)


def weight(*shape: int, fan_in: int = 1) -> Operand:
    return Operand(shape, is_weight=True, scale=fan_in**-0.5)


def indices(*shape: int | str, below: int) -> Operand:
    return Operand(shape, index_limit=below)


@dataclass
class Case:
    title: str
    precision: str
    nodes: str  # in ONNX's text form, at opset 23; the result is `y`
    formula: Callable[..., torch.Tensor]  # of the operands, in order
    operands: Mapping[str, Operand]
    sizes: Mapping[str, int] = field(default_factory=dict)  # the values of the symbolic ones
    flops: float = 0
    for_ncu: bool = False

    @property
    def name(self) -> str:
        return f"{self.title} {self.precision}"


def products(size: Callable[[int], int]) -> Iterator[Case]:
    side = size(4096)
    for precision in ("f32", "tf32", "f16", "bf16"):
        yield Case(
            "product 4096x4096x4096",
            precision,
            "y = MatMul(a, b)",
            torch.matmul,
            {"a": given(side, side), "b": given(side, side)},
            flops=2 * side**3,
            for_ncu=precision != "bf16",
        )
    for depth, columns in ((384, 1536), (3072, 768), (4096, 4096)):
        for rows in (1, 16, 128, 2048):
            m, k, n = size(rows), size(depth), size(columns)
            for precision in ("f32", "tf32", "f16") if rows >= 128 else ("f32", "f16"):
                yield Case(
                    f"linear {rows}x{depth}x{columns}",
                    precision,
                    "y = Gemm<transB = 1>(x, w, b)",
                    functional.linear,
                    {"x": given("rows", k), "w": weight(n, k, fan_in=k), "b": weight(n)},
                    {"rows": m},
                    flops=2 * m * k * n,
                    for_ncu=(rows, depth, precision) in ((1, 4096, "f16"), (128, 3072, "f16")),
                )


def convolutions(size: Callable[[int], int]) -> Iterator[Case]:
    """Channels come last, as they do inside a network."""

    def formula(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        y = functional.conv2d(x.permute(0, 3, 1, 2), w, b, padding=w.shape[-1] // 2)
        return y.relu_().permute(0, 2, 3, 1)

    for window, pixels, channels, filters in (
        (3, 56, 64, 64),
        (3, 14, 256, 256),
        (1, 56, 64, 256),
        (1, 7, 2048, 512),
    ):
        side, c, o, pad = size(pixels), size(channels), size(filters), window // 2
        for batch in (1, 32):
            for precision in ("f32", "tf32", "f16") if batch > 1 else ("f32", "f16"):
                n = size(batch)
                yield Case(
                    f"conv{window}x{window} {batch}x{pixels}x{pixels}x{channels}>{filters}",
                    precision,
                    f"""planes = Transpose<perm = [0, 3, 1, 2]>(x)
                        sums = Conv<pads = [{pad}, {pad}, {pad}, {pad}]>(planes, w, b)
                        positive = Relu(sums)
                        y = Transpose<perm = [0, 2, 3, 1]>(positive)""",
                    formula,
                    {
                        "x": given("batch", side, side, c),
                        "w": weight(o, c, window, window, fan_in=c * window**2),
                        "b": weight(o),
                    },
                    {"batch": n},
                    flops=2 * n * side**2 * window**2 * c * o,
                    for_ncu=(window, pixels, batch, precision) == (3, 14, 32, "f16"),
                )


def attentions(size: Callable[[int], int]) -> Iterator[Case]:
    for kind, batch, heads, queries, keys, width in (
        ("prompt", 8, 12, 512, 512, 64),
        ("causal", 1, 16, 2048, 2048, 128),
        ("decode", 1, 32, 1, 2048, 128),
        ("decode", 16, 16, 1, 1024, 64),
    ):
        causal = kind == "causal"
        h, d = size(heads), size(width)
        sizes = {"batch": size(batch), "queries": size(queries), "keys": size(keys)}
        spelled_out = f"""turned = Transpose<perm = [0, 1, 3, 2]>(k)
            scores = MatMul(q, turned)
            wide_scale = Constant<value_float = {d**-0.5}>()
            scale = CastLike(wide_scale, q)
            scaled = Mul(scores, scale)
            shares = Softmax<axis = -1>(scaled)
            y = MatMul(shares, v)"""
        for precision in ("f32", "f16"):
            yield Case(
                f"attention {kind} {batch}x{heads}x{keys}x{width}",
                precision,
                "y = Attention<is_causal = 1>(q, k, v)" if causal else spelled_out,
                lambda q, k, v, causal=causal: functional.scaled_dot_product_attention(
                    q, k, v, is_causal=causal
                ),
                {
                    "q": given("batch", h, "queries", d),
                    "k": given("batch", h, "keys", d),
                    "v": given("batch", h, "keys", d),
                },
                sizes,
                flops=(2 if causal else 4) * batch * heads * queries * keys * width,
                for_ncu=(kind, precision) == ("prompt", "f16"),
            )


def maps_and_reductions(size: Callable[[int], int]) -> Iterator[Case]:
    width, rows = size(1024), {"rows": size(16384)}
    table = given("rows", width)
    for precision in ("f32", "f16"):
        yield Case(
            "add 16384x1024", precision, "y = Add(a, b)", torch.add, {"a": table, "b": table}, rows
        )
        yield Case(
            "softmax 16384x1024",
            precision,
            "y = Softmax<axis = -1>(x)",
            lambda x: x.softmax(-1),
            {"x": table},
            rows,
        )
        yield Case(
            "layer norm 16384x1024",
            precision,
            "y = LayerNormalization(x, gain, bias)",
            lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
            {"x": table, "gain": weight(width), "bias": weight(width)},
            rows,
        )
        yield Case(
            "transpose 16384x1024",
            precision,
            "y = Transpose(x)",
            lambda x: x.t().contiguous(),
            {"x": table},
            rows,
        )
    yield Case(
        "transpose heads 32x512x12x64",
        "f16",
        "y = Transpose<perm = [0, 2, 1, 3]>(x)",
        lambda x: x.transpose(1, 2).contiguous(),
        {"x": given("batch", "length", 12, size(64))},
        {"batch": size(32), "length": size(512)},
    )
    yield Case(
        "column sum 65536x32",
        "f32",
        "axes = Constant<value_ints = [0]>() y = ReduceSum<keepdims = 0>(x, axes)",
        lambda x: x.sum(0),
        {"x": given("rows", 32)},
        {"rows": size(65536)},
    )
    yield Case(
        "scan 1000000",
        "f32",
        "axis = Constant<value_int = 0>() y = CumSum(x, axis)",
        lambda x: x.cumsum(0),
        {"x": given("length")},
        {"length": size(1000000)},
    )


def indexing(size: Callable[[int], int]) -> Iterator[Case]:
    words, width, bins = size(32000), size(768), size(1000)
    yield Case(
        "gather 8192 rows of 32000x768",
        "f32",
        "y = Gather(table, i)",
        lambda table, i: table.index_select(0, i),
        {"table": given(words, width), "i": indices("count", below=words)},
        {"count": size(8192)},
    )
    yield Case(
        "scatter 8192 rows to 1000x768",
        "f32",
        'y = ScatterND<reduction = "add">(x, i, updates)',
        lambda x, i, updates: x.index_add(0, i[:, 0], updates),
        {
            "x": given(bins, width),
            "i": indices("count", 1, below=bins),
            "updates": given("count", width),
        },
        {"count": size(8192)},
    )
    yield Case(
        "scatter 1000000 to 1000",
        "f32",
        'y = ScatterElements<reduction = "add">(x, i, updates)',
        lambda x, i, updates: x.scatter_add(0, i, updates),
        {"x": given(bins), "i": indices("count", below=bins), "updates": given("count")},
        {"count": size(1000000)},
    )


def cases(small: bool) -> list[Case]:
    """With `small`, each keeps its name and has tiny sizes."""

    def size(real: int) -> int:
        return min(real, 5) if small else real

    families = (products, convolutions, attentions, maps_and_reductions, indexing)
    return [case for family in families for case in family(size)]
