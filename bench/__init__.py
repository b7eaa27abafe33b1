"""Times Braze beside other engines. Run it with `make bench`."""

import os

# ONNX Runtime reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
