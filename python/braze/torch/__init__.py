"""Braze as a back end of PyTorch, which finds it by name.

model = torch.compile(model, backend="braze")
"""

from braze.torch._backend import backend
from braze.torch._report import clear_report, report

__all__ = ["backend", "clear_report", "report"]
