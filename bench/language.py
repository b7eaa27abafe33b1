"""A language model's tokens a second: on a prompt, and decoding after a short and a long one."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import decoders
from bench.decoders import Decoder
from bench.engines import Job
from bench.error import relative_error
from bench.limits import Limits
from bench.models import language
from bench.report import table
from bench.worker import Worker

PROMPT = 128
LONG = 1536
STEPS = 12
# Rounding the activations moves the logits this far, and so do llama.cpp's own 4-bit weights.
TOLERANCE = 0.5
TOKENS = np.random.default_rng(0).integers(100, 20_000, decoders.CAPACITY)


@dataclass(frozen=True)
class Entry:
    title: str
    engine: Callable[[], Callable[[Job], Decoder]]
    model: Callable[[], Path]


def _entries(model: Callable[[], Path]) -> list[Entry]:
    return [
        Entry("ONNX Runtime", decoders.onnxruntime, model),
        Entry("Braze", decoders.braze, model),
        Entry("Braze, with state", decoders.braze_with_state, model),
    ]


# The first entry of each is the reference.
FORMS = {
    "f32": _entries(language.in_f32),
    "4-bit blocks": _entries(language.in_blocks),
    "int4": [
        *_entries(language.from_genai),
        Entry("onnxruntime-genai", decoders.genai, language.from_genai),
        Entry("llama.cpp, Q4_0", decoders.llama_cpp, language.as_gguf),
    ],
}


def make_models() -> None:
    for entries in FORMS.values():
        for entry in entries:
            entry.model()


def _start(decoder: Decoder, length: int) -> NDArray[Any]:
    decoder.reset()
    return np.array(decoder.feed(TOKENS[:length]))


def _prompt_rate(decoder: Decoder) -> float:
    decoder.reset()
    start = time.perf_counter()
    decoder.feed(TOKENS[:PROMPT])
    return PROMPT / (time.perf_counter() - start)


def _decode_rate(decoder: Decoder) -> float:
    """The first step takes the caches back from the other engines."""
    seconds = []
    for token in TOKENS[: STEPS + 1, None]:
        start = time.perf_counter()
        decoder.feed(token)
        seconds.append(time.perf_counter() - start)
    return 1 / statistics.median(seconds[1:])


def _rates(workers: list[Worker], question: Callable[[Decoder], float], rounds: int) -> list[float]:
    rates: dict[Worker, list[float]] = {worker: [] for worker in workers}
    for number in range(rounds):
        for worker in workers if number % 2 == 0 else reversed(workers):
            rates[worker].append(worker.ask(question))
    return [statistics.median(each) for each in rates.values()]


def _file_bytes(model: Path) -> int:
    return sum(path.stat().st_size for path in model.parent.glob(f"{model.name}*"))


def _rows(form: str, threads: int, rounds: int, limits: Limits) -> Iterator[list[str]]:
    entries = FORMS[form]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(entry.engine))) for entry in entries]
        loads = [
            worker.load(Job(form, entry.model(), {}, threads))
            for worker, entry in zip(workers, entries, strict=True)
        ]
        memory = [worker.private_bytes() for worker in workers]
        columns = []
        for length in (PROMPT, LONG):
            logits = [worker.ask(partial(_start, length=length)) for worker in workers]
            for entry, own in zip(entries, logits, strict=True):
                if relative_error(own, logits[0]) >= TOLERANCE:
                    raise RuntimeError(f"{entry.title} gives other logits on {form}")
            if length == PROMPT:
                columns.append(_rates(workers, _prompt_rate, rounds))
            columns.append(_rates(workers, _decode_rate, rounds))
    for i, entry in enumerate(entries):
        size = _file_bytes(entry.model())
        yield [
            f"{form}, {size / 1e6:.0f} MB" if i == 0 else "",
            entry.title,
            *(f"{rates[i]:.0f}" for rates in columns),
            f"{columns[1][i] * size / limits.bytes_per_second:.0%}",
            f"{loads[i]:.1f} s",
            f"{memory[i] / 1e6:.0f} MB",
        ]


def language_table(threads: int, rounds: int, limits: Limits) -> str:
    heading = ["Model", "Engine", f"Prompt of {PROMPT}", f"Decode after {PROMPT}"]
    heading += [f"Decode after {LONG:,}", "Bandwidth", "Load", "Memory"]
    return table(heading, (row for form in FORMS for row in _rows(form, threads, rounds, limits)))
