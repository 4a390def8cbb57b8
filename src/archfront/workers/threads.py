"""As many threads as there are free cores.

torch's threads wait for each other after every operation, and spin meanwhile. If another program takes the core of
one, all stand still: beside one busy process, two threads are a tenth as fast as one. Waiting asleep would mend that
too, but costs small networks a fifth of their speed on an idle machine.
"""

import os

import torch

from archfront.workers.load import LoadMeter

WINDOW_SECONDS = 0.15  # systems count idle time in ticks of up to 16 ms
TOLERATED = 0.3  # of a core: so much other work costs less than a thread gains


class Threads:
    """Call it from the thread that computes, since OpenMP keeps the number for each."""

    def __init__(self) -> None:
        self.allowed, self._meter = 1, LoadMeter(WINDOW_SECONDS)

    def begin(self, allowed: int, supervisor: int) -> None:
        """A job. Only its time counts: between jobs, the search's other work has the cores."""
        self.allowed, self._pids = allowed, [os.getpid(), supervisor]
        self._meter.restart(self._pids)
        torch.set_num_threads(self._count())

    def adapt(self) -> None:
        if (count := self._count()) != torch.get_num_threads():
            torch.set_num_threads(count)

    def _count(self) -> int:
        if self.allowed == 1:  # the search's other workers would pass for other programs
            return 1
        return max(1, min(self.allowed, int(self._meter.free_cores(self._pids) + TOLERATED)))


THREADS = Threads()  # like torch's setting, one for the process
