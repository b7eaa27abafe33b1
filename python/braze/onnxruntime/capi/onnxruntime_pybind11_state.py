"""ONNX Runtime's names for the errors that Braze raises in the same cases."""

from braze import BrazeError, InvalidError, UnsupportedError

Fail = RuntimeException = EPFail = BrazeError
InvalidArgument = InvalidGraph = InvalidProtobuf = NoSuchFile = InvalidError
NotImplemented = UnsupportedError
