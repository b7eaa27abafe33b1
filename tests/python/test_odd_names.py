"""A model's names stay text in everything that Braze writes."""

import html
import json
import re
import subprocess

import numpy as np
import pytest

from dump_support import ODD_INPUT, ODD_NAMES, Page, odd_model, quoted, shown
from object_support import STRICT, ObjectProgram
from shell_support import LAYER, braze_command, with_gpus

PLAIN_FILE = r"\d+-[\w-]+\.(bir|kir|ll|s|ptx|dot|html|bin)|index\.html"
DOT_STRING = r'"(?:[^"\\\n]|\\["\\n])*"'


def run(folder, model, *flags, **options):
    """Dumps two levels down, so that a file that leaves its folder is still found."""
    (folder / "model").write_bytes(model)
    words = ("run", "model", "--random-inputs", "--dump-dir", "a/b/dumps", *flags)
    braze_command(*words, cwd=folder, errors="replace", **options)
    return folder / "a" / "b" / "dumps"


def assert_files_are_plain(dumps):
    files = [path for path in dumps.parents[1].rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {dumps}
    assert [path.name for path in files if not re.fullmatch(PLAIN_FILE, path.name)] == []


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def dumps(request, tmp_path_factory):
    flags = ("--device", request.param, "--no-fallback", "--report", "report.json")
    return run(tmp_path_factory.mktemp("odd"), odd_model(), *flags, env=with_gpus())


def test_file_names(dumps):
    assert_files_are_plain(dumps)


def test_the_name_of_a_composite_makes_no_file_name(tmp_path):
    model = b"""bir 1
    graph(%x: f32[4]) {
      %y = fusion(%x) : f32[4] (%a: f32[4]) {
        %b = composite(%a, name = "/../../escaped") : f32[4] (%c: f32[4]) {
          %d = neg(%c)
          yield %d
        }
        yield %b
      }
      return %y
    }"""
    dumps = run(tmp_path, model, "--no-fallback")
    assert list(dumps.glob("*.kir"))
    assert_files_are_plain(dumps)


def test_the_report(dumps):
    report = json.loads((dumps.parents[2] / "report.json").read_text())
    names = {name for cluster in report["clusters"] for name in cluster["nodes"]}
    assert names >= {name.decode(errors="replace") for name in ODD_NAMES}


def test_graphs_read_back_with_their_names(dumps):
    first = min(dumps.glob("*.bir"))
    assert braze_command("opt", first, "--passes", "dead-code").stdout == first.read_text()
    assert f"%{quoted(ODD_INPUT)}: f32" in first.read_text()
    for name in ODD_NAMES:
        assert f"from({quoted(name)})" in first.read_text()


def test_listings_have_names_only_in_the_comments_of_their_heads(dumps):
    comments = {".kir": "#", ".ll": ";", ".s": "(?:#|//)", ".ptx": "//"}
    found = {}
    for path in dumps.iterdir():
        if path.suffix not in comments:
            continue
        text = path.read_bytes().decode("ascii" if path.suffix == ".ptx" else "utf-8")
        head = re.match(rf"(?:{comments[path.suffix]} from\([^\0-\x1f]*\)\n)*", text)[0]
        assert "script" not in text.removeprefix(head)
        found[path.suffix] = found.get(path.suffix, "") + head
    assert len(found) >= 3
    for heads in found.values():
        assert all(quoted(name) in heads for name in ODD_NAMES if name.isascii())
        assert r'"not \xff\xfe utf-8 \xc3"' in heads


def test_listings_for_the_host_assemble(tmp_path):
    dumps = run(tmp_path, odd_model())
    listings = [next(dumps.glob(f"*-entry*{suffix}")) for suffix in (".ll", ".s")]
    for listing in listings:
        subprocess.run(["clang-22", "-w", "-c", listing, "-o", tmp_path / "out.o"], check=True)


def test_the_graphviz_file(dumps):
    text = next(dumps.glob("*-graph.dot")).read_text()
    statement = r"digraph braze \{|subgraph \w+ \{|\}|n\d+ -> n\d+;|\w+ \[[\w=,. ]*\];"
    for line in re.sub(DOT_STRING, "S", text).splitlines():
        assert re.fullmatch(statement, line.strip())
    labels = [label[1:-1] for label in re.findall(f"label=({DOT_STRING})", text)]
    labels = [re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], each) for each in labels]
    lines = html.unescape("\n".join(labels)).split("\n")
    # A kernel lists only its first nodes, and on the CPU these products are one chain.
    names = {shown(name) for name in ODD_NAMES[: None if list(dumps.glob("*.ptx")) else 1]}
    assert names <= set(lines)


def test_the_page_has_the_tags_of_any_other(dumps, tmp_path):
    page = Page(dumps / "index.html")
    assert page.tags == Page(run(tmp_path, LAYER) / "index.html").tags
    assert page.files == {name: (dumps / name).read_bytes() for name in page.files}


def test_a_failure_that_names_a_node_stays_in_the_pages_data(tmp_path):
    name = b"</script><!--<script> \xff"
    model = (
        f"bir 1\ngraph(%x: f32[4]) {{\n%y = neg(%x) from({quoted(name)}) on(cuda:0)\nreturn %y}}"
    )
    dumps = run(tmp_path, model.encode(), "--strict-placement", status=1)
    assert "</script><!--<script>" in Page(dumps / "index.html").dump["failure"]
    assert "<!--<script>" not in (dumps / "index.html").read_text()


def test_the_c_header(tmp_path):
    program = ObjectProgram(tmp_path, odd_model())
    assert program.header.isascii()
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    np.testing.assert_array_equal(program.run([x]).outputs[0], x * 2 ** len(ODD_NAMES))
    subprocess.run(
        ["g++", *STRICT, "-trigraphs", "-fsyntax-only", tmp_path / "model.h"], check=True
    )
