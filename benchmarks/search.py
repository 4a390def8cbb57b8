"""One `archfront search`, watched: python benchmarks/search.py OUT DATA [OPTION...]"""

import json
import sys
from collections import Counter

from watched import watched

from archfront.runs.run import Run


def waiting_share(run: Run) -> float:
    """Of the workers' time, between one trial's end and the next one's start."""
    trials, workers = run.trials, len(run.settings["workers"])
    starts, ends = sorted(trial.started for trial in trials), sorted(trial.finished for trial in trials)
    waiting = sum(start - end for start, end in zip(starts[workers:], ends, strict=False))
    return waiting / (waiting + sum(ends) - sum(starts))


def measured_search(out: object, *arguments: object) -> dict[str, object]:
    result = watched("-m", "archfront", "search", *arguments, "--out", out)
    run = Run(str(out))
    model = run.model
    assert model is not None
    return {
        "error": round(1 - model["test_accuracy"], 4),
        "balanced_error": round(1 - model["test"]["balanced_accuracy"], 4),
        "seconds": round(result.seconds, 1),
        "peak_gib": round(result.peak_gib, 2),
        "waiting_share": round(waiting_share(run), 4),
        "trials": Counter(trial.state for trial in run.trials),
        **{name: model[name] for name in ("parameters", "epochs", "input", "latency")},
    }


if __name__ == "__main__":
    print(json.dumps(measured_search(*sys.argv[1:])))
