"""Starts the braze command of a wheel. It lies outside the package, so as to import none of it."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "braze" / "bin" / "braze", ["braze", *sys.argv[1:]])
