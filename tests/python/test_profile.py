"""braze bench --profile and --trace. Times cancel out of all that is asserted here."""

import json
import os
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from inspection_support import FREE_PRODUCT, MODEL, variants_of, write_network
from shell_support import COUNTER, braze_command, model_bytes, with_gpus

SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1}


@pytest.fixture(autouse=True)
def folder_with_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_network()


def table(text):
    titles, *rows = (re.split(r"  +", line.strip()) for line in text.strip().splitlines())
    return [dict(zip(titles, row, strict=True)) for row in rows]


class Profile:
    def __init__(self, *words, **options):
        flags = ("--profile", "--all", "--seconds", "0")
        text = braze_command("bench", *words, *flags, **options).stdout
        limits = re.search(r"(\S+) GFLOP/s and (\S+) GB/s on (\d+) thread", text)
        self.gflops, self.gbytes, self.threads = map(float, limits.groups())
        kernels, kinds = text.split("timed runs\n")[1].split("totals by kind\n")
        self.kernels, self.kinds = table(kernels), table(kinds)

    def only(self, pattern):
        (row,) = (row for row in self.kernels if re.search(pattern, row["kernel"]))
        return row


def number(cell):
    return 0 if cell == "-" else float(cell.rstrip("%"))


def work_range(row, rate):
    """The operations or bytes that a row's rounded time and rate allow."""
    time, unit = row["time"].split()
    slack = 0.5 * 10 ** -len(time.partition(".")[2])
    return [
        max(float(time) + sign * slack, 0) * SECONDS[unit] * (number(row[rate]) + sign * 0.05) * 1e9
        for sign in (-1, 1)
    ]


def test_each_kernel_has_its_nodes_shapes_and_operations():
    profile = Profile(*MODEL)
    assert sum(number(row["share"]) for row in profile.kernels) == pytest.approx(100, abs=1)
    top = profile.only("top_k")
    assert (top["nodes"], top["shapes"]) == ("top", "f32[2,10]->[2,3],i64[2,3]")
    assert profile.only("dot")["shapes"] == "f32[2,32]x[32,10]"
    conv = profile.only("conv|winograd")
    assert conv["shapes"] == "f32[2,12,12,16]x[3,3,16,32]->[2,12,12,32]"
    least, most = work_range(conv, "GFLOP/s")
    assert least <= 2 * (2 * 12 * 12 * 32 * 16 * 9) * 1.05
    assert most >= 2 * (2 * 12 * 12 * 32 * 16 * 9)


def test_a_product_of_bytes_shows_their_types():
    Path("bytes.onnx").write_bytes(
        model_bytes("""
    bytes (uint8[24, 64] a, int8[64, 48] b) => (int32[24, 48] c) { c = MatMulInteger (a, b) }""")
    )
    shapes = Profile("bytes.onnx").only("product")["shapes"]
    assert re.fullmatch(r"[ui](8|16)\[24,64\]x([ui](8|16))?\[64,48\]", shapes)


def test_the_share_of_the_limit_follows_from_the_rates():
    profile = Profile(*MODEL, "--threads", "1")
    assert profile.threads == 1
    for row in profile.kernels:
        shares = number(row["GFLOP/s"]) / profile.gflops, number(row["GB/s"]) / profile.gbytes
        assert number(row["limit"]) == pytest.approx(
            100 * max(shares), rel=0.1, abs=0.1 + 10 / profile.gbytes
        )


def test_the_totals_cover_each_kernel_once():
    profile = Profile(*MODEL)
    calls = {row["kind"]: number(row["calls"]) for row in profile.kinds}
    assert {"convolution": 1, "product": 1, "rows": 1, "opaque op": 1}.items() <= calls.items()
    assert sum(calls.values()) == len(profile.kernels)
    (total,) = (row for row in profile.kinds if row["kind"] == "product")
    assert total["time"] == profile.only("dot")["time"]


def test_the_trips_of_a_loop_are_counted():
    Path("count.bir").write_bytes(
        COUNTER.replace(b"%limit: i64[]) {", b") {\n%limit = constant(7) : i64[]")
    )
    assert "7" in {row["calls"] for row in Profile("count.bir").kernels}


def write_loop(carried, step):
    Path("loop.bir").write_text(f"""bir 1
    graph(%x: f32[n, 256], %start: f32[rows, 256]) {{
      %zero = constant(0) : i64[]
      %one = constant(1) : i64[]
      %count = sizes(values = [n]) : i64[]
      %go = lt(%zero, %count)
      %last, %final = while(%go, %zero, %start) {carried} {{
        %picked = gather(%x, %i, axis = 0)
        %row = sin(%picked)
        {step}
        %next = add(%i, %one)
        %again = lt(%next, %count)
        yield %again, %next, %new
      }}
      return %final
    }}""")
    np.savez("loop.npz", x=np.ones((200, 256), "f"), start=np.ones((1000, 256), "f"))


