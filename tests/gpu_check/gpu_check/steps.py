"""The steps, the jobs that each consists of, and what it needs."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpu_check.job import BUNDLE
from gpu_check.processes import Job

NETWORKS = ("llama", "gpt2", "resnet50", "minilm", "training")
RANDOM_GRAPHS = 300
LONG_TESTS = re.compile("random graphs|at the edges|every element type|static shapes")
SANITIZED_TESTS = {
    "memcheck": ("dots of symbolic", "convolutions of symbolic", "transposes of ragged"),
    "racecheck": ("tiles of every height", "softmax and layer norm", "tensor cores take"),
    "synccheck": ("rows, columns and lines",),
}
NCU_SECTIONS = (
    "SpeedOfLight",
    "LaunchStats",
    "Occupancy",
    "ComputeWorkloadAnalysis",
    "MemoryWorkloadAnalysis",
    "MemoryWorkloadAnalysis_Tables",
    "WarpStateStats",
)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}


class Skipped(Exception):
    """Says what a step lacks."""


def python(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-uP", "-m", f"gpu_check.{module}", *map(str, arguments)]


def bytecode_job() -> Job | None:
    """Compiles the large packages on all cores, if they were installed without bytecode.

    Each job would otherwise do that for itself, which takes longer than its own work.
    """
    specs = [find_spec(name) for name in ("torch", "torchvision", "sympy", "transformers")]
    if specs[0] is None or Path(str(specs[0].cached)).exists():
        return None
    folders = [str(Path(str(spec.origin)).parent) for spec in specs if spec]
    unused = "/(tests|testing|transformers/models)/"
    command = [sys.executable, "-m", "compileall", "-q", "-j0", "-x", unused, *folders]
    return Job("bytecode", "bytecode", command, 15, is_optional=True)


@dataclass
class Steps:
    """Each public method gives the jobs of the step of its name."""

    machine: Mapping[str, Any]
    environment: Mapping[str, str]
    small: bool
    texts: Sequence[str]  # of --match

    def _need(self, *packages: str) -> None:
        if missing := [name for name in packages if name not in self.machine]:
            raise Skipped(f"this Python cannot load {', '.join(missing)}")

    def _tool(self, name: str) -> str:
        if self.machine["simulated"]:
            raise Skipped("it needs a real GPU")
        path = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
        if path is None:
            raise Skipped(f"{name} is not installed")
        return path

    def _matches(self, name: str) -> bool:
        return not self.texts or any(text in name for text in self.texts)

    def _test_cases(self, program: str, tags: str) -> dict[str, list[str]]:
        """The command for each test case, by its name."""
        if not (BUNDLE / "bin" / program).exists():
            raise Skipped("a light bundle has no test programs")
        command = [str(BUNDLE / "start"), program]
        # The first way is that of Catch2's version 2, and the second that of version 3.
        for listing in (["--list-test-names-only"], ["--list-tests", "--verbosity", "quiet"]):
            names = subprocess.run(
                [*command, tags, *listing], env=self.environment, capture_output=True, text=True
            ).stdout.splitlines()
            if names:
                escaped = {name: re.sub(r"([,\[\]\\])", r"\\\1", name) for name in names}
                return {name: [*command, text] for name, text in escaped.items()}
        raise RuntimeError(f"{program} lists no test case for {tags}")

    def _tests(self, step: str, program: str, tags: str, limit: float) -> Iterator[Job]:
        for name, command in self._test_cases(program, tags).items():
            if not self._matches(name):
                continue
            if "on random graphs" not in name:
                yield Job(step, name, command, limit)
                continue
            for first in range(0, 1 if self.small else RANDOM_GRAPHS, 50):
                seeds = f"{first}:{first + (5 if self.small else 50)}"
                yield Job(step, f"{name} {seeds}", command, limit, 0, {"BRAZE_TEST_SEEDS": seeds})

    def tests(self) -> Iterator[Job]:
        jobs = self._tests("tests", "gpu_tests", "~[sim]~[.]", 170)
        yield from sorted(jobs, key=lambda job: not LONG_TESTS.search(job.name))
        yield from self._tests("tests", "cuda_tests", "~[sim]~[.]~[fault]~[memory]", 60)

    def faults(self) -> Iterator[Job]:
        yield from self._tests("faults", "cuda_tests", "[fault]", 15)

    def memory(self) -> Iterator[Job]:
        yield from self._tests("memory", "cuda_tests", "[memory]", 15)

    def instructions(self) -> Iterator[Job]:
        if not (BUNDLE / "sim").exists():
            raise Skipped("a light bundle has no test driver")
        yield Job("instructions", "instructions", python("instructions"), 120)

    def sanitizer(self) -> Iterator[Job]:
        program = self._tool("compute-sanitizer")
        cases = self._test_cases("gpu_tests", "~[sim]~[.]")
        for tool, beginnings in SANITIZED_TESTS.items():
            start = [
                program,
                "--tool",
                tool,
                "--error-exitcode",
                "9",
                str(BUNDLE / "bin/gpu_tests"),
            ]
            for name, command in cases.items():
                if name.startswith(beginnings) and self._matches(name):
                    yield Job("sanitizer", f"{tool}: {name}", [*start, command[-1]], 150)

    def kernels(self) -> Iterator[Job]:
        self._need("libbraze", "torch", "onnx")
        shares = max(1, min(7, len(os.sched_getaffinity(0)) // 2))
        for share in range(shares):
            command = python("kernels", share, shares, *self.texts)
            yield Job("kernels", f"share {share}", command, 190, 25, ONE_THREAD)

    def _networks(self, *precisions: str) -> Iterator[tuple[str, str]]:
        self._need("libbraze", "torch", "onnx", "torchvision", "transformers")
        pairs = ((name, precision) for name in NETWORKS for precision in precisions)
        return (pair for pair in pairs if self._matches(" ".join(pair)))

    def networks(self) -> Iterator[Job]:
        for pair in self._networks("f32", "tf32", "f16"):
            yield Job("networks", " ".join(pair), python("networks", *pair), 190, 20, ONE_THREAD)

    def torch_compile(self) -> Iterator[Job]:
        # It takes the cores that the other jobs leave, and times what it has compiled by then.
        seconds = 1000 if self.small else 130
        for pair in self._networks("tf32", "f16"):
            command = ["nice", "-n", "5", *python("networks", *pair, seconds)]
            yield Job("torch-compile", " ".join(pair), command, 145, 8, ONE_THREAD, True)

    def costs(self) -> Iterator[Job]:
        self._need("libbraze")
        yield Job("costs", "costs", python("costs"), 15)

    def ncu(self) -> Iterator[Job]:
        self._need("libbraze", "torch", "onnx")
        command = [self._tool("ncu"), "--clock-control", "none", "--profile-from-start", "off"]
        command += [word for section in NCU_SECTIONS for word in ("--section", section)]
        command += ["--print-details", "all", *python("kernels", "ncu", *self.texts)]
        yield Job("ncu", "ncu", command, 35)

    def scaling(self) -> Iterator[Job]:
        self._need("libbraze")
        yield Job("scaling", "scaling", python("scaling"), 25)


# These share the card. Those that may take longest come first.
SHARED = ("networks", "kernels", "torch-compile", "sanitizer", "tests", "instructions")
# Then each of these has the machine to itself. Those that could harm others come last.
ALONE = ("costs", "ncu", "scaling", "memory", "faults")
NAMES = SHARED + ALONE


def jobs_of(steps: Steps, name: str) -> list[Job]:
    make: Callable[[], Iterator[Job]] = getattr(steps, name.replace("-", "_"))
    return list(make())
