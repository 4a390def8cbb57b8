"""A real Dask scheduler and workers on loopback, started as users start them."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from commands import eventually, running

SLEEPING = str(Path(__file__).absolute().with_name("sleeping"))
DASK = [sys.executable, "-m", "dask"]
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@contextmanager
def scheduler(folder, *options):
    file = folder / "scheduler.json"
    with running(
        "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, *options, program=DASK, stderr=subprocess.DEVNULL
    ):
        yield json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]


def worker(address, folder, threads=1, **env):
    """`folder` is its temporary folder, which the coordinator knows nothing of."""
    folder.mkdir(exist_ok=True)
    options = *LOOPBACK, "--no-nanny", "--nthreads", threads, "--memory-limit", 0
    return running(
        "worker", address, *options, program=DASK, env=env | {"TMPDIR": str(folder)}, stderr=subprocess.DEVNULL
    )
