"""Streams a language model's answer to a question.

    pip install onnxruntime-genai onnx torch transformers
    python examples/text_generation/chat.py "What is the capital of France?"

The first run downloads the model, and has the builder of onnxruntime-genai write it with 4-bit
weights into the folder that --folder names. After that, only the tokenizer and Braze are used.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer, TextStreamer

import braze


def export(name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", name]
        command += ["-o", str(folder), "-p", "int4", "-e", "cpu", "-c", scratch]
        command += ["--extra_options", "hf_token=false"]
        subprocess.run(command, check=True, stdout=sys.stderr)


def generate(session: braze.Session, prompt: list[int]) -> Iterator[int]:
    """The likeliest next token, over and over."""
    names = [port.name for port in session.get_outputs() if port.name.startswith("present")]
    state = session.new_state({name: name.replace("present", "past_key_values") for name in names})
    tokens, length = prompt, 0
    while True:
        length += len(tokens)
        feed = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, length), np.int64)}
        [logits] = session.run(["logits"], feed, state=state)
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Streams a language model's answer.")
    parser.add_argument("question")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="on the hub")
    parser.add_argument("--folder", type=Path, help="default: the model's name, in this folder")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    arguments = parser.parse_args()

    folder = arguments.folder or Path(Path(arguments.model).name + "-int4")
    if not (folder / "tokenizer_config.json").exists():
        export(arguments.model, folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": arguments.question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]

    tokens = generate(braze.Session(folder / "model.onnx"), prompt)
    streamer = TextStreamer(tokenizer)
    for _, token in zip(range(arguments.tokens), tokens, strict=False):
        if token == tokenizer.eos_token_id:
            break
        streamer.put(np.array([token]))
    streamer.end()


if __name__ == "__main__":
    main()
