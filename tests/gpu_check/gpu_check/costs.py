"""The job that measures what the driver's operations cost.

Times on the host include the call through ctypes, whose own cost is given as `ctypes call`.
"""

import ctypes
import os
import time
from collections.abc import Callable
from ctypes import byref, c_size_t, c_ulonglong, c_void_p

from gpu_check import job
from gpu_check.driver import NON_BLOCKING, Driver
from gpu_check.library import Buffer, Session

THREAD_LOCAL_CAPTURE = 1

# Its first thread stores a word, as Braze's kernels note their launch. With address 0, none does.
STORE = """.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 place) {
  .reg .b64 %place;
  .reg .b32 %thread, %block;
  .reg .pred %stores;
  ld.param.u64 %place, [place];
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  or.b32 %thread, %thread, %block;
  setp.eq.u32 %stores, %thread, 0;
  setp.ne.and.u64 %stores, %place, 0, %stores;
  @%stores st.global.u32 [%place], %thread;
  ret;
}
"""
NEGATION = b"bir 1 graph(%x: f32[n]) { %y = neg(%x) return %y }"
PRODUCT = b"bir 1 graph(%a: f16[m, 1024], %b: f16[1024, 1024]) { %y = dot(%a, %b) return %y }"


class Costs:
    def __init__(self) -> None:
        self.driver = Driver()
        self.stream = self.driver.make("cuStreamCreate", NON_BLOCKING)
        self.size = 4096 if job.is_small() else 64 << 20
        self.memory = self.driver.allocate(self.size)
        self.pinned = self.driver.make("cuMemHostAlloc", c_size_t(self.size), 1)
        self.count = 3 if job.is_small() else 200

    def wait(self) -> None:
        self.driver.call("cuStreamSynchronize", self.stream)

    def time(self, case: str, *calls: Callable[[], object], each_of: int = 1) -> None:
        seconds = job.median_seconds(lambda: [call() for call in calls], 0.05)
        job.record(case, us=1e6 * seconds / each_of)

    def time_on_device(self, case: str, enqueue: Callable[[], object]) -> None:
        """Per launch. The GPU is kept busy until all are queued, so the host sets no pace."""
        times = []
        for _ in range(1 if job.is_small() else 7):
            for _ in range(self.count):
                self.driver.call(
                    "cuMemsetD8Async", self.memory, 1, c_size_t(self.size), self.stream
                )
            times.append(self.driver.device_seconds(self.stream, enqueue))
        job.record(case, us=1e6 * sorted(times)[len(times) // 2] / self.count)

    def graph_of(self, enqueue: Callable[[], object]) -> Callable[[], None]:
        graph = c_void_p()
        self.driver.call("cuStreamBeginCapture_v2", self.stream, THREAD_LOCAL_CAPTURE)
        enqueue()
        self.driver.call("cuStreamEndCapture", self.stream, byref(graph))
        ready = self.driver.make("cuGraphInstantiateWithFlags", graph, c_ulonglong(0))
        return lambda: self.driver.call("cuGraphLaunch", ready, self.stream)

    def launches(self) -> None:
        kernel = self.driver.kernel(STORE, "store")
        version = byref(ctypes.c_int())
        self.time("ctypes call", lambda: self.driver.call("cuDriverGetVersion", version))
        places = {"nothing": c_void_p(0), "device memory": self.memory, "pinned": self.pinned}
        for name, place in places.items():
            launch = self.driver.launcher(kernel, 8, 256, [place], self.stream)

            def launch_all(launch: Callable[[], None] = launch) -> None:
                for _ in range(self.count):
                    launch()

            self.time_on_device(f"kernel that stores to {name}, singly", launch_all)
            if name == "nothing":
                self.time("launch and wait", launch, self.wait)
                self.time("launch among many", launch_all, self.wait, each_of=self.count)
            with job.attempt("graphs", "note"):
                begin = time.perf_counter()
                replay = self.graph_of(launch_all)
                seconds = time.perf_counter() - begin
                self.time_on_device(f"kernel that stores to {name}, in a graph", replay)
                if name == "pinned":
                    job.record("capture and instantiate, per kernel", us=1e6 * seconds / self.count)
                elif name == "nothing":
                    self.time("graph of one kernel and wait", self.graph_of(launch), self.wait)

    def copies(self) -> None:
        pageable = ctypes.create_string_buffer(b"\1" * self.size)
        other = self.driver.allocate(self.size)
        routes = {
            "upload, pageable": ("cuMemcpyHtoDAsync_v2", self.memory, pageable),
            "upload, pinned": ("cuMemcpyHtoDAsync_v2", self.memory, self.pinned),
            "download, pageable": ("cuMemcpyDtoHAsync_v2", pageable, self.memory),
            "download, pinned": ("cuMemcpyDtoHAsync_v2", self.pinned, self.memory),
            "copy on the GPU": ("cuMemcpyDtoDAsync_v2", other, self.memory),
        }
        for name, call in routes.items():
            for label, size in (("8 B", 8), ("1 MiB", 1 << 20), ("64 MiB", 64 << 20)):
                arguments = (*call, c_size_t(min(size, self.size)), self.stream)
                self.time(f"{name}, {label}", lambda a=arguments: self.driver.call(*a), self.wait)

    def allocations(self) -> None:
        driver, size = self.driver, c_size_t(self.size // 16)
        self.time(
            "allocate and free 4 MiB",
            lambda: driver.call("cuMemFree_v2", driver.make("cuMemAlloc_v2", size)),
        )
        self.time(
            "allocate and free 4 MiB, pinned",
            lambda: driver.call("cuMemFreeHost", driver.make("cuMemHostAlloc", size, 1)),
        )

    def modules(self) -> None:
        dumps = job.scratch() / "dumps"
        os.environ["BRAZE_DUMP_DIR"] = str(dumps)
        Session(PRODUCT).close()
        del os.environ["BRAZE_DUMP_DIR"]
        product = max((path.read_text() for path in dumps.rglob("*.ptx")), key=len)
        for name, ptx in (("tiny", STORE), ("f16 product", product)):
            # The comment makes it new to the driver's cache.
            unseen = f"{ptx}\n// {time.time_ns()}\n"
            for state in ("new", "seen before"):
                begin = time.perf_counter()
                module = self.driver.load(unseen)
                job.record(f"load module, {name}, {state}", us=1e6 * (time.perf_counter() - begin))
                self.driver.call("cuModuleUnload", module)

    def smallest_calls(self) -> None:
        session = Session(NEGATION)
        for device, start in (("cuda:0", self.memory), ("cpu", self.pinned)):
            x, y = (Buffer(device, "f32", [256], c_void_p(start.value + at)) for at in (0, 1024))
            self.time(f"Braze's smallest call, buffers on {device}", session.bind({"x": x}, [y]))


def main() -> None:
    costs = Costs()
    for part in (
        costs.launches,
        costs.copies,
        costs.allocations,
        costs.modules,
        costs.smallest_calls,
    ):
        with job.attempt(part.__name__):
            part()


if __name__ == "__main__":
    job.start()
    main()
