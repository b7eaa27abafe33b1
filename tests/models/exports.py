"""Pretrained models as their users export them, with symbolic batch sizes and lengths."""

import shutil

import numpy as np

from bench.models import pretrained
from bench.models.files import cached, export, normal, quantize
from bench.models.networks import by_keyword, cache_names, export_decoder

EXPORTERS = ["torchscript", "dynamo"]


def exported(write):
    """Turns `write(path, dynamo)` into a function from an exporter to the cached file."""

    def fetch(exporter):
        return cached(
            f"{write.__name__}-{exporter}", lambda path: write(path, exporter == "dynamo")
        )

    return fetch


def gpt2_inputs(tokens, past):
    batch, length = tokens.shape
    return {
        "input_ids": tokens,
        "attention_mask": np.ones((batch, past[0].shape[2] + length), np.int64),
        **dict(zip(cache_names("past", len(past) // 2), past, strict=True)),
    }


@exported
def distilgpt2(path, dynamo):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    past = [np.zeros((2, 12, 5, 64), np.float32) for _ in range(12)]
    export_decoder(model, path, gpt2_inputs(np.ones((2, 3), np.int64), past), dynamo)


@exported
def vit(path, dynamo):
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = normal(pixel_values=(2, 3, 224, 224))
    symbols = {"pixel_values": {0: "batch"}}
    export(model, path, inputs, symbols=symbols, call=by_keyword(inputs), dynamo=dynamo)


@exported
def resnet50(path, dynamo):
    import timm

    model = timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True)
    symbols = {"image": {0: "batch", 2: "height", 3: "width"}}
    export(model, path, normal(image=(2, 3, 224, 224)), symbols=symbols, dynamo=dynamo)


def whisper():
    from transformers import WhisperForConditionalGeneration

    return WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")


@exported
def whisper_encoder(path, dynamo):
    inputs = normal(input_features=(2, 80, 3000))
    symbols = {"input_features": {0: "batch"}}
    encoder = whisper().model.encoder
    export(encoder, path, inputs, symbols=symbols, call=by_keyword(inputs), dynamo=dynamo)


@exported
def whisper_decoder(path, dynamo):
    def logits(model, tokens, audio):
        mask = tokens.new_ones(tokens.shape)
        states = model.model.decoder(tokens, mask, audio, use_cache=False)[0]
        return model.proj_out(states)

    inputs = {"tokens": np.ones((2, 4), np.int64), **normal(audio=(2, 1500, 384))}
    symbols = {"tokens": {0: "batch", 1: "length"}, "audio": {0: "batch", 1: "frames"}}
    export(whisper(), path, inputs, symbols=symbols, call=logits, dynamo=dynamo)


def piper():
    def download(path):
        from huggingface_hub import hf_hub_download

        voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)

    return cached("piper", download)


def minilm_int8():
    return cached("minilm-int8", lambda path: quantize(pretrained.minilm(), path))
