"""torch.compile(backend="braze") behaves as eager PyTorch does."""

import copy
import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import braze
import braze.torch
from braze.torch._decompositions import decompositions
from torch_comparison import (  # noqa: F401
    assert_near,
    assert_same_gradients,
    compiled,
    fresh_compiler,
    ops_that_ran,
    with_gradients,
)


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def convolutional():
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.SiLU(),
        nn.Conv2d(16, 16, 3, stride=2, groups=4),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.ConvTranspose2d(16, 8, 3, stride=2, output_padding=1),
        nn.GroupNorm(2, 8),
        nn.AdaptiveAvgPool2d((2, 3)),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(48, 5),
    )


def test_importing_braze_leaves_pytorch_alone():
    assert run_python("import braze, sys; print('torch' in sys.modules)") == "False\n"


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_network_trains_at_any_size_from_one_compile(layout):
    model = convolutional().to(memory_format=layout)
    ours = compiled(model, dynamic=True)
    for shape in [(2, 3, 12, 14), (5, 3, 17, 11)]:
        x = torch.randn(shape).to(memory_format=layout).requires_grad_()
        assert_same_gradients(model, ours, [x], [x, *model.parameters()])
    assert braze.torch.report()["compilations"] == 2
    assert ops_that_ran("pytorch") == {"aten.bernoulli.p"}
    assert {"conv", "dot"} <= ops_that_ran("compiled")
    assert not ops_that_ran("interpreted")


@pytest.mark.parametrize("how", ["causal", "masked", "grouped"])
def test_attention_stays_whole_and_has_its_gradients(how):
    def attend(q, k, v):
        mask = torch.arange(k.shape[2]) % 3 != 1 if how == "masked" else None
        return functional.scaled_dot_product_attention(
            q,
            k,
            v,
            None if mask is None else mask[None],
            is_causal=how == "causal",
            enable_gqa=True,
        )

    ours = compiled(attend, dynamic=True)
    for length in (5, 37):
        heads = (4, 2, 2) if how == "grouped" else (4, 4, 4)
        inputs = [
            torch.randn(3, length, each, 16).transpose(1, 2).requires_grad_() for each in heads
        ]
        assert_same_gradients(attend, ours, inputs, inputs)
    assert not ops_that_ran("pytorch")


@pytest.mark.parametrize("foreach", [False, True])
def test_a_compiled_optimizer_follows_eager(foreach):
    models = [nn.Sequential(nn.Linear(6, 9), nn.BatchNorm1d(9), nn.GELU(), nn.Linear(9, 1))]
    models.append(copy.deepcopy(models[0]))
    models[0][0].bias = models[1][0].bias = None
    x = torch.randn(16, 6)
    for model, wrap in zip(
        models, [lambda f: f, lambda f: compiled(f, fullgraph=False)], strict=True
    ):
        optimizer = torch.optim.AdamW(model.parameters(), 0.01, foreach=foreach)
        forward, step = wrap(model), wrap(optimizer.step)
        for _ in range(6):
            optimizer.zero_grad()
            forward(x).square().mean().backward()
            step()
    assert_close(models[1].state_dict(), models[0].state_dict(), rtol=1e-4, atol=1e-5)
    assert braze.torch.report()["compilations"] == 3


def test_a_large_step_is_taken_in_the_weights_own_memory(tmp_path):
    weights = [torch.randn(300, 301, requires_grad=True)]
    weights.append(weights[0].detach().clone().requires_grad_())
    gradient = torch.randn(300, 301)
    for each, wrap in zip(
        weights,
        [lambda f: f, lambda f: compiled(f, fullgraph=False, dump_dir=tmp_path)],
        strict=True,
    ):
        step = wrap(torch.optim.Adam([each], 0.01).step)
        each.grad, address, version = gradient, each.data_ptr(), each._version
        for _ in range(3):
            step()
        assert each.data_ptr() == address and each._version > version
    assert_close(weights[1], weights[0])
    assert not ops_that_ran("pytorch")
    assert "overwrites" in max(tmp_path.glob("*/*.bir")).read_text()


def test_inputs_that_are_written_may_turn_out_to_overlap():
    def function(x, y):
        x.mul_(2).add_(y)

    ours = compiled(function)
    ours(torch.ones(100_000), torch.ones(100_000))
    memory = torch.arange(100_008.0)
    wanted = memory[8:] * 2 + memory[:-8]
    ours(memory[8:], memory[:-8])
    assert_close(memory[8:], wanted)


