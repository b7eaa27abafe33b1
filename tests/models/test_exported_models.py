"""Exported models of many kinds against ONNX Runtime, each at several shapes from one compile."""

import numpy as np
import pytest

import detectors
import exports
from bench.models.files import normal
from bench.models.pretrained import minilm_inputs
from comparison import Comparison

EACH_EXPORTER = pytest.mark.parametrize("exporter", exports.EXPORTERS)


@EACH_EXPORTER
def test_distilgpt2_generates_with_a_cache(exporter):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = Comparison(exports.distilgpt2(exporter))

    def generate(prompts, count):
        tokens = np.array(tokenizer(prompts)["input_ids"])
        past = [np.zeros((len(prompts), 12, 0, 64), np.float32)] * 12
        made = []
        for _ in range(count):
            logits, *past = model.run(exports.gpt2_inputs(tokens, past))
            tokens = logits[:, -1:].argmax(-1)
            made.append(tokens)
        # The cache stands for the earlier tokens: one pass over all of them picks the same ones.
        whole = np.hstack([tokenizer(prompts)["input_ids"], *made[:-1]])
        logits, *_ = model.run(exports.gpt2_inputs(whole, [part[:, :, :0] for part in past]))
        np.testing.assert_array_equal(logits[:, -count:].argmax(-1), np.hstack(made))

    generate(["A compiler is a program that"], 20)
    generate(["One, two,", "Red, green,", "Up, down,"], 3)


@EACH_EXPORTER
def test_vit(exporter):
    model = Comparison(exports.vit(exporter))
    for batch in (1, 3):
        model.run(normal(pixel_values=(batch, 3, 224, 224)))


@EACH_EXPORTER
def test_resnet50(exporter):
    model = Comparison(exports.resnet50(exporter))
    for shape in ((1, 3, 224, 224), (3, 3, 97, 130), (2, 3, 17, 32)):
        model.run(normal(image=shape))


@EACH_EXPORTER
def test_whisper(exporter):
    encoder = Comparison(exports.whisper_encoder(exporter))
    decoder = Comparison(exports.whisper_decoder(exporter))
    start_of_transcript = 50258
    for batch, frames in ((1, 1500), (2, 301)):
        (audio,) = encoder.run(normal(input_features=(batch, 80, 3000)))
        tokens = np.full((batch, 1), start_of_transcript)
        for _ in range(4):
            (logits,) = decoder.run({"tokens": tokens, "audio": audio[:, :frames].copy()})
            tokens = np.hstack([tokens, logits[:, -1:].argmax(-1)])


def test_int8_minilm():
    # A last-bit difference before a quantization may become a whole step after it, and spread.
    # That is rare in short inputs, and stays well below the 0.3 that quantizing itself costs.
    model = Comparison(exports.minilm_int8(), tolerance=0.15)
    for batch, length in ((1, 1), (1, 2), (1, 3), (1, 5), (2, 3), (1, 9), (3, 19), (1, 128)):
        model.run(minilm_inputs(batch, length))
    assert sum(error < 1e-5 for error in model.errors) >= 3


def test_piper_without_noise():
    model = Comparison(exports.piper())
    random = np.random.default_rng(0)
    for lengths in ([21], [8], [13, 6]):
        inputs = {
            "input": random.integers(3, 120, (len(lengths), lengths[0])),
            "input_lengths": np.array(lengths),
            "scales": np.float32([0, 1, 0]),
        }
        (sound,) = model.run(inputs)
        assert sound.shape[-1] > 1000


@pytest.mark.parametrize("kind", ["FasterRCNN", "MaskRCNN"])
def test_detector(kind):
    model = Comparison(detectors.detector(kind))
    for size in ((120, 160), (200, 150)):
        boxes, *_ = model.run({"image": detectors.busy_image(*size)})
        assert len(boxes) > 1
    boxes, *_ = model.run({"image": detectors.blank_image()})
    assert boxes.shape == (0, 4)
