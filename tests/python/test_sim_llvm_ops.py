"""Each op of LLVM IR on each type: its PTX on the test driver must agree with its host code."""

import ctypes
import multiprocessing
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

from shell_support import BUILD

INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
FLOATS = {
    "half": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
    "double": np.float64,
}
DTYPES = {name: np.dtype(dtype) for name, dtype in (INTEGERS | FLOATS).items()}
THREADS = 250

# Older runtime libraries lack the function with which host code rounds to bfloat.
BFLOAT_ROUNDING = """
__bf16 __truncsfbf2(float value) {
  unsigned bits = __builtin_bit_cast(unsigned, value);
  unsigned short half = value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return __builtin_bit_cast(__bf16, half);
}"""


@dataclass
class Case:
    """Lines of IR that compute %r from %a, %b and %c."""

    source: str
    result: str
    width: int
    lines: list[str]

    def empty_result(self):
        return np.zeros(THREADS * self.width, DTYPES[self.result])

    def function(self, name, on_gpu):
        source, result = vector(self.source, self.width), vector(self.result, self.width)
        head = f"void @{name}(ptr %as, ptr %bs, ptr %cs, ptr %rs"
        if on_gpu:
            lines = [
                f"define ptx_kernel {head}) {{",
                "%i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
            ]
        else:
            lines = [f"define {head}, i32 %i) {{"]
        alignment = "" if on_gpu else ", align 1"
        for x in "abc":
            lines.append(f"%{x}p = getelementptr {source}, ptr %{x}s, i32 %i")
            lines.append(f"%{x} = load {source}, ptr %{x}p{alignment}")
        lines += [*self.lines, f"%rp = getelementptr {result}, ptr %rs, i32 %i"]
        return "\n".join([*lines, f"store {result} %r, ptr %rp{alignment}", "ret void\n}\n"])


def vector(element, width):
    return element if width == 1 else f"<{width} x {element}>"


def intrinsic(name, type_, arity, extra=""):
    arguments = ", ".join(f"{type_} %{x}" for x in "abc"[:arity])
    return [f"%r = call {type_} @llvm.{name}({arguments}{extra})"]


def integer_cases(element, width):
    t, bits = vector(element, width), int(element[1:])
    flags, wide = vector("i1", width), vector(f"i{2 * bits}", width)

    def constant(value, of=element):
        return value if width == 1 else f"splat ({of} {value})"

    bodies = [[f"%r = {op} {t} %a, %b"] for op in ("add", "sub", "mul", "and", "or", "xor")]
    bodies.append([f"%x = mul {t} %a, %b", f"%r = add {t} %x, %c"])
    for op in ("shl", "lshr", "ashr"):
        bodies.append([f"%x = and {t} %b, {constant(bits - 1)}", f"%r = {op} {t} %a, %x"])
        bodies.append([f"%x = {op} {t} %a, {constant(3)}", f"%r = and {t} %x, {constant(31)}"])
    neither_0_nor_minus_1 = [f"%x = or {t} %b, {constant(1)}", f"%y = and {t} %x, {constant(-3)}"]
    for op in ("sdiv", "udiv", "srem", "urem"):
        bodies.append([*neither_0_nor_minus_1, f"%r = {op} {t} %a, %y"])
        bodies.append([f"%r = {op} {t} %a, {constant(7)}"])
    for name in ("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"):
        bodies.append(intrinsic(name, t, 2))
    bodies += [intrinsic(name, t, 3) for name in ("fshl", "fshr")]
    bodies += [intrinsic(name, t, 1, ", i1 false") for name in ("abs", "ctlz", "cttz")]
    bodies += [intrinsic(name, t, 1) for name in ("ctpop", "bitreverse")]
    for extend in ("sext", "zext"):
        extended = [f"%{x}w = {extend} {t} %{x} to {wide}" for x in "ab"]
        high = [
            f"%x = mul {wide} %aw, %bw",
            f"%y = lshr {wide} %x, {constant(bits, f'i{2 * bits}')}",
        ]
        bodies.append([*extended, *high, f"%r = trunc {wide} %y to {t}"])
    for test in ("eq", "ne", "slt", "sge", "ult", "ugt"):
        tests = [f"%x = icmp {test} {t} %a, %b", f"%y = icmp slt {t} %c, %b"]
        bodies.append(
            [*tests, f"%z = xor {flags} %x, %y", f"%r = select {flags} %z, {t} %a, {t} %c"]
        )
    yield from (Case(element, element, width, lines) for lines in bodies)

    for other in DTYPES:
        if other == element or (other == "bfloat" and bits > 16):  # the host would round twice
            continue
        if other in FLOATS:
            casts = ("sitofp", "uitofp")
        else:
            casts = ("sext", "zext") if int(other[1:]) > bits else ("trunc",)
        for cast in casts:
            lines = [f"%x = add {t} %a, %b", f"%r = {cast} {t} %x to {vector(other, width)}"]
            yield Case(element, other, width, lines)