def test_an_input_is_written_after_all_that_can_fail():
    def function(x, matrix):
        factor = torch.linalg.cholesky(matrix * 2)
        x.add_(1)
        return factor

    x = torch.zeros(4)
    with pytest.warns(braze.BrazeWarning), pytest.raises(torch.linalg.LinAlgError):
        compiled(function, fallback=True)(x, -torch.eye(3))
    assert not x.any()


def test_a_parameter_may_change_its_layout_under_a_compiled_step():
    conv = nn.Conv2d(4, 4, 3, bias=False)
    start = conv.weight.detach().clone()
    conv.weight.grad = torch.randn_like(start)
    step = compiled(torch.optim.SGD(conv.parameters(), 0.1).step, fullgraph=False)
    step()
    conv.to(memory_format=torch.channels_last)
    step()
    assert_close(conv.weight, start - 0.2 * conv.weight.grad)


def test_an_update_may_mix_layouts():
    x, y = torch.randn(2, 4, 4)
    wanted = x.lerp(y.T, 0.3)
    compiled(lambda x, y: x.lerp_(y, 0.3))(x, y.T)
    assert_close(x, wanted)


def test_a_tangent_is_not_lost():
    ours = compiled(lambda x: x.sin() * 2, fallback=True)
    ours(torch.zeros(2))
    with pytest.warns(braze.BrazeWarning, match="forward-mode"), forward_ad.dual_level():
        dual = ours(forward_ad.make_dual(torch.zeros(2), torch.ones(2)))
        assert forward_ad.unpack_dual(dual).tangent.tolist() == [2, 2]


def test_a_complex_literal_has_a_gradient():
    def function(z):
        return torch.view_as_real(z * 2j)

    z = torch.randn(3, dtype=torch.complex64, requires_grad=True)
    assert_same_gradients(function, compiled(function), [z], [z])


def test_attention_in_f64_keeps_its_scale_whole():
    def function(*heads):
        return functional.scaled_dot_product_attention(*heads, scale=0.3)

    heads = [torch.randn(1, 2, 5, 4, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    ours, theirs = (with_gradients(f, heads, heads) for f in (compiled(function), function))
    assert_close(ours, theirs, rtol=1e-12, atol=1e-12)


def test_inputs_may_trade_their_values():
    def function(x, y):
        old = x.clone()
        x.copy_(y)
        y.copy_(old + 1)

    x, y = torch.zeros(100_000), torch.full([100_000], 5.0)
    compiled(function)(x, y)
    assert x.unique().tolist() == [5] and y.unique().tolist() == [1]


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_the_gradients_of_attention_for_cuda_become_one_op(kind):
    """That op's own kernel in PyTorch serves here, as it does where a compile fails."""
    op = getattr(torch.ops.aten, f"_scaled_dot_product_{kind}_attention_backward").default
    query, gradient = torch.randn(2, 2, 4, 5, 8)
    key, value = torch.randn(2, 2, 2, 5, 8)
    leaves = [each.requires_grad_() for each in (query, key, value)]
    mask = None if kind == "flash" else torch.randn(2, 4, 5, 5)
    out = functional.scaled_dot_product_attention(
        *leaves, mask, is_causal=mask is None, scale=0.3, enable_gqa=True
    )
    given = {"query": query, "key": key, "value": value, "attn_bias": mask, "dropout_p": 0.0}
    given |= {"is_causal": mask is None, "grad_input_mask": [True] * 3 + [False]}
    names = [each.name for each in op._schema.arguments if not each.kwarg_only]
    with torch.no_grad():
        found = decompositions()[op](gradient, *map(given.get, names[1:]), scale=0.3)
    assert len(found) == len(op._schema.returns)
    assert_close(found[:3], torch.autograd.grad(out, leaves, gradient))


def test_gradients_are_clipped_as_in_eager():
    def clipped(gradients):
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        torch._foreach_mul_(gradients, 1 / norm)
        return norm

    gradients = [torch.randn(3, 4), torch.randn(5)]
    own = copy.deepcopy(gradients)
    assert_close((compiled(clipped)(own), own), (clipped(gradients), gradients))


@torch.no_grad()
@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("mask", ["none", "src_mask", "src_key_padding_mask"])
def test_the_fast_path_of_an_encoder_layer_is_compiled(norm_first, mask):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(
        16, 2, 24, 0, activation, batch_first=True, norm_first=norm_first
    )
    for weight in layer.eval().parameters():
        weight += 0.2 * torch.randn_like(weight)
    hidden = torch.ones(5, 5).triu(1).bool()
    masks = {"src_mask": {mask: hidden}, "src_key_padding_mask": {mask: hidden[2:]}}.get(mask, {})
    x = torch.randn(3, 5, 16)
    assert_near(compiled(lambda x: layer(x, **masks))(x), layer(x, **masks))


def test_a_checkpoint_draws_the_same_dropout_twice():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(8, 8))

    def function(x):
        return checkpoint(
            lambda x: functional.dropout(layer(x).tanh(), 0.3), x, use_reentrant=False
        )

    x = torch.randn(5, 8, requires_grad=True)
    assert_same_gradients(function, compiled(function), [x], [x, *layer.parameters()])


@pytest.mark.parametrize("mode", ["nearest", "bicubic"])
def test_an_image_of_any_size_is_interpolated(mode):
    def function(x):
        return functional.interpolate(functional.max_pool2d(x, 2), x.shape[2:], mode=mode) + x

    ours = compiled(function, dynamic=True)
    for shape in [(2, 3, 9, 12), (2, 3, 14, 7)]:
        x = torch.randn(shape, requires_grad=True)
        assert_same_gradients(function, ours, [x], [x])


def test_inputs_are_mutated_and_outputs_share_memory_as_in_eager():
    def function(x, y):
        x[1:, ::2].mul_(y[1:, ::2])
        z = x + y
        return x.t(), z, z[0], x

    x, y = torch.randn(2, 3, 4)
    own = x.clone()
    wanted, found = function(x, y), compiled(function)(own, y)
    assert_close((own, found), (x, wanted), check_stride=True)
    assert found[3] is own and found[0].data_ptr() == own.data_ptr()
    assert found[2].data_ptr() == found[1].data_ptr()
    assert found[1].resize_(100).numel() == 100


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[1:, ::2, 1:],
        lambda x: x[:1].expand(3, -1, -1),
        lambda x: x[:0],
        lambda x: x._neg_view(),
        lambda x: x.as_strided((3, 3), (1, 1), 2),
    ],
)
def test_an_input_may_have_any_strides(view):
    x = view(torch.randn(3, 4, 5))
    assert_close(compiled(lambda x: x.exp() + 1)(x), x.exp() + 1, check_stride=True)


