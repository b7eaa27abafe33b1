"""Puts Braze behind the three functions with which a Keras model makes a step.

Each is Keras's own, traced for one batch. The variables go to and fro around each step, or only
around an epoch if no code of the user can look at them in between.
"""

import functools
import inspect
import itertools
import sys
import threading
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from braze._errors import UnsupportedError, warn
from braze._session import Session
from braze._tensorflow.graph_def import GraphWriter
from braze._tensorflow.keras_watchers import may_look_between_steps
from braze._tensorflow.programs import function_program
from braze._tensorflow.session import TensorFlowSession
from braze._tensorflow.tied_axes import Ties, ties_after, with_ties
from braze._tensorflow.variables import SharedVariables, to_array, to_tensor

_LOOPS = {"train": "fit", "test": "evaluate", "predict": "predict"}


def _as_tensor(value: Any) -> Any:
    if value is None or isinstance(value, tf.experimental.Optional):
        return None
    is_ready = isinstance(value, tf.Tensor | tf.__internal__.CompositeTensor)
    return value if is_ready else tf.convert_to_tensor(value)


def _spec_of(batch: Any) -> Any:
    return tf.nest.map_structure(lambda x: x if x is None else tf.type_spec_from_value(x), batch)


def _widened(spec: Any, other: Any) -> Any:
    """They have one structure, and the same types and ranks."""
    return tf.nest.map_structure(
        lambda a, b: a and a.most_specific_common_supertype([b]), spec, other
    )


class _CompiledStep:
    """For the batches that fit one spec, and whose tied axes have one size."""

    def __init__(self, spec: Any, ties: Ties, function: Any, options: dict[str, Any]) -> None:
        self.spec, self.ties = spec, ties
        self.latest_shapes: object = None
        program = function_program(function)
        writer = GraphWriter(program, freeze=False, is_live=True)
        self.session = TensorFlowSession(writer, **options)
        variables = {
            name: (source(), tf.as_dtype(writer.variables[name]().dtype))
            for name, source in writer.sources.items()
            if source
        }
        self.variables = SharedVariables(self.session._native, variables)
        self._inputs = list(program.inputs)
        self._structure = function.structured_outputs
        self._outputs = tf.nest.flatten(self._structure, expand_composites=True)

    def __call__(self, tensors: list[Any]) -> Any:
        feed = dict(zip(self._inputs, map(to_array, tensors), strict=True))
        results = iter(self.session.run(None, feed))
        outputs = [None if each is None else to_tensor(next(results)) for each in self._outputs]
        return tf.nest.pack_sequence_as(self._structure, outputs, expand_composites=True)


class _StepFunction:
    """Stands in for a model's `train_function`, `test_function` or `predict_function`."""

    def __init__(self, owner: "_Steps", kind: str) -> None:
        self._owner, self._kind = owner, kind
        # By the structure, element types and ranks of a batch. Each is wider than the last.
        self._steps: dict[object, list[_CompiledStep]] = {}
        self.session: TensorFlowSession | None = None
        """That of the latest step."""

    def __call__(self, batches: Any) -> Any:
        # A callback may call this too, directly or through `test_on_batch`, and look at once.
        loop = inspect.unwrap(getattr(keras.Model, _LOOPS[self._kind]))
        is_in_loop = sys._getframe(1).f_code is loop.__code__
        if self._kind == "predict":
            return self._run(list(batches), is_in_loop)
        outputs = [
            self._run(batch, is_in_loop)
            for batch in itertools.islice(batches, self._owner.model.steps_per_execution)
        ]
        if not outputs:
            raise StopIteration
        return outputs[-1]

    def _run(self, batch: Any, is_in_loop: bool) -> Any:
        batch = tf.nest.map_structure(_as_tensor, batch)
        tensors = [x for x in tf.nest.flatten(batch, expand_composites=True) if x is not None]
        shapes = [tuple(x.shape) for x in tensors]
        form = (
            repr(tf.nest.map_structure(type, batch)),
            *(x.dtype for x in tensors),
            *map(len, shapes),
        )
        with self._owner.lock:
            step = self._step_for(self._steps.setdefault(form, []), batch, shapes)
        self.session = step.session
        return self._owner.run(step, tensors, self._kind if is_in_loop else None)

    def _step_for(
        self, steps: list[_CompiledStep], batch: Any, shapes: list[tuple[int, ...]]
    ) -> _CompiledStep:
        """As in Keras, the narrowest that fits: a known size may change how a layer is traced."""
        for step in steps:
            if step.latest_shapes == shapes:
                return step
        spec, ties = _spec_of(batch), ties_after(None, shapes)
        for step in steps:
            spec, ties = _widened(step.spec, spec), ties_after(step.ties, shapes)
            if (spec, ties) == (step.spec, step.ties):
                break
        else:
            self._owner.settle()
            step = _CompiledStep(spec, ties, self._trace(spec, ties), self._owner.options)
            steps.append(step)
        step.latest_shapes = shapes
        return step

    def _trace(self, spec: Any, ties: Ties) -> Any:
        own = self._owner.keras_function(self._kind)
        step = own if self._kind == "predict" else lambda batch: own(iter([batch]))
        function = tf.function(lambda batch: step(with_ties(batch, ties)), autograph=False)
        return function.get_concrete_function(spec)


