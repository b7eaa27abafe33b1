import os

# The tests give the same results on a machine with GPUs. Those that want some use the test driver.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# ONNX Runtime reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
