"""Compiles a model to an object file, links that with object_host.c, and runs it."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shell_support import braze_command

OK, INVALID_INPUT, SCRATCH_TOO_SMALL, OUTPUT_TOO_SMALL, UNSUPPORTED_CPU = range(5)
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
KINDS = {"f": "float", "i": "int", "u": "uint"}


def numpy_type(name):
    return np.dtype("bool" if name == "bool" else KINDS[name[0]] + name[1:])


@dataclass
class Outcome:
    status: int
    launches: int
    scratch_bytes: int
    shapes: list
    rooms: list
    dtypes: list

    @property
    def outputs(self):
        assert self.status == OK
        return [
            np.frombuffer(room, dtype, int(np.prod(shape))).reshape(shape)
            for room, dtype, shape in zip(self.rooms, self.dtypes, self.shapes, strict=True)
        ]

    @property
    def wrote_nothing(self):
        return set(b"".join(self.rooms)) <= {0xFF}


class ObjectProgram:
    def __init__(self, folder, model, *flags, compiler=("cc",)):
        self.folder = folder
        (folder / "source").write_bytes(model)
        braze_command("compile", "source", "--emit", "object", "-o", "model.o", *flags, cwd=folder)
        self.header = (folder / "model.h").read_text()
        self.sizes = re.findall(r" (dim_\w+);", self.header)
        self.inputs = re.findall(r" (in_\w+);.*\[(.*)\] \*/", self.header)
        self.outputs = re.findall(r" (out_\w+);.*: (\w+)\[", self.header)
        lists = {
            "SIZES": self.sizes,
            "INPUTS": [field for field, _ in self.inputs],
            "OUTPUTS": [field for field, _ in self.outputs],
        }
        (folder / "ports.h").write_text(
            "".join(
                f"#define {name}(X) {' '.join(f'X({field})' for field in fields)}\n"
                for name, fields in lists.items()
            )
        )
        source = Path(__file__).with_name("object_host.c")
        command = [*compiler, *STRICT, "-I.", source, "model.o", "-Wl,--fatal-warnings"]
        subprocess.run(command, cwd=folder, check=True)

    def kernels(self):
        return re.findall(r"model\.(k\d+_\w+)", (self.folder / "model.o").read_text("latin-1"))

    def labels(self, field, compiler=("cc", "-std=c99")):
        """The header's table for an output, as a program reads it."""
        is_text = f"char* const model_{field}_labels" in self.header
        form, kind = ("%s", "const char*") if is_text else ("%lld", "long long")
        (self.folder / "labels.c").write_text(f"""
            #include <stdio.h>
            #include "model.h"
            int main(void) {{
              for (int i = 0; i < model_{field}_label_count; ++i)
                printf("{form}%c", ({kind})model_{field}_labels[i], 0);
            }}""")
        subprocess.run(
            [*compiler, *STRICT, "labels.c", "-o", "labels"], cwd=self.folder, check=True
        )
        texts = subprocess.check_output(["./labels"], cwd=self.folder).decode().split("\0")[:-1]
        return texts if is_text else [int(text) for text in texts]

    def run(self, inputs, *, threads=1, more_scratch=0, more_output=0, sizes=(), emulator=()):
        known = {}
        for (field, shape), array in zip(self.inputs, inputs, strict=True):
            (self.folder / field).write_bytes(array.tobytes())
            known |= dict(zip(shape.split(", "), array.shape, strict=False))
        numbers = [threads, more_scratch, more_output, *(sizes or map(known.get, self.sizes))]
        first, *lines = subprocess.check_output(
            [*emulator, "./a.out", *map(str, numbers)], cwd=self.folder, text=True, timeout=300
        ).splitlines()
        return Outcome(
            *map(int, first.split()),
            shapes=[tuple(map(int, line.split()[1:])) for line in lines],
            rooms=[(self.folder / field).read_bytes() for field, _ in self.outputs],
            dtypes=[numpy_type(name) for _, name in self.outputs],
        )
