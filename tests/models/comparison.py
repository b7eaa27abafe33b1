"""Runs one model in Braze, with fallback off, and in ONNX Runtime."""

import onnxruntime

import braze
from bench.error import relative_error

OPAQUE_OPS = {"nonzero", "top_k", "unique", "non_max_suppression"}


class Comparison:
    def __init__(self, path, tolerance=1e-4, options=None):
        if options is None:
            options = onnxruntime.SessionOptions()
            # Or its 16-bit sums of 8-bit products saturate, on CPUs that lack VNNI.
            options.add_session_config_entry("session.x64quantprecision", "1")
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.peer = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.session = braze.Session(path, fallback=False, cache=False)
        self.tolerance = tolerance
        self.errors = []

    def run(self, inputs):
        """Braze's outputs, which are right, and came from the one compile that all calls share."""
        outputs = self.session.run(None, inputs)
        for got, want in zip(outputs, self.peer.run(None, inputs), strict=True):
            error = relative_error(got, want)
            assert error < self.tolerance if want.dtype.kind == "f" else error == 0, error
            self.errors.append(error)
        report = self.session.report()
        assert report["compilations"] == 1
        for cluster in report["clusters"]:
            assert cluster["ran"] == "compiled" or set(cluster["ops"]) <= OPAQUE_OPS, cluster
        return outputs
