"""`InferenceSession`, around a `braze.Session`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from braze import _native
from braze._errors import InvalidError
from braze._gpu_array import with_gpu_arrays
from braze._options import ModelSource, name_list, native_model
from braze._session import Port, Session
from braze.onnxruntime._options import NO_FALLBACK, RunOptions, SessionOptions, refuse
from braze.onnxruntime._providers import (
    ProviderOptions,
    Providers,
    choose_providers,
    device_settings,
)
from braze.onnxruntime._values import IOBinding, OrtValue


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _unwrapped(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


class InferenceSession:
    """`session` is the `braze.Session` behind it, whose `report` says what ran where."""

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        disabled_optimizers: object = None,
        enable_fallback: bool = True,
    ) -> None:
        options = sess_options or SessionOptions()
        if not isinstance(options, SessionOptions):
            raise TypeError("sess_options must be a braze.onnxruntime.SessionOptions")
        if options.optimized_model_filepath:
            refuse("optimized_model_filepath", "braze.compile writes a compiled model")
        if options.enable_profiling:
            refuse("enable_profiling", "braze bench MODEL --profile times each kernel")
        self._source = path_or_bytes
        self._model_path = None if isinstance(path_or_bytes, bytes) else path_or_bytes
        self._options = options
        self._open(providers, provider_options)
        self._metadata = ModelMetadata(*_native.onnx_metadata(*native_model(path_or_bytes)))
        self._initializers = {name: _unwrapped(x) for name, x in options._initializers.items()}
        replaceable = {port.name for port in self.get_overridable_initializers()}
        for name in self._initializers.keys() - replaceable:
            refuse(f"add_initializer for {name!r}, which is not among the model's inputs")

    def _open(self, providers: Providers | None, provider_options: ProviderOptions | None) -> None:
        chosen = choose_providers(providers, provider_options)
        self.session = Session(
            self._source,
            fallback=self._options._entries.get(NO_FALLBACK) != "1",
            threads=self._options.intra_op_num_threads,
            dims=self._options._dims,
            **device_settings(chosen),
        )
        self._providers = chosen
        ports = [*self.get_inputs(), *self.get_outputs()]
        self._has_only_tensors = all(port.type and port.type.startswith("tensor") for port in ports)

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        self._open(providers, provider_options)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._providers.items()}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_inputs(self) -> list[Port]:
        return self.session.get_inputs()

    def get_outputs(self) -> list[Port]:
        return self.session.get_outputs()

    def get_overridable_initializers(self) -> list[Port]:
        return self.session.get_overridable_initializers()

    def enable_fallback(self) -> None:
        """This is about trying a failed run again on other providers, which Braze never does."""

    disable_fallback = enable_fallback

    def _inputs(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        return self._initializers | {name: _unwrapped(x) for name, x in feed.items()}

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        device: str,
    ) -> list[Any]:
        stop = options._stop if options else None
        results = self.session._native.run(
            name_list(names), self._inputs(feed), None, device, stop, None
        )
        return results if device == "cpu" else with_gpu_arrays(results)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        return self._run(output_names, input_feed, run_options, "cpu")

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(x) for x in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """On another thread, `callback` gets the results, `user_data`, and "" or an error."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                results, message = [], str(error) or type(error).__name__
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._outputs:
            raise InvalidError("no output is bound")
        if self._has_only_tensors and (buffers := iobinding._buffers()):
            stop = run_options._stop if run_options else None
            self.session._native.run_into(buffers, self._inputs(iobinding._inputs), stop)
            return
        device = iobinding._results_device()
        iobinding._deliver(
            self._run(list(iobinding._outputs), iobinding._inputs, run_options, device)
        )
