"""A one-stage detector in the manner of YOLO's smallest, with its post-processing."""

# mypy: allow-subclassing-any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import nms

_CLASSES = 80
_BINS = 16
_STRIDES = (8, 16, 32)
_CANDIDATES = 300


def _conv(channels: int, filters: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, filters, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(filters),
        nn.SiLU(),
    )


class _Stage(nn.Module):
    """Half of the channels pass through some bottlenecks, and all that is made is joined."""

    def __init__(self, channels: int, filters: int, depth: int = 1, adds: bool = True) -> None:
        super().__init__()
        half = filters // 2
        self.adds = adds
        self.enter = _conv(channels, filters)
        self.steps = nn.ModuleList(
            nn.Sequential(_conv(half, half, 3), _conv(half, half, 3)) for _ in range(depth)
        )
        self.leave = _conv((2 + depth) * half, filters)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]) if self.adds else step(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class _Pyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = _conv(channels, channels // 2)
        self.leave = _conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


def _branch(channels: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        _conv(channels, width, 3), _conv(width, width, 3), nn.Conv2d(width, outputs, 1)
    )


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


def _centres(level: Tensor, stride: int) -> Tensor:
    """The x and y of each cell, in pixels, and its stride."""
    rows, columns = (torch.arange(size) + 0.5 for size in level.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)]).flatten(1) * stride


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(
            _conv(3, 16, 3, 2),
            _conv(16, 32, 3, 2),
            _Stage(32, 32),
            _conv(32, 64, 3, 2),
            _Stage(64, 64, 2),
        )
        self.to_16 = nn.Sequential(_conv(64, 128, 3, 2), _Stage(128, 128, 2))
        self.to_32 = nn.Sequential(_conv(128, 256, 3, 2), _Stage(256, 256), _Pyramid(256))
        joined = [(384, 128), (192, 64), (192, 128), (384, 256)]
        self.joins = nn.ModuleList(_Stage(*pair, adds=False) for pair in joined)
        self.halvings = nn.ModuleList(_conv(c, c, 3, 2) for c in (64, 128))
        self.sides = nn.ModuleList(_branch(c, 64, 4 * _BINS) for c in (64, 128, 256))
        self.classes = nn.ModuleList(_branch(c, 80, _CLASSES) for c in (64, 128, 256))

    def forward(self, x: Tensor) -> list[Tensor]:
        fine = self.to_8(x)
        middle = self.to_16(fine)
        coarse = self.to_32(middle)
        middle = self.joins[0](torch.cat([_doubled(coarse), middle], 1))
        fine = self.joins[1](torch.cat([_doubled(middle), fine], 1))
        middle = self.joins[2](torch.cat([self.halvings[0](fine), middle], 1))
        coarse = self.joins[3](torch.cat([self.halvings[1](middle), coarse], 1))
        heads = zip((fine, middle, coarse), self.sides, self.classes, strict=True)
        return [torch.cat([sides(level), classes(level)], 1) for level, sides, classes in heads]

    def detect(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The best scores, and the hull of the first image's kept boxes.

        Unlike a list of boxes, neither changes when rounding exchanges two equal scores.
        """
        levels = self(x)
        cells = torch.cat([_centres(*pair) for pair in zip(levels, _STRIDES, strict=True)], 1)
        sides, classes = torch.cat([level.flatten(2) for level in levels], 2).split(
            [4 * _BINS, _CLASSES], 1
        )
        weights = sides.reshape(x.shape[0], 4, _BINS, -1).softmax(2)
        distances = (weights * torch.arange(_BINS).view(_BINS, 1)).sum(2) * cells[2]
        boxes = torch.cat([cells[:2] - distances[:, :2], cells[:2] + distances[:, 2:]], 1)
        scores, places = classes.sigmoid().transpose(1, 2).flatten(1).topk(_CANDIDATES)
        candidates = boxes[0].transpose(0, 1)[places[0] // _CLASSES]
        kept = candidates[nms(candidates, scores[0], 0.7)]
        return scores, torch.cat([kept[:, :2].amin(0), kept[:, 2:].amax(0)])
