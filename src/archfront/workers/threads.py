"""As many threads as there are free cores.

torch's threads wait for each other after every operation, and spin meanwhile. If another program takes the core of
one, all stand still: beside one busy process, two threads are a tenth as fast as one. Waiting asleep would mend that
too, but costs small networks a fifth of their speed on an idle machine.
"""

import time

import psutil
import torch

WINDOW_SECONDS = 0.15  # systems count idle time in ticks of up to 16 ms
TOLERATED = 0.3  # of a core: so much other work costs less than a thread gains


class Threads:
    """Call it from the thread that computes, since OpenMP keeps the number for each."""

    def __init__(self) -> None:
        self.allowed, self._free, self._mark = 1, psutil.cpu_count() or 1, (0.0, 0.0)

    def begin(self, allowed: int, supervisor: int) -> None:
        """A job. Only its time counts: between jobs, the search's other work has the cores."""
        self.allowed, self._own = allowed, [psutil.Process(), psutil.Process(supervisor)]
        self._mark = time.perf_counter(), self._spare_seconds()
        torch.set_num_threads(min(allowed, self._free))

    def adapt(self) -> None:
        since, before = self._mark
        if self.allowed > 1 and (now := time.perf_counter()) - since >= WINDOW_SECONDS:
            self._mark = now, (spare := self._spare_seconds())
            self._free = max(1, int((spare - before) / (now - since) + TOLERATED))
            if (count := min(self.allowed, self._free)) != torch.get_num_threads():
                torch.set_num_threads(count)

    def _spare_seconds(self) -> float:
        """Of all cores, those that no other program has had. Fewer threads would not win back what a host steals."""
        system = psutil.cpu_times()
        unused = sum(getattr(system, name, 0) for name in ("idle", "iowait", "steal"))
        return unused + sum(sum(process.cpu_times()[:2]) for process in self._own)


THREADS = Threads()  # like torch's setting, one for the process