@pytest.mark.parametrize(
    ("carried", "step", "kernel", "shape"),
    [
        (
            "(%i: i64[], %old: f32[rows, 256])",
            "%new = scatter(%old, %row, %i, axis = 0)",
            "scatter",
            "->[1000,256]",
        ),
        (
            ": i64[], f32[total, 256] (%i: i64[], %old: f32[grown, 256])",
            "%line = reshape(%row) : f32[1, 256]\n%new = concat(%old, %line, axis = 0)",
            "concat",
            "->[1001..1200,256]",
        ),
    ],
)
def test_an_update_in_a_loop_is_seen_in_place(carried, step, kernel, shape):
    write_loop(carried, step)
    profile = Profile("loop.bir", "--inputs", "loop.npz", "--no-fallback")
    (row,) = (
        each for each in profile.kernels if each["calls"] == "200" and kernel in each["kernel"]
    )
    assert row["shapes"].endswith(shape)
    # The first trip copies the megabyte, and the others touch a row each.
    least, most = work_range(row, "GB/s")
    assert least < 3 * 1024 * 1000
    assert most > 2 * 1024 * 1000


def test_equal_fusions_share_a_kernel_but_not_a_row():
    Path("twice.bir").write_text("""bir 1
    graph(%x: f32[24, 32], %w: f32[32, 32]) {
      %first = dot(%x, %w)
      %second = dot(%first, %w)
      return %first, %second
    }""")
    rows = [row for row in Profile("twice.bir").kernels if "dot" in row["kernel"]]
    assert sorted(row["nodes"] for row in rows) == ["first", "second"]
    assert Counter((row["kernel"], row["calls"]) for row in rows) == {(rows[0]["kernel"], "1"): 2}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("n", [1, 300])
def test_the_variant_that_ran_is_named(device, n):
    Path("free.bir").write_text(FREE_PRODUCT)
    np.savez("free.npz", x=np.ones((n, 64), "f"), w=np.ones((64, 48), "f"))
    words = ("free.bir", "--device", device)

    def suits(when):
        # The conditions are Python too, once divisions round down.
        return not when.startswith("if ") or eval(when[3:].replace("/", "//"), {"n": n})

    variants = variants_of(*words, "--node", "y", env=with_gpus())
    row = Profile(*words, "--inputs", "free.npz", env=with_gpus()).only("dot")
    assert row["kernel"] == next(kernel for when, kernel in variants if suits(when))
    assert row["shapes"] == f"f32[{n},64]x[64,48]"


def test_kernels_are_timed_where_one_has_fallen_back():
    whole = {row["kernel"] for row in Profile(*MODEL).kernels}
    failed = int(re.match(r"k(\d+)", Profile(*MODEL).only("dot")["kernel"])[1])
    rest = {row["kernel"] for row in Profile(*MODEL, "--inject-fault", f"load:{failed}").kernels}
    assert whole - rest == {f"k{failed}_dot"}


def test_timed_code_neither_enters_the_cache_nor_comes_from_it(tmp_path):
    def entries(folder):
        return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    def cached_in(folder):
        return os.environ | {"BRAZE_CACHE_MIB": "64", "BRAZE_CACHE_DIR": str(tmp_path / folder)}

    braze_command("run", *MODEL, env=cached_in("plain"))
    assert Profile(*MODEL, env=cached_in("plain")).only("dot")["calls"] == "1"
    Profile(*MODEL, env=cached_in("profiled"))
    assert entries("profiled") == entries("plain") != {}


def test_a_trace_has_a_track_for_each_device():
    rows = Profile(*MODEL, "--trace", "trace.json", "--device", "cuda", env=with_gpus()).kernels
    assert {row["limit"] for row in rows if row["device"] != "cpu"} == {"-"}
    assert {row["limit"] for row in rows if row["kernel"] == "transfer"} == {"-"}
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["ph"] == "M"}
    spans = [each for each in events if each["ph"] == "X"]
    found = {(tracks[each["tid"]], each["name"]) for each in spans}
    assert found == {(row["device"], row["kernel"]) for row in rows}
    assert {("cuda:0", "transfer"), ("cpu", "top_k")} <= found
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in pairwise(spans))


def test_a_trace_has_the_kernels_of_an_entry_function_in_order():
    braze_command("bench", *MODEL, "--trace", "trace.json", "--seconds", "0")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    spans = [each for each in events if each["ph"] == "X"]
    nodes = [node for each in spans for node in each["args"]["nodes"]]
    assert nodes.index("convolved") < nodes.index("pooled") < nodes.index("top")
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in pairwise(spans))
