"""The time that a run has spent, written down so often that a kill loses next to none of it."""

import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from archfront.errors import InputError, SearchError
from archfront.runs.facts import Writer
from archfront.runs.run import Run
from archfront.searching.budget import Clock

INTERVAL_SECONDS = 1


class Journal:
    def __init__(self, run: Run, clock: Clock) -> None:
        self._facts, self._clock = run.facts, clock
        self._phases = defaultdict(float, run.facts.phases or {})
        self._phase, self._since = "reading", run.facts.seconds or 0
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

    def _keep(self) -> None:
        while not self._closed.wait(INTERVAL_SECONDS):
            with suppress(SearchError, InputError):  # the search's own next write reports it
                self.write(writer=Writer(socket.gethostname(), time.time()))

    def write(self, **facts: Any) -> None:
        with self._lock:
            now = self._clock.elapsed
            self._phases[self._phase] += now - self._since
            self._since = now
            self._facts.update(seconds=now, phases=self._phases, **facts)
