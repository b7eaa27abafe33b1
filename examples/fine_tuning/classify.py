"""Fine-tunes MiniLM to tell three topics apart, with its forward and backward passes on Braze.

pip install torch transformers
python examples/fine_tuning/classify.py "Will it snow tonight?"
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 8

# Made-up data: each subject in each sentence.
TOPICS = {
    "weather": ["the storm", "tomorrow's rain", "this heat wave", "the fog"],
    "cooking": ["the soup", "fresh pasta", "this cake recipe", "the sauce"],
    "finance": ["the interest rate", "my savings", "this stock", "the loan"],
}
SENTENCES = [
    "Tell me about {}.",
    "What should I know about {}?",
    "I worry about {}.",
    "Explain {}.",
]


class Trainer:
    def __init__(self, compile_model: Callable[[Any], Any]) -> None:
        torch.manual_seed(0)
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModelForSequenceClassification.from_pretrained(
            MODEL, num_labels=len(TOPICS)
        )
        self.compiled = compile_model(self.model)

    def logits(self, texts: list[str]) -> torch.Tensor:
        return self.compiled(**self.tokenizer(texts, padding=True, return_tensors="pt")).logits

    def train(self, steps: int) -> Iterator[float]:
        """Gives each step's loss."""
        examples = [
            (sentence.format(subject), label)
            for label, subjects in enumerate(TOPICS.values())
            for subject, sentence in itertools.product(subjects, SENTENCES)
        ]
        optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4, fused=True)
        self.model.train()
        for _ in range(steps):
            batch = [examples[at] for at in torch.randperm(len(examples))[:BATCH]]
            labels = torch.tensor([label for _, label in batch])
            loss = torch.nn.functional.cross_entropy(
                self.logits([text for text, _ in batch]), labels
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    def classify(self, text: str) -> str:
        self.model.eval()
        with torch.no_grad():
            return list(TOPICS)[int(self.logits([text]).argmax())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+")
    texts = parser.parse_args().texts
    trainer = Trainer(lambda model: torch.compile(model, backend="braze", dynamic=True))
    for step, loss in enumerate(trainer.train(50)):
        if step % 10 == 0:
            print(f"step {step}: loss {loss:.3f}")
    for text in texts:
        print(f"{trainer.classify(text)}: {text}")


if __name__ == "__main__":
    main()
