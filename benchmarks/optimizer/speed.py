"""Seconds for one proposal, which uses one core: python benchmarks/optimizer/speed.py"""

import time

import numpy as np

from archfront.optimize import Choice, Integer, Optimizer, Real, Space

KINDS = Real(0, 1), Integer(1, 200, log=True), Real(1e-4, 1, log=True), Choice(list("abcd")), Integer(0, 9)


def proposal_seconds(trials: int, parameters: int, objectives: int) -> list[float]:
    space, rng = Space({f"x{n}": KINDS[n % len(KINDS)] for n in range(parameters)}), np.random.default_rng(0)
    names, centres = list("abcd"[:objectives]), rng.random((objectives, len(space.owners)))

    def measure(point: np.ndarray) -> dict[str, float]:
        return dict(zip(names, np.sqrt(((space.features(point[None]) - centres) ** 2).sum(1)), strict=True))

    optimizer = Optimizer(space, names, known=[(space.decode(p), measure(p)) for p in space.sample(trials - 5, rng)])
    seconds = []
    for _ in range(11):
        began = time.perf_counter()
        trial = optimizer.ask()
        seconds.append(time.perf_counter() - began)
        optimizer.tell(trial, measure(space.encode(trial.config)))
    return seconds


if __name__ == "__main__":
    for size in [(50, 20), (1000, 70)]:
        for objectives in (1, 2, 3, 4):
            seconds = proposal_seconds(*size, objectives)
            print(f"{size[0]} trials of {size[1]} parameters, {objectives} objectives:", end=" ")
            print(f"median {np.median(seconds):.3f} s, at most {max(seconds):.3f} s")
