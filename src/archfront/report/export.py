"""A run's trials as the table that `tables.py` reads."""

from collections.abc import Iterator, Sequence

from archfront.runs.measures import MEASURES
from archfront.runs.trial import Trial


def trial_rows(trials: Sequence[Trial]) -> Iterator[list[object]]:
    """The header first. None stands where a trial has no value."""
    measures = [name for name in MEASURES if any(name in trial.values for trial in trials)]
    parameters = list(dict.fromkeys(name for trial in trials for name in trial.config))
    yield ["number", "state", "failed", *measures, *parameters, "reason"]
    for trial in trials:
        values = [*map(trial.values.get, measures), *map(trial.config.get, parameters)]
        yield [trial.number, trial.state, trial.state == "failed", *values, trial.reason]
