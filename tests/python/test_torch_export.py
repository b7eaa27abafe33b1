"""An ExportedProgram as a model."""

import pickle
import subprocess

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import braze
from shell_support import BRAZE


def module_of(function):
    return type("Function", (nn.Module,), {"forward": staticmethod(function)})()


def results(session, **feed):
    return [torch.from_numpy(each) for each in session.run(None, feed)]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.conv = nn.Conv1d(16, 4, 3, padding=1)

    def forward(self, ids):
        states = self.layer(self.table(ids))
        return {"states": states, "scores": self.conv(states.transpose(1, 2)).mean(2)}


@torch.no_grad()
def test_one_artifact_serves_all_sizes(tmp_path):
    model = Encoder().eval()
    sizes = {"ids": {0: Dim("batch"), 1: Dim("length")}}
    program = export(model, (torch.randint(50, (3, 7)),), dynamic_shapes=sizes)
    braze.compile(program, tmp_path / "model.brz", fallback=False, cache=False)
    direct = braze.Session(program, fallback=False)
    for session in (
        direct,
        pickle.loads(pickle.dumps(direct)),
        braze.Session(tmp_path / "model.brz"),
    ):
        assert [(port.name, port.shape) for port in session.get_inputs()] == [
            ("ids", ["ids_0", "ids_1"])
        ]
        assert [port.name for port in session.get_outputs()] == ["states", "scores"]
        for shape in [(1, 1), (4, 19)]:
            ids = torch.randint(50, shape)
            assert_close(results(session, ids=ids), list(model(ids).values()), rtol=1e-4, atol=1e-5)
        assert {each["ran"] for each in session.report()["clusters"]} == {"compiled"}
    assert direct.report()["compilations"] == 1


@torch.no_grad()
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrence_takes_any_batch(kind):
    model = kind(5, 8, 2, batch_first=True, bidirectional=True)
    program = export(model, (torch.ones(3, 4, 5),), dynamic_shapes=({0: Dim("batch")},))
    x = torch.randn(6, 4, 5)
    assert_close(results(braze.Session(program, fallback=False), input=x)[0], model(x)[0])


def test_an_artifact_becomes_an_object_file(tmp_path):
    braze.compile(export(nn.Linear(3, 2), (torch.ones(4, 3),)), tmp_path / "model.brz", cache=False)
    subprocess.run(
        [BRAZE, "compile", "model.brz", "--emit", "object", "-o", "model.o"],
        cwd=tmp_path,
        check=True,
    )
    assert "model_run" in (tmp_path / "model.h").read_text()


def test_sizes_keep_their_relations_and_bounds():
    half = Dim("half", min=3, max=9)
    model = module_of(lambda x, y: x.view(-1, 2).sum(1) + y[1:])
    program = export(
        model, (torch.ones(8), torch.ones(5)), dynamic_shapes=({0: 2 * half}, {0: half + 1})
    )
    session = braze.Session(program, fallback=False)
    x, y = torch.randn(12), torch.randn(7)
    assert_close(results(session, x=x, y=y), [model(x, y)])
    for lengths in [(12, 6), (13, 7), (20, 11), (4, 3)]:
        with pytest.raises(braze.InvalidError):
            results(session, x=torch.ones(lengths[0]), y=torch.ones(lengths[1]))


def test_a_buffer_that_changes_is_a_variable_and_a_changed_input_an_output():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.tensor([10.0, 20.0]))

        def forward(self, x):
            self.total += x
            return self.total * x.neg_()

    session = braze.Session(export(Counter(), (torch.ones(2),)), fallback=False)
    assert [port.name for port in session.get_outputs()] == ["output", "x_updated"]
    model = Counter()
    for x in torch.randn(3, 2):
        assert_close(results(session, x=x), [model(x.clone()), -x])


def test_random_numbers_come_from_braze():
    model = module_of(
        lambda x: (nn.functional.dropout(x, 0.25), torch.randn_like(x), torch.randperm(50))
    )
    session = braze.Session(export(model, (torch.ones(40000),)), fallback=False)
    (kept, normal, order), again = (results(session, x=torch.ones(40000)) for _ in range(2))
    assert np.isclose((kept == 0).float().mean(), 0.25, atol=0.02) and np.isclose(
        kept.mean(), 1, atol=0.03
    )
    assert abs(normal.mean()) < 0.04 and np.isclose(normal.std(), 1, atol=0.03)
    assert sorted(order.tolist()) == list(range(50)) and not torch.equal(normal, again[1])


def test_all_ops_that_braze_lacks_are_named():
    model = module_of(lambda x: torch.linalg.eigvalsh(x) + torch.special.bessel_j0(x))
    with pytest.raises(braze.UnsupportedError, match=r"(?s)eigh.*bessel_j0"):
        braze.Session(export(model, (torch.eye(3),)))


def test_a_module_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"torch\.export\.export"):
        braze.Session(nn.Linear(1, 1))
