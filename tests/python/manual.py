"""Reads the pages of the manual, and runs their blocks. docs/extending.md has the rules."""

import contextlib
import io
import os
import re
import subprocess
from dataclasses import dataclass

import pytest

from shell_support import BRAZE, BUILD, ROOT, with_gpus

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]

BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
INSTALLS_BUILDS_OR_TESTS = re.compile(
    r"^(\$ )?(\w+=\S* )*\S*\b(apt|cmake|ctest|make|perf|pip|pytest) ", re.MULTILINE
)
IMPORTS_TENSORFLOW = re.compile(r"^import (keras|tensorflow)\b", re.MULTILINE)
FILE_NAME = re.compile(r"(?://|/\*|#) ([\w-]+\.\w+)\b")
# Any change to a kernel renumbers its values, registers and labels.
NUMBERED = re.compile(r"%([a-z]{0,3}\d+|r[abcd]x|r[sd]i|rbp)\b|\.L\w+")


@dataclass
class Block:
    language: str
    text: str


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def blocks(page, has_tensorflow):
    """Those that can run here. Without TensorFlow, a page ends where it is first imported."""
    for excuse, language, text in BLOCK.findall(page.read_text()):
        if IMPORTS_TENSORFLOW.search(text) and not has_tensorflow:
            return
        if not excuse and not INSTALLS_BUILDS_OR_TESTS.search(text):
            yield Block(language, text)


def assert_shows(excerpt, printed):
    """The lines follow each other as shown, but for white space. `...` stands for any text."""

    def squeezed(text):
        lines = NUMBERED.sub("%", text).splitlines()
        return "\n".join(" ".join(line.split()) for line in lines if line.strip())

    rest = f"\n{squeezed(printed)}\n"
    for piece in f"\n{squeezed(excerpt)}\n".split("..."):
        assert piece in rest, f"this is shown:\n{piece}\nbut not printed:\n{printed}"
        rest = rest[rest.index(piece) + len(piece.removesuffix("\n")) :]


def shell(script, succeeds=True):
    # The test driver with no device hides a real one, and leaves a command free to ask for some.
    environment = with_gpus("") | {"PATH": f"{BRAZE.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    assert (done.returncode == 0) == succeeds, f"{script}\n{done.stdout}"
    return done.stdout


def run_console(text):
    for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
        printed = shell(command, succeeds=not re.search("^error: ", shown, re.MULTILINE))
        if shown.strip():
            assert_shows(shown, printed)


def run_python(text, variables):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(text, variables)
    shown = re.findall(r"# prints (.*)", text)
    if shown:
        assert_shows("\n".join(shown), printed.getvalue())


def run_page(page, folder, has_tensorflow=False):
    links = {name: ROOT / name for name in ("api", "examples", "tests")}
    links |= {"build": BUILD, "model.onnx": ROOT / "examples/digits/model.onnx"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    variables = {}
    with contextlib.chdir(folder):
        for block in blocks(page, has_tensorflow):
            if block.language == "sh":
                shell(block.text)
            elif block.language == "console":
                run_console(block.text)
            elif block.language == "python":
                run_python(block.text, variables)
            elif named := FILE_NAME.match(block.text):
                (folder / named[1]).write_text(block.text)
