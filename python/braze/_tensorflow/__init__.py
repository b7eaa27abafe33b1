"""Models that live in the user's TensorFlow, which is imported only when they are used."""

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from braze._archives import write_archive
from braze._errors import InvalidError, UnsupportedError
from braze._tensorflow.session import TensorFlowSession

if TYPE_CHECKING:
    from braze._tensorflow.graph_def import GraphWriter


def from_tensorflow(
    model: Any,
    input_signature: Any = None,
    *,
    signature: str | None = None,
    freeze: bool | None = None,
    **session_options: Any,
) -> TensorFlowSession:
    """A session for a TensorFlow model, with a copy of its variables as they are now.

    Args:
        model: A `tf.function`, a concrete function, a Keras model, or a SavedModel or its folder.
        input_signature: A `tf.TensorSpec` or an example array for each argument, where the model
            does not declare them. An example fixes all its sizes.
        signature: The key of a SavedModel's signature, if it is not the default one.
        freeze: Whether variables become constants, and their updates are left out. By default
            they do if the model updates none, and otherwise they live in the session.
        session_options: As for `Session`.
    """
    writer = _writer(model, input_signature, signature, freeze)
    session = TensorFlowSession(writer, **session_options)
    for name, read in writer.variables.items():
        session._native.set_variables({name: read()})
    return session


def compile_keras(model: Any, **session_options: Any) -> None:
    """Has a Keras model's `fit`, `evaluate` and `predict` run on Braze from now on.

    Keras's variables hold the current values whenever other code can look at them.

    Args:
        model: A model of Keras 3, on its TensorFlow back end.
        session_options: As for `Session`.
    """
    _require_tensorflow()
    from braze._tensorflow.keras_steps import install

    install(model, session_options)


def export_tensorflow(
    model: Any,
    path: str | os.PathLike[str],
    input_signature: Any = None,
    *,
    signature: str | None = None,
    freeze: bool | None = None,
    variables: str | os.PathLike[str] | None = None,
) -> None:
    """Writes a GraphDef. Its variables are constants, unless it updates them or `freeze` is False.

    The values of the others go into the NumPy archive that `variables` names. The other arguments
    are `from_tensorflow`'s.
    """
    writer = _writer(model, input_signature, signature, freeze)
    if not writer.freezes and variables is None:
        raise InvalidError(
            "a GraphDef cannot hold the values of variables that change\n"
            "  name a file for them with variables=, or pass freeze=True to leave the updates out"
        )
    pieces = writer.write()
    if writer.resources:
        raise UnsupportedError(
            f"the model uses '{next(iter(writer.resources))}', which lives in this process, as an"
            " iterator or a lookup table that changes does\n  use braze.from_tensorflow, or do that"
            " part of the work outside the model"
        )
    if variables is not None:
        write_archive(variables, {name: read() for name, read in writer.variables.items()})
    with Path(path).open("wb") as file:
        file.writelines(pieces)


def _require_tensorflow() -> None:
    if importlib.util.find_spec("tensorflow") is None:
        raise ModuleNotFoundError(
            "converting a TensorFlow model needs TensorFlow, which is not installed\n"
            "  install it with `pip install tensorflow`; a binary GraphDef runs without it",
            name="tensorflow",
        )


def _writer(
    model: Any, input_signature: Any, signature: str | None, freeze: bool | None
) -> "GraphWriter":
    _require_tensorflow()
    from braze._tensorflow.graph_def import GraphWriter
    from braze._tensorflow.programs import program_of

    return GraphWriter(program_of(model, input_signature, signature), freeze)
