"""The values that one call of a session hands to the next."""

from collections.abc import Sequence
from typing import Any

from braze import _native
from braze._options import name_list


class State:
    """Made by `Session.new_state`. Calls on one state take turns, and one that fails leaves it as
    it was. A value that the model only appends to, such as a key-value cache, grows in place.
    """

    def __init__(self, native: _native.State) -> None:
        self._native = native

    def copy(self) -> "State":
        """A state with the same values, which goes its own way from here on."""
        return State(self._native.copy())

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "State":
        return self.copy()

    def values(self, inputs: Sequence[str] | None = None) -> dict[str, Any]:
        """Copies of its values for those inputs, or else for all that it has one for."""
        return self._native.values(name_list(inputs))
