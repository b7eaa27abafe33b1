"""A session that stays in touch with the TensorFlow that its graph came from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from braze import _native
from braze._errors import InvalidError, UnsupportedError
from braze._options import ModelSource
from braze._session import Session

if TYPE_CHECKING:
    from braze._tensorflow.graph_def import GraphWriter


class TensorFlowSession(Session):
    """What `from_tensorflow` makes. Once pickled, it needs no TensorFlow."""

    __module__ = "braze"

    def __init__(self, writer: "GraphWriter", **options: Any) -> None:
        from braze._tensorflow.host import Host

        model = b"".join(writer.write())
        self._host: Host | None = Host(writer, takes_ops=bool(options.get("fallback", True)))
        self._sources = writer.sources
        self._assigned: set[str] = set()
        self._has_run = False
        super().__init__(model, **{"fetches": writer.fetches, **options})
        self._host.warn()

    def _open(self, model: ModelSource, options: _native.Options) -> _native.Session:
        assert isinstance(model, bytes)
        return _native.Session(model, options, self._host)

    def __getstate__(self) -> dict[str, Any]:
        if self.calls_tensorflow():
            raise UnsupportedError(
                "the session cannot be pickled, since some of its ops run in this process's"
                " TensorFlow"
            )
        return super().__getstate__() | {"_host": None, "_sources": dict.fromkeys(self._sources)}

    def calls_tensorflow(self) -> bool:
        """Whether TensorFlow runs some of its ops."""
        return self._host is not None and self._host.has_ops()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], **options: Any
    ) -> list[Any]:
        self._has_run = True
        if self._host is None:
            return super().run(output_names, input_feed, **options)
        with self._host.running() as fetched:
            results = super().run(output_names, input_feed, **options)
        self._host.warn()
        if not fetched:
            return results
        names = output_names or [port.name for port in self.get_outputs()]
        return [
            fetched.get(name.removesuffix(":0"), result)
            for name, result in zip(names, results, strict=True)
        ]

    def set_variables(self, values: Mapping[str, Any]) -> None:
        super().set_variables(values)
        self._assigned = self._assigned | {name.removesuffix(":0") for name in values}

    def write_back(self) -> None:
        """Assigns what runs or `set_variables` have changed to the variables of TensorFlow.

        Each goes to the one that it was copied from. Those that the session only reads stay.
        """
        if None in self._sources.values():
            raise InvalidError(
                "the session's variables came from no `tf.Variable` of this process\n"
                "  read them with get_variables, or pass a model that tf.saved_model.load gave"
            )
        from braze._tensorflow.variables import assign

        changed = self._assigned | set(self._native.written_variables() if self._has_run else ())
        self._assigned, self._has_run = set(), False
        for name, source in self._sources.items():
            if name in changed and source and (handle := source()) is not None:
                assign(handle, self.get_variables([name])[name])
