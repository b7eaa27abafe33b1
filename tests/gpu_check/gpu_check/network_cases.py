"""The networks, with seeded weights. Each imports only the package that it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

Tensors = dict[str, torch.Tensor]


@dataclass
class Network:
    module: torch.nn.Module
    call: Callable[..., tuple[torch.Tensor, ...]]  # of the module and the inputs, in order
    inputs: Callable[..., Tensors]  # of sizes
    symbols: Mapping[str, Mapping[int, str]]  # for each input, the names of its sizes by axis
    example: tuple[int, ...]  # the sizes that it is exported with
    points: Mapping[str, tuple[int, ...]]  # the sizes that it is checked and timed with


def resnet50(small: bool) -> Network:
    from torchvision.models import resnet

    module = resnet.ResNet(resnet.Bottleneck, [1, 1, 1, 1] if small else [3, 4, 6, 3])
    for block in module.modules():
        if isinstance(block, resnet.Bottleneck):
            # Keeps the sums of the blocks within the range of f16.
            torch.nn.init.constant_(block.bn3.weight, 0.25)
    if small:
        module.layer2 = module.layer3 = module.layer4 = torch.nn.Identity()
        module.fc = torch.nn.Linear(256, 10)
    side = 8 if small else 224
    return Network(
        module,
        lambda module, image: (module(image),),
        lambda batch: {"image": torch.randn(batch, 3, side, side)},
        {"image": {0: "batch"}},
        example=(1,),
        points={"1": (1,), "32": (2 if small else 32,)},
    )


def _encoder(module: Any, length: int, large_batch: int, small: bool) -> Network:
    def inputs(batch: int, length: int) -> Tensors:
        tokens = torch.randint(module.config.vocab_size, (batch, length))
        return {"tokens": tokens, "mask": torch.ones_like(tokens)}

    return Network(
        module,
        lambda module, tokens, mask: (module(input_ids=tokens, attention_mask=mask)[0],),
        inputs,
        {name: {0: "batch", 1: "length"} for name in ("tokens", "mask")},
        example=(2, 3),
        points={
            f"{batch}x{length}": (min(batch, 2), 5) if small else (batch, length)
            for batch in (1, large_batch)
        },
    )


def minilm(small: bool) -> Network:
    from transformers import BertConfig, BertModel

    width = 24 if small else 384
    config = BertConfig(
        hidden_size=width,
        num_hidden_layers=1 if small else 6,
        num_attention_heads=2 if small else 12,
        intermediate_size=4 * width,
    )
    return _encoder(BertModel(config, add_pooling_layer=False), 128, 32, small)


def gpt2(small: bool) -> Network:
    from transformers import GPT2Config, GPT2Model

    tiny = {"n_layer": 1, "n_embd": 24, "n_head": 2} if small else {}
    return _encoder(GPT2Model(GPT2Config(use_cache=False, **tiny)), 64, 16, small)


def llama(small: bool) -> Network:
    """One graph with a key-value cache, for the prompt and for each step after it."""
    from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM

    layers, heads, key_heads, width = (1, 2, 1, 8) if small else (8, 16, 4, 64)
    config = LlamaConfig(
        vocab_size=50 if small else 16000,
        hidden_size=heads * width,
        intermediate_size=heads * width * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
    )
    names = [f"{part}{layer}" for layer in range(layers) for part in ("key", "value")]

    def step(module: Any, tokens: Any, mask: Any, *past: Any) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = module(tokens, mask, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    def inputs(batch: int, length: int, past: int) -> Tensors:
        return {
            "tokens": torch.randint(config.vocab_size, (batch, length)),
            "mask": torch.ones(batch, past + length, dtype=torch.int64),
            **{name: torch.randn(batch, key_heads, past, width) for name in names},
        }

    tokens, many, several = (6, 2, 2) if small else (512, 16, 8)
    return Network(
        LlamaForCausalLM(config),
        step,
        inputs,
        {
            "tokens": {0: "batch", 1: "length"},
            "mask": {0: "batch", 1: "total"},
            **{name: {0: "batch", 2: "past"} for name in names},
        },
        example=(2, 3, 5),
        points={
            "decode 1x512": (1, 1, tokens - 1),
            "prompt 1x512": (1, tokens, 0),
            "decode 16x512": (many, 1, tokens - 1),
            "prompt 8x512": (several, tokens, 0),
        },
    )


def _train(_: Any, x: Any, labels: Any, *state: Any) -> tuple[torch.Tensor, ...]:
    """A step of SGD with momentum for a classifier. `state` is the parameters, then their speeds.

    The backward pass is spelled out, because the exporter takes no gradients.
    """
    parameters, speeds = state[: len(state) // 2], state[len(state) // 2 :]
    layers = list(zip(parameters[::2], parameters[1::2], strict=True))
    taken, sums = [], []
    for weight, bias in layers:
        taken.append(torch.nn.functional.silu(sums[-1]) if sums else x)
        sums.append(torch.addmm(bias, taken[-1], weight))
    loss = -(labels * sums[-1].log_softmax(-1)).sum(-1).mean()
    slope = (sums[-1].softmax(-1) - labels) / labels.sum()
    gradients: list[torch.Tensor] = []
    for layer in reversed(range(len(layers))):
        gradients[:0] = [taken[layer].t() @ slope, slope.sum(0)]
        if layer > 0:
            gate = sums[layer - 1].sigmoid()
            slope = (slope @ layers[layer][0].t()) * gate * (1 + sums[layer - 1] * (1 - gate))
    speeds = tuple(0.9 * speed + new for speed, new in zip(speeds, gradients, strict=True))
    updated = [value - 0.1 * speed for value, speed in zip(parameters, speeds, strict=True)]
    return loss, *updated, *speeds


def training(small: bool) -> Network:
    widths = [12, 16, 4] if small else [784, 2048, 2048, 2048, 100]

    def inputs(batch: int) -> Tensors:
        parameters = {}
        for layer in range(len(widths) - 1):
            rows, columns = widths[layer : layer + 2]
            parameters[f"weight{layer}"] = torch.randn(rows, columns) * (2 / rows) ** 0.5
            parameters[f"bias{layer}"] = 0.1 * torch.randn(columns)
        return {
            "x": torch.randn(batch, widths[0]),
            "labels": torch.eye(widths[-1])[torch.randint(widths[-1], (batch,))],
            **parameters,
            # Small enough that an error in a gradient shows.
            **{f"{name}_speed": 1e-4 * torch.randn_like(t) for name, t in parameters.items()},
        }

    return Network(
        torch.nn.Identity(),
        _train,
        inputs,
        {"x": {0: "batch"}, "labels": {0: "batch"}},
        example=(2,),
        points={"32": (3 if small else 32,), "1024": (9 if small else 1024,)},
    )


def build(name: str, small: bool) -> Network:
    """No bias is left at 0 and no gain at 1, which an engine could drop."""
    torch.manual_seed(0)
    makers = {make.__name__: make for make in (resnet50, minilm, gpt2, llama, training)}
    network = makers[name](small)
    for parameter in network.module.eval().requires_grad_(False).parameters():
        if parameter.ndim == 1:
            parameter += 0.1 * torch.randn_like(parameter)
    return network
