import os

import numpy as np
import pytest

# TensorFlow is the reference on the CPU, with its own kernels. It reads these when it is imported.
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

if os.environ.get("BRAZE_TEST_DEVICE", "cpu") == "cpu":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
else:
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")


@pytest.fixture(autouse=True)
def _same_numbers_in_any_order():
    """The tests share one generator, and workers take them in no fixed order."""
    from reference import RANDOM

    RANDOM.bit_generator.state = np.random.default_rng(7).bit_generator.state
