"""The job that tells what this machine has, and so which steps can run."""

import ctypes
import importlib.metadata
import os
import platform
import time
from ctypes import byref, c_int, c_size_t

from gpu_check import job
from gpu_check.driver import PROCESSOR_COUNT, Driver
from gpu_check.library import library

PACKAGES = ("torch", "torchvision", "transformers", "onnx", "triton")


def main() -> None:
    begin = time.perf_counter()
    driver = Driver()
    context_seconds = time.perf_counter() - begin
    name, memory, version = ctypes.create_string_buffer(256), c_size_t(), c_int()
    driver.call("cuDeviceGetName", name, len(name) - 1, driver.device)
    driver.call("cuDeviceTotalMem_v2", byref(memory), driver.device)
    driver.call("cuDriverGetVersion", byref(version))
    job.record(
        "machine",
        gpu=name.value.decode(),
        simulated=driver.is_simulated,
        capability=driver.capability(),
        processors=driver.attribute(PROCESSOR_COUNT),
        memory_gib=memory.value >> 30,
        driver=version.value,
        init_and_context_s=round(context_seconds, 2),
        cores=len(os.sched_getaffinity(0)),
        python=platform.python_version(),
    )
    for package in PACKAGES:
        for found in importlib.metadata.distributions(name=package):
            job.record("machine", **{package: found.version})
    with job.attempt("machine", "note"):
        job.record("machine", libbraze=library().braze_version().decode())


if __name__ == "__main__":
    job.start()
    main()
