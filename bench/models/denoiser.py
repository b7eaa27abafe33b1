"""A small U-Net of latent diffusion: residual blocks with group norm, and attention to a text."""

# mypy: allow-subclassing-any

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS = (64, 128, 256)
_CONTEXT = 256  # the width of the time's and the text's embeddings
_HEAD = 32


def _normed_conv(channels: int, filters: int) -> nn.Module:
    return nn.Sequential(
        nn.GroupNorm(32, channels), nn.SiLU(), nn.Conv2d(channels, filters, 3, padding=1)
    )


class _Attention(nn.Module):
    def __init__(self, width: int, source: int) -> None:
        super().__init__()
        self.heads = width // _HEAD
        self.parts = nn.ModuleList(nn.Linear(n, width, bias=False) for n in (width, source, source))
        self.leave = nn.Linear(width, width)

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        queries, keys, values = (
            part(rows).view(x.shape[0], -1, self.heads, _HEAD).transpose(1, 2)
            for part, rows in zip(self.parts, (x, source, source), strict=True)
        )
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        return self.leave(mixed.transpose(1, 2).flatten(2))


class _Transformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.GroupNorm(32, width), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_self = _Attention(width, width)
        self.to_text = _Attention(width, _CONTEXT)
        self.widen = nn.Linear(width, 8 * width)
        self.narrow = nn.Linear(4 * width, width)
        self.leave = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor, text: Tensor) -> Tensor:
        rows = self.enter(x).flatten(2).transpose(1, 2)
        normed = self.norms[0](rows)
        rows = rows + self.to_self(normed, normed)
        rows = rows + self.to_text(self.norms[1](rows), text)
        value, gate = self.widen(self.norms[2](rows)).chunk(2, -1)
        rows = rows + self.narrow(value * functional.gelu(gate))
        return x + self.leave(rows.transpose(1, 2).reshape(x.shape))


class _Block(nn.Module):
    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        self.first = _normed_conv(channels, filters)
        self.shift = nn.Sequential(nn.SiLU(), nn.Linear(_CONTEXT, filters))
        self.second = _normed_conv(filters, filters)
        self.skip = nn.Identity() if channels == filters else nn.Conv2d(channels, filters, 1)
        self.attend = _Transformer(filters) if filters > _WIDTHS[0] else None

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x = self.skip(x) + self.second(self.first(x) + self.shift(time)[:, :, None, None])
        return self.attend(x, text) if self.attend else x


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.embed = nn.Sequential(
            nn.Linear(fine, _CONTEXT), nn.SiLU(), nn.Linear(_CONTEXT, _CONTEXT)
        )
        self.enter = nn.Conv2d(4, fine, 3, padding=1)
        self.down = nn.ModuleList([_Block(fine, fine), _Block(fine, middle)])
        self.halvings = nn.ModuleList(nn.Conv2d(c, c, 3, 2, 1) for c in (fine, middle))
        self.bottom = nn.ModuleList([_Block(middle, coarse), _Block(coarse, coarse)])
        self.doublings = nn.ModuleList(nn.Conv2d(c, c, 3, padding=1) for c in (coarse, middle))
        self.up = nn.ModuleList([_Block(coarse + middle, middle), _Block(middle + fine, fine)])
        self.leave = _normed_conv(fine, 4)

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        angles = time[:, None] * 1e-4 ** torch.linspace(0, 1, _WIDTHS[0] // 2)
        time = self.embed(torch.cat([angles.cos(), angles.sin()], 1))
        x = self.enter(x)
        skips = []
        for block, halve in zip(self.down, self.halvings, strict=True):
            skips.append(block(x, time, text))
            x = halve(skips[-1])
        for block in self.bottom:
            x = block(x, time, text)
        for block, smooth in zip(self.up, self.doublings, strict=True):
            x = smooth(functional.interpolate(x, scale_factor=2.0))
            x = block(torch.cat([x, skips.pop()], 1), time, text)
        return self.leave(x)
