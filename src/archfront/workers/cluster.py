"""The machines of a Dask cluster, as the coordinator sees them. They may come and go at any time."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, cast

import distributed

from archfront.errors import InputError, SearchError
from archfront.workers.connection import CLOSING_SECONDS
from archfront.workers.jobs import Job, Lost, TrialJob, Watch, files_of
from archfront.workers.machine import Remark, Seat, Worker
from archfront.workers.process import OnNote
from archfront.workers.remote import Files, Message
from archfront.workers.tasks import Task, Tasks

ROLL_CALL_SECONDS = 0.5


class Cluster:
    def __init__(
        self, client: distributed.Client, folder: Path, device: str, count: int | None, remark: Remark
    ) -> None:
        """`count` is the workers for each Dask worker."""
        self.folder, self.device, self.count, self.remark = folder, device, count, remark
        self._client, self.tasks = client, Tasks(client, folder)
        self._ahead = client.run_on_scheduler(time.time) - time.time()
        # Whenever no worker holds its result, this task is a load for which an adaptive cluster starts one.
        self._demand = client.submit(int, key=f"{self.tasks.search}-demand")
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
        return any(not machine.is_gone for machine in machines)

    @property
    def settled(self) -> bool:
        """Whether there are machines, and none of them is still starting."""
        return 0 < len(self.hosts()) == sum(not each.is_gone for each in self._machines.values())

    def hosts(self) -> list["RemoteMachine"]:
        return [each for each in self._machines.values() if each.seats and not each.is_gone]

    def place(self, trial: TrialJob, workers: Sequence[Worker], on_start: Callable[[Worker], None]) -> Future[Any]:
        """On one of the workers. `on_start` is called again if Dask has to try another."""

        def heard(message: Message) -> None:
            if machine := self._machines.get(message.address):
                machine.hear(message)
                if message.kind == "placed":
                    on_start(Worker(machine, message.content))

        seats = defaultdict(list)
        for host, number in workers:
            seats[cast(RemoteMachine, host)].append(number)
        offered = {each.address: seats[each] for each in self._candidates(seats)}
        call = "trial", (trial, offered, self.files_of(trial.job), time.time() + self._ahead)
        return self.tasks.submit("trial", call, heard, [*offered], max(trial.job.within, 1) / 2).result

    def _candidates(self, seats: Mapping["RemoteMachine", list[int]]) -> list["RemoteMachine"]:
        """Dask shares tasks out by threads. Unless seats are in proportion to those, it is told which has most room."""
        if len(ratios := {len(own) / each.threads for each, own in seats.items()}) == 1 and max(ratios) <= 1:
            return [*seats]
        loads = Counter(task.address or next(iter(task.candidates)) for task in self.tasks.pending)
        return [min(seats, key=lambda each: (loads[each.address] + 1) / len(seats[each]))]

    def files_of(self, job: Job) -> Files:
        return {name: (self.folder / name).stat().st_size for name in files_of(job, self.folder)}

    def close(self) -> None:
        self._closed.set()
        self._roll_call.join(CLOSING_SECONDS)
        for machine in self._machines.values():
            machine.leave()
        self.tasks.close()
        self._demand.release()

    def _call_the_roll(self) -> None:
        try:
            while not (self._closed.is_set() or self.tasks.listening.done()):
                present, known = self._client.nthreads(), self._machines
                for address in known.keys() - present.keys():
                    known[address].leave()
                stays = {address: each for address, each in known.items() if each.fault or not each.is_gone}
                self._machines = {
                    address: stays.get(address) or RemoteMachine(self, address, threads)
                    for address, threads in present.items()
                }
                self._recall_the_hopeless()
                self._closed.wait(ROLL_CALL_SECONDS)
        except Exception:  # Dask has no one error for a scheduler that is gone
            pass
        self._cut_off = True
        for machine in self._machines.values():
            machine.leave()
        self.tasks.recall("the scheduler is gone")

    def _recall_the_hopeless(self) -> None:
        """Dask would wait for ever with a task that has no candidate left, and for minutes with a frozen worker."""
        now = time.perf_counter()
        frozen = [self._machines.get(task.address or "") for task in self.tasks.pending if task.deadline < now]
        for machine in filter(None, frozen):
            machine.is_gone = True  # before the trial is submitted again
        self.tasks.recall("its worker does not answer", lambda task: task.deadline < now and bool(task.address))
        self.tasks.recall("it waited too long for a worker", lambda task: task.deadline < now)
        for machine in filter(None, frozen):
            machine.leave()
        left = {address for address, each in self._machines.items() if not each.is_gone}
        self.tasks.recall("its worker left the cluster", lambda task: left.isdisjoint(task.candidates))


class RemoteMachine:
    """One Dask worker. It has seats from when it is ready until it `is_gone`."""

    def __init__(self, cluster: Cluster, address: str, threads: int) -> None:
        self._cluster, self.address, self.threads, self.is_gone = cluster, address, threads, False
        self.name: str | None = address
        self.seats: dict[int, Seat] = {}
        self.fault: Exception | None = None
        self._session: Task | None = None
        self._session = self._task("start", "open", cluster.device, cluster.count)
        self._session.result.add_done_callback(self._opened)

    def submit(self, number: int, job: Job, watch: Watch, on_note: OnNote) -> Future[Any]:
        arguments = number, job, watch, self._cluster.files_of(job)
        return self._task(type(job).__name__.lower(), "job", *arguments, on_note=on_note).result

    def give_all_to(self, number: int) -> None:
        self.seats = self._task("resize", "give_all_to", number).result.result()

    def hear(self, message: Message) -> None:
        if message.kind == "remark":
            self._cluster.remark(f"On {self.address}: {message.content}")
        elif message.kind == "unusable" and not self.is_gone:
            self._dismiss(message.content)

    def leave(self) -> None:
        """A trial that it had begun is Dask's to run elsewhere. One that may be queued here is submitted again."""
        self.is_gone = True
        self._cluster.tasks.recall(
            "its worker left the cluster",
            lambda task: self.address in task.candidates and (not task.address or len(task.candidates) == 1),
        )
        if self._session:
            self._session.release()

    def _dismiss(self, error: BaseException) -> None:
        advice = "" if isinstance(error, InputError | SearchError) else ". Is the same archfront on every machine?"
        message = f"the Dask worker {self.address} cannot be used: {error}{advice}"
        self._cluster.remark(f"Note: {message}")
        self.fault = (InputError if isinstance(error, InputError) else SearchError)(message)
        self.leave()

    def _opened(self, future: Future[Any]) -> None:
        if not (error := future.exception()):
            self.name, self.seats = future.result()
        elif not isinstance(error, Lost):
            self._dismiss(error)

    def _task(self, name: str, method: str, *arguments: Any, on_note: OnNote = None) -> Task:
        def heard(message: Message) -> None:
            self.hear(message)
            if message.kind == "note" and on_note:
                on_note(message.content)

        def ended(future: Future[Any]) -> None:
            if isinstance(future.exception(), Lost) and not self.is_gone:  # the next roll call tries it anew
                self.leave()

        task = self._cluster.tasks.submit(name, (method, arguments), heard, [self.address])
        task.result.add_done_callback(ended)
        if self.is_gone:
            self.leave()
        return task
