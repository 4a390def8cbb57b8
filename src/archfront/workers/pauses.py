"""A clock that stands still while a machine's workers are held, so that no training is charged for that."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

PAUSES_FILE = "paused"


class PausingClock:
    """All that are made on one folder share their pauses, through a mapped file.

    `perf_counter` is the same in every process, and on Windows the only clock that is finer than a quick step.
    """

    def __init__(self, folder: Path) -> None:
        if not (path := folder / PAUSES_FILE).exists():
            path.write_bytes(bytes(8))
        # The seconds of all pauses so far or, during one, the negated reading.
        self._paused = np.memmap(path, np.float64, "r+")

    def __call__(self) -> float:
        while True:
            paused, now = self._paused.item(), time.perf_counter()
            if paused == self._paused.item():  # or a pause fell between the two
                return now - paused if paused >= 0 else -paused

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._paused[0] = -(reading := self())
        try:
            yield
        finally:
            self._paused[0] = time.perf_counter() - reading