def float_cases(element, width):
    t = vector(element, width)
    bodies = [[f"%r = {op} {t} %a, %b"] for op in ("fadd", "fsub", "fmul", "fdiv")]
    bodies.append([f"%r = fneg {t} %a"])
    for name in ("fabs", "sqrt", "floor", "ceil", "trunc", "roundeven", "round"):
        bodies.append(intrinsic(name, t, 1))
    for name in ("minimum", "maximum", "minimumnum", "maximumnum", "copysign"):
        bodies.append(intrinsic(name, t, 2))
    if element != "bfloat":  # the host would round twice
        bodies.append(intrinsic("fma", t, 3))
    yield from (Case(element, element, width, lines) for lines in bodies)

    for test in ("oeq", "one", "olt", "oge", "ord", "uno", "ueq", "une", "ule", "ugt"):
        extension = f"%r = sext {vector('i1', width)} %x to {vector('i8', width)}"
        yield Case(element, "i8", width, [f"%x = fcmp {test} {t} %a, %b", extension])
    for other, dtype in DTYPES.items():
        to = vector(other, width)
        if other in INTEGERS:
            for cast in ("fptosi", "fptoui"):
                yield Case(element, other, width, [f"%r = call {to} @llvm.{cast}.sat({t} %a)"])
        elif dtype.itemsize != DTYPES[element].itemsize and (element, other) != (
            "double",
            "bfloat",
        ):
            cast = "fpext" if dtype.itemsize > DTYPES[element].itemsize else "fptrunc"
            yield Case(element, other, width, [f"%r = {cast} {t} %a to {to}"])


CASES = [
    case
    for width in (1, 4)
    for element in DTYPES
    for case in (integer_cases if element in INTEGERS else float_cases)(element, width)
]


def module_text(on_gpu):
    return "".join(case.function(f"case{i}", on_gpu) for i, case in enumerate(CASES)).encode()


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def samples(element, random):
    """A third each of random bits, edge values and ordinary values."""
    dtype, count = DTYPES[element], 4 * THREADS
    if element in INTEGERS:
        edges = [0, 1, -1, 2, np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        edges = [0, -0.0, 1, -1.5, 0.5, 2.5, np.inf, -np.inf, np.nan, 1e-40, 6e-8]
        edges += [sign * 2.0**power for sign in (1, -1) for power in (7, 8, 15, 31, 32, 63)]
    with np.errstate(all="ignore"):
        kinds = [
            np.frombuffer(random.bytes(count * dtype.itemsize), dtype),
            random.choice(np.array(edges).astype(dtype), count),
            random.normal(0, 40, count).astype(dtype),
        ]
    return np.stack(kinds)[random.integers(0, 3, count), np.arange(count)]


@pytest.fixture(scope="module")
def inputs():
    random = np.random.default_rng(0)
    return {element: [samples(element, random) for _ in "abc"] for element in DTYPES}


@pytest.fixture(scope="module")
def on_host(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "cases.ll").write_bytes(module_text(on_gpu=False))
    (folder / "bfloat.c").write_text(BFLOAT_ROUNDING)
    command = "clang-22 -w -O0 -shared -fPIC cases.ll bfloat.c -lm -o cases.so"
    subprocess.run(command.split(), cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "cases.so"))
    results = [case.empty_result() for case in CASES]
    for i, (case, result) in enumerate(zip(CASES, results, strict=True)):
        function = library[f"case{i}"]
        pointers = [address(array) for array in (*inputs[case.source], result)]
        for thread in range(THREADS):
            function(*pointers, thread)
    return results


class Gpu:
    def __init__(self, library):
        self.library = library
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *arguments):
        assert self.library[name](*arguments) == 0, name

    def make(self, name, *arguments):
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def upload(self, array):
        size = ctypes.c_size_t(array.nbytes)
        memory = self.make("cuMemAlloc_v2", size)
        self.call("cuMemcpyHtoD_v2", memory, address(array), size)
        return memory

    def run(self, function, inputs, result):
        buffers = [self.upload(array) for array in (*inputs, result)]
        parameters = (ctypes.c_void_p * 4)(*map(ctypes.addressof, buffers))
        self.call("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
        self.call("cuMemcpyDtoH_v2", address(result), buffers[-1], ctypes.c_size_t(result.nbytes))


def on_test_driver(ptx, inputs):
    os.environ["SIM_CUDA_DEVICES"] = "120"
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    gpu = Gpu(ctypes.CDLL(str(BUILD / "sim" / "libcuda.so.1")))
    module = gpu.make("cuModuleLoadData", ptx)
    results = [case.empty_result() for case in CASES]
    for i, (case, result) in enumerate(zip(CASES, results, strict=True)):
        function = gpu.make("cuModuleGetFunction", module, f"case{i}".encode())
        gpu.run(function, inputs[case.source], result)
    return results


def are_identical(actual, expected):
    bits = f"u{expected.itemsize}"
    with np.errstate(invalid="ignore"):
        are_nan = np.isnan(actual) & np.isnan(expected)
    return np.all((actual.view(bits) == expected.view(bits)) | are_nan)


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_90", "sm_120 -mattr=+ptx88"])
def test_ptx_agrees_with_host_code(target, inputs, on_host):
    command = f"llc-22 -march=nvptx64 -mcpu={target}".split()
    ptx = subprocess.check_output(command, input=module_text(on_gpu=True))
    # Once loaded here, the driver would be found by every later test.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        on_gpu = process.submit(on_test_driver, ptx, inputs).result()
    outcomes = zip(CASES, on_gpu, on_host, strict=True)
    assert [case for case, *results in outcomes if not are_identical(*results)] == []
