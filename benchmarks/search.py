"""One `archfront search`, watched: python benchmarks/search.py OUT DATA [OPTION...]"""

import json
import sys
from collections import Counter
from typing import Any

from watched import Watched, watched

from archfront.model.saved import SavedModel
from archfront.runs.run import Run
from archfront.runs.trial import Trial


def waiting_share(run: Run) -> float:
    """Of the workers' time, between one trial's end and the next one's start."""
    trials, workers = [trial for trial in run.trials if trial.stage == "explore"], len(run.setup.workers)
    starts, ends = sorted(trial.started for trial in trials), sorted(trial.finished for trial in trials)
    waiting = sum(start - end for start, end in zip(starts[workers:], ends, strict=False))
    return waiting / (waiting + sum(ends) - sum(starts) or 1)


def training_seconds(run: Run) -> float:
    """Of the whole machine, in training steps."""
    trials = run.trials

    def own(trial: Trial) -> float:
        before = trials[trial.parents[0]].curve[-1][0] if trial.goes_on else 0
        seconds = min(trial.curve[-1][0] - before, trial.finished - trial.started)  # a head's time has its passes in it
        return seconds / (len(run.setup.workers) if trial.stage == "explore" else 1)

    return sum(own(trial) for trial in trials if trial.curve)


def member(facts: dict[str, Any]) -> dict[str, object]:
    whole = facts["test_with_copies"] or facts["test"]
    return {"error": round(1 - whole["accuracy"], 4)} | {name: facts[name] for name in ("trial", "latency", "size")}


def summary(model: dict[str, Any], result: Watched) -> dict[str, object]:
    whole = model["test_with_copies"] or model["test"]  # as the peers are scored
    return {
        "error": round(1 - whole["accuracy"], 4),
        "balanced_error": round(1 - whole["balanced_accuracy"], 4),
        "seconds": round(result.seconds, 1),
        "peak_gib": round(result.peak_gib, 2),
        **{name: model[name] for name in ("parameters", "epochs", "input", "latency", "size")},
    }


def measured_search(out: object, *arguments: object) -> dict[str, object]:
    result = watched("-m", "archfront", "search", *arguments, "--out", out)
    run = Run(str(out))
    assert run.model is not None
    return summary(run.model, result) | {
        "waiting_share": round(waiting_share(run), 4),
        "training_share": round(training_seconds(run) / result.seconds, 3),
        "front": [member(facts) for facts in run.members.values()],
        "trials": Counter(trial.state for trial in run.trials),
    }


def measured_model(out: object, *arguments: object) -> dict[str, object]:
    result = watched("-m", "archfront", "train", *arguments, "--out", out)
    return summary(SavedModel.load(str(out)).about, result)


if __name__ == "__main__":
    print(json.dumps(measured_search(*sys.argv[1:])))
