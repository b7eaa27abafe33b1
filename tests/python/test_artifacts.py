"""Writing artifacts, and running them."""

import json
import platform
import resource
import struct
from pathlib import Path

import numpy as np
import pytest

import braze
from artifact_support import (
    PLAN,
    WEIGHTS,
    assert_network_outputs,
    assert_same_bits,
    feed,
    network,
    resealed,
    sections,
    ways,
    weights,
)
from onnx_support import parse
from shell_support import COUNTER, ROOT, braze_command, model_bytes, with_gpus
from test_onnx_ranks import CONSTANTS, LONG, squeeze

IS_X86 = platform.machine() == "x86_64"
FOREIGN = "aarch64" if IS_X86 else "x86-64-v2"
ALL_KINDS = ("host", "x86-64-v2", "x86-64-v4", "aarch64", "sm_80")


@pytest.fixture(autouse=True)
def in_folder_with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.onnx").write_bytes(network())
    np.savez("in.npz", **feed())


def artifact(model="net.onnx", targets=("host",), **options):
    braze.compile(model, "model.brz", targets, fallback=False, **options)
    return Path("model.brz").read_bytes()


def run_network(*flags, env=None):
    """Checks the answer, and returns the messages, the compilations and what ran where."""
    files = ("--inputs", "in.npz", "--output", "out.npz", "--report", "ran.json")
    done = braze_command("run", "model.brz", *files, "--no-fallback", *flags, env=env)
    assert_network_outputs(list(np.load("out.npz").values()), feed())
    report = json.loads(Path("ran.json").read_text())
    return done.stderr, report["compilations"], ways(report)


@pytest.mark.parametrize("source", ["path", "bytes"])
def test_an_artifact_gives_the_bits_of_a_session_at_every_size(source):
    contents = artifact()
    jit = braze.Session("net.onnx", fallback=False)
    Path("net.onnx").unlink()
    session = braze.Session("model.brz" if source == "path" else contents, fallback=False)
    for batch in (0, 1, 7, 100):
        assert_network_outputs(session.run(None, feed(batch)), feed(batch))
        assert_same_bits(session.run(None, feed(batch)), jit.run(None, feed(batch)))
    assert session.report() == jit.report() | {"compilations": 0}
    assert (session.get_inputs(), session.get_outputs()) == (jit.get_inputs(), jit.get_outputs())


