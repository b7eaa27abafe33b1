"""Models that live in the user's TensorFlow, which is imported only when they are used."""

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from braze._errors import InvalidError
from braze._session import Session

if TYPE_CHECKING:
    from braze._graph_def import GraphWriter


def from_tensorflow(
    model: Any,
    input_signature: Any = None,
    *,
    signature: str | None = None,
    freeze: bool | None = None,
    **session_options: Any,
) -> Session:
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
    pieces = writer.write()
    session_options.setdefault("fetches", writer.fetches)
    session = Session(b"".join(pieces), **session_options)
    if writer.variables:
        session.set_variables(writer.variables)
    return session


def export_tensorflow(
    model: Any,
    path: str | os.PathLike[str],
    input_signature: Any = None,
    *,
    signature: str | None = None,
    freeze: bool | None = None,
) -> None:
    """Writes a GraphDef whose variables are constants. The arguments are `from_tensorflow`'s."""
    writer = _writer(model, input_signature, signature, freeze)
    if not writer.freezes:
        raise InvalidError(
            "a GraphDef cannot hold the values of variables that change\n"
            "  use braze.from_tensorflow, or pass freeze=True to leave the updates out"
        )
    pieces = writer.write()
    with Path(path).open("wb") as file:
        file.writelines(pieces)


def _writer(
    model: Any, input_signature: Any, signature: str | None, freeze: bool | None
) -> "GraphWriter":
    if importlib.util.find_spec("tensorflow") is None:
        raise ModuleNotFoundError(
            "converting a TensorFlow model needs TensorFlow, which is not installed\n"
            "  install it with `pip install tensorflow`; a binary GraphDef runs without it",
            name="tensorflow",
        )
    from braze._graph_def import GraphWriter
    from braze._tensorflow_programs import program_of

    return GraphWriter(program_of(model, input_signature, signature), freeze)
