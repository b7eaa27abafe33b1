"""Each way to install Braze, used from outside the checkout.

The builds take the last commit from a git URL. They use the default preset's flags, in a folder
just below their sources, so that ccache knows nearly every file.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from shell_support import BUILD, ROOT

MODEL = ROOT / "examples/digits/model.onnx"
SAMPLE = ROOT / "examples/digits/sample.npy"
URL = ROOT.as_uri()
TOOLS = {
    "CC": "clang-22",
    "CXX": "clang++-22",
    "LDFLAGS": "-fuse-ld=lld",
    "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
    "CMAKE_GENERATOR": "Ninja",
}
SETTINGS = [
    "CMAKE_BUILD_TYPE=Release",
    "CMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
    "BRAZE_WARNINGS_AS_ERRORS=ON",
]
CLASSIFY = f"""
import numpy as np
session = braze.Session({str(MODEL)!r}, fallback=False)
print("digit", session.run(None, {{"pixels": np.load({str(SAMPLE)!r})}})[0][0])
"""


def run(*words, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"CCACHE_BASEDIR": cwd, "CUDA_VISIBLE_DEVICES": "", "BRAZE_CACHE_MIB": "0"}
    environment |= {"ORT_DISABLE_TELEMETRY": "1", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(words, cwd=cwd, env=environment | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout[-3000:] + done.stderr[-3000:]).decode()
    return done.stdout.decode()


def assert_command_works(command, folder):
    printed = run(command, "run", MODEL, "--input", f"pixels={SAMPLE}", "--no-fallback", cwd=folder)
    assert "digit: i64[1] = [2]" in printed


def assert_examples_work(folder):
    assert run("./classify_with_object", SAMPLE, cwd=folder).startswith("digit 2,")
    for program in ("./classify_with_runtime", "./classify_with_static_runtime"):
        assert run(program, "digits.brz", SAMPLE, cwd=folder).startswith("digit 2,")
    assert "compiled" in run("./build_graph", cwd=folder)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved")


def test_a_cmake_project_finds_the_installed_package(prefix, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "source")
    run("cmake", "source", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    assert_examples_work(tmp_path)


@pytest.mark.parametrize("package", ["braze", "braze_rt", "braze_rt --static"])
def test_pkg_config(package, prefix, tmp_path):
    [libraries] = (path.parent for path in prefix.rglob("pkgconfig"))
    query = ["pkg-config", "--cflags", "--libs", *package.split()]
    flags = run(*query, cwd=tmp_path, PKG_CONFIG_PATH=libraries / "pkgconfig").split()
    flags.append("-static" if "static" in package else f"-Wl,-rpath,{libraries}")
    run("cc", ROOT / "examples/runtime/classify.c", *flags, cwd=tmp_path)
    run(prefix / "bin/braze", "compile", MODEL, "-o", "digits.brz", cwd=tmp_path)
    assert run("./a.out", "digits.brz", SAMPLE, cwd=tmp_path).startswith("digit 2,")


def test_a_cmake_project_fetches_braze_from_git(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "source")
    project = tmp_path / "source/CMakeLists.txt"
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    fetch = f"""include(FetchContent)
        FetchContent_Declare(Braze
            GIT_REPOSITORY {URL} GIT_TAG {commit} SOURCE_DIR {tmp_path}/braze)
        FetchContent_MakeAvailable(Braze)"""
    project.write_text(re.sub(r"find_package\(Braze.*", fetch, project.read_text()))
    configure = ["cmake", "-S", "source", *(f"-D{setting}" for setting in SETTINGS)]
    run(*configure, "-B", "fetching", cwd=tmp_path, **TOOLS)
    # For ccache, the build goes where it would in a checkout, which had to be fetched first.
    fetched = f"-DFETCHCONTENT_SOURCE_DIR_BRAZE={tmp_path}/braze"
    run(*configure, "-B", "braze/build", fetched, cwd=tmp_path, **TOOLS)
    run("cmake", "--build", "braze/build", cwd=tmp_path)
    assert_examples_work(tmp_path / "braze/build")


def test_the_debian_package_names_what_it_needs(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", cwd=tmp_path)
    [package] = tmp_path.glob("*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends", cwd=tmp_path)
    assert all(name in depends for name in ("libc6", "libstdc++6", "libzip"))
    assert "llvm" not in depends
    run("dpkg-deb", "--extract", package, "root", cwd=tmp_path)
    assert_command_works(tmp_path / "root/usr/bin/braze", tmp_path)


def install_in_new_environment(folder, *requirement, **variables):
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", *requirement, cwd=folder, **variables)
    assert_command_works("venv/bin/braze", folder)
    assert run("venv/bin/python", "-c", "import braze" + CLASSIFY, cwd=folder) == "digit 2\n"


def test_pip_installs_from_git(tmp_path):
    settings = ["build-dir=build", *(f"cmake.define.{setting}" for setting in SETTINGS[1:])]
    options = [f"--config-settings={setting}" for setting in settings]
    install_in_new_environment(tmp_path, f"git+{URL}", *options, TMPDIR=tmp_path, **TOOLS)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("git", "clone", URL, "braze", cwd=folder)
    run("braze/tools/build_wheel", sys.prefix, ".", cwd=folder)
    shutil.rmtree(folder / "braze")
    [path] = folder.glob("*.whl")
    return path


def test_the_wheel_works_in_a_new_environment_with_only_the_basic_libraries(wheel, tmp_path):
    install_in_new_environment(tmp_path, wheel)
    binaries = [*tmp_path.rglob("braze/_native*.so"), *tmp_path.rglob("braze/bin/braze")]
    assert len(binaries) == 2
    found = re.findall(r"(\S+?)\.so\S* => (\S+)", run("ldd", *binaries, cwd=tmp_path))
    system = {name for name, path in found if not path.startswith(str(tmp_path))}
    assert system <= {"libc", "libm", "libgcc_s", "libstdc++", "libz"}
    assert any(name.endswith("notices/llvm-22-dev") for name in zipfile.ZipFile(wheel).namelist())
    (entry_points,) = tmp_path.rglob("braze-*.dist-info/entry_points.txt")
    assert "braze = braze.torch:backend" in entry_points.read_text()
    assert any(tmp_path.rglob("braze/torch/_backend.py"))


NEIGHBOURS = f"""
assert torch.ones(9, 9).matmul(torch.ones(9)).sum() == 81
assert jax.jit(lambda x: (x * x).sum())(np.ones(9)) == 9
peer = onnxruntime.InferenceSession({str(MODEL)!r})
assert peer.run(None, {{"pixels": np.load({str(SAMPLE)!r})}})[0][0] == 2
"""


@pytest.mark.parametrize("step", [1, -1], ids=["first", "last"])
def test_the_wheel_shares_a_process_with_other_compilers(wheel, step, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", ".", wheel, cwd=tmp_path)
    imports = "import " + ", ".join(["braze", "torch", "jax", "onnxruntime"][::step])
    check = f"assert braze.__file__.startswith({str(tmp_path)!r})"
    script = "\n".join([imports, check, CLASSIFY, NEIGHBOURS, CLASSIFY])
    assert run(sys.executable, "-c", script, cwd=tmp_path) == "digit 2\n" * 2
