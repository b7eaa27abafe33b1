"""Cut and damaged models end the command quickly, with 0 or 1, where memory is short.

BRAZE_TEST_DAMAGES=200 makes that many of each model, in place of a few.
"""

import os
import random
import resource
import subprocess

import pytest

from artifact_support import GRAPH, INTERFACE, resealed, sections
from shell_support import BRAZE, ROOT, SANITIZED

COUNT = int(os.environ.get("BRAZE_TEST_DAMAGES", "6"))
MEMORY = 4 << 30
MODELS = [
    "examples/digits/model.onnx",
    "tests/traps/pool_overhang/model.onnx",
    "tests/traps/loop_never_runs/model.onnx",
    "tests/traps/huge_splat_const/model.onnx",
    "tests/cases/masked_metric/graph.pb",
    "tests/cases/detect_loop_v1/graph.pb",
    "tests/cases/detect_loop_v2/graph.pb",
    "tests/released/every_op.bir",
    "tests/released/assumptions.brz",
]


def with_changed_bytes(model, dice, start=0, size=None):
    changed = bytearray(model)
    for _ in range(dice.choice([1, 1, 2, 8])):
        at = start + dice.randrange(size or len(model))
        flipped = changed[at] ^ (1 << dice.randrange(8))
        changed[at] = dice.choice([flipped, flipped, 0, 0x7F, 0xFF, ord("9")])
    return bytes(changed)


def damaged(model, name, number):
    dice = random.Random(number)
    if number % 3 == 0:
        return model[: dice.randrange(len(model))]
    if number % 3 == 1 or not name.endswith(".brz"):
        return with_changed_bytes(model, dice)
    # Past the checksum. Machine code is left alone, since changed code may do anything.
    places = [place for kind, *place in sections(model) if kind in (INTERFACE, GRAPH)]
    return resealed(with_changed_bytes(model, dice, *dice.choice(places)))


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


@pytest.mark.parametrize("name", MODELS)
def test_a_damaged_model_is_run_or_refused(name, tmp_path):
    model = (ROOT / name).read_bytes()
    for number in range(COUNT):
        path = tmp_path / f"damage-{number}"
        path.write_bytes(damaged(model, name, number))
        done = subprocess.run(
            [BRAZE, "run", path, "--random-inputs", "--timeout", "2"],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=20,
            # The sanitizer's own tables take terabytes of addresses.
            preexec_fn=None if SANITIZED else cap_memory,
        )
        assert done.returncode in (0, 1), f"{path}: {done.stderr}"
        assert ("error: " in done.stderr) == (done.returncode == 1), f"{path}: {done.stderr}"
        assert "a bug in Braze" not in done.stderr, path
