"""The examples on the pages about the command line, Python, C and C++."""

import os
import re
import subprocess

from shell_support import BRAZE, BUILD, ROOT


def code_block(page, language, number=0):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)[number]


def run_beside_checkout(script, folder):
    for name, target in {
        "examples": ROOT / "examples",
        "api": ROOT / "api",
        "build": BUILD,
    }.items():
        (folder / name).symlink_to(target)
    environment = os.environ | {"PATH": f"{BRAZE.parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=environment, text=True)


def test_command_line(tmp_path):
    printed = run_beside_checkout(code_block("command-line.md", "sh"), tmp_path)
    assert "digit: i64[1] = [2]" in printed
    assert "median" in printed


def test_artifacts(tmp_path):
    assert "digit: i64[1] = [2]" in run_beside_checkout(code_block("artifacts.md", "sh"), tmp_path)


def test_python(monkeypatch):
    monkeypatch.chdir(ROOT)
    variables = {}
    exec(code_block("python.md", "python"), variables)
    assert variables["digit"] == [2]


def test_cpp(tmp_path):
    (tmp_path / "digits.cpp").write_text(code_block("cpp.md", "cpp"))
    printed = run_beside_checkout(code_block("cpp.md", "sh") + "./a.out", tmp_path)
    assert re.match(r"digit \d\nf32\[1, 10\] = ", printed)


def test_cpp_graph(tmp_path):
    (tmp_path / "digits.cpp").write_text(code_block("cpp.md", "cpp", 1))
    printed = run_beside_checkout(code_block("cpp.md", "sh") + "./a.out", tmp_path)
    assert printed == "f32[2, 2] = [26.75, 26.75, 53.75, 53.75]"


def test_c(tmp_path):
    (tmp_path / "digits.c").write_text(code_block("c.md", "c"))
    printed = run_beside_checkout(code_block("c.md", "sh") + "./a.out", tmp_path)
    assert re.fullmatch(r"digit \d\n", printed)
