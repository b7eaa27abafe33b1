import os

# TensorFlow is the reference on the CPU, with its own kernels. It reads these when it is imported.
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

if os.environ.get("BRAZE_TEST_DEVICE", "cpu") == "cpu":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
else:
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
