"""What is timed. A new workload is one more entry in this file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.models import (
    classical,
    dynamic,
    formulas,
    keras_networks,
    networks,
    shipped,
    torch_programs,
)
from bench.models.files import TRAINING_SUFFIX, Inputs, cached, normal, quantize
from bench.models.networks import own_module, torchvision_model
from bench.models.pretrained import minilm_inputs
from bench.models.training import batches


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    write: Callable[[Path, Inputs], object]
    """Makes the model's file, given the inputs as an example."""
    inputs: Callable[[], Inputs]
    tolerance: float = 5e-4
    """Of each output's relative L2 error against the reference engine."""
    twin: str | None = None
    """The workload whose time in Braze this one's is set against."""
    suffix: str = ".onnx"
    other_inputs: Callable[[], Inputs] | None = None
    """For a model with dynamic axes: far smaller inputs, or far larger ones."""
    left_out: tuple[str, ...] = ()
    """The peers that cannot load the model."""

    def model(self) -> Path:
        return cached(
            f"bench-{self.name}", lambda path: self.write(path, self.inputs()), self.suffix
        )


def _shaped(*shape: int) -> Callable[[], Inputs]:
    return partial(normal, x=shape)


def _int8_minilm(path: Path, _: Inputs) -> None:
    quantize(WORKLOADS["minilm-any-128"].model(), path)


_IMAGE = _shaped(1, 3, 224, 224)
_LONG = partial(minilm_inputs, 1, 128)
_SHORT = partial(minilm_inputs, 1, 16)
_SYMBOLIC_MINILM = partial(networks.minilm, symbolic=True)

