"""The tasks of a cluster search, as they run inside a Dask worker.

There a session keeps worker processes, as a local search does. It lives as long as Dask keeps the result of the task
that opened it, and so ends with its coordinator, however that ends.

Tasks speak through one Dask queue, and their results go that way too: a client gathers results in batches, so one
worker's death would hold up all the others' for a minute.
"""

import asyncio
import hashlib
import os
import pickle
import shutil
import socket
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import distributed
from distributed.comm.core import CommClosedError
from distributed.core import Status
from filelock import FileLock

from archfront.errors import InputError, SearchError
from archfront.workers.jobs import Job, Lost, TrialJob, Watch
from archfront.workers.machine import Machine, Seat, Worker, usable_cores

LOOK_SECONDS = 0.25
ALIVE_SECONDS = 10  # between signs of life
CHUNK_SECONDS = 300  # for a piece of a file to arrive

Files = Mapping[str, int]  # names and sizes
Send = Callable[[str, Any], None]

_sessions: dict[tuple[str, str], "Session"] = {}  # by search and Dask worker, of which a process may hold several


class Message(NamedTuple):
    task: str
    address: str  # of the Dask worker
    kind: str
    content: Any


@cache
def code_digest() -> str:
    """The version stays the same over many changes. Line ends are left out, since Git may rewrite them."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256(b"".join(b"".join(file.read_bytes().splitlines()) for file in files)).hexdigest()[:12]


def chunk_key(search: str, address: str, name: str, offset: int) -> str:
    return f"archfront-file-{hashlib.sha256(repr((search, address, name, offset)).encode()).hexdigest()[:32]}"


def serve(search: str, digest: str, task: str, request: bytes) -> None:
    """Every task. The request is read only once the code is known to be the same."""
    if digest != code_digest():
        raise InputError("its archfront differs from the coordinator's: install the same one on every machine")
    worker = distributed.get_worker()
    queue = distributed.Queue(search, distributed.get_client())

    def send(kind: str, content: Any) -> None:
        queue.put(pickle.dumps(Message(task, worker.address, kind, content), pickle.HIGHEST_PROTOCOL))

    def live() -> None:
        while not done.wait(ALIVE_SECONDS):
            send("alive", None)

    done = threading.Event()
    in_thread(live)
    try:
        method, arguments = pickle.loads(request)
        if method == "open":
            send("result", Session(search, task, worker).open(send, *arguments))
        elif session := _sessions.get((search, worker.address)):
            send("result", getattr(session, method)(send, *arguments))
        else:
            raise Lost("its worker has left the search")
    except (CommClosedError, TimeoutError) as error:
        send("error", Lost(f"its worker lost the connection ({error})"))
    except OSError as error:  # such as a full disk, which is no fault of the job
        send("unusable", SearchError(f"{error}. Make room there, or set TMPDIR"))
        send("error", Lost(str(error)))
    except Exception as error:
        send("error", error)
    finally:
        done.set()
        queue.close()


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


class Session:
    """`search` also names the Dask resource that its trials need: one for each seat."""

    def __init__(self, search: str, task: str, worker: distributed.Worker) -> None:
        self._search, self._task, self._worker = search, task, worker
        self._folder, self._ended = Path(worker.local_directory, f"{search}-{task[-8:]}"), threading.Event()

    def open(self, send: Send, device: str, count: int | None) -> tuple[str, dict[int, Seat]]:
        """Gives the machine's name and its seats."""
        worker, cores = self._worker, min(self._worker.state.nthreads, usable_cores())
        with ExitStack() as stack:
            self._folder.mkdir()
            stack.callback(shutil.rmtree, self._folder, ignore_errors=True)
            self._machine = Machine(self._folder, device, count, cores, worker.memory_manager.memory_limit)
            stack.callback(self._machine.close)
            _sessions[self._search, worker.address] = self
            threading.Thread(target=self._live, args=[stack.pop_all()], daemon=True).start()
        self._awaited(in_thread(lambda: self._machine.settle(lambda remark: send("remark", remark))))
        self._offer(len(self._machine.seats)).result()
        return socket.gethostname(), self._machine.seats

    def give_all_to(self, send: Send, number: int) -> dict[int, Seat]:
        self._machine.give_all_to(number)
        return self._machine.seats

    def job(self, send: Send, number: int, job: Job, watch: Watch, files: Files) -> Any:
        self._fetch(files, send)
        return self._awaited(self._machine.submit(number, job, watch, lambda note: send("note", note)))

    def trial(self, send: Send, trial: TrialJob, seats: Mapping[str, list[int]], files: Files, submitted: float) -> Any:
        """`seats` are those that each Dask worker may use. `submitted` is on the scheduler's clock."""
        if len(self._machine.seats) > self._worker.state.nthreads:  # or its threads would limit the trials
            distributed.secede()
        self._fetch(files, send)
        waited = distributed.metrics.time() + self._worker.scheduler_delay - submitted
        if waited > trial.job.within / 2:
            raise Lost("it waited too long for a worker")
        trial = trial._replace(job=replace(trial.job, within=trial.job.within - waited))
        workers = [Worker(self._machine, number) for number in seats[self._worker.address]]
        return self._awaited(self._machine.place(trial, workers, lambda worker: send("placed", worker.number)))

    def _awaited(self, future: Future[Any]) -> Any:
        wait([future])
        if self._ended.is_set():
            raise Lost("its worker has left the search")
        return future.result()

    def _fetch(self, files: Files, send: Send) -> None:
        """Each reaches a machine once, however many Dask workers it has."""
        for name, size in files.items():
            if (path := self._folder / name).exists():
                continue
            with FileLock((common := self._folder.parents[1]) / "archfront.lock"):
                for twin in common.glob(f"*/{self._search}-*/{name}"):
                    with suppress(OSError):
                        os.link(twin, path)
                if not path.exists():
                    self._receive(path, size, send)

    def _receive(self, path: Path, size: int, send: Send) -> None:
        """As a dependency, a file would draw every trial to the workers that have it, and be dropped between two."""
        partial = path.with_name(f"{path.name}.partial")
        with partial.open("wb") as file:
            while (offset := file.tell()) < size:
                send("needs", (path.name, offset))
                key = chunk_key(self._search, self._worker.address, path.name, offset)
                deadline = time.perf_counter() + CHUNK_SECONDS
                while (chunk := self._worker.data.get(key)) is None:
                    if self._ended.wait(0.005) or time.perf_counter() > deadline:
                        raise Lost("the data did not reach its worker")
                file.write(cast(bytes, chunk))
        partial.replace(path)

    def _offer(self, seats: int) -> Future[None]:
        loop = cast(Any, self._worker.loop).asyncio_loop
        return asyncio.run_coroutine_threadsafe(self._worker.set_resources(**{self._search: seats}), loop)

    def _live(self, stack: ExitStack) -> None:
        with stack:
            while self._worker.status not in (Status.closing, Status.closed):
                if not (task := self._worker.state.tasks.get(self._task)) or task.state == "cancelled":
                    self._offer(0)
                    break
                time.sleep(LOOK_SECONDS)
            self._ended.set()
            if _sessions.get(key := (self._search, self._worker.address)) is self:
                del _sessions[key]
