"""Sessions in other processes: pickled, and after a fork."""

import multiprocessing
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import braze
from artifact_support import assert_network_outputs, assert_same_bits, feed, network, ways
from onnx_support import parse
from shell_support import BUILD, model_bytes, with_gpus


def copy_of(session):
    return pickle.loads(pickle.dumps(session))


def run_and_report(session):
    return session.run(None, feed(50)), session.report()


def test_a_session_arrives_compiled_without_its_file(tmp_path):
    path = tmp_path / "net.onnx"
    path.write_bytes(network())
    session = braze.Session(path, fallback=False)
    path.unlink()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        outputs, report = pool.apply(run_and_report, [session])
    assert_same_bits(outputs, session.run(None, feed(50)))
    assert report == session.report() | {"compilations": 0}
    assert pickle.dumps(copy_of(session)) == pickle.dumps(session)


@pytest.mark.parametrize("mode", ["jit", "interpret"])
def test_the_options_travel_too(mode):
    session = braze.Session(network(), mode, dims={"batch": 3}, fetches=["hidden", "total"])
    copy = copy_of(copy_of(session))
    assert (copy.get_inputs(), copy.get_outputs()) == (session.get_inputs(), session.get_outputs())
    np.testing.assert_allclose(copy.run(None, feed())[0], session.run(None, feed())[0], atol=1e-5)
    assert (copy.report()["compilations"], ways(copy.report())) == (0, ways(session.report()))


def test_a_graph_that_depends_on_the_calls_travels_as_its_model():
    model = parse("float[2, 3] x, int64[1] axes", "out = ReduceSum<keepdims=0>(x, axes)")
    copy = copy_of(braze.Session(model.SerializeToString()))
    sums = [copy.run(None, {"x": np.ones((2, 3), "f"), "axes": [axis]})[0] for axis in (0, 1)]
    assert [list(each) for each in sums] == [[2, 2, 2], [3, 3]]


def test_a_copy_takes_the_calls_that_the_session_has_taken():
    session = braze.Session(
        model_bytes("g (float[n] a, float[n] b) => (float[m] c) { c = Concat <axis = 0> (a, b) }")
    )
    uneven = {"a": [1], "b": [2, 3]}
    session.run(None, uneven)
    assert list(copy_of(session).run(None, uneven)[0]) == [1, 2, 3]


def test_external_weights_travel_too(tmp_path):
    onnx.save(onnx.load_from_string(network()), tmp_path / "net.onnx", save_as_external_data=True)
    session = braze.Session(tmp_path / "net.onnx")
    session.run(["hidden"], feed())
    assert_network_outputs(copy_of(session).run(None, feed()), feed())


def test_a_tiered_session_arrives_compiled():
    outputs, report = run_and_report(copy_of(braze.Session(network(), "tiered")))
    assert_network_outputs(outputs, feed(50))
    assert (report["compilations"], ways(report)) == (0, {"cpu compiled"})


def test_a_session_on_a_gpu_also_arrives_where_there_is_none(tmp_path):
    (tmp_path / "net.onnx").write_bytes(network())
    script = """if True:
        import pickle, sys, braze
        pickled = pickle.dumps(braze.Session("net.onnx", device="cuda"))
        report = pickle.loads(pickled).report()
        assert (report["compilations"], report["clusters"][0]["device"]) == (0, "cuda:0"), report
        sys.stdout.buffer.write(pickled)"""
    environment = with_gpus("80,90") | {"PYTHONPATH": str(BUILD / "python")}
    pickled = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    with pytest.warns(braze.BrazeWarning, match="cuda was asked for"):
        outputs, report = run_and_report(pickle.loads(pickled))
    assert_network_outputs(outputs, feed(50))
    assert (report["compilations"], ways(report)) == (0, {"cpu compiled"})


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs_compiles_and_drops_sessions():
    sessions = [braze.Session(network(), fallback=False, threads=2)]
    expected = sessions[0].run(None, feed(200))

    def child():
        assert_same_bits(sessions.pop().run(None, feed(200)), expected)
        fresh = braze.Session(network(), fallback=False, threads=2)
        assert_network_outputs(copy_of(fresh).run(None, feed(200)), feed(200))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == os.EX_OK
    assert_same_bits(sessions[0].run(None, feed(200)), expected)
