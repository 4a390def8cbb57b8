"""A worker process, as its supervisor sees it."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from archfront.data.limits import gibibytes
from archfront.workers.jobs import Died, Job, JobFailed, Watch
from archfront.workers.pauses import PausingClock

# These win over the inherited ones, since a Dask nanny sets its own.
ENVIRONMENT = {
    # glibc would hand freed activations back to the kernel after every step, and fault them in again at the next.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    # oneDNN keeps compiled kernels for a thousand shapes by default, and a search never meets most of them again.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256",
    "PYTORCH_ENABLE_MPS_FALLBACK": "1",
}
STARTING = Watch(600)  # importing torch from a cold network disk can take minutes
CHECK_SECONDS = 0.05  # a process touches new memory at a few GiB a second

OnNote = Callable[[Any], None] | None


class WorkerProcess:
    """A lasting process that does one job at a time, and is replaced if it dies.

    Unlike a pool's, it ends as soon as its pipe closes, however the coordinator died. It can also send notes in the
    middle of a job, and never imports the user's script.
    """

    pid: int

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._closed = folder, threading.Lock(), False
        self._clock = PausingClock(folder)
        # Linux ties a child's death signal to the thread that started it, so that is always this lasting one.
        self._thread = ThreadPoolExecutor(1)
        self._process = self._thread.submit(self._started).result()

    def submit(self, job: Job, device: str, threads: int, ceiling: float, watch: Watch, on_note: OnNote) -> Future[Any]:
        """`ceiling` is the most memory that the process may hold."""
        return self._thread.submit(self._run, job, device, threads, ceiling, watch, on_note)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._process.kill()
        self._thread.shutdown(cancel_futures=True)
        _reap(self._process)

    def _run(self, job: Job, device: str, threads: int, ceiling: float, watch: Watch, on_note: OnNote) -> Any:
        with self._lock:
            if self._process.poll() is not None and not self._closed:
                _reap(self._process)
                self._process = self._started()
        process = self._process
        assert process.stdin and process.stdout
        watchdog, fit_for_more = _Watchdog(process, self.pid, ceiling, self._folder, self._clock), False
        try:
            with suppress(OSError):  # a dead pipe, which is EINVAL on Windows. The answer's end of file reports it
                pickle.dump(pickle.dumps((job, device, threads, os.getpid())), process.stdin)
                process.stdin.flush()
            _, self.pid = pickle.load(process.stdout)
            watchdog.begin(watch, self.pid)
            kind, content = pickle.load(process.stdout)
            while kind == "note":
                if on_note and content is not None:
                    on_note(content)
                watchdog.heard = self._clock()
                kind, content = pickle.load(process.stdout)
            # After some errors a CUDA context refuses all further work.
            fit_for_more = kind != "failure" or device == "cpu" or JobFailed(content).diverged
        except (EOFError, pickle.UnpicklingError):
            process.kill()
            raise watchdog.verdict or Died(f"its process ended with status {process.wait()}") from None
        finally:
            watchdog.done.set()
            if not fit_for_more:
                process.kill()
                process.wait()
        if kind == "result":
            return content
        raise content if kind == "stop" else JobFailed(content)

    def _started(self) -> subprocess.Popen[bytes]:
        # A fresh interpreter never imports the user's script, so that needs no `__main__` guard.
        path = {"PYTHONPATH": os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path if folder)}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "archfront.workers.main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._folder,
            env=dict(os.environ) | ENVIRONMENT | path,
        )
        self.pid = process.pid  # until it tells its own: on Windows, a virtual environment's Python is only a launcher
        return process


class _Watchdog:
    """Kills a process that hangs or outgrows its memory."""

    def __init__(
        self, process: subprocess.Popen[bytes], pid: int, ceiling: float, folder: Path, clock: PausingClock
    ) -> None:
        self.done, self._folder, self._clock = threading.Event(), folder, clock
        self.verdict: JobFailed | None = None
        self.begin(STARTING, pid)
        threading.Thread(target=self._guard, args=(process, ceiling), daemon=True).start()

    def begin(self, watch: Watch, pid: int) -> None:
        self._began = self.heard = self._clock()
        self._watch, self._pid = watch, pid

    def _guard(self, process: subprocess.Popen[bytes], ceiling: float) -> None:
        watched = cache(psutil.Process)
        with suppress(psutil.Error):
            while not self.verdict and not self.done.wait(CHECK_SECONDS):
                memory, now = watched(self._pid).memory_info(), self._clock()
                if memory.rss > ceiling and memory.rss - self._mapped(memory) > ceiling:
                    self.verdict = JobFailed(f"out of memory: it passed this worker's {gibibytes(ceiling)}")
                elif now - self._began > self._watch.seconds or now - self.heard > self._watch.silence:
                    self.verdict = Died(f"it hung, and was stopped after {now - self._began:.0f} s")
        if self.verdict:
            process.kill()

    def _mapped(self, memory: Any) -> int:
        """The system can drop mapped files, so they do not count. Only Linux tells how much of them is resident."""
        if hasattr(memory, "shared"):
            return memory.shared
        total = 0
        for path in self._folder.glob("*.npy"):
            with suppress(OSError):  # it was being written, and has its name now
                total += path.stat().st_size
        return total


def _reap(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # leaving the block closes the pipes and waits
        pass
