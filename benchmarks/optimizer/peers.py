"""Optuna's samplers on the problems. Runs only what `peers.csv` lacks, and adds it there.

pip install optuna==5.1.0 greenlet
python benchmarks/optimizer/peers.py [SAMPLER...]
"""

import csv
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from problems import PROBLEMS, Problem, Values

from archfront.optimize import Choice, Config, Integer, Space

RESULTS = Path(__file__).with_name("peers.csv")
COUNTS = 50, 70, 100, 200
SAMPLERS = {  # Optuna's class, the evaluations and the seeds
    "random": ("RandomSampler", 100, 10),
    "nsga2": ("NSGAIISampler", 100, 10),
    "tpe": ("TPESampler", 200, 10),
    "gp": ("GPSampler", 100, 3),
}


def stored() -> list[dict[str, str]]:
    return list(csv.DictReader(RESULTS.read_text().splitlines()))


def suggested(trial: Any, space: Space, relaxed: bool) -> Config:
    config: Config = {}
    for name, p in space.parameters.items():
        wanted = {parent: [values] if isinstance(values, str) else values for parent, values in (p.when or {}).items()}
        if all(config.get(parent) in values for parent, values in wanted.items()):
            if isinstance(p, Choice):
                config[name] = trial.suggest_categorical(name, p.options)
            elif relaxed and isinstance(p, Integer):
                config[name] = p.nearest(trial.suggest_float(name, p.low - 0.5, p.high + 0.5, log=p.log))
            else:
                suggest = trial.suggest_int if isinstance(p, Integer) else trial.suggest_float
                config[name] = suggest(name, p.low, p.high, log=p.log)
    return config


def history_of(problem: Problem, sampler: str, evaluations: int, seed: int) -> list[Values]:
    import optuna  # reading the stored results does not need it

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    directions = ["minimize"] * problem.box.shape[1]
    study = optuna.create_study(directions=directions, sampler=getattr(optuna.samplers, sampler)(seed=seed))
    # The GP searches integers one by one, which takes half a minute a proposal among forty. There it gets reals.
    relaxed = sampler == "GPSampler" and len(problem.space.columns(Integer)) > 20
    history, rng = [], np.random.default_rng(seed)
    for _ in range(evaluations):
        trial = study.ask()
        history.append(problem.function(suggested(trial, problem.space, relaxed)))
        # Its samplers ignore a trial marked as failed, and then return to that place for ever. So it gets a bad result.
        study.tell(trial, problem.observed(history[-1], rng) or problem.box[1].tolist())
    return history


def main(names: list[str]) -> None:
    for name in names:
        sampler, evaluations, seeds = SAMPLERS[name]
        for seed in range(seeds):
            for problem_name, make in PROBLEMS.items():
                key = [name, problem_name, str(seed)]
                if any(list(row.values())[:3] == key for row in stored()):
                    continue
                problem, began = make(), time.process_time()
                history = history_of(problem, sampler, evaluations, seed)
                seconds = (time.process_time() - began) / evaluations
                scores = [f"{problem.score(history[:count]):.5f}" if count <= evaluations else "" for count in COUNTS]
                with RESULTS.open("a") as file:
                    print(*key, *scores, f"{seconds:.3f}", sep=",", file=file)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SAMPLERS))
