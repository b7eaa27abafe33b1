"""PyTorch programs with seeded weights: a network's inference, or a step of its training."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.models.files import Inputs, normal
from bench.models.networks import calibrated, seeded

CLASSES = 1000
VOCABULARY = 8000


def images(batch: int, side: int) -> Inputs:
    labels = np.random.default_rng(0).integers(0, CLASSES, batch)
    return normal(x=(batch, 3, side, side)) | {"labels": labels}


def tokens(batch: int, length: int) -> Inputs:
    random = np.random.default_rng(0)
    return {name: random.integers(0, VOCABULARY, (batch, length)) for name in ("x", "labels")}


def _network(name: str) -> Any:
    library, _, model = name.partition(".")
    if library == "torchvision":
        import torchvision

        return torchvision.models.get_model(model)
    if library == "timm":
        import timm

        return timm.create_model(model)
    import transformers

    sizes = {"vocab_size": VOCABULARY, "hidden_size": 384, "num_attention_heads": 6}
    config = transformers.AutoConfig.for_model(
        model, num_hidden_layers=6, intermediate_size=1536, use_cache=False, **sizes
    )
    kind = "AutoModelForMaskedLM" if model == "bert" else "AutoModelForCausalLM"
    return getattr(transformers, kind).from_config(config)


def call_of(program: str, inputs: Inputs, compiled: Callable[[Any], Any]) -> Callable[[], Any]:
    """`program` is a network and a mode: "live", "frozen" or "training"."""
    import torch

    name, mode = program.split()
    x, labels = (torch.from_numpy(inputs[each]) for each in ("x", "labels"))
    if name == "formula.tiny":
        function = compiled(lambda x: x.relu() + 1)
        return lambda: [function(x)]
    model = seeded(lambda: _network(name))
    if x.is_floating_point():
        calibrated(model, x.shape)
    model.train(mode == "training")

    @compiled
    def logits(x: Any) -> Any:
        result = model(x)
        return getattr(result, "logits", result)

    if mode != "training":
        torch.set_grad_enabled(False)
        return lambda: [logits(x).numpy()]
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9, fused=True)

    def step() -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits(x).flatten(0, -2), labels.flatten())
        loss.backward()
        optimizer.step()
        return [loss.detach().numpy()]

    return step
