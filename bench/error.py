"""How far an output is from the reference's."""

import numpy as np
from numpy.typing import NDArray


def relative_error(got: NDArray[np.generic], want: NDArray[np.generic]) -> float:
    """The L2 norm of the difference over that of `want`; infinite in place of NaN."""
    if got.shape != want.shape or got.dtype != want.dtype:
        raise ValueError(f"got {got.dtype}{got.shape} in place of {want.dtype}{want.shape}")
    exact = want.astype(np.float64)
    error = np.linalg.norm(got.astype(np.float64) - exact) / (np.linalg.norm(exact) or 1)
    return float("inf") if np.isnan(error) else float(error)