LARGE_NETWORKS = [
    Workload("resnet18", "ResNet-18, 1x3x224x224", partial(torchvision_model, "resnet18"), _IMAGE),
    Workload("resnet50", "ResNet-50", partial(torchvision_model, "resnet50"), _IMAGE),
    Workload("mobilenetv2", "MobileNetV2", partial(torchvision_model, "mobilenet_v2"), _IMAGE),
    Workload("minilm-128", "MiniLM-L6, 1x128", networks.minilm, _LONG),
    Workload("minilm-16", "MiniLM-L6, 1x16", networks.minilm, _SHORT),
    Workload("gpt2", "GPT-2, 6 layers, 1x64", networks.gpt2, networks.gpt2_inputs),
]
SMALL_NETWORKS = [
    Workload("lstm", "LSTM, 2 layers, 100 steps", networks.lstm, _shaped(1, 100, 64)),
    Workload("mlp", "MLP 32-64-64-4, batch 1", partial(own_module, "mlp"), _shaped(1, 32)),
]
FORMULAS = [
    Workload("adam", "Adam update, 2^20 values", formulas.adam, formulas.adam_inputs),
    Workload(
        "gelu-norm", "GELU and layer norm, 2048x768", formulas.gelu_norm, formulas.gelu_norm_inputs
    ),
    Workload(
        "cross-entropy",
        "Masked cross-entropy, 200000x5",
        formulas.cross_entropy,
        formulas.cross_entropy_inputs,
    ),
    Workload("iou", "IoU of 1000x1000 boxes", formulas.iou, formulas.iou_inputs),
]
SPECIAL = [
    Workload(
        "minilm-any-128",
        "MiniLM-L6, symbolic, at 1x128",
        _SYMBOLIC_MINILM,
        _LONG,
        twin="minilm-128",
    ),
    Workload(
        "minilm-any-16", "MiniLM-L6, symbolic, at 1x16", _SYMBOLIC_MINILM, _SHORT, twin="minilm-16"
    ),
    # A last-bit difference before a quantization becomes a whole step after it.
    Workload("minilm-int8", "MiniLM-L6, int8, 1x128", _int8_minilm, _LONG, 5e-2, "minilm-128"),
    Workload("loop", "Loop of 10,000 small steps", formulas.loop, formulas.loop_inputs),
]
OTHERS = [
    Workload(
        "resnext50",
        "ResNeXt-50, 1x3x160x160",
        partial(torchvision_model, "resnext50_32x4d"),
        _shaped(1, 3, 160, 160),
    ),
    Workload(
        "efficientnet", "EfficientNet-B0", partial(torchvision_model, "efficientnet_b0"), _IMAGE
    ),
    Workload(
        "mobilenetv3",
        "MobileNetV3-Small, symbolic batch of 3",
        partial(torchvision_model, "mobilenet_v3_small", any_batch=True),
        _shaped(3, 3, 224, 224),
    ),
    Workload(
        "shufflenet", "ShuffleNetV2", partial(torchvision_model, "shufflenet_v2_x1_0"), _IMAGE
    ),
    Workload("convnext", "ConvNeXt-Atto", networks.convnext, _IMAGE),
    Workload("unet", "U-Net, 1x3x128x128", partial(own_module, "UNet"), _shaped(1, 3, 128, 128)),
    Workload("dilated", "Dilated segmenter", partial(own_module, "DilatedSegmenter"), _IMAGE),
    Workload(
        "odd-channels",
        "Odd channel counts, symbolic batch of 5",
        partial(own_module, "odd_channels", any_batch=True),
        _shaped(5, 3, 97, 113),
    ),
    Workload(
        "conv1d",
        "Gated 1-D convolutions, 16,000 samples",
        partial(own_module, "GatedWaves"),
        _shaped(1, 1, 16000),
    ),
    Workload(
        "conv3d",
        "3-D convolutions, 1x3x16x56x56",
        partial(own_module, "video_classifier"),
        _shaped(1, 3, 16, 56, 56),
    ),
    Workload("gru", "Two-way GRU, symbolic, at 3x50", networks.gru, _shaped(3, 50, 80)),
    Workload("vit", "ViT-Tiny", networks.vit, _IMAGE),
    Workload(
        "llama", "Llama, 4 layers, one token after 255", networks.llama, networks.llama_inputs
    ),
    Workload(
        "minilm-7x23",
        "MiniLM-L6, symbolic, at 7x23",
        _SYMBOLIC_MINILM,
        partial(minilm_inputs, 7, 23),
    ),
]
DYNAMIC = [
    Workload(
        "wav2vec2",
        "wav2vec2, 6 layers, 3 s",
        dynamic.wav2vec2,
        _shaped(1, 48000),
        other_inputs=_shaped(1, 8000),
    ),
    Workload(
        "deeplab",
        "DeepLabv3 on MobileNetV3, 1x3x257x257",
        dynamic.deeplab,
        _shaped(1, 3, 257, 257),
        other_inputs=_shaped(1, 3, 720, 1280),
    ),
    Workload(
        "detector",
        "YOLO-like detector with NMS, 1x3x640x640",
        dynamic.detector,
        _shaped(1, 3, 640, 640),
        other_inputs=_shaped(1, 3, 192, 256),
    ),
    Workload(
        "diffusion",
        "Diffusion U-Net, 2x4x64x64",
        dynamic.diffusion,
        partial(dynamic.diffusion_inputs, 2, 64),
        other_inputs=partial(dynamic.diffusion_inputs, 1, 16),
    ),
    Workload(
        "whisper",
        "Whisper-tiny's encoder, 30 s",
        dynamic.whisper_encoder,
        _shaped(1, 80, 3000),
        other_inputs=_shaped(3, 80, 3000),
    ),
    Workload(
        "bert",
        "BERT-small, 8x384",
        partial(networks.bert, width=512, layers=4, heads=8, symbolic=True),
        partial(minilm_inputs, 8, 384),
        other_inputs=partial(minilm_inputs, 1, 9),
    ),
]


def _convert(
    source: str, convert: Callable[[Path, Path, Inputs], None], path: Path, example: Inputs
) -> None:
    convert(WORKLOADS[source].model(), path, example)


