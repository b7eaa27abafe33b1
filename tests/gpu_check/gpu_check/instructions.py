"""The job that runs the same PTX on the test driver and on the card, and compares the results."""

import itertools
import math
import multiprocessing
import os
import random
import struct
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from gpu_check import job
from gpu_check.driver import Driver, DriverError

WARP = 32
IN_BYTES, OUT_BYTES = 48, 16  # for each thread
BITS = {"f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "tf32": 32}

# Each block is a warp. A body reads at %in and writes at %out.
KERNEL = """.version {version}
.target sm_{capability}
.address_size 64
.visible .entry probe(.param .u64 inputs, .param .u64 outputs) {{
  .reg .b64 %in, %out, %d<4>;
  .reg .b32 %lane, %thread, %base, %own, %r<12>, %o<4>;
  .reg .b16 %h<4>;
  .shared .align 16 .b8 tile[512];
  mov.u32 %lane, %tid.x;
  mov.u32 %thread, %ctaid.x;
  mad.lo.u32 %thread, %thread, 32, %lane;
  ld.param.u64 %in, [inputs];
  ld.param.u64 %out, [outputs];
  mad.wide.u32 %in, %thread, 48, %in;
  mad.wide.u32 %out, %thread, 16, %out;
  mov.u32 %base, tile;
  mad.lo.u32 %own, %lane, 16, %base;
  {body}
  ret;
}}
"""


class Probe(NamedTuple):
    name: str
    body: str
    inputs: list[bytes]  # for each thread
    result: str  # the type of the output's elements
    tolerance: float = 0  # relative, or absolute below `floor`
    floor: float = 0
    is_specified: bool = True  # if not, a difference is recorded and is no failure
    capability: int = 75


def bits_of(kind: str) -> int:
    return BITS.get(kind) or int(kind[1:])


def encode(kind: str, value: float) -> bytes:
    if kind == "bf16":
        return encode("f32", value)[2:]
    code = {"f16": "<e", "f32": "<f", "tf32": "<f", "f64": "<d"}[kind]
    try:
        return struct.pack(code, float(value))
    except OverflowError:
        return struct.pack(code, math.copysign(math.inf, value))


def decode(kind: str, data: bytes) -> list[float]:
    kind = kind.removesuffix("x2")
    size = bits_of(kind) // 8
    parts = [data[start : start + size] for start in range(0, len(data), size)]
    if kind == "bf16":
        return [struct.unpack("<f", bytes(2) + part)[0] for part in parts]
    if code := {"f16": "<e", "f32": "<f", "tf32": "<f", "f64": "<d"}.get(kind):
        return [struct.unpack(code, part)[0] for part in parts]
    return [int.from_bytes(part, "little") for part in parts]


def edge_values(kind: str) -> list[bytes]:
    if kind.endswith("x2"):
        halves = edge_values(kind[:-2])
        return [low + high for low, high in zip(halves, halves[5:] + halves[:5], strict=True)]
    bits = bits_of(kind)
    if kind[0] in "su" or kind in ("b32", "b64"):
        top = 1 << (bits - 1)
        numbers = [0, 1, 2, 7, 31, 32, 33, 63, 64, 2**24 + 1, top - 1, top, top + 1, -7, -2, -1]
        return [(number % (2 * top)).to_bytes(bits // 8, "little") for number in numbers]
    ties = [1 + 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-23, 2**-25, 0.5, 2.5]
    limits = [1e-310, 1e-40, 2**-126, 2**-24, 65504, 65520, 2**31, 2**32, 2**63, 3.4e38, math.inf]
    values = [sign * value for value in [0.0, 1.0, 0.3, 3.0, *ties, *limits] for sign in (1, -1)]
    return list(dict.fromkeys(encode(kind, value) for value in [*values, math.nan]))


def scalar(instruction: str, result: str, *operands: str, **options: object) -> Probe:
    def register(kind: str, number: int) -> str:
        return {16: "%h", 32: "%r", 64: "%d"}[bits_of(kind)] + str(number)

    sources = [register(kind, i + 1) for i, kind in enumerate(operands)]
    lines = [
        f"ld.global.b{bits_of(kind)} {sources[i]}, [%in+{8 * i}];"
        for i, kind in enumerate(operands)
    ]
    lines.append(f"{instruction} {register(result, 0)}, {', '.join(sources)};")
    lines.append(f"st.global.b{bits_of(result)} [%out], {register(result, 0)};")
    rows = list(itertools.product(*map(edge_values, operands)))
    rows = random.Random(0).sample(rows, min(len(rows), 2048))
    inputs = [b"".join(value.ljust(8, b"\0") for value in row) for row in rows]
    return Probe(instruction, "\n".join(lines), inputs, result, **options)


def arithmetic() -> Iterator[Probe]:
    for kind in ("f32", "f64"):
        for name in ("add.rn", "mul.rn", "div.rn", "min", "max"):
            yield scalar(f"{name}.{kind}", kind, kind, kind)
        for name in ("sqrt.rn", "rcp.rn", "abs", "neg"):
            yield scalar(f"{name}.{kind}", kind, kind)
        yield scalar(f"fma.rn.{kind}", kind, kind, kind, kind)
    yield scalar("add.rn.ftz.f32", "f32", "f32", "f32")
    for kind, capability in (("f16", 80), ("f16x2", 80), ("bf16", 90), ("bf16x2", 90)):
        for name in ("add.rn", "mul.rn", "max", "max.NaN", "min.NaN"):
            yield scalar(f"{name}.{kind}", kind, kind, kind, capability=capability)
        yield scalar(f"fma.rn.{kind}", kind, kind, kind, kind, capability=80)
    for name in ("min.NaN.f32", "max.NaN.f32"):
        yield scalar(name, "f32", "f32", "f32", capability=80)
    for kind in ("s32", "u32", "s64", "u64"):
        yield scalar(f"mul.hi.{kind}", kind, kind, kind)
        yield scalar(f"shr.{kind}", kind, kind, "u32")
        for name in ("div", "rem"):
            probe = scalar(f"{name}.{kind}", kind, kind, kind)
            # Braze's kernels never divide by 0, nor a signed number by -1.
            size = bits_of(kind) // 8
            avoided = (bytes(size), b"\xff" * size)
            yield probe._replace(inputs=[r for r in probe.inputs if r[8:][:size] not in avoided])
    yield scalar("div.s32", "s32", "s32", "s32", is_specified=False)._replace(name="div by 0, -1")
    for kind in ("b32", "b64"):
        yield scalar(f"shl.{kind}", kind, kind, "u32")
    yield scalar("prmt.b32", "b32", "b32", "b32", "b32")
    # Each side may be off by the documented bound, in either direction.
    for name, bound in (("ex2", -22), ("rcp", -23), ("rsqrt", -22.9), ("sqrt", -23), ("tanh", -11)):
        yield scalar(f"{name}.approx.f32", "f32", "f32", tolerance=2.1 * 2**bound, floor=2**-126)
    yield scalar("ex2.approx.ftz.f32", "f32", "f32", tolerance=2**-20.9, floor=2**-126)
    yield scalar("lg2.approx.f32", "f32", "f32", tolerance=2**-20.9, floor=1)


def conversions() -> Iterator[Probe]:
    for real, integer in itertools.product(("f32", "f64"), ("s32", "u32", "s64", "u64")):
        yield scalar(f"cvt.rzi.{integer}.{real}", integer, real)
        yield scalar(f"cvt.rn.{real}.{integer}", real, integer)
    for rounding in ("rni", "rzi", "rmi", "rpi"):
        yield scalar(f"cvt.{rounding}.f32.f32", "f32", "f32")
    for narrow, wide in (("f32", "f64"), ("f16", "f32"), ("f16", "f64")):
        yield scalar(f"cvt.rn.{narrow}.{wide}", narrow, wide)
        yield scalar(f"cvt.{wide}.{narrow}", wide, narrow)
    yield scalar("cvt.rn.bf16.f32", "bf16", "f32", capability=80)
    yield scalar("cvt.f32.bf16", "f32", "bf16", capability=90)
    yield scalar("cvt.rna.tf32.f32", "tf32", "f32", capability=80)
    for pair in ("f16x2", "bf16x2"):
        yield scalar(f"cvt.rn.{pair}.f32", pair, "f32", "f32", capability=80)


LOAD_WORDS = "".join(f"ld.global.b32 %r{i}, [%in+{4 * i}];\n" for i in range(12))
CLEAR = "".join(f"mov.b32 %o{i}, 0;\n" for i in range(4))
STORE = "st.global.v4.b32 [%out], {%o0, %o1, %o2, %o3};"


def warp_wide(name: str, body: str, inputs: list[bytes], result: str, **options: object) -> Probe:
    """The body takes the words %r0 to %r11, and gives %o0 to %o3."""
    return Probe(name, LOAD_WORDS + CLEAR + body + "\n" + STORE, inputs, result, **options)


def products() -> Iterator[Probe]:
    draw = random.Random(0)
    sources = {
        "integers": lambda: draw.randint(-8, 8),
        "fractions": lambda: draw.gauss(0, 1),
        "extremes": lambda: draw.choices([1, -2, 0, math.inf, math.nan], [40, 40, 5, 1, 1])[0],
        "subnormals": lambda: draw.choice([2**-24, 2**-20, 2**-130, 0, 0, 0, 0, 1]),
    }
    for (kind, depth), (values, source) in itertools.product(
        (("f16", 16), ("bf16", 16), ("tf32", 8)), sources.items()
    ):
        inputs = [
            b"".join(encode(kind, source()) for _ in range(6 * 32 // bits_of(kind)))
            + b"".join(encode("f32", source()) for _ in range(4))
            for _ in range(4 * WARP)
        ]
        yield warp_wide(
            f"mma {kind} of {values}",
            f"mma.sync.aligned.m16n8k{depth}.row.col.f32.{kind}.{kind}.f32 {{%o0, %o1, %o2, %o3}},"
            " {%r0, %r1, %r2, %r3}, {%r4, %r5}, {%r6, %r7, %r8, %r9};",
            inputs,
            "f32",
            # Fractions in tf32 have bits that the card drops; rounding them would show here.
            tolerance=2e-5 if values == "fractions" else 0,
            floor=1,
            is_specified=values != "subnormals",
            capability=80,
        )


def movements() -> Iterator[Probe]:
    draw = random.Random(0)
    inputs = [draw.randbytes(IN_BYTES) for _ in range(2 * WARP)]
    for mode, clamp in (("bfly", 31), ("down", 31), ("up", 0), ("idx", 31)):
        body = f"shfl.sync.{mode}.b32 %o0, %r0, 5, {clamp}, 0xffffffff;"
        yield warp_wide(f"shfl.{mode}", body, inputs, "b32")
    fill = "st.shared.v4.b32 [%own], {%r8, %r9, %r10, %r11};\nbar.sync 0;\n"
    # Each lane names another lane's row.
    other_row = "mul.lo.u32 %r0, %lane, 5; and.b32 %r0, %r0, 31; mad.lo.u32 %r0, %r0, 16, %base;\n"
    for count, turn in itertools.product((1, 2, 4), ("", ".trans")):
        results = ", ".join(f"%o{i}" for i in range(count))
        load = f"ldmatrix.sync.aligned.m8n8.x{count}{turn}.shared.b16 {{{results}}}, [%r0];"
        yield warp_wide(f"ldmatrix.x{count}{turn}", fill + other_row + load, inputs, "b32")
    read = "bar.sync 0;\n" + other_row + "ld.shared.v4.b32 {%o0, %o1, %o2, %o3}, [%r0];"
    for level, size, taken in (("cg", 16, ""), ("ca", 8, ""), ("ca", 4, ""), ("cg", 16, ", %r1")):
        copy = (
            f"rem.u32 %r1, %lane, 17;\ncp.async.{level}.shared.global [%own], [%in], {size}{taken};"
            "\ncp.async.commit_group;\ncp.async.wait_group 0;\n"
        )
        name = f"cp.async.{level} {size}" + (" with zeros" if taken else "")
        yield warp_wide(name, fill + copy + read, inputs, "b32", capability=80)


def probes(capability: int) -> list[Probe]:
    every = itertools.chain(arithmetic(), conversions(), products(), movements())
    return [probe for probe in every if probe.capability <= capability]


def ptx_of(probe: Probe) -> str:
    version = {75: "7.0", 80: "7.0", 90: "7.8"}[probe.capability]
    return KERNEL.format(version=version, capability=probe.capability, body=probe.body)


def outputs_of(driver: Driver, probe: Probe) -> bytes | str:
    """What the threads wrote, or why they did not."""
    blocks = -(-len(probe.inputs) // WARP)
    rows = itertools.islice(itertools.cycle(probe.inputs), blocks * WARP)
    try:
        kernel = driver.kernel(ptx_of(probe), "probe")
        given = driver.upload(b"".join(row.ljust(IN_BYTES, b"\0") for row in rows))
        taken = driver.upload(bytes(blocks * WARP * OUT_BYTES))
        driver.launcher(kernel, blocks, WARP, [given, taken])()
        return bytes(driver.download(taken, len(probe.inputs) * OUT_BYTES))
    except DriverError as error:
        return str(error)


def on_test_driver(capability: int) -> list[bytes | str]:
    os.environ["SIM_CUDA_DEVICES"] = str(capability)
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    driver = Driver(str(job.BUNDLE / "sim" / "libcuda.so.1"))
    return [outputs_of(driver, probe) for probe in probes(capability)]


def agree(probe: Probe, card: float, simulated: float) -> bool:
    if isinstance(card, int):
        return card == simulated
    if not probe.tolerance or not math.isfinite(card + simulated):
        # This tells the two zeros apart, and takes all NaNs for equal.
        return repr(card) == repr(simulated)
    return abs(card - simulated) <= probe.tolerance * max(abs(card), probe.floor)


def differences(probe: Probe, card: bytes, simulated: bytes) -> list[str]:
    found = []
    for thread, row in enumerate(probe.inputs):
        own = slice(thread * OUT_BYTES, (thread + 1) * OUT_BYTES)
        pairs = zip(*(decode(probe.result, side[own]) for side in (card, simulated)), strict=True)
        if wrong := [pair for pair in pairs if not agree(probe, *pair)]:
            operands = [hex(word) for word in decode("b64", row[:24])]
            found.append(f"{operands}: card {wrong[0][0]}, test driver {wrong[0][1]}")
    return found


def main() -> None:
    card = Driver()
    # In a process of its own, since the two drivers have the same name and symbols.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        simulated = pool.submit(on_test_driver, card.capability()).result()
    for probe, expected in zip(probes(card.capability()), simulated, strict=True):
        actual = outputs_of(card, probe)
        if isinstance(expected, str):
            verdict = "note" if "unknown instruction" in expected else "failure"
            job.record(probe.name, **{verdict: f"the test driver: {expected}"})
        elif isinstance(actual, str):
            job.record(probe.name, failure=f"the card: {actual}")
        elif found := differences(probe, actual, expected):
            verdict = "failure" if probe.is_specified else "note"
            text = f"{len(found)} of {len(probe.inputs)} differ, as {found[0]}"
            job.record(probe.name, examples=found[:40], **{verdict: text})
        else:
            job.record(probe.name, agreed=len(probe.inputs))


if __name__ == "__main__":
    job.start()
    main()
