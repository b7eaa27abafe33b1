"""Artifacts and the cache give the very bits of a session that compiles."""

import pytest

import braze
from bench.models import pretrained
from bench.workloads import WORKLOADS

RESNET50 = WORKLOADS["resnet50"]
MODELS = {
    "minilm": (pretrained.minilm, lambda: [pretrained.minilm_inputs(n, 19 * n) for n in (1, 3)]),
    "resnet50": (RESNET50.model, lambda: [RESNET50.inputs()]),
}


def bits(session, inputs):
    return [output.tobytes() for output in session.run(None, inputs)]


@pytest.mark.parametrize("name", MODELS)
def test_nothing_is_compiled_again(name, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("BRAZE_CACHE_MIB")
    path, calls = (make() for make in MODELS[name])
    artifact = tmp_path / "model.brz"
    braze.compile(path, artifact, ["x86-64-v2", "host", "aarch64"], fallback=False, cache=False)
    assert artifact.stat().st_size < 1.05 * path.stat().st_size
    jit = braze.Session(path, fallback=False)
    assert jit.report()["compilations"] == 1
    for source, hits in ((artifact, 0), (path, 1)):
        session = braze.Session(source, fallback=False)
        for inputs in calls:
            assert bits(session, inputs) == bits(jit, inputs)
        assert session.report() == jit.report() | {"compilations": 0, "cache_hits": hits}
