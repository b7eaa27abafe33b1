"""Ranks sentences by how close in meaning they are to a query, with all-MiniLM-L6-v2.

    pip install huggingface_hub tokenizers
    python examples/embeddings/search.py "a pet is asleep" "The cat naps." "Stocks fell today."

The first run downloads the model, of 90 MB.
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import braze

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        # One compile serves every length, so a batch is padded only to its longest sentence.
        self.tokenizer.enable_padding()
        self.session = braze.Session(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    def embed(self, sentences: list[str]) -> NDArray[np.float32]:
        """A vector of length 1 for each sentence."""
        encoded = self.tokenizer.encode_batch(sentences)
        ids = np.array([each.ids for each in encoded])
        mask = np.array([each.attention_mask for each in encoded])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        [tokens] = self.session.run(None, feed)
        sums = np.sum(tokens, axis=1, where=mask[:, :, None] == 1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by their likeness to a query.")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    arguments = parser.parse_args()

    embedder = Embedder()
    scores = embedder.embed(arguments.sentences) @ embedder.embed([arguments.query])[0]
    for score, sentence in sorted(zip(scores, arguments.sentences, strict=True), reverse=True):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
