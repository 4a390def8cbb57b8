"""Beside busy processes: the speed of a lone training, and how well searches keep their deadline.

python benchmarks/contention.py [DATA...] [--budget SECONDS] [--busy 0 1 3] [--from-second N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from search import measured_search
from throughput import CLASSES, design_of

from archfront.workers.jobs import IMAGES_FILE, TARGETS_FILE, Staged, Train
from archfront.workers.machine import Machine, Worker, usable_cores

CASES = [(8, 32, 64), (32, 16, 64), (32, 40, 256)]  # side, width, batch size
IMAGES, SECONDS, ROUNDS = 1000, 3, 3


@contextmanager
def busy(processes: int, from_second: float = 0) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(processes):
            spinning = [sys.executable, "-c", f"import time\ntime.sleep({from_second})\nwhile True: pass"]
            stack.callback(stack.enter_context(subprocess.Popen(spinning)).kill)
        yield


def print_speeds(loads: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Machine(Path(folder), "cpu", 1, usable_cores())) as machine:
        np.save(Path(folder, IMAGES_FILE), np.random.default_rng(0).integers(256, size=(IMAGES, 32, 32, 3), dtype="u1"))
        np.save(Path(folder, TARGETS_FILE), np.arange(IMAGES) % CLASSES)
        machine.settle(print)
        for case in CASES:
            graph, recipe = design = design_of(*case)
            job = Train(design._replace(recipe=replace(recipe, seconds=SECONDS)), Staged(IMAGES - 10, 10), 0, 60)
            rates: dict[int, list[float]] = {load: [] for load in loads}
            for load in loads * ROUNDS:
                with busy(load):
                    rates[load].append(recipe.batch_size / Worker(machine, 0).submit(job).result().step_seconds)
            medians = {load: round(np.median(each)) for load, each in rates.items()}
            print(json.dumps({"input": graph.image, "parameters": graph.parameters, "images_a_second": medians}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="without any, only the speed")
    parser.add_argument("--budget", type=int, default=60)
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 1, 3])
    parser.add_argument("--from-second", type=float, default=0)
    args = parser.parse_args()
    if not args.data:
        print_speeds(args.busy)
    for data in args.data:
        for load in args.busy:
            with tempfile.TemporaryDirectory() as folder, busy(load, args.from_second):
                result = measured_search(folder, data, "--budget", f"{args.budget}s")
            print(
                json.dumps({"data": data, "busy": load} | {key: result[key] for key in ("seconds", "error", "trials")}),
                flush=True,
            )


if __name__ == "__main__":
    main()
