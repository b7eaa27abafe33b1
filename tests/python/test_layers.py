"""The layers of docs/architecture.md, checked against the #include lines."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

RUNTIME_LAYERS = ("support/", "ir/", "interpreter/", "runtime/", "session/", "braze/")
COMPILER_LAYERS = (*RUNTIME_LAYERS, "formulas/", "importers/", "passes/", "compiler/", "toolchain/")

# Each layer may include its own headers, and those whose paths start with one of these.
MAY_INCLUDE = {
    "support": (),
    "ir": ("support/",),
    "formulas": ("support/", "ir/"),
    "interpreter": ("support/", "ir/"),
    "importers": ("support/", "ir/", "formulas/", "interpreter/"),
    "passes": ("support/", "ir/", "formulas/", "interpreter/"),
    "compiler": (
        *("support/", "ir/", "formulas/", "passes/"),
        *("runtime/executable.h", "runtime/fault.h"),
        *("runtime/cpu/abi.h", "runtime/cpu/timing_abi.h"),
    ),
    "runtime": ("support/", "ir/", "interpreter/"),
    "session": RUNTIME_LAYERS,
    "toolchain": COMPILER_LAYERS,
    "inspect": COMPILER_LAYERS,
    "api": COMPILER_LAYERS,
    "cli": ("braze/", "support/", "toolchain/tools.h", "inspect/inspect.h"),
    "python": ("braze/", "toolchain/tools.h", "toolchain/hosted_session.h", "api/gpu_tensors.h"),
}
MAX_MODULES_IN_A_FOLDER = 17

# The folders in which each library's headers may appear.
LIBRARY_HOMES = {
    "llvm": "compiler/llvm/",
    "llvm-c": "compiler/llvm/",
    "protozero": ("importers/", "interpreter/kernels/"),
    "re2": "interpreter/kernels/",
    "stb": "interpreter/kernels/",
    "zip.h": "cli/files/",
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


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_no_folder_is_crowded(layer):
    modules = Counter(
        module.parent for module in {path.with_suffix("") for path in sources_below(ROOT / layer)}
    )
    assert {folder for folder, count in modules.items() if count > MAX_MODULES_IN_A_FOLDER} == set()


def test_every_layer_of_the_build_is_in_the_table():
    folders = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())
    assert set(folders) - {"tests", "examples"} == set(MAY_INCLUDE)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("ir/graph.cpp", "passes/driver.h"),
        ("ir/graph.cpp", "../passes/driver.h"),
        ("support/error.cpp", "ir/tensor.h"),
        ("formulas/lists.cpp", "importers/common/evaluator.h"),
        ("runtime/executor.cpp", "compiler/compiler.h"),
        ("runtime/executor.cpp", "braze/session.h"),
        ("session/engine.cpp", "importers/read_model.h"),
        ("toolchain/tools.cpp", "inspect/inspect.h"),
        ("compiler/cpu/dot.cpp", "llvm/IR/Module.h"),
        ("compiler/compiler.cpp", "runtime/executor.h"),
        ("cli/commands/run.cpp", "ir/tensor.h"),
        ("api/include/braze/tensor.h", "ir/tensor.h"),
        ("api/include/braze/tensor.h", "fmt/core.h"),
    ],
)
def test_a_breach_is_noticed(source, header):
    assert not is_allowed(source, header)
