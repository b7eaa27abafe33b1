"""A graph from AOTAutograd, which is compiled at its first call."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.autograd import forward_ad

from braze import _native
from braze._errors import BrazeError, InvalidError, UnsupportedError, warn
from braze.torch._layouts import as_traced, lies_otherwise
from braze.torch._linking import Linker, RefusedError
from braze.torch._ops import (
    is_call,
    is_mutation,
    is_plain,
    memory_owner,
    shown_op,
    source_of,
    traced,
)
from braze.torch._report import Record, in_pytorch, publish
from braze.torch._settings import Purpose, Settings
from braze.torch._stages import Stages

# A program that passes new weights again and again has none that are worth freezing.
_MOST_FROZEN_COMPILES = 64


@dataclass
class _Compiled:
    run: Callable[..., Any]
    record: Record
    threads: int
    versions: list[int]
    """How often each frozen weight had been written."""
    is_whole: bool
    """Whether PyTorch runs none of its ops."""


def _versions(weights: Sequence[torch.Tensor]) -> list[int]:
    return [0 if weight.is_inference() else weight._version for weight in weights]


def _has_tangent(value: Any) -> bool:
    """Dynamo uses a graph that it has traced without tangents for tensors with them too."""
    return isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None


def _has_new_order(tensor: torch.Tensor, node: fx.Node) -> bool:
    """Dynamo does not notice when an optimizer's parameter becomes `channels_last`."""
    return bool(tensor.dtype == traced(node).dtype and lies_otherwise(tensor, traced(node)))


