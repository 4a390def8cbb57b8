"""The budget as it runs down."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, budget: float, started: float | None = None, spent: float = 0) -> None:
        """`started` is on `time.monotonic`, and `spent` is what earlier sittings of the same run took."""
        self.budget = budget
        self._zero = (time.monotonic() if started is None else started) - spent
        self._stopped_at: float | None = None

    @property
    def elapsed(self) -> float:
        return (self._stopped_at or time.monotonic()) - self._zero

    @property
    def left(self) -> float:
        return self.budget - self.elapsed

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stopped_at = time.monotonic()
        try:
            yield
        finally:
            self._zero += time.monotonic() - self._stopped_at
            self._stopped_at = None
