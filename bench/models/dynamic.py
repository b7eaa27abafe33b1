"""Networks that are exported with dynamic axes. Each function writes one to `path`."""

from pathlib import Path

from bench.models.files import Inputs, Symbols, export, normal
from bench.models.networks import calibrated, seeded

_IMAGES = {0: "batch", 2: "height", 3: "width"}


def wav2vec2(path: Path, inputs: Inputs) -> None:
    from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

    config = Wav2Vec2Config(num_hidden_layers=6, attn_implementation="eager")
    symbols = {"x": {0: "batch", 1: "samples"}}
    module = seeded(lambda: Wav2Vec2ForCTC(config))
    export(module, path, inputs, symbols=symbols, call=lambda module, x: module(x).logits)


def deeplab(path: Path, inputs: Inputs) -> None:
    from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large

    module = seeded(lambda: deeplabv3_mobilenet_v3_large(weights_backbone=None))
    export(
        calibrated(module, inputs["x"].shape),
        path,
        inputs,
        symbols={"x": _IMAGES},
        call=lambda module, x: module(x)["out"],
    )


def detector(path: Path, inputs: Inputs) -> None:
    from bench.models.detector import Detector

    module = calibrated(seeded(Detector), inputs["x"].shape)
    export(
        module,
        path,
        inputs,
        ["scores", "extent"],
        {"x": _IMAGES},
        call=lambda module, x: module.detect(x),
    )


def diffusion_inputs(batch: int, side: int) -> Inputs:
    return normal(x=(batch, 4, side, side), time=(batch,), text=(batch, 77, 256))


def diffusion(path: Path, inputs: Inputs) -> None:
    from bench.models.denoiser import Denoiser

    symbols: Symbols = {"x": _IMAGES, "time": {0: "batch"}, "text": {0: "batch", 1: "tokens"}}
    export(seeded(Denoiser), path, inputs, symbols=symbols)


def whisper_encoder(path: Path, inputs: Inputs) -> None:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    module = seeded(lambda: WhisperEncoder(WhisperConfig(attn_implementation="eager")))
    export(module, path, inputs, symbols={"x": {0: "batch"}}, call=lambda module, x: module(x)[0])