class Program:
    """`weights` are the positions of the arguments to freeze."""

    def __init__(
        self,
        module: fx.GraphModule,
        purpose: Purpose,
        settings: Settings,
        weights: Sequence[int] = (),
    ) -> None:
        self._boxed_call = True  # which tells AOTAutograd to pass one list
        self._module = module
        self._purpose = purpose
        self._settings = settings
        self._inputs = module.graph.find_nodes(op="placeholder")
        written = {memory_owner(node.args[0]) for node in module.graph.nodes if is_mutation(node)}
        self._written = [at for at, node in enumerate(self._inputs) if node in written]
        self._may_write = purpose.kind != "backward"
        self._weights = [
            at
            for at in weights
            if isinstance(tensor := traced(self._inputs[at]), torch.Tensor)
            and is_plain(tensor)
            and self._inputs[at] not in written
        ]
        # Dynamo uses one graph for all instances of a module, so this is by their weights' ids.
        self._compiled: dict[tuple[int, ...], _Compiled] = {}
        self._refusals: dict[str, str] = {}
        self._has_warned = False
        self._compiles = 0

    def __call__(self, arguments: list[Any]) -> Any:
        if forward_ad._current_level >= 0 and any(map(_has_tangent, arguments)):
            return self._run_again(arguments, UnsupportedError("it lacks forward-mode gradients"))
        compiled = self._compiled.get(())
        if compiled is None or compiled.threads != torch.get_num_threads():
            compiled = self._suited_to(arguments)
        try:
            return compiled.run(*arguments)
        except InvalidError as error:
            if self._settings.check_numerics:
                raise
            failure = error
        if self._may_write and any(
            _has_new_order(arguments[at], self._inputs[at]) for at in self._written
        ):
            self._may_write = False
            self._compiled.clear()
            return self(arguments)
        return self._run_again(arguments, failure)

    def bypassing(self, wrapped: Callable[..., Any]) -> Callable[..., Any]:
        """`wrapped` calls this program with its own arguments, and gives the program's results.

        Its wrappers take as long as a small graph does, and only ops in PyTorch need the modes that
        they set.
        """
        compiled_by_weights, thread_count = self._compiled, torch.get_num_threads

        def call(*arguments: Any) -> Any:
            compiled = compiled_by_weights.get(())
            if (
                compiled
                and compiled.is_whole
                and compiled.threads == thread_count()
                and forward_ad._current_level < 0
            ):
                try:
                    return compiled.run(*arguments)
                except InvalidError:
                    pass  # the program has changed nothing, and will meet the error again
            return wrapped(*arguments)

        return call

    def _suited_to(self, arguments: list[Any]) -> _Compiled:
        weights = [arguments[at] for at in self._weights]
        key = tuple(map(id, weights))
        compiled = self._compiled.get(key)
        if compiled and compiled.versions != (versions := _versions(weights)):
            # What has changed once, as by load_state_dict, may change again, and so stays live.
            changed = map(int.__ne__, compiled.versions, versions)
            self._weights = [
                at for at, live in zip(self._weights, changed, strict=True) if not live
            ]
            self._compiled.clear()
            return self._suited_to(arguments)
        if compiled and compiled.threads == torch.get_num_threads():
            return compiled
        if self._weights and self._compiles >= _MOST_FROZEN_COMPILES:
            self._weights = []
            self._compiled.clear()
            return self._suited_to(arguments)
        self._compiles += 1
        run, record = self._compile_or_fall_back(arguments)
        is_whole = all(isinstance(step, _native.Session) for step in record.steps)
        compiled = self._compiled[key] = _Compiled(
            run, record, torch.get_num_threads(), _versions(weights), is_whole
        )
        publish(record)
        for weight in weights:
            weakref.finalize(weight, _forget, weakref.ref(self), key)
        return compiled

    def _compile_or_fall_back(self, arguments: list[Any]) -> tuple[Callable[..., Any], Record]:
        try:
            return self._compile(arguments)
        except Exception as error:
            if not self._settings.fallback or isinstance(error, Warning):
                raise
            reason = f"compiling failed: {type(error).__name__}: {error}"
        self._warn_once(f"PyTorch runs a whole graph, since {reason}")
        nodes = [node for node in self._module.graph.nodes if is_call(node)]
        return self._run_in_pytorch, Record([in_pytorch(nodes, reason)])

    def _compile(self, arguments: list[Any]) -> tuple[Callable[..., Any], Record]:
        constants = {self._inputs[at]: arguments[at] for at in self._weights}
        while True:
            stages = Stages(self._module.graph, self._refusals, self._may_write)
            gaps = {node: reason.text for node, reason in stages.reasons.items() if reason.is_gap}
            if gaps and not self._settings.fallback:
                raise UnsupportedError(f"fallback is off, and {_describe(gaps)}")
            linker = Linker(
                self._module, stages, self._purpose, self._settings, arguments, constants
            )
            try:
                run = linker.link()
            except RefusedError as refused:
                self._refusals |= refused.refusals
                continue
            if gaps:
                self._warn_once(_describe(gaps))
            return run, linker.record

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(message)

    def _run_in_pytorch(self, *arguments: Any) -> Any:
        if self._purpose.kind == "backward":
            arguments = tuple(map(as_traced, arguments, map(traced, self._inputs)))
        return self._module.forward(*arguments)

    def _run_again(self, arguments: list[Any], failure: BrazeError) -> Any:
        """For the error that a program expects of a bad index, which PyTorch knows best."""
        results = self._run_in_pytorch(*arguments)
        if not self._settings.fallback:
            raise failure
        self._warn_once(f"PyTorch has run a graph in which Braze failed: {failure}")
        return results


def _forget(program: "weakref.ref[Program]", key: tuple[int, ...]) -> None:
    if alive := program():
        alive._compiled.pop(key, None)


def _describe(gaps: dict[fx.Node, str]) -> str:
    first_of_each = {shown_op(node): node for node in reversed(gaps)}
    lines = [
        f"\n  {op}, as in {source_of(node)}: {gaps[node]}"
        for op, node in sorted(first_of_each.items())
    ]
    return f"only PyTorch can run {', '.join(sorted(first_of_each))}{''.join(lines)}"