def _derived(
    name: str,
    title: str,
    source: str,
    convert: Callable[[Path, Path, Inputs], None],
    inputs: Callable[[], Inputs],
    tolerance: float = 5e-4,
    left_out: tuple[str, ...] = (),
) -> Workload:
    """What one of ONNX Runtime's tools makes of another workload, which is its twin."""
    write = partial(_convert, source, convert)
    return Workload(name, title, write, inputs, tolerance, source, left_out=left_out)


# A step at one rounding tie grows from layer to layer, the more so with random weights.
_INT8_TOLERANCE = 0.5
_QDQ = partial(shipped.quantize_statically, form="QDQ")
_QOPERATOR = partial(shipped.quantize_statically, form="QOperator")
QUANTIZED = [
    _derived("resnet50-qdq", "ResNet-50, int8, QDQ", "resnet50", _QDQ, _IMAGE, _INT8_TOLERANCE),
    _derived(
        "resnet50-qop",
        "ResNet-50, int8, QOperator",
        "resnet50",
        _QOPERATOR,
        _IMAGE,
        _INT8_TOLERANCE,
    ),
    _derived(
        "mobilenetv2-qdq", "MobileNetV2, int8, QDQ", "mobilenetv2", _QDQ, _IMAGE, _INT8_TOLERANCE
    ),
    _derived(
        "mobilenetv2-qop",
        "MobileNetV2, int8, QOperator",
        "mobilenetv2",
        _QOPERATOR,
        _IMAGE,
        _INT8_TOLERANCE,
    ),
]
OPTIMIZED = [
    _derived(
        "minilm-fused",
        "MiniLM-L6, transformer optimizer, 1x128",
        "minilm-any-128",
        shipped.fuse_minilm,
        _LONG,
    ),
    _derived(
        "minilm-saved",
        "MiniLM-L6, saved as extended, 1x128",
        "minilm-any-128",
        shipped.save_optimized,
        _LONG,
    ),
    _derived(
        "resnet50-saved", "ResNet-50, saved as extended", "resnet50", shipped.save_optimized, _IMAGE
    ),
]


def _classical(titles: dict[str, str]) -> list[Workload]:
    return [
        Workload(
            f"{name}-{rows}",
            f"{title}, {rows:,} row{'s' * (rows > 1)}",
            partial(classical.write, name),
            partial(classical.inputs, name, rows),
            left_out=("openvino",),
        )
        for name, title in titles.items()
        for rows in (1000, 1)
    ]


TREES = _classical(
    {
        "forest": "Random forest, 101 trees",
        "lightgbm": "LightGBM, 500 trees",
        "lightgbm-classes": "LightGBM, 3 classes, 300 trees",
        "xgboost": "XGBoost, 300 trees",
    }
)
CLASSICAL = _classical(
    {
        "pipeline": "One-hot, scaler and logistic regression",
        "svc": "SVC",
        "sklearn-mlp": "MLP classifier",
        "tfidf": "TF-IDF and logistic regression",
    }
)

GROUPS = {
    "main": LARGE_NETWORKS + SMALL_NETWORKS + FORMULAS,
    "dynamic": DYNAMIC,
    "special": SPECIAL,
    "others": OTHERS,
    "quantized": QUANTIZED,
    "optimized": OPTIMIZED,
    "trees": TREES,
    "classical": CLASSICAL,
}
WORKLOADS = {workload.name: workload for group in GROUPS.values() for workload in group}


def _keras(name: str, title: str, inputs: Callable[[], Inputs] = keras_networks.images) -> Workload:
    write = partial(keras_networks.write, name)
    return Workload(f"keras-{name.lower()}", title, write, inputs, suffix=".keras")


# These are timed beside TensorFlow, by `make bench-tensorflow`.
KERAS = [
    _keras("MobileNetV2", "MobileNetV2, 1x224x224x3"),
    _keras("ResNet50", "ResNet50"),
    _keras("EfficientNetB0", "EfficientNetB0"),
    _keras("LSTM", "LSTM, 2 layers of 128, 100 steps", keras_networks.sequences),
]


