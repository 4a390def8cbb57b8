"""The time that a run has spent, written down so often that a kill loses next to none of it."""

import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from archfront.errors import InputError, SearchError
from archfront.runs.run import Run
from archfront.searching.clock import Clock

INTERVAL_SECONDS = 1


class Journal:
    def __init__(self, run: Run, clock: Clock) -> None:
        self._database, self._clock = run.database, clock
        self._phases = defaultdict(float, run.database.fact("phases") or {})
        self._phase, self._since = "reading", run.database.fact("seconds") or 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> "Journal":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._thread.join()
        with suppress(SearchError, InputError):
            self.write(writer=None)

    def enter(self, phase: str) -> None:
        self.write()
        self._phase = phase

    def seconds_of(self, phase: str) -> float:
        return self._phases[phase]

    def _keep(self) -> None:
        while not self._closed.wait(INTERVAL_SECONDS):
            with suppress(SearchError, InputError):  # the search's own next write reports it
                self.write(writer={"host": socket.gethostname(), "at": time.time()})

    def write(self, **facts: Any) -> None:
        with self._lock:
            now = self._clock.elapsed
            self._phases[self._phase] += now - self._since
            self._since = now
            self._database.set_facts(seconds=now, phases=self._phases, **facts)
