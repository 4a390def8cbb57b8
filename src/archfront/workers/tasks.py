"""The Dask tasks of one search, from the coordinator's side: each is a future, fed by the messages that it sends."""

import pickle
import time
import uuid
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import distributed

from archfront.workers import remote
from archfront.workers.connection import CLOSING_SECONDS
from archfront.workers.jobs import Died, Lost
from archfront.workers.remote import Message, in_thread

SILENT_SECONDS = 60  # Dask itself waits five minutes for a worker that has frozen
CHUNK_BYTES = 2**23
GRAPH_BYTES = 2**20  # a larger request is scattered, since the scheduler would keep it


@dataclass
class Task:
    candidates: Collection[str]  # the Dask workers that may run it
    on_message: Callable[[Message], None]
    deadline: float  # for the next message
    address: str | None = None  # where it was last heard from
    result: Future[Any] = field(default_factory=Future)
    in_dask: Any = None  # Dask's future. It keeps a task for as long as that is referred to
    outcome: dict[str, Any] | None = None

    def release(self) -> None:
        """Dask then forgets it, whether it has run or not."""
        if self.in_dask:
            self.in_dask.release()


class Call:
    """Unpickling makes it, within the task. A Dask worker shuts down if it cannot import a task's own function."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return remote.serve, self._arguments


class Tasks:
    def __init__(self, client: distributed.Client, folder: Path) -> None:
        self._client, self._folder, self.search = client, folder, f"archfront-{uuid.uuid4().hex}"
        self._queue = distributed.Queue(self.search, client)
        self._pending: dict[str, Task] = {}
        self._chunks: dict[str, object] = {}  # the one that each worker is reading
        self.listening = in_thread(self._listen)

    @property
    def pending(self) -> list[Task]:
        return [*self._pending.copy().values()]

    def submit(
        self,
        name: str,
        call: tuple[str, Any],
        on_message: Callable[[Message], None],
        candidates: list[str],
        patience: float | None = None,
    ) -> Task:
        """`call` is a session's method with its arguments. A trial waits for a seat, and has so much `patience`."""
        key = f"archfront-{name}-{uuid.uuid4().hex}"
        request = pickle.dumps(Call(self.search, remote.code_digest(), key, pickle.dumps(call)))
        task = self._pending[key] = Task(candidates, on_message, time.perf_counter() + (patience or SILENT_SECONDS))
        needs: dict[str, Any] = {"resources": {self.search: 1}} if patience else {"priority": 1}

        def start() -> None:
            sent = self._client.scatter(request, candidates, hash=False) if is_large else request
            task.in_dask = self._client.submit(pickle.loads, sent, key=key, workers=candidates, fifo_timeout=0, **needs)
            task.in_dask.add_done_callback(partial(self._ended, key))

        if is_large := len(candidates) == 1 and len(request) > GRAPH_BYTES:
            in_thread(partial(self._trying, key, start))
        else:
            self._trying(key, start)
        return task

    def recall(self, reason: str, which: Callable[[Task], bool] = lambda task: True) -> None:
        for key, task in self._pending.copy().items():
            if which(task):
                self._settle(key, error=Lost(reason))

    def close(self) -> None:
        self._chunks.clear()
        self.recall("the search has ended")
        in_thread(lambda: self._queue.put(b""))
        wait([self.listening], CLOSING_SECONDS)

    def _listen(self) -> None:
        while content := self._queue.get():  # the scheduler would log each time-out as an error
            self._receive(pickle.loads(content))
        self._queue.close()

    def _receive(self, message: Message) -> None:
        key, address, kind, content = message
        if kind == "needs":  # even a recalled task, for which others on its machine may be waiting
            in_thread(partial(self._trying, key, partial(self._send, address, *content)))
        if not (task := self._pending.get(key)):
            return
        task.address, task.deadline = address, time.perf_counter() + SILENT_SECONDS
        if kind in ("result", "error"):  # once Dask knows that the seat is free, and how long the task took
            task.outcome = {kind: content}
            if task.in_dask and task.in_dask.done():
                self._settle(key, **task.outcome)
        else:
            try:
                task.on_message(message)
            except Exception as error:  # such as a full disk under a checkpoint
                self._settle(key, error=error)

    def _send(self, address: str, name: str, offset: int) -> None:
        """Through the scheduler: behind tunnels, workers cannot reach each other."""
        with (self._folder / name).open("rb") as file:
            file.seek(offset)
            chunk = {remote.chunk_key(self.search, address, name, offset): file.read(CHUNK_BYTES)}
        self._chunks[address] = self._client.scatter(chunk, [address])

    def _trying(self, key: str, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:  # Dask has no one error for a worker or a scheduler that is gone
            self._settle(key, error=Lost(f"its worker cannot be reached ({error})"))

    def _ended(self, key: str, future: Any) -> None:
        if not (task := self._pending.get(key)):
            return
        if task.outcome:
            self._settle(key, **task.outcome)
        elif future.status == "error":
            killed = isinstance(error := future.exception(), distributed.KilledWorker)
            self._settle(key, error=Died("its Dask workers died, one after another") if killed else error)
        elif future.status != "finished":
            self._settle(key, error=Lost("Dask cancelled it"))

    def _settle(self, key: str, result: Any = None, error: BaseException | None = None) -> None:
        if not (task := self._pending.pop(key, None)):
            return
        if error:
            task.release()
            task.result.set_exception(error)
        else:
            task.result.set_result(result)