def test_the_bytes_do_not_depend_on_the_threads_or_the_cache(monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", "cache")
    monkeypatch.delenv("BRAZE_CACHE_MIB")
    made = set()
    for flags in (["--threads=1", "--no-cache"], ["--threads=4"], []):
        targets = (f"--target={target}" for target in ALL_KINDS)
        braze_command("compile", "net.onnx", "-o", "model.brz", *targets, *flags)
        made.add(Path("model.brz").read_bytes())
    assert len(made) == 1


def test_the_weights_are_there_once_and_aligned():
    contents = artifact(targets=ALL_KINDS)
    assert resealed(contents) == contents
    (offset, size), *others = ((at, n) for kind, at, n in sections(contents) if kind == WEIGHTS)
    assert (offset % 64, others) == (0, [])
    assert size < 1.02 * sum(array.nbytes for array in weights().values())


def test_the_best_plan_is_chosen_wherever_it_stands():
    jit = braze.Session("net.onnx").run(None, feed(9))
    for targets in (ALL_KINDS[:4], ALL_KINDS[3::-1]):
        session = braze.Session(artifact(targets=targets), fallback=False)
        assert_same_bits(session.run(None, feed(9)), jit)
        assert session.report()["compilations"] == 0


def test_code_for_another_architecture_is_replaced():
    artifact(targets=[FOREIGN])
    messages, *ran = run_network()
    assert f"no code for this machine ({FOREIGN} needs an " in messages
    assert ran == [1, {"cpu compiled"}]


@pytest.mark.skipif(not IS_X86, reason="names a feature of x86-64")
def test_code_that_needs_a_missing_feature_is_never_run():
    contents = artifact(targets=["x86-64-v2"])
    Path("model.brz").write_bytes(resealed(contents.replace(b"popcnt", b"future", 1)))
    messages, compilations, _ = run_network()
    assert "x86-64-v2 needs a CPU with future" in messages
    assert compilations == 1


def test_a_plan_records_all_the_features_of_its_level():
    # As in the x86-64 psABI.
    added = {
        2: "sse3 ssse3 sse4.1 sse4.2 popcnt cx16 sahf",
        3: "avx avx2 fma f16c bmi bmi2 lzcnt movbe",
        4: "avx512f avx512dq avx512cd avx512bw avx512vl",
    }
    for level in added:
        contents = artifact(COUNTER, [f"x86-64-v{level}"])
        (offset,) = (offset for kind, offset, _ in sections(contents) if kind == PLAN)
        for first_level, names in added.items():
            for name in names.split():
                as_text = bytes([2 * len(name)]) + name.encode()
                assert (as_text in contents[offset : offset + 200]) == (first_level <= level), name


def test_a_plan_of_another_release_is_replaced():
    contents = bytearray(artifact())
    (offset,) = (offset for kind, offset, _ in sections(contents) if kind == PLAN)
    contents[offset] = 120
    Path("model.brz").write_bytes(resealed(contents))
    messages, compilations, _ = run_network()
    assert "host is from another release" in messages
    assert compilations == 1
    assert run_network("--mode", "interpret") == ("", 0, {"cpu interpreted"})


@pytest.mark.parametrize(
    ("targets", "gpus", "flags", "message", "compilations", "device"),
    [
        ("host sm_80", "86", "", "", 0, "cuda:0"),
        ("host sm_80", "75,90", "--device cuda:1", "", 0, "cuda:1"),
        ("host sm_90 sm_75", "80", "", "", 0, "cuda:0"),
        ("host sm_80", "80", "--device cpu", "", 0, "cpu"),
        ("host sm_80", "", "", "", 0, "cpu"),
        ("host sm_80", "", "--device cuda", "cuda was asked for, but", 0, "cpu"),
        ("host sm_90", "80", "", "needs compute capability 9.0, but cuda:0 has 8.0", 0, "cpu"),
        ("host", "80", "", "", 0, "cpu"),
        ("host", "80", "--device cuda", "no code for cuda", 1, "cuda:0"),
        ("sm_80", "", "", "sm_80 needs cuda:0, but", 1, "cpu"),
    ],
)
def test_gpu_plans(targets, gpus, flags, message, compilations, device):
    artifact(targets=targets.split())
    messages, *ran = run_network(*flags.split(), env=with_gpus(gpus))
    assert ran == [compilations, {f"{device} compiled"}]
    assert message in messages
    assert bool(messages) == bool(message)


def test_requests_for_gpus_are_kept():
    Path("two.bir").write_text(
        "bir 1 graph(%x: f32[n]) { %a = exp(%x) on(cuda:0) %b = neg(%a) on(cuda:1) return %b }"
    )
    artifact("two.bir", ["host", "sm_80"])
    words = ("run", "model.brz", "--random-inputs", "--dim=n=5", "--report", "ran.json")
    assert braze_command(*words, env=with_gpus("80,90")).stderr == ""
    report = json.loads(Path("ran.json").read_text())
    assert (report["compilations"], ways(report)) == (0, {"cuda:0 compiled", "cuda:1 compiled"})
    with pytest.warns(braze.BrazeWarning, match="'a'.* asks for cuda:0"):
        braze.Session("model.brz")
    with pytest.raises(braze.InvalidError, match=r"asks for cuda:0.*placement is strict"):
        braze.Session("model.brz", strict_placement=True)
    braze.Session("model.brz", device="cpu", strict_placement=True)


def test_every_command_takes_an_artifact():
    artifact(targets=[FOREIGN])
    text = braze_command("opt", "model.brz").stdout
    assert_network_outputs(braze.Session(text.encode()).run(None, feed()), feed())
    braze_command("compile", "model.brz", "-o", "again.brz")
    Path("again.brz").replace("model.brz")
    assert run_network("--dim", "batch=3") == ("", 0, {"cpu compiled"})
    assert "median" in braze_command("bench", "model.brz", "--seconds", "0").stdout
    braze_command("compile", "model.brz", "--emit", "object", "-o", "model.o")


def test_loops_sequences_and_strings():
    assert braze.Session(artifact(COUNTER), fallback=False).run(None, {"limit": 12}) == [12]
    model = model_bytes("""
        g (seq(float[2]) xs, string[n] words) => (seq(float[2]) more, string[m] all) {
            item = Constant <value = float[2] {5, 6}> ()
            more = SequenceInsert (xs, item)
            last = Constant <value = string[1] {"end"}> ()
            all = Concat <axis = 0> (words, last)
        }""")
    session = braze.Session(artifact(model), fallback=False)
    more, words = session.run(None, {"xs": [np.float32([1, 2])], "words": ["a"]})
    assert ([list(item) for item in more], list(words)) == ([[1, 2], [5, 6]], ["a", "end"])
    assert session.report()["compilations"] == 0


def test_fetches():
    session = braze.Session(artifact(), fetches=["total", "y"])
    assert_network_outputs(session.run(None, feed())[::-1], feed())
    assert [port.type for port in session.get_outputs()] == ["tensor(float)"] * 2
    with pytest.raises(braze.InvalidError, match=r"(?s)no output 'hidden'.*when compiling"):
        session.run(["hidden"], feed())
    (hidden,) = braze.Session(artifact(fetches=["hidden"])).run(["hidden"], feed())
    np.testing.assert_allclose(hidden, np.maximum(feed()["x"] @ weights()["large"], 0), atol=1e-4)


def test_fixed_sizes():
    session = braze.Session(artifact(), dims={"batch": 3})
    assert_network_outputs(session.run(None, feed(3)), feed(3))
    with pytest.raises(braze.InvalidError, match="batch - 3"):
        session.run(None, feed(4))
    with pytest.raises(braze.InvalidError, match="no input has a size named 'rows'"):
        braze.Session("model.brz", dims={"rows": 3})
    fixed = artifact(dims={"batch": 3})
    assert braze.Session(fixed, dims={"batch": 3}).get_inputs()[0].shape[0] == 3
    with pytest.raises(braze.InvalidError, match="fixed at 3, not 4"):
        braze.Session(fixed, dims={"batch": 4})


def test_a_value_that_decides_the_graph_needs_an_example_and_is_guarded():
    model = parse("float[n, 3] x, int64[1] axes", "[sum] out = ReduceSum<keepdims=0>(x, axes)")
    with pytest.raises(braze.InvalidError, match=r"(?s)'axes'.*node 'sum'.*example"):
        artifact(model.SerializeToString())
    assert not Path("model.brz").exists()
    session = braze.Session(artifact(model.SerializeToString(), inputs={"axes": [1]}))
    x = np.ones((2, 3), "f")
    assert list(session.run(None, {"x": x, "axes": [1]})[0]) == [3, 3]
    with pytest.raises(braze.InvalidError, match="only where input 'axes' is as in the example"):
        session.run(None, {"x": x, "axes": [0]})
    with pytest.raises(braze.InvalidError, match="missing input 'axes'"):
        session.run(None, {"x": x})
    assert session.report()["compilations"] == 0


def test_a_size_that_decides_a_rank_needs_an_example_and_is_guarded():
    model = parse("float[n, 2] x", squeeze("y0", "x") + LONG, constants=CONSTANTS)
    with pytest.raises(braze.UnsupportedError, match=r"(?s)node .*depends on the size n"):
        artifact(model.SerializeToString())
    session = braze.Session(artifact(model.SerializeToString(), inputs={"x": np.ones((3, 2), "f")}))
    assert session.run(None, {"x": np.ones((5, 2), "f")})[0].shape == (5, 2)
    with pytest.raises(braze.InvalidError, match=r"(?s)runs only where .*input 'x'.*f32\[1, 2\]"):
        session.run(None, {"x": np.ones((1, 2), "f")})


def test_ranks_defaults_and_shared_sizes_are_guarded():
    model = model_bytes("""
        g (float[] x, float[n] a, float[n] b, float k) => (float[] y, float[m] c) <float k = {2}> {
            y = Mul (x, k)
            c = Concat <axis = 0> (a, b)
        }""")
    given = dict.fromkeys("xab", np.ones(2, "f"))
    session = braze.Session(artifact(model, inputs=given))
    assert list(session.run(None, given)[0]) == [2, 2]
    for change, message in [
        ({"x": np.ones((2, 2), "f")}, "input 'x' has rank 1"),
        ({"k": np.float32(3)}, "input 'k' is left out"),
        ({"b": np.ones(3, "f")}, "sizes of one name are equal"),
    ]:
        with pytest.raises(braze.InvalidError, match=f"runs only where {message}"):
            session.run(None, given | change)
    uneven = braze.Session(artifact(model, inputs=given | {"b": np.ones(3, "f")}))
    assert uneven.run(["c"], given)[0].shape == (4,)


def test_any_cut_or_changed_byte_is_refused():
    contents = artifact(COUNTER)
    for length in range(1, len(contents), 1 + len(contents) // 300):
        with pytest.raises(braze.InvalidError, match="is cut short"):
            braze.Session(contents[:length])
    for at in (*range(12, 160), *range(160, len(contents), 37), len(contents) - 1):
        changed = bytearray(contents)
        changed[at] ^= 0x10
        with pytest.raises(braze.InvalidError, match=r"is (damaged|cut short)"):
            braze.Session(changed)
    with pytest.raises(braze.InvalidError, match="is damaged"):
        braze.Session(contents + b"\n")


def test_damage_among_the_weights_is_refused():
    contents = bytearray(artifact())
    contents[-1000] ^= 1
    Path("model.brz").write_bytes(contents)
    assert "'model.brz' is damaged" in braze_command("run", "model.brz", status=1).stderr


def test_a_newer_format_is_refused():
    contents = bytearray(artifact(COUNTER))
    struct.pack_into("<I", contents, 8, 77)
    with pytest.raises(braze.UnsupportedError, match=r"version 77 .* newer"):
        braze.Session(contents)


def test_a_file_is_written_whole_or_not_at_all():
    before = artifact(COUNTER)
    files = set(Path().iterdir())
    words = ("compile", "net.onnx", "-o", "model.brz")
    braze_command(*words, "--inject-fault", "compile", "--no-fallback", status=1)
    done = braze_command(
        *words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert "cannot write 'model.brz'" in done.stderr
    assert (Path("model.brz").read_bytes(), set(Path().iterdir())) == (before, files)
    assert "would replace" in braze_command(*words[:3], "./net.onnx", status=2).stderr
    assert "No such file" in braze_command(*words[:3], "no/model.brz", status=1).stderr


def test_kernels_that_failed_to_compile_are_interpreted():
    words = ("compile", "net.onnx", "-o", "model.brz", "--inject-fault", "compile:0")
    assert "injected fault" in braze_command(*words).stderr
    with pytest.warns(braze.BrazeWarning, match="injected fault"):
        session = braze.Session("model.brz")
    assert_network_outputs(session.run(None, feed()), feed())


@pytest.mark.parametrize("mode", ["jit", "interpret"])
@pytest.mark.filterwarnings("ignore:.*another release")
def test_version_1_opens(mode):
    """Never make this file again: it stands for those that users hold.

    If only `jit` fails, its plans no longer mean what they did, so raise kPlanVersion.
    """
    session = braze.Session(ROOT / "tests" / "released" / "assumptions.brz", mode, fallback=False)
    assert [(port.name, port.shape) for port in session.get_inputs()] == [
        ("x", ["n", 8]),
        ("bias", ["n", 1]),
        ("axes", [1]),
    ]
    inputs = {"x": np.float32(np.arange(24).reshape(3, 8) - 9), "bias": [[1], [2], [3]]}
    products = inputs["x"] @ (np.arange(128).reshape(8, 16) % 7 - 3) + inputs["bias"]
    (sums,) = session.run(None, inputs | {"axes": [1]})
    assert list(sums) == list(np.maximum(products, 0).sum(1))
    with pytest.raises(braze.InvalidError, match="'axes' is as in the example"):
        session.run(None, inputs | {"axes": [0]})
