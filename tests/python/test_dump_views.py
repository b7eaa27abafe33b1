"""When the page and the Graphviz file of a dump are written. tests/page looks at them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import braze
from dump_support import Page
from shell_support import LAYER, braze_command

DUMPS = Path("dumps")
INDEX = DUMPS / "index.html"


@pytest.fixture(autouse=True)
def folder_with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("layer.onnx").write_bytes(LAYER)


def dump(command, status=0):
    verb, *flags = command.split()
    return braze_command(verb, "layer.onnx", *flags, "--dump-dir", DUMPS, status=status)


def texts():
    suffixes = (".bir", ".kir", ".ll", ".s", ".ptx")
    return {path.name: path.read_bytes() for path in DUMPS.iterdir() if path.suffix in suffixes}


@pytest.mark.parametrize(
    ("command", "has_code"),
    [
        ("run --random-inputs", True),
        ("run --random-inputs --mode interpret", False),
        ("opt", False),
        ("compile -o out.brz", True),
        ("compile -o out.brz --target sm_80", True),
        ("compile -o out.o --emit object", True),
        ("explain", True),
        ("verify --random-inputs", True),
    ],
)
def test_each_command_writes_a_page_with_all_texts(command, has_code):
    dump(command)
    page = Page(INDEX)
    assert page.files == texts()
    assert bool(page.dump["functions"]) == has_code
    (graph,) = DUMPS.glob("*-graph.dot")
    assert "hidden" in graph.read_text()


def test_no_earlier_page_is_lost():
    dump("opt")
    first = INDEX.read_bytes()
    dump("explain")
    earlier, latest = sorted(DUMPS.glob("*-page.html"))
    assert (earlier.read_bytes(), latest.read_bytes()) == (first, INDEX.read_bytes())
    assert Page(INDEX).dump["earlierPages"] == [earlier.name]


def test_sessions_that_dump_at_once_get_a_page_each():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: braze.Session(LAYER, dump_dir=DUMPS), range(4)))
    pages = list(DUMPS.glob("*-page.html"))
    assert len(pages) == 4
    assert sorted(name for page in pages for name in Page(page).files) == sorted(texts())
    assert INDEX.read_bytes() in [page.read_bytes() for page in pages]


def test_an_index_that_is_not_ours_stays():
    DUMPS.mkdir()
    INDEX.write_text("<!doctype html>\nmine")
    dump("opt")
    assert INDEX.read_text() == "<!doctype html>\nmine"
    assert Page(next(DUMPS.glob("*-page.html"))).files == texts()


@pytest.mark.parametrize(
    ("command", "failure"),
    [
        ("run --random-inputs --inject-fault pass --no-fallback", "the pass 'fault' failed"),
        ("run --random-inputs --device cuda --strict-placement", "placement is strict"),
    ],
)
def test_a_compile_that_fails_leaves_a_page(command, failure):
    assert failure in dump(command, status=1).stderr
    page = Page(INDEX)
    assert failure in page.dump["failure"]
    assert page.files == texts()