def test_autocast_rounds_where_eager_does():
    model = nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 8))
    x = torch.randn(7, 32)
    with torch.autocast("cpu", torch.bfloat16):
        assert_same_gradients(model, compiled(model), [x], list(model.parameters()), 3e-2)


def test_random_numbers_are_those_of_eager():
    def function(x):
        noisy = functional.dropout(x.t(), 0.4) + torch.randn_like(x.t())
        return noisy, torch.multinomial(noisy.softmax(1), 2), torch.rand(3), torch.randperm(5)

    x, ours = torch.randn(9, 6), compiled(function)
    for seed in (1, 2):
        torch.manual_seed(seed)
        wanted = function(x), function(x)
        torch.manual_seed(seed)
        assert_close((ours(x), ours(x)), wanted)


@torch.no_grad()
def test_weights_are_live():
    model, x = (
        nn.Sequential(nn.Conv2d(16, 16, 3), nn.Flatten(), nn.Linear(576, 300)),
        torch.randn(2, 16, 8, 8),
    )
    ours = compiled(model)
    ours(x)
    for weight in model.parameters():
        weight.data.mul_(-2)
    assert_near(ours(x), model(x))
    assert braze.torch.report()["compilations"] == 1


@torch.no_grad()
def test_frozen_weights_belong_to_one_module_and_follow_a_load():
    first, second, x = convolutional().eval(), convolutional().eval(), torch.randn(2, 3, 9, 9)
    ours = [compiled(each, freeze=True) for each in (first, second)]
    for _ in range(2):
        assert_near(ours[0](x), first(x))
        assert_near(ours[1](x), second(x))
    assert braze.torch.report()["compilations"] == 2
    first.load_state_dict(second.state_dict())
    assert_near(ours[0](x), second(x))
    weight = weakref.ref(second[0].weight)
    del second, ours
    torch.compiler.reset()
    gc.collect()
    assert weight() is None


