"""braze explain, the names that perf shows, and the progress line."""

import os
import pty
import re
import select
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from inspection_support import CASES, FREE_PRODUCT, MODEL, variants_of, write_network
from shell_support import BRAZE, braze_command, model_bytes, with_gpus


@pytest.fixture(autouse=True)
def folder_with_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_network()


TOWERS = CASES / "clone_towers" / "graph.pb"


def explain(*words, **options):
    return braze_command("explain", *words, **options).stdout


@pytest.mark.parametrize("words", [("net.onnx",), (TOWERS, "--target", "sm_80")])
def test_the_summary_fits_a_screen(words):
    lines = explain(*words).splitlines()
    titles = {line[:14].strip() for line in lines}
    assert {"inputs", "outputs", "clusters", "kernels", "transfers", "memory"} <= titles
    assert len(lines) <= 40


def test_the_summary_tells_what_is_not_compiled_and_what_is_copied():
    text = explain("net.onnx", "--target", "sm_80", "--dim", "batch=2")
    assert "top_k, an opaque op: top" in text
    assert "f32[2, 16, 12, 12] from cpu to cuda:0" in text


@pytest.mark.parametrize(
    ("node", "pattern"),
    [
        ("shifted", r"runs on cpu.*\n  kernel k\d+_dot has its .*fused with .*product"),
        ("pooled", r"is not computed where it is read: its reader takes each element more"),
        ("doubled", r"does not run\n  the pass 'fold' removed it"),
        ("top", r"top_k is an opaque op"),
    ],
)
def test_a_node(node, pattern):
    assert re.search(pattern, explain("net.onnx", "--node", node))


def test_why_a_node_is_on_its_device():
    Path("placed.bir").write_text("""bir 1
    graph(%x: f32[n]) {
      %asked = exp(%x) on(cuda:1) group(g)
      %tied = sin(%asked) group(g)
      %free = cos(%x)
      return %tied, %free
    }""")
    lines = [
        explain(
            "placed.bir", "--node", node, "--device", "cuda", env=with_gpus("80,90")
        ).splitlines()[0]
        for node in ("asked", "tied", "free")
    ]
    assert [re.search(r"cuda:\d", line)[0] for line in lines] == ["cuda:1", "cuda:1", "cuda:0"]
    assert len({line.split(": ", 1)[1] for line in lines}) == len(lines)


def test_a_shared_number_does_not_mix_the_names_of_two_kernels():
    Path("two.onnx").write_bytes(
        model_bytes("""
    two (float[n, 4] x, float[4, 4] w) => (float[n, 4] second) {
        three = Constant <value = float {3}> ()
        shape = Shape (x)
        ones = ConstantOfShape <value = float[1] {1}> (shape)
        first = Max (x, three)
        product = MatMul (first, w)
        lowered = Min (product, ones)
        second = Max (lowered, three)
    }""")
    )
    assert "second" not in explain("two.onnx", "--node", "first")
    assert "only a broadcast" in explain("two.onnx", "--node", "ones")


def test_a_misspelt_node_gets_a_suggestion():
    done = braze_command("explain", "net.onnx", "--node", "convovled", status=1)
    assert "did you mean 'convolved'?" in done.stderr


def test_the_variants_of_a_kernel_are_listed_with_their_conditions():
    Path("free.bir").write_text(FREE_PRODUCT)
    variants = variants_of("free.bir", "--node", "y", "--target", "sm_80")
    assert len(variants) > 1
    assert [when == "otherwise" for when, _ in variants] == [False] * (len(variants) - 1) + [True]
    for when, kernels in variants:
        assert re.fullmatch(r"otherwise|if [ -~]+ [<>]= [ -~]+", when)
        assert re.fullmatch(r"g\d+_dot(\+g\d+_dot)*", kernels)


def test_perf_finds_the_names_of_the_kernels():
    env = os.environ | {"BRAZE_PERF_MAP": "1"}
    with subprocess.Popen([BRAZE, "run", *MODEL], env=env, stdout=subprocess.DEVNULL) as process:
        assert process.wait() == 0
    path = Path(f"/tmp/perf-{process.pid}.map")
    text = path.read_text()
    path.unlink()
    assert re.fullmatch(r"([0-9a-f]+ [0-9a-f]+ \S+\n)+", text)
    assert re.search(r" k\d+_dot", text)


def test_a_terminal_shows_progress():
    # The model comes through a pipe that stays silent until the line is there.
    os.mkfifo("slow.onnx")
    ours, theirs = pty.openpty()
    words = [BRAZE, "run", "slow.onnx", "--inputs", "in.npz"]
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=theirs, env=env) as process:
        os.close(theirs)
        with Path("slow.onnx").open("wb") as pipe:
            shown = os.read(ours, 4096) if select.select([ours], [], [], 60)[0] else b""
            pipe.write(Path("net.onnx").read_bytes())
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    assert re.match(rb"\r\x1b\[K\d+\.\d s: \w", shown)
    assert shown.endswith(b"\r\x1b[K")
