"""Checks and times Braze on this machine's first GPU. See docs/gpu-check.md."""
