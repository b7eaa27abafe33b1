"""Braze behind the interface of `onnx.backend`. This module needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from braze import _native
from braze._errors import InvalidError, UnsupportedError
from braze._session import Session


class BrazeRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [p.name for p in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, a sequence in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(self._input_names):
                raise InvalidError(f"got {len(values)} inputs for the model's {self._input_names}")
            inputs = dict(zip(self._input_names, values, strict=True))
        return self._outputs(*self.session.run(None, inputs, **kwargs))


class BrazeBackend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind, _, index = device.partition(":")
        if kind == "CUDA" and (index.isdigit() or not index):
            return int(index or 0) < _native.gpu_count()
        return kind == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BrazeRep:
        """The keyword arguments are those of `braze.Session`."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"there is no device {device!r}; braze doctor lists the GPUs")
        # ONNX's test runner hands each back end its tolerances.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        home = "cpu" if device.startswith("CPU") else device.lower()
        return BrazeRep(Session(model.SerializeToString(), device=home, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has one array for each of the node's inputs that is not left out."""
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, opset)])
        return cls.prepare(model, device, **kwargs).run(feed)


is_compatible = BrazeBackend.is_compatible
prepare = BrazeBackend.prepare
run_model = BrazeBackend.run_model
run_node = BrazeBackend.run_node
supports_device = BrazeBackend.supports_device
