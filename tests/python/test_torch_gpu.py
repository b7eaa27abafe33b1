"""A graph for CUDA tensors, on the test driver. PyTorch cannot use that, so the tensors themselves
stay on the host, and only the traced ones are on the GPU."""

import subprocess
import sys

from shell_support import with_gpus

PROGRAM = """
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import braze.torch
from braze.torch._decompositions import decompositions
from braze.torch._program import Program
from braze.torch._settings import Purpose, Settings

def function(x, weights, scale):
    y = torch.ops.aten.convolution(x, weights, None, [1], [1], [1], False, [0], 1).relu() * scale
    return [y, y.softmax(-1).transpose(0, 1)]

inputs = [torch.randn(2, 9, 4).transpose(1, 2), torch.randn(5, 4, 3), torch.tensor(2.0)]
graph = make_fx(function, decompositions(), tracing_mode="fake")(*inputs)
for node in graph.graph.nodes:
    value = node.meta.get("val")
    if isinstance(value, torch.Tensor) and value.ndim > 0:
        value.fake_device = torch.device("cuda", 1)
torch.from_dlpack = lambda array: torch.from_numpy(array.numpy())
program = Program(graph, Purpose("inference"), Settings(fallback=False, cache=False))
torch.testing.assert_close(program(inputs), function(*inputs), check_stride=True)
clusters = braze.torch.report()["clusters"]
print({(each["device"], each["ran"]) for each in clusters if "conv" in each["ops"]})
"""


def test_a_graph_runs_on_the_gpu_that_its_tensors_are_on():
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=with_gpus("80,90"), capture_output=True, text=True
    )
    assert done.stdout == "{('cuda:1', 'compiled')}\n", done.stderr
