"""Maps at a model's boundary, and forests in artifacts."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import braze
from classical_cases import FEATURES, MAP_MODELS, VECTORIZER, classifier, forest, map_model, rows
from onnx_support import EACH_MODE, assert_same_outputs, open_peer, open_session, run_session
from op_cases import OpCase
from shell_support import braze_command


@EACH_MODE
@pytest.mark.parametrize(("model", "given"), MAP_MODELS)
def test_a_map_goes_in_as_a_dict(model, given, mode):
    session, peer = open_session(model, mode), open_peer(model)
    assert session.get_inputs()[0].type == peer.get_inputs()[0].type
    for feed in ({"a": given}, {"a": [given]}):
        assert_same_outputs(run_session(session, mode, feed), peer.run(None, {"a": given}))


def test_a_map_of_texts_is_read_as_numbers():
    model = map_model(
        "CastMap", TensorProto.INT64, TensorProto.STRING, map_form="SPARSE", max_map=3
    )
    assert open_session(model, "jit").run(None, {"a": {1: "2.5"}})[0].tolist() == [[0, 2.5, 0]]


def test_what_is_no_fitting_map_is_refused():
    session = open_session(VECTORIZER, "jit")
    assert session.run(None, {"a": {}})[0].tolist() == [[0, 0, 0]]
    for given, message in [
        (np.zeros(3), "takes one dict"),
        ([{"a": 1.0}, {"b": 2.0}], "takes one dict"),
        ({1: 2.0}, "must hold str"),
        ({"a": "x"}, "map from string to f32"),
    ]:
        with pytest.raises(braze.InvalidError, match=message):
            session.run(None, {"a": given})


@pytest.mark.parametrize("model", [classifier(classlabels_strings=["x", "y", "z"]), VECTORIZER])
def test_maps_survive_artifacts_and_the_text_form(model, tmp_path):
    feed = {"a": {"b": 2.0}} if model is VECTORIZER else rows(300)
    onnx.save(model, tmp_path / "m.onnx")
    braze.compile(tmp_path / "m.onnx", tmp_path / "m.brz")
    (tmp_path / "m.bir").write_text(braze_command("opt", tmp_path / "m.onnx").stdout)
    peer = open_peer(model)
    for name in ("m.brz", "m.bir"):
        session = open_session(tmp_path / name, "jit")
        assert_same_outputs(run_session(session, "jit", feed), peer.run(None, feed))
        assert session.get_outputs()[-1].type in (peer.get_outputs()[-1].type, None)


def test_the_command_takes_and_gives_maps_as_two_tensors(tmp_path):
    onnx.save(VECTORIZER, tmp_path / "v.onnx")
    np.savez(tmp_path / "v.npz", **{"a.keys": np.array(["a"]), "a.values": np.float32([4])})
    assert "[0, 0, 4]" in braze_command("run", "v.onnx", "--inputs", "v.npz", cwd=tmp_path).stdout
    onnx.save(classifier(classlabels_int64s=[7, 8, 9]), tmp_path / "c.onnx")
    printed = braze_command("run", "c.onnx", "--random-inputs", "--dim", "n=2", cwd=tmp_path).stdout
    assert "chances.keys: i64[3] = [7, 8, 9]" in printed
    assert "chances.values: f32[2, 3]" in printed


def test_a_forest_gives_the_same_bits_for_any_batch_and_threads():
    model = classifier(classlabels_int64s=[7, 8, 9]).SerializeToString()
    x = rows(700)["a"]
    whole = braze.Session(model, fallback=False, threads=1).run(None, {"a": x})[1]
    session = braze.Session(model, fallback=False, threads=3)
    for count in (1, 7, 9, 47, 700):
        assert session.run(None, {"a": x[:count]})[1] == whole[:count]


def test_tables_that_lead_outside_are_not_given_to_the_kernel(tmp_path):
    model = OpCase(
        "ai.onnx.ml.TreeEnsembleRegressor", [FEATURES], forest("target", 1, 1, 1) | {"n_targets": 1}
    )
    onnx.save(model.model(), tmp_path / "m.onnx")
    text = braze_command("opt", tmp_path / "m.onnx").stdout
    assert text.startswith("bir 3")
    assert "1, 1, 2]" in text
    session = open_session(text.replace("1, 1, 2]", "70000, 1, 2]").encode(), "jit")
    with pytest.raises(braze.InvalidError, match="out of range"):
        session.run(None, rows(9))
