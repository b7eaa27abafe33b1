import numpy as np
import onnxruntime

from bench.models import pretrained
from examples.embeddings import search

SENTENCES = ["Stocks fell sharply today after the report.", "The cat naps.", "Boil the pasta."]


def test_the_sentence_that_means_the_same_comes_first(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["search.py", "a pet is asleep", *SENTENCES])
    search.main()
    assert capsys.readouterr().out.splitlines()[0].endswith("The cat naps.")


def test_a_padded_batch_agrees_with_onnx_runtime_on_each_sentence_alone():
    embedder = search.Embedder()
    together = embedder.embed(SENTENCES)
    embedder.session = onnxruntime.InferenceSession(pretrained.minilm())
    alone = np.concatenate([embedder.embed([sentence]) for sentence in SENTENCES])
    np.testing.assert_allclose(together, alone, atol=1e-5, strict=True)