class _Steps:
    """What a model's step functions share."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        self.model, self.options = model, options
        self.lock = threading.RLock()
        self._loop = threading.local()
        self._collected: _CompiledStep | None = None
        """The step whose session has all that was assigned in TensorFlow."""
        self._ahead: _CompiledStep | None = None
        """The step whose session has values that TensorFlow lacks."""

    def keras_function(self, kind: str) -> Any:
        name = f"{kind}_function"
        ours = getattr(self.model, name)
        getattr(type(self.model), f"make_{name}")(self.model, force=True)
        own = getattr(self.model, name)
        setattr(self.model, name, ours)
        return own

    def make_function(self, kind: str, force: bool = False) -> Any:
        name = f"{kind}_function"
        if force or getattr(self.model, name) is None:
            if self.model.run_eagerly:
                warn("the model is compiled with run_eagerly, so TensorFlow runs it")
            function = self.keras_function(kind) if self.model.run_eagerly else None
            setattr(self.model, name, function or _StepFunction(self, kind))
        return getattr(self.model, name)

    def run(self, step: _CompiledStep, tensors: list[Any], loop: str | None) -> Any:
        """`loop` is the kind of Keras's loop that asks for the step, if one does."""
        calls_tensorflow = step.session.calls_tensorflow()
        is_watched = loop is None or calls_tensorflow or getattr(self._loop, "is_watched", True)
        with self.lock:
            if is_watched or self._collected is not step:
                self.settle()
                step.variables.collect()
                self._collected = None if is_watched else step
        # Without the lock, since a `py_function` may use the model from a thread of TensorFlow.
        try:
            outputs = step(tensors)
        finally:
            conflicts = step.variables.conflicts() if calls_tensorflow else []
            with self.lock:
                self._ahead = step
                # Nothing marks the end of the steps of `predict`.
                if is_watched or loop == "predict":
                    self._publish()
        if conflicts:
            raise UnsupportedError(
                f"both the step and Python code that ran during it have changed '{conflicts[0]}',"
                " which now has the step's value\n  let only one of them assign to it"
            )
        return outputs

    def settle(self) -> None:
        """From here on, TensorFlow has the current values, and anyone may assign others."""
        with self.lock:
            self._publish()
            self._collected = None

    def _publish(self) -> None:
        if self._ahead:
            self._ahead.variables.publish()
        self._ahead = None

    def around_loop(self, kind: str, loop: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(loop)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            given = inspect.signature(loop).bind(*args, **kwargs).arguments
            # An override of the method may do anything between steps.
            is_keras_own = getattr(loop, "__func__", None) is getattr(keras.Model, _LOOPS[kind])
            outer = getattr(self._loop, "is_watched", True)
            self.settle()
            self._loop.is_watched = not is_keras_own or may_look_between_steps(
                kind, given.get("x"), given.get("callbacks")
            )
            try:
                return loop(*args, **kwargs)
            finally:
                self._loop.is_watched = outer
                self.settle()

        return wrapped

    def get_metrics_result(self) -> Any:
        """Keras asks for them first thing after an epoch's last step."""
        if tf.executing_eagerly():
            self.settle()
        return type(self.model).get_metrics_result(self.model)


def install(model: Any, options: dict[str, Any]) -> None:
    if not isinstance(model, keras.Model):
        raise TypeError(f"compile_keras takes a model of Keras 3, not {type(model).__name__}")
    if keras.backend.backend() != "tensorflow":
        raise UnsupportedError(
            f"Keras runs on {keras.backend.backend()} here\n  set KERAS_BACKEND=tensorflow"
        )
    # A misspelt option is an error now, and not at the first step.
    inspect.signature(Session).bind(b"", **options)
    steps = _Steps(model, options)
    hooks = vars(model)
    for kind, loop in _LOOPS.items():
        hooks[f"{kind}_function"] = None
        hooks[f"make_{kind}_function"] = functools.partial(steps.make_function, kind)
        hooks[loop] = steps.around_loop(kind, getattr(type(model), loop).__get__(model))
    hooks["get_metrics_result"] = steps.get_metrics_result
