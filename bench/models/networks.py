"""Networks with seeded weights, exported from PyTorch. Each function writes one to `path`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.models.files import Inputs, Symbols, export, normal


def seeded(make: Callable[[], Any]) -> Any:
    """`make()`, with no bias left at 0 and no gain at 1, which an engine could drop."""
    import torch

    torch.manual_seed(0)
    module = make()
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return module.eval()


def calibrated(module: Any, shape: tuple[int, ...]) -> Any:
    """Gives batch norms the statistics of random inputs, so that values stay in range."""
    import torch

    for layer in module.modules():
        if hasattr(layer, "running_mean"):
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        module(torch.randn(4, *shape[1:]))
    return module.eval()


def _export_seeded(make: Callable[[], Any], path: Path, inputs: Inputs, any_batch: bool) -> None:
    [(name, example)] = inputs.items()
    symbols = {name: {0: "batch"}} if any_batch else None
    export(calibrated(seeded(make), example.shape), path, inputs, symbols=symbols)


def torchvision_model(name: str, path: Path, inputs: Inputs, any_batch: bool = False) -> None:
    import torchvision

    _export_seeded(lambda: torchvision.models.get_model(name), path, inputs, any_batch)


def own_module(name: str, path: Path, inputs: Inputs, any_batch: bool = False) -> None:
    from bench.models import modules

    _export_seeded(getattr(modules, name), path, inputs, any_batch)


def lstm(path: Path, inputs: Inputs) -> None:
    import torch

    module = seeded(lambda: torch.nn.LSTM(64, 128, num_layers=2, batch_first=True))
    export(module, path, inputs, call=lambda module, x: module(x)[0])


def gru(path: Path, inputs: Inputs) -> None:
    import torch

    module = seeded(lambda: torch.nn.GRU(80, 192, 2, batch_first=True, bidirectional=True))
    symbols = {"x": {0: "batch", 1: "length"}}
    export(module, path, inputs, symbols=symbols, call=lambda module, x: module(x)[0])


def vit(path: Path, inputs: Inputs) -> None:
    import timm

    export(seeded(lambda: timm.create_model("vit_tiny_patch16_224")), path, inputs, dynamo=True)


def convnext(path: Path, inputs: Inputs) -> None:
    import timm

    module = seeded(lambda: timm.create_model("convnext_atto", ls_init_value=0.5))
    export(module, path, inputs, dynamo=True)


def by_keyword(inputs: Inputs) -> Callable[..., Any]:
    """Calls a model of transformers with its inputs' names, and takes its first result."""
    return lambda module, *tensors: module(**dict(zip(inputs, tensors, strict=True)))[0]


def bert(path: Path, inputs: Inputs, width: int, layers: int, heads: int, symbolic: bool) -> None:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        intermediate_size=4 * width,
        attn_implementation="eager",
    )
    export(
        seeded(lambda: BertModel(config, add_pooling_layer=False)),
        path,
        inputs,
        symbols={name: {0: "batch", 1: "length"} for name in inputs} if symbolic else None,
        call=by_keyword(inputs),
    )


def minilm(path: Path, inputs: Inputs, symbolic: bool = False) -> None:
    bert(path, inputs, width=384, layers=6, heads=12, symbolic=symbolic)


def gpt2_inputs() -> Inputs:
    tokens = np.random.default_rng(0).integers(0, 50257, (1, 64), np.int64)
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}


def gpt2(path: Path, inputs: Inputs) -> None:
    from transformers import GPT2Config, GPT2Model

    config = GPT2Config(n_layer=6, use_cache=False, attn_implementation="eager")
    export(seeded(lambda: GPT2Model(config)), path, inputs, call=by_keyword(inputs))


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def export_decoder(module: Any, path: Path, inputs: Inputs, dynamo: bool) -> None:
    """Exports a language model of transformers whose inputs are tokens, a mask and a cache."""
    from transformers import DynamicCache

    def step(model: Any, tokens: Any, mask: Any, *past: Any) -> tuple[Any, ...]:
        cache = DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        logits = model(input_ids=tokens, attention_mask=mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    layers = module.config.num_hidden_layers
    symbols: Symbols = {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total"},
        **{name: {0: "batch", 2: "past"} for name in cache_names("past", layers)},
    }
    outputs = ["logits", *cache_names("present", layers)]
    export(module, path, inputs, outputs, symbols, call=step, dynamo=dynamo)


def llama_inputs(batch: int = 1, length: int = 1, past: int = 255) -> Inputs:
    return {
        "input_ids": np.random.default_rng(0).integers(0, 8000, (batch, length), np.int64),
        "attention_mask": np.ones((batch, past + length), np.int64),
        **normal(**dict.fromkeys(cache_names("past", 4), (batch, 2, past, 64))),
    }


def llama(path: Path, _: Inputs) -> None:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=8000,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        attn_implementation="eager",
    )
    # torch.export takes a size of 1 in its example for a constant.
    example = llama_inputs(batch=2, length=3, past=5)
    export_decoder(seeded(lambda: LlamaForCausalLM(config)), path, example, dynamo=True)
