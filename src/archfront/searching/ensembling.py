"""The best trials of a run as one model, without retraining."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.errors import InputError
from archfront.model.ensemble import combined, greedy_selection
from archfront.model.saved import SavedModel
from archfront.runs.folders import claimed
from archfront.runs.measures import quality, validation_measures
from archfront.runs.run import VALIDATION_FILE, Run


def make_ensemble(run: Run, top: int, greedy: bool, out: Path | None) -> tuple[Path, dict[str, Any]]:
    """The `top` best trials or, with `greedy`, those among them that do best together on the validation split."""
    if top < 1:
        raise InputError(f"--top must be above zero, not {top}")
    trials = [trial for trial in run.ranked(run.trials) if run.trial_folder(trial.number).is_dir()][:top]
    if not trials:
        raise InputError(f"{run.path} has no complete trial with weights: run the search again")
    targets = np.array(run.database.fact("validation_targets"))
    try:
        probabilities = [np.load(run.trial_folder(t.number) / VALIDATION_FILE, allow_pickle=False) for t in trials]
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"the run {run.path} is damaged ({error}): restore it from a copy") from None

    def cost(average: NDArray[np.float32]) -> tuple[float, ...]:
        return quality(validation_measures(average, targets), run.objectives)

    chosen = greedy_selection(probabilities, cost, top) if greedy else list(range(len(trials)))
    with claimed(out, "ensemble") as folder:
        model = combined([SavedModel.load(run.trial_folder(trials[index].number)) for index in chosen])
        model.save(folder)
    return folder, {
        "trials": [trials[index].number for index in chosen],
        "parameters": model.graph.parameters,
        "validation_error": cost(np.mean([probabilities[index] for index in chosen], axis=0))[0],
        "best_validation_error": cost(probabilities[0])[0],
    }
