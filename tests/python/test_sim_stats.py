"""SIM_CUDA_STATS on PTX from LLVM, and the estimate of time that is made from it."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from bench.gpu_estimate import H100, Launch, estimate, read_launches, table
from shell_support import BUILD, with_gpus

# Each thread stages 16 bytes, 32 apart in shared memory, and then adds to one counter.
KERNEL = """
@stage = external addrspace(3) global [0 x i8], align 16
define ptx_kernel void @staging(ptr addrspace(1) %data) {
  call void @llvm.nvvm.griddepcontrol.wait()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %from = getelementptr <4 x i32>, ptr addrspace(1) %data, i32 %thread
  %to = getelementptr <8 x i32>, ptr addrspace(3) @stage, i32 %thread
  call void @llvm.nvvm.cp.async.cg.shared.global.16.s(
      ptr addrspace(3) %to, ptr addrspace(1) %from, i32 16)
  call void @llvm.nvvm.cp.async.commit.group()
  call void @llvm.nvvm.cp.async.wait.group(i32 0)
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  %pair = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16.p3(ptr addrspace(3) %to)
  %equals = call i32 @llvm.nvvm.match.any.sync.i32(i32 -1, i32 %pair)
  fence syncscope("device") release
  %counter = getelementptr i8, ptr addrspace(1) %data, i32 512
  atomicrmw add ptr addrspace(1) %counter, i32 %equals monotonic
  fence syncscope("device") acquire
  ret void
}
"""

PROGRAM = """
import ctypes, sys
cuda = ctypes.CDLL(sys.argv[1])
context, module, function, data = (ctypes.c_void_p() for _ in range(4))
parameters = ctypes.pointer(ctypes.pointer(data))
assert not any([
    cuda.cuInit(0),
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0),
    cuda.cuCtxPushCurrent_v2(context),
    cuda.cuModuleLoadData(ctypes.byref(module), sys.stdin.buffer.read()),
    cuda.cuModuleGetFunction(ctypes.byref(function), module, b"staging"),
    cuda.cuMemAlloc_v2(ctypes.byref(data), ctypes.c_size_t(516)),
    cuda.cuLaunchKernel(function, 3, 1, 1, 32, 1, 1, 1024, None, parameters, None),
    cuda.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 1024, None, parameters, None),
    cuda.cuCtxSynchronize(),
])
"""

IDLE = Launch("idle", 1, 256, *[0] * 8, in_graph=False)


@pytest.mark.parametrize("version", ["ptx78", "ptx87"])
def test_the_stats_hold_calls_and_launches(version, tmp_path):
    compile_command = ["llc-22", "-march=nvptx64", "-mcpu=sm_90", f"-mattr=+{version}"]
    ptx = subprocess.check_output(compile_command, input=KERNEL.encode())
    path = tmp_path / "stats.json"
    command = [sys.executable, "-S", "-c", PROGRAM, BUILD / "sim" / "libcuda.so.1"]
    subprocess.run(command, input=ptx, env=with_gpus("90", stats=path), check=True)

    stats = json.loads(path.read_text())
    assert (stats["calls"]["cuLaunchKernel"], stats["calls"]["cuMemAlloc"]) == (2, 1)
    first, second = stats["launches"]
    assert (first["kernel"], first["blocks"], second["blocks"]) == ("staging", 3, 1)
    assert first["global_bytes"] == 3 * (512 + 32)
    assert first["bank_conflicts"] == 3 * (4 + 1)
    body = ptx[ptx.index(b"ld.param") :]
    assert first["longest_thread"] == body.count(b";")
    assert table(read_launches(path)).splitlines()[1].split()[:2] == ["staging", "2"]


def test_a_small_kernel_costs_its_launch():
    assert estimate(IDLE).limit == "launch"
    assert estimate(IDLE).seconds == H100.launch_seconds
    assert estimate(replace(IDLE, in_graph=True)).seconds < H100.launch_seconds


def test_a_stream_of_bytes_needs_all_processors_to_reach_the_bandwidth():
    stream = replace(IDLE, blocks=10**5, global_bytes=3 * 10**9, distinct_global_bytes=3 * 10**9)
    assert estimate(stream).limit == "memory"
    assert estimate(stream).seconds == pytest.approx(3e9 / H100.memory_bytes_per_second, rel=0.01)
    assert estimate(replace(stream, blocks=1)).seconds > 20 * estimate(stream).seconds


def test_one_block_more_than_processors_doubles_the_time():
    def product(blocks):
        return estimate(replace(IDLE, blocks=blocks, mma_instructions=blocks * 10**7))

    assert product(132).limit == "tensor cores"
    assert product(1).seconds == pytest.approx(product(132).seconds)
    assert product(133).seconds == pytest.approx(2 * product(132).seconds, rel=0.01)


def test_shared_memory_limits_how_many_blocks_hide_each_others_waits():
    waiting = replace(IDLE, blocks=4 * 132, memory_waits=10**4)
    assert estimate(waiting).limit == "latency"
    crowded = replace(waiting, shared_bytes=200 * 1024)
    assert estimate(crowded).seconds == pytest.approx(4 * estimate(waiting).seconds, rel=0.01)
