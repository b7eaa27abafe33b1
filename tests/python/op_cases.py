"""Models of one node, compared with ONNX Runtime at several sizes from one compile."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnx_support import assert_same_outputs, open_peer, open_session, parse, run_session

SIZES = [{"n": 3, "s": 5, "p": 2}, {"n": 1, "s": 1, "p": 4}, {"n": 77, "s": 11, "p": 1}]
EMPTY = {"n": 0, "s": 2, "p": 1}
DOMAINS = {"": 18, "com.microsoft": 1, "ai.onnx.ml": 3}


@dataclass(frozen=True)
class Fed:
    """An input, of a shape such as "n s+p 8". `draw` takes a generator, a shape and the sizes."""

    shape: str
    dtype: type = np.float32
    draw: object = None

    def value(self, random, sizes):
        shape = [
            sum(sizes.get(x) if x in sizes else int(x) for x in size.split("+"))
            for size in self.shape.split()
        ]
        if self.draw:
            return np.asarray(self.draw(random, shape, sizes), self.dtype)
        if np.dtype(self.dtype).kind == "f":
            return random.standard_normal(shape).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        return random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)

    def declared(self, name):
        shape = [int(size) if size.isdigit() else size for size in self.shape.split()]
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype)), shape
        )


def among(shape, values, dtype):
    return Fed(shape, dtype, lambda random, shape, _: random.choice(np.array(values, dtype), shape))


def weights(*shape, dtype=np.float32):
    drawn = Fed(" ".join(map(str, shape)), dtype).value(np.random.default_rng(shape), {})
    return drawn / dtype(2) if drawn.dtype.kind == "f" else drawn


@dataclass
class OpCase:
    """An input is a `Fed`, a constant, or None. They are named a, b, c and so on."""

    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: tuple = (0,)
    same_as: str = ""
    """For what ONNX Runtime cannot run on a CPU: the same in standard ops."""
    steps: int = 0
    """How far an integer may be off, where it is rounded from a float."""
    tolerance: float = 1e-4
    reference: object = None
    """In place of ONNX Runtime: a function of the attributes and the inputs."""

    def __post_init__(self):
        self.named = {chr(97 + i): x for i, x in enumerate(self.inputs) if x is not None}

    def _with_ports(self, model):
        for name, given in self.named.items():
            if isinstance(given, Fed):
                model.graph.input.append(given.declared(name))
            else:
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(given), name))
        return model

    def model(self):
        domain, _, op_type = self.op.rpartition(".")
        inputs = ["" if x is None else chr(97 + i) for i, x in enumerate(self.inputs)]
        outputs = [f"out{i}" * (i in self.outputs) for i in range(max(self.outputs) + 1)]
        node = helper.make_node(
            op_type, inputs, outputs, "subject", domain=domain, **self.attributes
        )
        graph = helper.make_graph(
            [node], "m", [], [onnx.ValueInfoProto(name=x) for x in outputs if x]
        )
        opsets = [helper.make_opsetid(*entry) for entry in DOMAINS.items()]
        return self._with_ports(helper.make_model(graph, opset_imports=opsets, ir_version=10))

    def feed(self, sizes):
        random = np.random.default_rng(0)
        return {
            name: x.value(random, sizes) for name, x in self.named.items() if isinstance(x, Fed)
        }

    def _oracle(self):
        """A function from a feed to the expected outputs."""
        if self.reference:
            names = [chr(97 + i) for i in range(len(self.inputs))]
            return lambda feed: self.reference(
                self.attributes, *map((self.named | feed).get, names)
            )
        peer = open_peer(
            self._with_ports(parse("", self.same_as, 21)) if self.same_as else self.model()
        )
        return lambda feed: peer.run(None, feed)

    def check(self, mode, **options):
        oracle = self._oracle()
        session = open_session(self.model(), mode, **options)
        for sizes in SIZES:
            feed = self.feed(sizes)
            outputs, expected = run_session(session, mode, feed), oracle(feed)
            if not self.steps:
                assert_same_outputs(outputs, expected, self.tolerance, self.tolerance)
                continue
            for got, want in zip(outputs, expected, strict=True):
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                np.testing.assert_allclose(got.astype(int), want, 0, self.steps)
                assert np.count_nonzero(got != want) <= max(got.size // 20, 1)
        # ONNX Runtime fails on many empty inputs, and has given shapes in which 77 stands for n.
        for got, full in zip(run_session(session, mode, self.feed(EMPTY)), expected, strict=True):
            assert np.ndim(got) == np.ndim(full)
            assert np.size(got) == 0
        assert session.report()["compilations"] == (mode == "jit")
        return session


def cases_of(domain, cases):
    """A function that adds a case of that domain to the list."""

    def add(
        op, *inputs, outputs=(0,), same_as="", steps=0, tolerance=1e-4, reference=None, **attributes
    ):
        name = op[1:] if op.startswith(".") else f"{domain}.{op}"
        cases.append(
            OpCase(name, list(inputs), attributes, outputs, same_as, steps, tolerance, reference)
        )

    return add


def case_ids(cases):
    return [f"{case.op.rpartition('.')[2]}-{number}" for number, case in enumerate(cases)]
