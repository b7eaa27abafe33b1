"""The models that are timed and tested, as ONNX files made on first use."""
