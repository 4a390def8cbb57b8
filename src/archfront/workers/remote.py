"""The part of a cluster search that runs inside a Dask worker.

A session keeps worker processes as a local search does, and short calls start their jobs and fetch their messages. A
session that hears nothing of its coordinator ends itself.

The calls go by `Client.run`, not as tasks. Dask cannot cancel a running task, and it fetches the results of tasks in
batches, so that one worker's death would hold up the answers of all the others for a minute.
"""

import asyncio
import logging
import os
import pickle
import queue
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from archfront.data.scratch import scratch_folder
from archfront.errors import InputError, SearchError
from archfront.workers.jobs import Job, Lost, Watch
from archfront.workers.machine import Machine, Seat, usable_cores

LEASE_SECONDS = 20
POLL_SECONDS = 5

_sessions: dict[str, "Session"] = {}  # they must outlast the calls


class Owner(NamedTuple):
    run: str
    command: str  # each `resume` is another


async def archfront_call(request: bytes, dask_worker: Any) -> bytes:
    """Gives a result and an error. Both ways are pickled here, since Dask would rebuild the tuples within."""

    def answer() -> bytes:
        token, method, arguments = pickle.loads(request)
        try:
            if method == "open":
                return pickle.dumps((_open(token, dask_worker, *arguments), None))
            if (session := _sessions.get(token)) is None:
                raise Lost("its worker gave up waiting for the coordinator")
            session.heard = time.monotonic()
            return pickle.dumps((getattr(session, method)(*arguments), None))
        except Exception as error:
            return pickle.dumps((None, error))

    return await asyncio.wrap_future(in_thread(answer))


def in_thread(function: Callable[[], Any]) -> Future[Any]:
    """An executor's threads would hold up the exit while they wait for a machine that does not answer."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _open(
    token: str, dask_worker: Any, owner: Owner, device: str, count: int | None, wanted_version: str
) -> tuple[str, Path]:
    """Gives the machine's name and the session's folder."""
    if (own := version("archfront")) != wanted_version:
        raise InputError(f"it has archfront {own}: install {wanted_version} there")
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    for other in list(_sessions.values()):
        if other.owner.run == owner.run and other.owner != owner:  # it was killed, and its trials still hold the GPU
            other.close()
    cores = min(dask_worker.state.nthreads, usable_cores())
    session = _sessions[token] = Session(owner, device, count, cores, dask_worker.memory_manager.memory_limit)
    in_thread(lambda: _hold(token, session))
    return socket.gethostname(), session.folder


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO or archfront_call.__name__ not in record.getMessage()


def _hold(token: str, session: "Session") -> None:
    while not session.ended.wait(1) and time.monotonic() - session.heard < LEASE_SECONDS:
        pass
    del _sessions[token]
    session.close()


class Session:
    def __init__(self, owner: Owner, device: str, count: int | None, cores: int, memory: int | None) -> None:
        self.owner, self.heard, self.ended = owner, time.monotonic(), threading.Event()
        self._messages: dict[int, queue.SimpleQueue[tuple[str, Any]]] = defaultdict(queue.SimpleQueue)
        self._closing = threading.Lock()
        with ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder())
            self._machine = Machine(self.folder, device, count, cores, memory)
            stack.callback(self._machine.close)
            self._stack = stack.pop_all()

    def renew(self) -> None:
        """Any call renews the lease."""

    def settle(self) -> dict[int, Seat]:
        self._machine.settle()
        return self._machine.seats

    def give_all_to(self, number: int) -> dict[int, Seat]:
        self._machine.give_all_to(number)
        return self._machine.seats

    def link(self, twin: Path) -> bool:
        """Share a file that another session on this machine has received."""
        with suppress(OSError):
            os.link(twin, self.folder / twin.name)
        return (self.folder / twin.name).exists()

    def write(self, name: str, offset: int, content: bytes) -> None:
        try:
            with (self.folder / name).open("r+b" if offset else "wb") as file:
                file.seek(offset)
                file.write(content)
        except OSError as error:
            raise SearchError(f"cannot write to {self.folder} ({error.strerror}): make room, or set TMPDIR") from None

    def start(self, number: int, job: Job, watch: Watch) -> None:
        messages = self._messages[number]

        def ended(future: Future[Any]) -> None:
            error = Lost("its worker was closed") if self.ended.is_set() else future.exception()
            messages.put(("error", error) if error else ("result", future.result()))

        self._machine.submit(number, job, watch, lambda note: messages.put(("note", note))).add_done_callback(ended)

    def next_message(self, number: int) -> tuple[str, Any]:
        try:
            return self._messages[number].get(timeout=POLL_SECONDS)
        except queue.Empty:
            return "nothing", None

    def close(self) -> None:
        self.ended.set()
        with self._closing:
            self._stack.close()
