"""Where scripts import ONNX Runtime's exceptions from."""
