"""Worker processes, as the coordinator sees them."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from archfront.errors import InputError
from archfront.searching.jobs import Job

ENVIRONMENT = {
    # glibc would hand freed activations back to the kernel after every step, and fault them in again at the next.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    # oneDNN keeps compiled kernels for a thousand shapes by default, and a search never meets most of them again.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256",
    "PYTORCH_ENABLE_MPS_FALLBACK": "1",
}


class JobFailed(Exception):
    """The job raised, took too long, or took its process down. The worker is ready for the next."""


class Worker:
    """A lasting process that does one job at a time, and is replaced if it dies."""

    def __init__(self) -> None:
        self.device, self.threads = "cpu", 1
        self._thread = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._closed = False
        self._process = _started()

    def submit(
        self, job: Job, timeout: float | None = None, on_note: Callable[[Any], None] | None = None
    ) -> Future[Any]:
        return self._thread.submit(self._run, pickle.dumps((job, self.device, self.threads)), timeout, on_note)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._process.kill()
        self._thread.shutdown(cancel_futures=True)
        _reap(self._process)

    @property
    def pid(self) -> int:
        return self._process.pid

    def _run(self, request: bytes, timeout: float | None, on_note: Callable[[Any], None] | None) -> Any:
        with self._lock:
            if self._process.poll() is not None and not self._closed:
                _reap(self._process)
                self._process = _started()
        process, overdue = self._process, threading.Event()
        assert process.stdin and process.stdout

        def give_up() -> None:
            overdue.set()
            process.kill()

        timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), give_up)
        timer.start()
        try:
            with suppress(BrokenPipeError):  # the answer's end of file reports it
                pickle.dump(request, process.stdin)
                process.stdin.flush()
            kind, content = pickle.load(process.stdout)
            while kind == "note":
                if on_note:
                    on_note(content)
                kind, content = pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            process.kill()
            status = process.wait()
            if overdue.is_set():
                raise JobFailed(f"stopped after {timeout:.0f} s, far past its time") from None
            raise JobFailed(f"its process ended with status {status}, perhaps for lack of memory") from None
        finally:
            timer.cancel()
        if kind == "result":
            return content
        raise InputError(content) if kind == "refusal" else JobFailed(content)


@contextmanager
def paused(workers: Sequence[Worker]) -> Iterator[None]:
    """Hold the workers still, for a timing that they must not disturb."""
    held = []
    try:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                held.append(psutil.Process(worker.pid))
                held[-1].suspend()
        yield
    finally:
        for process in held:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def _started() -> subprocess.Popen[bytes]:
    # A fresh interpreter never imports the user's script, so that needs no `__main__` guard.
    path = {"PYTHONPATH": os.pathsep.join(folder for folder in sys.path if folder)}
    command = [sys.executable, "-P", "-m", "archfront.searching.worker_main"]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT | dict(os.environ) | path
    )


def _reap(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:  # leaving the block closes the pipes and waits
        pass
