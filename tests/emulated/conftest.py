import os

# The tests give the same results on a machine with GPUs, and leave the user's cache as it is.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["BRAZE_CACHE_MIB"] = "0"
# ONNX Runtime reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
