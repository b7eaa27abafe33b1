"""The layers of docs/architecture.md, checked against the #include lines."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# Each layer may include its own headers, and those whose paths start with one of these.
MAY_INCLUDE = {
    "ir": (),
    "interpreter": ("ir/",),
    "importers": ("ir/", "interpreter/"),
    "passes": ("ir/", "interpreter/"),
    "runtime": ("ir/", "interpreter/"),
    "compiler": (
        "ir/",
        "passes/",
        "runtime/executable.h",
        "runtime/fault.h",
        "runtime/cpu/abi.h",
        "runtime/cpu/available_threads.h",
    ),
    "api": ("ir/", "interpreter/", "importers/", "passes/", "runtime/", "compiler/", "braze/"),
    "cli": ("braze/", "api/tools.h", "api/files/", "ir/stopwatch.h"),
    "python": ("braze/", "api/tools.h", "api/gpu_tensors.h"),
}

# The one folder in which each library's headers may appear.
LIBRARY_HOMES = {
    "llvm": "compiler/llvm/",
    "llvm-c": "compiler/llvm/",
    "protozero": "importers/",
    "re2": "interpreter/kernels/",
    "stb": "interpreter/kernels/",
    "zip.h": "api/files/",
    "CLI": "cli/",
    "nanobind": "python/",
    "numpy": "python/",
}


def is_allowed(source, header):
    top = header.split("/")[0]
    if source.startswith("api/include/"):
        return top == "braze" or re.fullmatch(r"[a-z_]+|std[a-z]+\.h", header) is not None
    if top in LIBRARY_HOMES:
        return source.startswith(LIBRARY_HOMES[top])
    if top in (*MAY_INCLUDE, "braze", "tests", ".."):
        layer = source.split("/")[0]
        return top == layer or header.startswith(MAY_INCLUDE[layer])
    return True


def sources_below(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".h", ".cpp", ".inc")]


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_what_it_may(layer):
    includes = [
        (path.relative_to(ROOT).as_posix(), header)
        for path in sources_below(ROOT / layer)
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE)
    ]
    assert includes
    assert [include for include in includes if not is_allowed(*include)] == []


def test_every_layer_of_the_build_is_in_the_table():
    folders = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())
    assert set(folders) - {"tests", "examples"} == set(MAY_INCLUDE)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("ir/graph.cpp", "passes/driver.h"),
        ("ir/graph.cpp", "../passes/driver.h"),
        ("runtime/executor.cpp", "compiler/compiler.h"),
        ("compiler/cpu/dot.cpp", "llvm/IR/Module.h"),
        ("compiler/compiler.cpp", "runtime/executor.h"),
        ("cli/run.cpp", "ir/tensor.h"),
        ("api/include/braze/tensor.h", "ir/tensor.h"),
        ("api/include/braze/tensor.h", "fmt/core.h"),
    ],
)
def test_a_breach_is_noticed(source, header):
    assert not is_allowed(source, header)
