"""Decoders with 4-bit weights and caches, beside PyTorch in f64 on the same weights."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from onnx import numpy_helper

import braze
import exports
from bench.error import relative_error
from bench.models import language
from bench.models.files import cached, export, normal
from bench.models.networks import cache_names, seeded
from examples.text_generation import chat

ROOT = Path(__file__).resolve().parents[2]
PROMPT, STEPS = 21, 3


def smollm():
    return transformers.AutoModelForCausalLM.from_pretrained(language.HUB_NAME)


def gemma():
    """It has windows that are shorter than the prompt, and caps its scores."""
    config = transformers.Gemma2Config(
        vocab_size=49152,
        hidden_size=256,
        intermediate_size=640,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=64,
        query_pre_attn_scalar=64,
        sliding_window=8,
        attn_logit_softcapping=2.0,
        initializer_range=0.05,
    )
    return seeded(lambda: transformers.Gemma2ForCausalLM(config))


def gemma_file():
    def write(path):
        with tempfile.TemporaryDirectory() as folder:
            gemma().save_pretrained(folder)
            transformers.AutoTokenizer.from_pretrained(language.HUB_NAME).save_pretrained(folder)
            language.build_with_genai(folder, path, "accuracy_level=1")

    return cached("gemma2-int4", write, suffix="") / "model.onnx"


def whisper_logits(model, tokens, mask, sound, **options):
    decoded = model.model.decoder(tokens, mask, encoder_hidden_states=sound, **options)
    return model.proj_out(decoded.last_hidden_state)


def whisper_file():
    def step(model, tokens, mask, sound, *past):
        own = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            own.update(key, value, layer)
        both = transformers.EncoderDecoderCache(own, transformers.DynamicCache())
        logits = whisper_logits(model, tokens, mask, sound, past_key_values=both)
        return logits, *(part for layer in own.layers for part in (layer.keys, layer.values))

    def write(path):
        pasts = cache_names("past", 4)
        example = {
            "input_ids": np.ones((2, 3), np.int64),
            "attention_mask": np.ones((2, 8), np.int64),
        }
        example |= normal(sound=(2, 50, 384), **dict.fromkeys(pasts, (2, 6, 5, 64)))
        symbols = {
            "input_ids": {0: "batch", 1: "length"},
            "attention_mask": {0: "batch", 1: "total"},
            "sound": {0: "batch"},
            **{name: {0: "batch", 2: "past"} for name in pasts},
        }
        model = exports.whisper()
        model.set_attn_implementation("eager")
        outputs = ["logits", *cache_names("present", 4)]
        export(model, path, example, outputs, symbols, call=step, dynamo=True)
        language.quantize_in_blocks(path, path, "QOperator")

    return cached("whisper-decoder-int4", write)


def quantized_matrices(path):
    """Each as [outputs, inputs], from the definitions of the two ops."""
    graph = onnx.load(path).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            codes, scales = (
                numpy_helper.to_array(constants[name]).astype(float) for name in node.input
            )
            yield (codes * scales.repeat(32, 0)).T
        elif node.op_type == "MatMulNBits":
            pairs, scales = (numpy_helper.to_array(constants[name]) for name in node.input[1:3])
            codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(len(pairs), -1)
            yield (codes - 8.0) * scales.reshape(len(pairs), -1).repeat(32, 1)


def with_weights_of(model, path):
    """In f64. Each matrix gives way to any quantized rows that are close to it."""
    model = model.double().eval()
    model.set_attn_implementation("eager")
    matrices = list(quantized_matrices(path))
    for parameter in model.parameters():
        own = parameter.detach().numpy()
        if own.ndim != 2:
            continue
        # The builder stacks those of queries, keys and values.
        for matrix in (one for one in matrices if one.shape[1] == own.shape[1]):
            for start in range(0, len(matrix) - len(own) + 1, 64):
                if relative_error(matrix[start : start + 4], own[:4]) < 0.3:
                    own[:] = matrix[start : start + len(own)]
    return model


# The file, its source, whether it rounds activations, and whether padding takes up positions.
MODELS = {
    "f32": (language.in_f32, smollm, False, True),
    "blocks": (language.in_blocks, smollm, False, True),
    "int4": (language.from_genai, smollm, True, False),
    "whisper": (whisper_file, exports.whisper, False, True),
    "gemma": (gemma_file, gemma, False, False),
}


def logits_in_steps(run, tokens, mask, more):
    ends = [PROMPT, *range(PROMPT + 1, PROMPT + STEPS + 1)]
    feeds = [
        {"input_ids": tokens[:, start:end], "attention_mask": mask[:, :end]} | more
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    return np.concatenate([run(feed) for feed in feeds], 1, dtype=float)[mask == 1]


def row_errors(got, wanted):
    return np.linalg.norm(got - wanted, axis=1) / np.linalg.norm(wanted, axis=1)


def plain_loop(session, batch):
    pasts = [port for port in session.get_inputs() if "past" in port.name]
    caches = {port.name: np.zeros((batch, port.shape[1], 0, 64), np.float32) for port in pasts}

    def run(feed):
        logits, *presents = session.run(None, feed | caches)
        caches.update(zip(caches, presents, strict=True))
        return logits

    return run


def state_loop(session):
    pasts = [port.name for port in session.get_inputs() if "past" in port.name]
    presents = [port.name for port in session.get_outputs()[1:]]
    state = session.new_state(dict(zip(presents, pasts, strict=True)))
    return lambda feed: session.run(None, feed, state=state)[0]


@pytest.mark.parametrize("name", MODELS)
def test_logits_agree_with_the_same_weights_in_f64(name):
    file, source, rounds, counts_padding = MODELS[name]
    session = braze.Session(file(), fallback=False, cache=False)
    model = with_weights_of(source(), file())
    errors, peer_errors = [], []
    for lengths in ([PROMPT], [5, PROMPT, 13]):
        batch = len(lengths)
        tokens = np.random.default_rng(batch).integers(100, 20_000, (batch, PROMPT + STEPS))
        mask = np.ones_like(tokens)
        mask[:, :PROMPT] = np.arange(PROMPT) < np.array(lengths)[:, None]
        more = normal(sound=(batch, 50, 384)) if name == "whisper" else {}
        with torch.no_grad():
            ids, seen = torch.from_numpy(tokens), torch.from_numpy(mask)
            if more:
                wanted = whisper_logits(model, ids, seen, torch.from_numpy(more["sound"]).double())[
                    seen == 1
                ]
            elif counts_padding:
                wanted = model(ids, seen).logits[seen == 1]
            else:
                alone = [row[kept == 1][None] for row, kept in zip(ids, seen, strict=True)]
                wanted = torch.cat([model(row).logits[0] for row in alone])
        steps = partial(logits_in_steps, tokens=tokens, mask=mask, more=more)
        plain = steps(plain_loop(session, batch))
        np.testing.assert_array_equal(steps(state_loop(session)), plain)
        errors.append(row_errors(plain, wanted.numpy()))
        if rounds:
            peer = plain_loop(onnxruntime.InferenceSession(file()), batch)
            peer_errors.append(row_errors(steps(peer), wanted.numpy()))
    if rounds:
        # A rounding that tips over can move any one token far, in either engine.
        assert np.median(np.concatenate(errors)) <= np.median(np.concatenate(peer_errors))
    else:
        assert np.concatenate(errors).max() < 1e-4
    report = session.report()
    assert report["compilations"] == 1
    assert {cluster["ran"] for cluster in report["clusters"]} == {"compiled"}


def test_the_python_example_answers(monkeypatch, capsys, tmp_path):
    question = "What is the capital of France?"
    monkeypatch.setattr("sys.argv", ["chat.py", question, "--tokens", "12"])
    monkeypatch.chdir(tmp_path)
    # capsys has no descriptor for the builder's process to write to.
    monkeypatch.setattr("sys.stderr", sys.__stderr__)
    chat.main()
    assert "Paris" in capsys.readouterr().out


def test_the_c_example_continues_as_python_does(tmp_path):
    braze.compile(language.from_genai(), tmp_path / "model.brz")
    source, libraries = ROOT / "examples/text_generation/generate.c", ROOT / "build/lib"
    flags = [f"-I{ROOT}/api/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lbraze_rt"]
    subprocess.run(["cc", "-Wall", "-Werror", source, *flags], cwd=tmp_path, check=True)
    prompt = [504, 3575, 282, 4649, 314]
    command = ["./a.out", "model.brz", "8", *map(str, prompt)]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    tokens = chat.generate(braze.Session(language.from_genai(), cache=False), prompt)
    assert (printed.stdout.split(), printed.stderr) == ([str(next(tokens)) for _ in range(8)], "")
