"""The machines of a Dask cluster, as the coordinator sees them. They may come and go at any time."""

import pickle
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import distributed

from archfront.errors import InputError, SearchError
from archfront.workers import remote
from archfront.workers.jobs import Job, Lost, Watch, files_of
from archfront.workers.machine import Seat
from archfront.workers.process import STARTING, OnNote
from archfront.workers.remote import in_thread

CONNECT_SECONDS = 15
ROLL_CALL_SECONDS = 0.5
ANSWER_SECONDS = 60  # Dask itself waits five minutes for a worker that has frozen
CLOSING_SECONDS = 3
CHUNK_BYTES = 2**24


class Cluster:
    def __init__(
        self, where: Any, folder: Path, device: str, count: int | None, run: str | None, remark: Callable[[str], None]
    ) -> None:
        """`where` is a client, which stays open, or an address. `count` is the workers for each Dask worker."""
        self.folder, self.device, self.count, self.remark = folder, device, count, remark
        self.owner = remote.Owner(run or str(folder), str(folder))
        self._own_client = not isinstance(where, distributed.Client)
        try:
            self.client = (
                distributed.Client(where, set_as_default=False, timeout=CONNECT_SECONDS) if self._own_client else where
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {where} ({error}): start one with `dask scheduler`, and give the "
                "address that it prints"
            ) from None
        # By a machine's name and temporary folder: a lock for sending to it, and the files that it has.
        self.sending: dict[tuple[str, Path], threading.Lock] = defaultdict(threading.Lock)
        self.copies: dict[tuple[str, Path], dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        self._machines: dict[str, RemoteMachine] = {}
        self._closed, self._cut_off = threading.Event(), False
        self._roll_call = threading.Thread(target=self._call_the_roll, daemon=True)
        self._roll_call.start()

    @property
    def attended(self) -> bool:
        """Whether any Dask worker is there, ready or not. Raises if none can ever be of use."""
        if self._cut_off:
            raise SearchError("the connection to the Dask scheduler was lost")
        machines = list(self._machines.values())
        if machines and all(machine.fault for machine in machines):
            raise machines[0].fault or AssertionError()
        return any(not machine.gone.is_set() for machine in machines)

    @property
    def settled(self) -> bool:
        """Whether there are machines, and none of them is still starting."""
        return 0 < len(self.hosts()) == sum(not each.gone.is_set() for each in self._machines.values())

    def hosts(self) -> list["RemoteMachine"]:
        return [each for each in self._machines.values() if each.seats and not each.gone.is_set()]

    def close(self) -> None:
        self._closed.set()
        self._roll_call.join(CLOSING_SECONDS)
        wait([in_thread(machine.close) for machine in self._machines.values()], CLOSING_SECONDS)
        if self._own_client:
            with suppress(Exception):
                self.client.close(timeout=CLOSING_SECONDS)

    def _call_the_roll(self) -> None:
        try:
            while not self._closed.is_set():
                present, known = self.client.nthreads(), self._machines
                for address in known.keys() - present.keys():
                    known[address].gone.set()
                stays = {address: each for address, each in known.items() if each.fault or not each.gone.is_set()}
                self._machines = {address: stays.get(address) or RemoteMachine(self, address) for address in present}
                self._closed.wait(ROLL_CALL_SECONDS)
        except Exception:  # Dask has no one error for a scheduler that is gone
            self._cut_off = True
            for machine in self._machines.values():
                machine.gone.set()


class RemoteMachine:
    """One Dask worker. It has seats from when it is ready until it is `gone`."""

    def __init__(self, cluster: Cluster, address: str) -> None:
        self._cluster, self._address, self._token = cluster, address, uuid.uuid4().hex
        self.name: str | None = address
        self.seats: dict[int, Seat] = {}
        self.gone = threading.Event()
        self.fault: Exception | None = None
        in_thread(self._attend)

    def submit(self, number: int, job: Job, watch: Watch, on_note: OnNote) -> Future[Any]:
        def run() -> Any:
            for name in files_of(job, self._cluster.folder):
                self._provide(name)
            self._call("start", number, job, watch)
            while True:
                kind, content = self._call("next_message", number)
                if kind == "result":
                    return content
                if kind == "error" and isinstance(content, OSError):  # its disk, which is no fault of the job
                    self._dismiss(SearchError(content))
                    raise Lost(str(content))
                if kind == "error":
                    raise content
                if kind == "note" and on_note:
                    on_note(content)

        return in_thread(run)

    def give_all_to(self, number: int) -> None:
        self.seats = self._call("give_all_to", number)

    def close(self) -> None:
        with suppress(Exception):  # the lease ends what this does not
            self._call("close")
        self.gone.set()

    def _attend(self) -> None:
        cluster = self._cluster
        try:
            self.name, self._folder = self._call(
                "open", cluster.owner, cluster.device, cluster.count, version("archfront")
            )
            in_thread(self._keep_alive)
            self.seats = self._call("settle", seconds=STARTING.seconds)
        except Lost:
            self.gone.set()
        except Exception as error:
            self._dismiss(error)

    def _keep_alive(self) -> None:
        while not self.gone.wait(remote.LEASE_SECONDS / 5):
            self._call("renew")

    def _dismiss(self, error: Exception) -> None:
        advice = "" if isinstance(error, InputError | SearchError) else ". Is archfront installed on every machine?"
        message = f"the Dask worker {self._address} cannot be used: {error}{advice}"
        self._cluster.remark(f"Note: {message}")
        self.fault = (InputError if isinstance(error, InputError) else SearchError)(message)
        self.close()

    def _provide(self, name: str) -> None:
        """Send a file, unless this machine has it already."""
        place, own = (str(self.name), self._folder.parent), self._folder / name
        with self._cluster.sending[place]:
            if own in (copies := self._cluster.copies[place][name]):
                return
            if not any(self._call("link", twin) for twin in reversed(copies)):
                with (self._cluster.folder / name).open("rb") as file:
                    while chunk := file.read(CHUNK_BYTES):
                        try:
                            self._call("write", name, file.tell() - len(chunk), chunk)
                        except SearchError as error:
                            self._dismiss(error)
                            raise Lost(str(error)) from None
            copies.append(own)

    def _call(self, method: str, *arguments: Any, seconds: float = ANSWER_SECONDS) -> Any:
        """Dask keeps trying for a while to reach a worker that has left, so this looks up now and then."""
        request, deadline = pickle.dumps((self._token, method, arguments)), time.monotonic() + seconds
        result, error = None, Lost("its worker left the cluster")
        if not self.gone.is_set():
            call = in_thread(lambda: self._cluster.client.run(remote.archfront_call, request, workers=[self._address]))
            while not (call.done() or self.gone.is_set()) and time.monotonic() < deadline:
                wait([call], ROLL_CALL_SECONDS)
            if call.done() and not isinstance(call.exception(), OSError | RuntimeError | CancelledError):
                result, error = pickle.loads(call.result()[self._address])
        if isinstance(error, Lost):
            self.gone.set()
        if error:
            raise error
        return result
