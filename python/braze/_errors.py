"""What Braze raises and warns of."""

import sys
import warnings


class BrazeError(Exception):
    """The base of Braze's exceptions."""

    __module__ = "braze"


class InvalidError(BrazeError, ValueError):
    """A bad model, input or option."""

    __module__ = "braze"


class MemoryLimitError(InvalidError, MemoryError):
    """The session would have passed its `memory_limit`."""

    __module__ = "braze"


class UnsupportedError(BrazeError, NotImplementedError):
    """A valid request for a feature that Braze lacks."""

    __module__ = "braze"


class InternalError(BrazeError, RuntimeError):
    """A bug in Braze, or a failure to compile while fallback is off."""

    __module__ = "braze"


class RunTimeoutError(BrazeError, TimeoutError):
    """A run took longer than its timeout."""

    __module__ = "braze"


class BrazeWarning(RuntimeWarning):
    """The answers are right, but not computed as asked: by the interpreter, or on the CPU."""

    __module__ = "braze"


def warn(message: str) -> None:
    """Warns at the line that called into Braze."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("braze."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, BrazeWarning, stacklevel=level)
