"""All of PyTorch's OpInfo database, in f32 with gradients and in i64."""

import pytest

from torch_comparison import fresh_compiler  # noqa: F401
from torch_op_database import ENTRIES, cases, check


@pytest.mark.parametrize(("name", "dtype"), cases(ENTRIES))
def test_an_op_gives_what_eager_does(name, dtype):
    check(name, dtype)
