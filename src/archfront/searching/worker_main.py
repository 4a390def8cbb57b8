"""A worker process: jobs arrive on standard input, and answers leave on standard output."""

import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

from archfront.errors import InputError


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the coordinator, which ends its workers itself
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get among the answers
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:  # the pipe closes however the coordinator ends
            os._exit(0)

    def send(kind: str, content: Any) -> None:
        pickle.dump((kind, content), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    from archfront.searching.execution import execute

    while True:
        # Requests are pickled twice, so that the listening thread imports nothing.
        job, device, threads = pickle.loads(requests.get())
        try:
            send("result", execute(job, device, threads, lambda note: send("note", note)))
        except InputError as error:
            send("refusal", str(error))
        except Exception as error:
            send("failure", f"{type(error).__name__}: {error}".splitlines()[0])


if __name__ == "__main__":
    main()