@torch.library.custom_op("braze_tests::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * 2


doubled.register_fake(torch.empty_like)


def with_missing_ops(x):
    return torch.linalg.inv(doubled(x.sin()).t() + 3 * torch.eye(x.shape[0])).cos() * x


def test_an_op_that_braze_lacks_runs_in_pytorch_with_one_warning():
    ours = compiled(with_missing_ops, dynamic=True, fallback=True)
    with pytest.warns(braze.BrazeWarning, match=r"doubled.*test_torch_backend.py:") as warned:
        for size in (3, 4):
            x = torch.rand(size, size)
            assert_close(ours(x), with_missing_ops(x))
    assert len([each for each in warned if each.category is braze.BrazeWarning]) == 1
    assert {"braze_tests.doubled.default", "aten.linalg_inv_ex.default"} <= ops_that_ran("pytorch")
    assert {"sin", "cos"} <= ops_that_ran("compiled")


def test_without_fallback_that_is_an_error():
    with pytest.raises(braze.UnsupportedError, match=r"fallback is off.*doubled"):
        compiled(with_missing_ops)(torch.rand(3, 3))


def test_a_kernel_that_fails_is_interpreted():
    x = torch.randn(5)
    with pytest.warns(braze.BrazeWarning):
        assert_close(compiled(lambda x: x.cos(), fallback=True, inject_fault="compile")(x), x.cos())
    assert ops_that_ran("interpreted") == {"cos"}


def test_a_graph_that_cannot_be_compiled_runs_in_pytorch(monkeypatch):
    model, x = convolutional(), torch.randn(2, 3, 9, 9)
    ours = compiled(model, fallback=True)
    torch.manual_seed(1)
    loss = ours(x).sum()
    monkeypatch.setattr("braze.torch._program.Stages", None)
    with pytest.warns(braze.BrazeWarning, match="whole graph"):
        found = torch.autograd.grad(loss, model[0].weight, retain_graph=True)
    torch.manual_seed(1)
    assert_near(found[0], torch.autograd.grad(model(x).sum(), model[0].weight)[0])
    assert "aten.convolution_backward.default" in ops_that_ran("pytorch")


def test_a_bad_input_raises_what_eager_does_and_changes_nothing():
    def function(table, rows, count):
        count += 1
        return functional.embedding(rows, table).sum() + count // rows[0]

    ours, table, count = compiled(function), torch.randn(4, 2), torch.tensor(0)
    with pytest.raises(IndexError, match="index out of range"):
        ours(table, torch.tensor([1, 4]), count)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        ours(table, torch.tensor([0, 1]), count)
    assert count == 0
    assert_close(ours(table, torch.tensor([1, 3]), count), table[[1, 3]].sum() + 1)


def test_sizes_and_numbers_may_depend_on_the_data():
    def function(x, count):
        n = count.item()
        torch._check(n >= 0)
        kept = x[x > 0]
        return (
            kept * kept.shape[0],
            torch.ones(n, 2).cumsum(0),
            x.nonzero(),
            n + 1,
            x / x.sum().item(),
        )

    ours = compiled(function, dynamic=True)
    for x, count in [(torch.randn(7), 3), (-torch.rand(4), 2), (torch.randn(20), 6)]:
        assert_close(ours(x, torch.tensor(count)), function(x, torch.tensor(count)))
    assert braze.torch.report()["compilations"] == 1
    assert not ops_that_ran("pytorch")


def test_python_numbers_may_change_without_a_compile():
    def function(x, start, scale):
        return x[start:] * scale + start / x.shape[0]

    ours = compiled(function, dynamic=True)
    for x, start, scale in [(torch.randn(9), 2, 0.5), (torch.randn(12), 5, -1.25)]:
        assert_close(ours(x, start, scale), function(x, start, scale))
    assert braze.torch.report()["compilations"] == 1


def test_branches_and_loops_are_compiled():
    def function(x, limit):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos() * x.shape[0], (x,))
        return torch.while_loop(
            lambda _, y: y.abs().sum() < limit, lambda i, y: (i + 1, y * 2), (torch.tensor(0), y)
        )

    ours = compiled(function, dynamic=True)
    for x in (torch.rand(5), -torch.rand(3)):
        assert_close(ours(x, torch.tensor(100.0)), function(x, torch.tensor(100.0)))
    assert {"if", "while"} <= ops_that_ran("compiled")


def test_complex_numbers_serve_spectra_and_rotations():
    def function(x, angles):
        turned = torch.view_as_complex(x.unflatten(1, (-1, 2))) * torch.polar(angles.cos(), angles)
        return turned, torch.fft.irfft(torch.fft.rfft(x).conj() * 2).abs(), torch.fft.rfft2(x).abs()

    inputs = torch.randn(3, 8), torch.randn(4)
    assert_close(compiled(function)(*inputs), function(*inputs))