def _training(name: str, title: str, program: str, inputs: Callable[[], Inputs]) -> Workload:
    """Its file only names the program. Four steps in, rounding has moved the loss a little."""
    return Workload(
        f"train-{name}",
        title,
        lambda path, _: path.write_text(program),
        inputs,
        tolerance=1e-2,
        suffix=TRAINING_SUFFIX,
    )


TRAINING = [
    _training("unet-1d", "1-D U-Net, 16x1024", "images.u_net_1d", partial(batches.signals, 16)),
    _training("deeplab", "DeepLabv3+, 4x128x128", "images.deeplab", partial(batches.scenes, 4)),
    _training("unet-3d", "3-D U-Net, 2x32x32x32", "images.u_net_3d", partial(batches.volumes, 2)),
    _training("yolo", "YOLOv3, 8x160x160", "detector.yolo", partial(batches.boxes, 8)),
    _training("resnet", "ResNet-18, 32x64x64", "images.resnet", partial(batches.pictures, 32)),
    _training(
        "transformer",
        "Transformer, 4 layers of 256, 16x128",
        "sequences.transformer",
        partial(batches.tokens, 16, 128, 8000),
    ),
    _training(
        "lstm-128",
        "LSTM, 2 layers of 128, 32x100",
        "sequences.small_lstm",
        partial(batches.features, 32, 100, 64),
    ),
    _training(
        "lstm-512",
        "LSTM of 512, 16x200",
        "sequences.large_lstm",
        partial(batches.features, 16, 200, 128),
    ),
    _training(
        "mlp", "MLP 784-1024-1024, 128", "sequences.mlp", partial(batches.features, 128, 784)
    ),
    *(
        _training(
            f"table-{optimizer.lower()}",
            f"2,048 rows of a table of 1M x 32, {optimizer}",
            f"sequences.table_with_{optimizer.lower()}",
            partial(batches.tokens, 256, 8, 1_000_000),
        )
        for optimizer in ("SGD", "Adam")
    ),
]


def _pytorch(network: str, title: str, mode: str, inputs: Callable[[], Inputs]) -> Workload:
    """Its file only names the program. Inductor's dropout draws other numbers than eager's."""
    return Workload(
        f"{network.partition('.')[2]}-{mode}",
        f"{title}, {'x'.join(map(str, inputs()['x'].shape))}",
        lambda path, _: path.write_text(f"{network} {mode}"),
        inputs,
        tolerance=2e-2 if mode == "training" else 5e-4,
        suffix=TRAINING_SUFFIX,
    )


_TORCH_NETWORKS = {
    "torchvision.resnet18": "ResNet-18",
    "torchvision.resnet50": "ResNet-50",
    "torchvision.mobilenet_v2": "MobileNetV2",
    "timm.convnext_atto": "ConvNeXt-Atto",
    "timm.vit_tiny_patch16_224": "ViT-Tiny",
    "transformers.bert": "BERT, 6 layers of 384",
    "transformers.gpt2": "GPT-2, 6 layers of 384",
    "transformers.llama": "Llama, 6 layers of 384",
}


def _torch_inputs(network: str, mode: str) -> Callable[[], Inputs]:
    batch = 8 if mode == "training" else 1
    if network.startswith("transformers"):
        return partial(torch_programs.tokens, batch, 128)
    return partial(torch_programs.images, batch, 128 if batch > 1 and "224" not in network else 224)


PYTORCH = {
    mode: [
        _pytorch(network, title, mode, _torch_inputs(network, mode))
        for network, title in _TORCH_NETWORKS.items()
    ]
    for mode in ("frozen", "live", "training")
}
TINY_FUNCTION = _pytorch("formula.tiny", "relu(x) + 1", "live", lambda: normal(x=(8,), labels=(8,)))
