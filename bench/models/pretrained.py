"""Public pretrained models as ONNX files, fetched on first use and kept under .cache/models."""

from pathlib import Path

import numpy as np

from bench.models.files import Inputs, cached


def minilm() -> Path:
    """Xenova/all-MiniLM-L6-v2, whose batch size and length are symbolic."""

    def download(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        path.write_bytes(Path(source).read_bytes())

    return cached("minilm", download)


def minilm_inputs(batch: int, length: int) -> Inputs:
    """Random tokens; each sentence after the first is padded from a random position on."""
    random = np.random.default_rng([batch, length])
    lengths = np.append(length, random.integers(1, length + 1, batch - 1))
    return {
        "input_ids": random.integers(1000, 30000, (batch, length), dtype=np.int64),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }


def from_timm(name: str, hub_name: str) -> Path:
    """Exported for one image of 224 by 224."""

    def export(path: Path) -> None:
        import timm
        import torch

        model = timm.create_model(f"hf-hub:timm/{hub_name}", pretrained=True).eval()
        torch.onnx.export(
            model,
            (torch.zeros(1, 3, 224, 224),),
            path,
            input_names=["image"],
            output_names=["logits"],
            external_data=False,
            verbose=False,
        )

    return cached(name, export)


def resnet18() -> Path:
    return from_timm("resnet18", "resnet18.a1_in1k")


def resnet18_inputs() -> Inputs:
    return {"image": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}