def test_complex_numbers_have_arithmetic():
    def function(x, y):
        z = torch.where(x.real > 0, x / y, (2 - 3j) * x.sgn()) @ y.T
        return z.sum(0), z.angle(), x / 1e30j, (x * 1e30) / (y * 1e30), torch.full_like(x, 1j)

    x, y = torch.randn(2, 3, 4, dtype=torch.complex64)
    x[0, 0] = 0
    reals = torch.tensor([-0.0, 0.0, -2, 3, -torch.inf, torch.nan])
    assert_close(compiled(torch.angle)(reals), reals.angle(), equal_nan=True)
    assert_close(compiled(function)(x, y), function(x, y), rtol=1e-4, atol=1e-5)


def test_a_plain_graph_is_called_without_wrappers():
    ours = compiled(lambda x, i: x[i].relu())
    x = torch.randn(4, requires_grad=True)
    with torch.no_grad():
        for i in (1, 3, 2):
            assert_close(ours(x, torch.tensor([i])), x[[i]].relu())
        with pytest.raises(IndexError):
            ours(x, torch.tensor([4]))
    assert ours(x, torch.tensor([1])).requires_grad


def test_the_threads_are_pytorchs_own():
    code = """
import os, torch
x = torch.randn(600, 600)
ours = torch.compile(lambda x: (x @ x).tanh(), backend="braze", options={"cache": False})
torch.set_num_threads(1)
first = ours(x)
torch.set_num_threads(3)
x.exp()
before = set(os.listdir("/proc/self/task"))
print(torch.equal(ours(x), first), len(set(os.listdir("/proc/self/task")) - before))
"""
    assert run_python(code) == "True 0\n"


def test_many_threads_may_call_one_function():
    ours, inputs = compiled(lambda x: (x @ x).relu()), torch.randn(16, 200, 200)
    ours(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        for found, x in zip(pool.map(ours, inputs), inputs, strict=True):
            assert_near(found, (x @ x).relu())


def test_dumps_name_modules_and_lines(tmp_path):
    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList([nn.Linear(3, 3)])

        def forward(self, x):
            return self.blocks[0](x)

    compiled(Outer(), dump_dir=tmp_path / "dump")(torch.randn(2, 3)).sum().backward()
    line = Outer.forward.__code__.co_firstlineno + 1
    for kind, op in [("forward", "addmm"), ("backward", "mm")]:
        first = min((tmp_path / "dump").glob(f"*-{kind}/*.bir"))
        assert f"blocks.0/{op} (test_torch_backend.py:{line})" in first.read_text()


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option 'frozen'"):
        compiled(torch.sin, frozen=True)(torch.ones(1))


DISTRIBUTED = """
import copy, sys, torch, torch.distributed as distributed
rank = int(sys.argv[1])
distributed.init_process_group("gloo", "file://" + sys.argv[2], rank=rank, world_size=2)
torch.manual_seed(0)
class Model(torch.nn.ModuleList):
    def forward(self, x):
        return self[2](self[1](self[0](x).tanh()).relu())
model = Model(torch.nn.Linear(width, 600) for width in (8, 600, 600))
alone, batches = copy.deepcopy(model), torch.randn(3, 2, 5, 8)
shared = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
ours = torch.compile(shared, backend="braze", options={"fallback": False})
for run, weights, part in [(ours, model, rank), (alone, alone, slice(None))]:
    optimizer = torch.optim.SGD(weights.parameters(), 0.5)
    for batch in batches:
        optimizer.zero_grad()
        run(batch[part]).square().mean().backward()
        optimizer.step()
torch.testing.assert_close(model.state_dict(), alone.state_dict())
import braze.torch
assert {each["ran"] for each in braze.torch.report()["clusters"]} == {"compiled"}
distributed.destroy_process_group()
"""


def test_two_processes_train_together(tmp_path):
    command = [sys.executable, "-c", DISTRIBUTED]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(
            [*command, rank, tmp_path / "meeting"], env=loopback, stderr=subprocess.PIPE
        )
        for rank in "01"
    ]
    try:
        for process in ranks:
            errors = process.communicate(timeout=300)[1]
            assert process.returncode == 0, errors.decode()
    finally:
        for process in ranks:
            process.kill()
