"""A sample of PyTorch's OpInfo database. `make test-torch` runs all of it."""

import pytest
import torch

from braze.torch._decompositions import decompositions
from braze.torch._ops import op_name, rules
from torch_comparison import fresh_compiler  # noqa: F401
from torch_op_database import ENTRIES, GAPS, cases, check

CHOSEN = [
    *(
        "index_put",
        "nn.functional.batch_norm",
        "nn.functional.conv_transpose2d",
        "scatter_reduce.mean",
    ),
    *(
        "nn.functional.embedding_bag",
        "nn.functional.interpolate.bilinear",
        "searchsorted",
        "var_mean",
    ),
]


@pytest.mark.parametrize(("name", "dtype"), cases(dict.fromkeys([*CHOSEN, *list(ENTRIES)[::20]])))
def test_an_op_gives_what_eager_does(name, dtype):
    check(name, dtype)


def test_each_core_op_has_a_rule_or_a_decomposition():
    names = [name.split("::") for name in torch._C._dispatch_get_all_op_names()]
    spelled = [name.partition(".") for space, name in names if space == "aten"]
    ops = [getattr(getattr(torch.ops.aten, name), form or "default") for name, _, form in spelled]
    # Tracing removes those that write to an argument, and turns questions for sizes into formulas.
    core = [op for op in ops if torch.Tag.core in op.tags and not op._schema.is_mutable]
    assert len(core) > 180
    missing = [
        op_name(op) for op in core if op_name(op) not in rules() and op not in decompositions()
    ]
    assert [name for name in missing if not name.startswith("sym_")] == []


def test_most_entries_run_with_nothing_handed_back():
    others = {
        *GAPS["handed_back"],
        *GAPS["not_traced"],
        *(case.split()[0] for case in GAPS["differs"]),
    }
    assert others <= ENTRIES.keys()
    assert len({name for name, _ in cases(ENTRIES)} - others) >= 0.7 * len(ENTRIES)
