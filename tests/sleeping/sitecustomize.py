"""On a worker's path, this stands in for torch. A trial sleeps for its seconds, or for about 30, and tells where.

`DEVICES` in the environment lists those that are found. One called `wrong` fails its check, and `crashing` crashes.
"""

import os
import sys
import time
import types
from pathlib import Path


def execute(job, device, threads, supervisor, send):
    import numpy as np

    from archfront.training.outcome import CurvePoint, Outcome
    from archfront.workers import jobs

    match job:
        case jobs.FindDevices():
            return os.environ.get("DEVICES", "cpu").split()
        case jobs.Probe() if device == "wrong":
            raise ArithmeticError("its gradients differ")
        case jobs.Probe() if device == "crashing":
            os._exit(3)
        case jobs.Probe():
            return jobs.Hardware(f"sleeping {device}", None, False)
        case jobs.Time(design):
            return 1e-3 * design.recipe.batch_size
        case jobs.Describe(file=file):
            return Path(file).read_bytes()
        case types.SimpleNamespace(source=source):  # whatever a test wants to know of the process
            return eval(source)
    rng, began = np.random.default_rng(job.seed), time.perf_counter()
    end = began + (job.design.recipe.seconds or rng.integers(25, 36))
    while (left := end - time.perf_counter()) > 0:
        time.sleep(min(left, 1))
        send(None)
    seconds, size = time.perf_counter() - began, job.design.graph.parameters
    weights, outputs = {"noise": np.zeros(size, np.float32)}, rng.dirichlet(np.ones(10), job.data.scored)
    curve = [CurvePoint(seconds, 1, 1, None)]
    return Outcome(weights, curve, 100, seconds / 100, outputs.astype(np.float32), note=str(Path.cwd()))


if "archfront.workers.main" in sys.orig_argv:
    import archfront.workers

    archfront.workers.execution = types.SimpleNamespace(execute=execute, warm_up=lambda device: None)
