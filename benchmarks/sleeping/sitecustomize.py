"""On the path of a Dask worker, this makes archfront's trials sleep for about 30 s in place of loading torch."""

import sys
import time
import types


def execute(job, device, threads, send):
    import numpy as np

    from archfront.training.outcome import CurvePoint, Outcome
    from archfront.workers import jobs

    match job:
        case jobs.FindDevices():
            return ["cpu"]
        case jobs.Probe():
            return jobs.Hardware("sleeper", None, False)
        case jobs.Time(design):
            return 1e-3 * design.recipe.batch_size
    rng = np.random.default_rng(job.seed)
    began = time.monotonic()
    for _ in range(rng.integers(25, 36)):
        time.sleep(1)
        send(None)
    seconds, size = time.monotonic() - began, job.design.graph.parameters
    weights, outputs = {"noise": np.zeros(size, np.float32)}, rng.dirichlet(np.ones(10), job.data.scored)
    return Outcome(weights, [CurvePoint(seconds, 1, 1, None)], 100, seconds / 100, outputs.astype(np.float32))


if "archfront.workers.main" in sys.orig_argv:
    import archfront.workers

    archfront.workers.execution = types.SimpleNamespace(execute=execute, warm_up=lambda: None)
