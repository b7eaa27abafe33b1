"""How far an output is from the reference's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_numbers(output: Any) -> NDArray[np.generic]:
    """A copy. Of a classifier's list of dicts, their values by key."""
    if isinstance(output, list):
        return np.array([[row[key] for key in sorted(row)] for row in output], np.float32)
    return np.array(output)


def relative_error(got: NDArray[np.generic], want: NDArray[np.generic]) -> float:
    """The L2 norm of the difference over that of `want`; infinite in place of NaN."""
    if got.shape != want.shape or got.dtype != want.dtype:
        raise ValueError(f"got {got.dtype}{got.shape} in place of {want.dtype}{want.shape}")
    exact = want.astype(np.float64)
    error = np.linalg.norm(got.astype(np.float64) - exact) / (np.linalg.norm(exact) or 1)
    return float("inf") if np.isnan(error) else float(error)
