"""Our optimiser on the problems, beside the stored results of the peers.

python benchmarks/optimizer/compare.py [--seeds 10] [--workers 2] [PROBLEM...]
"""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from peers import COUNTS, stored
from problems import HELD_OUT, PROBLEMS, TUNING
from scipy.stats import rankdata

from archfront.optimize import Optimizer, Trial

EVALUATIONS = 100
PENDING = 8
RIVALS = ["ours", "gp", "tpe", "nsga2", "random"]


def scores_of(name: str, seed: int, pending: int = 1, evaluations: int = EVALUATIONS) -> dict[int, float]:
    """With several trials pending, a random one of them finishes next."""
    problem, rng = PROBLEMS[name](), np.random.default_rng(seed)
    objectives = [f"f{index}" for index in range(problem.box.shape[1])]
    optimizer, history = Optimizer(problem.space, objectives, seed), []
    running: list[Trial] = []
    while len(history) < evaluations:
        while len(running) < pending and len(optimizer.trials) < evaluations:
            running.append(optimizer.ask())
        trial = running.pop(rng.integers(len(running)))
        history.append(problem.function(trial.config))
        if (values := problem.observed(history[-1], rng)) is None:
            optimizer.fail(trial)
        else:
            optimizer.tell(trial, dict(zip(objectives, values, strict=True)))
    return {count: problem.score(history[:count]) for count in COUNTS if count <= evaluations}


def report(scores: dict[tuple[str, str, int], list[float]], names: list[str]) -> None:
    def median(optimizer: str, name: str, count: int) -> float:
        return float(np.median(scores[optimizer, name, count]))

    for count in (50, 100):
        print(f"\nAt {count} evaluations, the median (and the quartiles):\n\n| | {' | '.join(RIVALS)} |")
        for name in names:
            quartiles = (np.quantile(scores[rival, name, count], [0.5, 0.25, 0.75]) for rival in RIVALS)
            print(f"| {name} |", *("{:.2f} ({:.2f}, {:.2f}) |".format(*each) for each in quartiles))
    for title, part in {"tuning": TUNING, "held out": HELD_OUT, "all": PROBLEMS}.items():
        if not (chosen := [name for name in names if name in part]):
            continue
        print(f"\n{title}:")
        for count in (50, 100):
            medians = np.array([[median(rival, name, count) for rival in RIVALS] for name in chosen])
            ranks = dict(zip(RIVALS, rankdata(-medians, axis=1).mean(0).round(2).tolist(), strict=True))
            wins = np.sum(medians[:, 0] > medians[:, RIVALS.index("tpe")])
            print(f"  at {count}: mean ranks {ranks}; above TPE on {wins} of {len(chosen)}")
        early = {name: round(median("ours", name, 70) / median("tpe", name, 200), 3) for name in chosen}
        print(f"  ours at 70 over TPE at 200: median {np.median(list(early.values())):.3f}, {early}")
        gains = {
            name: [median(each, name, 100) - median("random", name, 100) for each in ("pending", "ours")]
            for name in chosen
        }
        kept = {name: round(pending / alone, 3) for name, (pending, alone) in gains.items()}
        print(f"  gain over random kept with {PENDING} pending: median {np.median(list(kept.values())):.3f}, {kept}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    scores = defaultdict(list)
    for row in stored():
        for count in (count for count in COUNTS if row[str(count)]):
            scores[row["optimizer"], row["problem"], count].append(float(row[str(count)]))
    with ProcessPoolExecutor(options.workers) as pool:
        runs = {
            (label, name, seed): pool.submit(scores_of, name, seed, pending)
            for label, pending in {"ours": 1, "pending": PENDING}.items()
            for name in options.problems
            for seed in range(options.seeds)
        }
    for (label, name, _), run in runs.items():
        for count, score in run.result().items():
            scores[label, name, count].append(score)
    report(scores, options.problems)


if __name__ == "__main__":
    main()
