"""Runs clang-tidy on the build's source files, skipping those that passed and have not changed.

usage: tidy.py BUILD_FOLDER [FILE_OR_FOLDER...]
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[1]
INCLUDE_FOLDERS = (ROOT, ROOT / "api" / "include", ROOT / "tests")
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "braze-tidy"


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = re.findall(r'^#\s*include\s+["<](.+)[">]', file.read_text(), re.MULTILINE)
    paths = [folder / name for name in names for folder in (file.parent, *INCLUDE_FOLDERS)]
    return [path.resolve() for path in paths if path.is_file()]


def reached_files(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        files.extend(path for path in direct_includes(file) if path not in files)
    return files


def fingerprint(files: list[Path], settings: str) -> str:
    """The same wherever the checkout lies."""
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def passes(build: Path, source: Path, command: str, settings: str) -> bool:
    marker = PASSED / fingerprint(reached_files(source), settings + command)
    if marker.exists():
        return True
    tidy = [CLANG_TIDY, "--quiet", "-p", str(build), str(source)]
    result = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        marker.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    chosen = [Path(name).resolve() for name in sys.argv[2:]] or [ROOT]
    commands = {
        Path(entry["file"]): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(path) for path in chosen)
        and not Path(entry["file"]).is_relative_to(ROOT / ".venv")
    }
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]
    settings = version + (ROOT / ".clang-tidy").read_text()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        check = functools.partial(passes, build, settings=settings)
        results = list(pool.map(check, commands, commands.values()))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
