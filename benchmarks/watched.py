"""Run a command, and measure its wall time and the peak memory of all its processes together."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Watched(NamedTuple):
    output: str
    seconds: float
    peak_gib: float  # the sum of resident sizes, so shared pages count once for each process


def watched(*arguments: object, environment: dict[str, str] | None = None) -> Watched:
    """Runs `python` with the arguments."""
    started, peak = time.monotonic(), 0
    command = [sys.executable, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (environment or {})) as process:
        while True:
            try:
                output = process.communicate(timeout=0.25)[0]
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
        if process.returncode:
            raise SystemExit(f"{' '.join(map(str, arguments))} ended with status {process.returncode}")
    return Watched(output, time.monotonic() - started, peak / 2**30)
