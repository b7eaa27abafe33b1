"""Times eager PyTorch on the workloads in gpu_benchmark's table, from host memory to host memory.

Usage: torch_benchmark.py TABLE [DEVICE]
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional

LAYERS = 4
SECONDS_EACH = 1
DTYPES = {"f32": torch.float32, "f16": torch.float16}

Layer = Callable[[torch.Tensor], torch.Tensor]


def make_layer(kind: str, width: int, dtype: torch.dtype, device: str) -> Layer:
    def weights(*shape: int) -> torch.Tensor:
        return ((torch.rand(shape) - 0.5) / width**0.5).to(device, dtype)

    if kind == "softmax":
        return lambda x: x.softmax(-1) + x
    if kind == "attention":
        # Its fused kernels need four axes.
        return lambda x: functional.scaled_dot_product_attention(x[None], x[None], x[None])[0]
    bias = weights(width)
    if kind == "mlp":
        matrix = weights(width, width)
        return lambda x: functional.linear(x, matrix, bias).relu_()
    window = weights(width, width, 3, 3).contiguous(memory_format=torch.channels_last)
    return lambda x: (
        functional.conv2d(x.permute(0, 3, 1, 2), window, bias, padding=1)
        .relu_()
        .permute(0, 2, 3, 1)
    )


def median_ms(kind: str, dtype: torch.dtype, shape: list[int], device: str) -> float:
    layers = [make_layer(kind, shape[-1], dtype, device) for _ in range(LAYERS)]
    given = (2 * torch.rand(shape) - 1).to(dtype)

    def timed_call() -> float:
        start = time.perf_counter()
        x = given.to(device)
        for layer in layers:
            x = layer(x)
        x.cpu()
        return time.perf_counter() - start

    for _ in range(3):
        timed_call()
    times: list[float] = []
    end = time.perf_counter() + SECONDS_EACH
    while len(times) < 3 or time.perf_counter() < end:
        times.append(timed_call())
    return 1e3 * statistics.median(times)


def main(table: str, device: str = "cuda") -> None:
    if device == "cuda" and not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} cannot use the GPU")
        return
    # Braze keeps all bits of f32 too, unless it is allowed not to.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(f"PyTorch {torch.__version__}, eager, on {device}")
    print(f"{'workload':<10} type {'input':<12} {'Braze ms':>10} {'PyTorch ms':>10} {'ratio':>6}")
    with torch.inference_mode():
        for row in Path(table).read_text().splitlines()[1:]:
            kind, dtype, shape, braze = row.split()[:4]
            ms = median_ms(kind, DTYPES[dtype], [int(size) for size in shape.split("x")], device)
            ratio = float(braze) / ms
            print(f"{kind:<10} {dtype:<4} {shape:<12} {braze:>10} {ms:>10.3f} {ratio:>6.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
