"""How busy one coordinator keeps 64 workers on a Dask cluster, with trials that sleep.

python benchmarks/busy.py [DASK_WORKERS]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from archfront.runs.run import Run

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import dask_cluster
from commands import eventually, running

DASK_WORKERS, SECONDS = int(sys.argv[1]) if sys.argv[1:] else 8, 240
EACH = 64 // DASK_WORKERS

with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
    folder = Path(name)
    address = stack.enter_context(dask_cluster.scheduler(folder))
    for _ in range(DASK_WORKERS):
        stack.enter_context(dask_cluster.worker(address, folder / "node", EACH, PYTHONPATH=dask_cluster.SLEEPING))
    options = "--trials", 9999, "--epochs", 1, "--limit", "parameters<=1M", "--cluster", address, "--workers", EACH
    search = stack.enter_context(
        running("search", "digits", *options, "--out", folder / "run", stderr=subprocess.DEVNULL)
    )
    run = eventually(lambda: Run(folder / "run"))
    eventually(lambda: sum(trial.state == "running" and bool(trial.device) for trial in run.trials) >= 64)
    began = run.facts.seconds + 1
    time.sleep(SECONDS + 45)
    search.terminate()
    search.wait()

    complete = [trial for trial in run.trials if trial.state == "complete"]
    # Only the sleeping counts as work, as the trial itself timed it.
    spans = [(trial.finished - trial.curve[-1][0], trial.finished) for trial in complete]
    busy = sum(max(0, min(end, began + SECONDS) - max(start, began)) for start, end in spans)
    print(f"{len(complete)} trials; the workers were busy {busy / (DASK_WORKERS * EACH * SECONDS):.1%} of {SECONDS} s")
