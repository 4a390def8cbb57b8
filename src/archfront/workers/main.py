"""A worker process: jobs arrive on standard input, and answers leave on standard output."""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from archfront.errors import InputError

PR_SET_PDEATHSIG = 1


def main() -> None:
    # These reach the whole process group. The coordinator ends its workers itself, and must not see trials fail first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if libc := ctypes.CDLL(None) if sys.platform == "linux" else None:
        libc.prctl(PR_SET_PDEATHSIG, 9)  # SIGKILL: a paused or hung worker would never see its pipe close
        with suppress(OSError):  # if memory runs out all the same, the kernel takes a worker first
            Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, a library that looks at standard input as it loads waits for any read there (numpy's issue 24290).
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a library prints must not get among the answers
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(questions))
        finally:  # the pipe closes however the coordinator ends
            os._exit(0)

    def send(kind: str, content: Any = None) -> None:
        pickle.dump((kind, content), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    from archfront.workers import execution

    execution.warm_up("cpu")
    while True:
        # Requests are pickled twice, so that the listening thread imports nothing.
        job, device, threads, supervisor = pickle.loads(requests.get())
        send("started", os.getpid())
        try:
            send("result", execution.execute(job, device, threads, supervisor, lambda note: send("note", note)))
        except InputError as error:
            send("stop", InputError(str(error)))
        except OSError as error:  # such as a full disk, which is no fault of the job
            send("stop", OSError(f"a worker cannot use {Path.cwd()}: {error}"))
        except Exception as error:
            send("failure", f"{type(error).__name__}: {error}".splitlines()[0])
        if trim := getattr(libc, "malloc_trim", None):  # the heap is kept within a job, not from one to the next
            trim(0)


if __name__ == "__main__":
    main()
