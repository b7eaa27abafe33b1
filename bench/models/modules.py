"""PyTorch modules of the networks that no library here defines."""

# mypy: allow-subclassing-any

import torch
from torch import Tensor, nn
from torch.nn import functional


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4)
    )


def _block(rank: int, channels: int, filters: int, kernel: int = 3, **window: int) -> nn.Module:
    padding = window.get("dilation", 1) * (kernel // 2)
    return nn.Sequential(
        getattr(nn, f"Conv{rank}d")(channels, filters, kernel, padding=padding, **window),
        getattr(nn, f"BatchNorm{rank}d")(filters),
        nn.ReLU(),
    )


def odd_channels() -> nn.Module:
    """No count of channels is a multiple of a vector's length."""
    return nn.Sequential(
        _block(2, 3, 19, 5, stride=2),
        _block(2, 19, 37),
        nn.MaxPool2d(3, 2),
        _block(2, 37, 53),
        _block(2, 53, 75, stride=2),
        _block(2, 75, 101, 1),
        _block(2, 101, 131),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(131, 11),
    )


def video_classifier() -> nn.Module:
    """3-D convolutions, after C3D."""
    return nn.Sequential(
        _block(3, 3, 16),
        nn.MaxPool3d((1, 2, 2)),
        _block(3, 16, 32),
        _block(3, 32, 64, stride=2),
        _block(3, 64, 64),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()

        def twice(channels: int, filters: int) -> nn.Module:
            return nn.Sequential(_block(2, channels, filters), _block(2, filters, filters))

        self.down = nn.ModuleList(map(twice, (3, *widths), widths))
        self.up = nn.ModuleList(twice(3 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down[:-1]:
            skips.append(down(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for up in self.up:
            x = functional.interpolate(x, scale_factor=2, mode="bilinear")
            x = up(torch.cat([skips.pop(), x], 1))
        return self.head(x)


class DilatedSegmenter(nn.Module):
    """A strided stem and a pyramid of dilated convolutions, after DeepLabV3."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _block(2, 3, 32, stride=2),
            _block(2, 32, 64, stride=2),
            _block(2, 64, 128, stride=2),
            _block(2, 128, 128, dilation=2),
        )
        self.pyramid = nn.ModuleList(_block(2, 128, 64, dilation=rate) for rate in (1, 4, 8, 12))
        self.head = nn.Sequential(_block(2, 256, 128, 1), nn.Conv2d(128, 21, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        x = self.head(torch.cat([branch(x) for branch in self.pyramid], 1))
        return functional.interpolate(x, scale_factor=4, mode="bilinear")


class GatedWaves(nn.Module):
    """Dilated 1-D convolutions with gates and residuals, after WaveNet."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        rates = (1, 2, 4, 8, 16, 32)
        self.stem = nn.Conv1d(1, width, 10, stride=5)
        self.gates = nn.ModuleList(
            nn.Conv1d(width, 2 * width, 3, padding=rate, dilation=rate) for rate in rates
        )
        self.mixes = nn.ModuleList(nn.Conv1d(width, width, 1) for _ in rates)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for gate, mix in zip(self.gates, self.mixes, strict=True):
            signal, opening = gate(x).chunk(2, 1)
            x = x + mix(signal.tanh() * opening.sigmoid())
        return x
