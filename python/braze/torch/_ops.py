"""What kind of op a node of an ATen graph calls, and what it gives."""

import functools
import operator
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch._ops import HigherOrderOperator, OpOverload
from torch.utils._pytree import tree_leaves

from braze import _native

DTYPES = {
    torch.bool: "bool",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex32: "f16",
    torch.complex64: "f32",
    torch.complex128: "f64",
}

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
NUMBERS = (*SYMBOLIC, int, float, bool)

# They fill a tensor like their first operand, and do not read it.
_DRAWS_LIKE = {
    *("bernoulli.p", "bernoulli.Tensor", "cauchy", "exponential", "geometric", "log_normal"),
    *("normal_functional", "rand_like", "randint_like", "randint_like.low_dtype", "randn_like"),
    *("random", "random.from", "random.to", "uniform"),
}
_QUERIES = {
    "sym_is_contiguous",
    "sym_numel",
    "sym_size.int",
    "sym_storage_offset",
    "sym_stride.int",
}


@functools.cache
def rules() -> frozenset[str]:
    return frozenset(_native.aten_ops())


@functools.cache
def op_name(op: Any) -> str:
    """As the importer's rules spell it: "add.Tensor", "relu", "prims.iota" or "cond"."""
    if isinstance(op, OpOverload):
        return str(op).removeprefix("aten.").removesuffix(".default")
    if isinstance(op, HigherOrderOperator):
        return str(op.name())
    return f"{getattr(op, '__module__', '')}.{getattr(op, '__name__', op)}"


def shown_op(node: fx.Node) -> str:
    """For messages. An op with effects is wrapped in one that orders them."""
    return str(node.args[1] if op_name(node.target) == "with_effects" else node.target)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether Braze has such tensors."""
    return tensor.layout == torch.strided and tensor.dtype in DTYPES and not tensor.is_nested


def traced(node: fx.Node) -> Any:
    """The fake tensor, number or tuple that tracing has found for the node."""
    return node.meta.get("val")


def tensors_of(value: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


def attribute_of(node: fx.Node) -> Any:
    """The constant or the inner graph that the node names, or else None."""
    if node.op != "get_attr":
        return None
    return operator.attrgetter(node.target)(node.graph.owning_module)


def is_item(node: fx.Node) -> bool:
    return node.target is operator.getitem


def producer(node: fx.Node) -> fx.Node:
    while is_item(node):
        node = node.args[0]
    return node


def value_name(node: fx.Node) -> str:
    return f"{value_name(node.args[0])}.{node.args[1]}" if is_item(node) else str(node.name)


def is_formula(node: fx.Node) -> bool:
    """Whether it only does arithmetic on sizes and other Python numbers."""
    if node.op != "call_function" or is_item(node) or not isinstance(traced(node), NUMBERS):
        return False
    is_op = isinstance(node.target, OpOverload | HigherOrderOperator)
    return not is_op or op_name(node.target) in _QUERIES


def is_call(node: fx.Node) -> bool:
    """Whether it has work to do on tensors."""
    return node.op == "call_function" and not is_item(node) and not is_formula(node)


def is_view(node: fx.Node) -> bool:
    return isinstance(node.target, OpOverload) and (
        node.target.is_view or op_name(node.target) == "_unsafe_view"
    )


def memory_owner(node: fx.Node) -> fx.Node:
    while is_view(producer(node)):
        node = producer(node).args[0]
    return node


def is_strided(node: fx.Node) -> bool:
    return op_name(node.target) in ("as_strided", "prims.as_strided", "as_strided_scatter")


def is_mutation(node: fx.Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def draws(op: Any) -> bool:
    """Attention and recurrences count as random too, but are so only with dropout."""
    # Checkpointing wraps a draw in these two, so as to repeat it.
    return op_name(op) in ("run_and_save_rng_state", "run_with_rng_state") or (
        isinstance(op, OpOverload)
        and torch.Tag.nondeterministic_seeded in op.tags
        and not any(kind in op_name(op) for kind in ("attention", "rnn", "lstm", "gru"))
    )


def draws_like(node: fx.Node) -> bool:
    return op_name(node.target) in _DRAWS_LIKE


def source_of(node: fx.Node) -> str:
    """Such as "layer1.0.conv1/convolution_1 (resnet.py:96)"."""
    name = str(node.name)
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    if modules and (path := _module_path(next(reversed(modules.values()))[0])):
        name = f"{path}/{name}"
    line = _last_own_line(node.meta.get("stack_trace") or "")
    return f"{name} ({line})" if line else name


@functools.lru_cache(maxsize=1024)
def _module_path(spelling: str) -> str:
    """Dynamo spells it as code, such as `L['self']._modules['layer1'][0]`."""
    parts = spelling.translate(str.maketrans("[]'\"", "..  ")).replace(" ", "").split(".")
    return ".".join(part for part in parts if part not in ("", "L", "G", "self", "_modules"))


@functools.lru_cache(maxsize=1024)
def _last_own_line(trace: str) -> str:
    """The innermost frame outside PyTorch, whose layers would all name the same few lines."""
    frames = [line.split('"') for line in trace.splitlines() if line.lstrip().startswith('File "')]
    library = Path(torch.__file__).parent
    own = [frame for frame in frames if not Path(frame[1]).is_relative_to(library)] or frames
    return f"{Path(own[-1][1]).name}:{own[-1][2].split()[2].rstrip(',')}" if own else ""
