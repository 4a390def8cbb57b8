"""How many cores other programs leave to a search."""

import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

MIN_FREE = 0.1
UNUSED = "idle", "iowait", "steal"  # fewer threads would not win back what a host steals


class LoadMeter:
    """The free cores are those that were idle, and those that the search's own processes had."""

    def __init__(self, window_seconds: float) -> None:
        self._window_seconds, self._free = window_seconds, float(psutil.cpu_count() or 1)
        self.restart([])

    def restart(self, pids: Iterable[int]) -> None:
        self._since, self._seconds = time.perf_counter(), _spare_seconds(pids)

    def free_cores(self, pids: Iterable[int]) -> float:
        """On average, over the last window that is complete."""
        if (now := time.perf_counter()) - self._since >= self._window_seconds:
            before, self._seconds = self._seconds, _spare_seconds(pids)
            spare = sum(seconds - before.get(key, 0) for key, seconds in self._seconds.items())
            self._since, self._free = now, max(MIN_FREE, spare / (now - self._since))
        return self._free


def _spare_seconds(pids: Iterable[int]) -> dict[int | None, float]:
    cores, own = psutil.cpu_times(percpu=True), psutil.Process()
    allowed = own.cpu_affinity() if hasattr(own, "cpu_affinity") else range(len(cores))  # macOS has no masks
    unused = (getattr(core, name, 0) for at, core in enumerate(cores) if at in allowed for name in UNUSED)
    seconds: dict[int | None, float] = {None: sum(unused)}
    for pid in pids:
        with suppress(psutil.Error):
            seconds[pid] = sum(psutil.Process(pid).cpu_times()[:2])
    return seconds
