"""The engines that generate text, each used in its own usual way. See engines.py for the form."""

import json
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bench.engines import Job

CAPACITY = 2048
# Of one token in the model's caches: its heads, and their size.
HEADS, HEAD_SIZE = 3, 64


class Decoder(Protocol):
    def reset(self) -> None: ...

    def feed(self, tokens: NDArray[Any]) -> NDArray[Any]:
        """Appends them to the text, and gives the logits of the next token."""


class PlainLoop:
    """Feeds the caches that one call gives to the next."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.pasts = [port.name for port in session.get_inputs() if "past" in port.name]
        self.reset()

    def reset(self) -> None:
        self.length = 0
        self.caches = dict.fromkeys(self.pasts, np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32))

    def inputs(self, tokens: NDArray[Any]) -> dict[str, NDArray[Any]]:
        self.length += len(tokens)
        return {"input_ids": tokens[None], "attention_mask": np.ones((1, self.length), np.int64)}

    def feed(self, tokens: NDArray[Any]) -> NDArray[Any]:
        logits, *presents = self.session.run(None, self.inputs(tokens) | self.caches)
        self.caches = dict(zip(self.pasts, presents, strict=True))
        return np.asarray(logits[0, -1])


class StateLoop(PlainLoop):
    def reset(self) -> None:
        self.length = 0
        presents = [port.name for port in self.session.get_outputs()[1:]]
        self.state = self.session.new_state(dict(zip(presents, self.pasts, strict=True)))

    def feed(self, tokens: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.session.run(None, self.inputs(tokens), state=self.state)[0][0, -1])


def onnxruntime() -> Callable[[Job], Decoder]:
    import onnxruntime

    def load(job: Job) -> Decoder:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        return PlainLoop(onnxruntime.InferenceSession(job.model, options, ["CPUExecutionProvider"]))

    return load


def braze(loop: type[PlainLoop] = PlainLoop) -> Callable[[Job], Decoder]:
    from braze import Session

    return lambda job: loop(
        Session(job.model, fallback=False, device="cpu", threads=job.threads, cache=False)
    )


def braze_with_state() -> Callable[[Job], Decoder]:
    return braze(StateLoop)


def genai() -> Callable[[Job], Decoder]:
    import onnxruntime_genai as library

    class Generator:
        def __init__(self, job: Job) -> None:
            config = library.Config(str(job.model.parent))
            options = {"session_options": {"intra_op_num_threads": job.threads}}
            config.overlay(json.dumps({"model": {"decoder": options}}))
            self.model = library.Model(config)

        def reset(self) -> None:
            parameters = library.GeneratorParams(self.model)
            parameters.set_search_options(max_length=CAPACITY)
            self.generator = library.Generator(self.model, parameters)

        def feed(self, tokens: NDArray[Any]) -> NDArray[Any]:
            self.generator.append_tokens(tokens.astype(np.int32))
            return np.asarray(self.generator.get_logits()[0, -1])

    return Generator


def llama_cpp() -> Callable[[Job], Decoder]:
    import llama_cpp as library

    class Generator:
        def __init__(self, job: Job) -> None:
            threads = {"n_threads": job.threads, "n_threads_batch": job.threads}
            self.model = library.Llama(str(job.model), n_ctx=CAPACITY, verbose=False, **threads)

        def reset(self) -> None:
            self.model.reset()

        def feed(self, tokens: NDArray[Any]) -> NDArray[Any]:
            self.model.eval(tokens.tolist())
            logits = library.llama_get_logits_ith(self.model.ctx, -1)
            return np.ctypeslib.as_array(logits, (self.model.n_vocab(),))

    return Generator
