"""The trials of one search, whether they come from a run or from a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from archfront.errors import InputError
from archfront.runs.measures import MEASURES, measure_named
from archfront.runs.ranking import Ranking
from archfront.runs.run import Run
from archfront.runs.spec import Preset
from archfront.runs.trial import Trial

Floats = NDArray[np.float64]

ACCURACY = re.compile(r"(?<![a-z])acc(uracy)?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Record:
    name: str
    trials: list[Trial]
    objectives: list[str]
    run: Run | None = None
    maximised: frozenset[str] = frozenset()

    @cached_property
    def preset(self) -> Preset | None:
        return self.run.setup.preset if self.run else None

    @cached_property
    def complete(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "complete"]

    @cached_property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "failed"]

    @cached_property
    def ranking(self) -> Ranking:
        limits = self.run.spec.limits if self.run else ()
        return Ranking(self.trials, self.objectives, self.quality, limits, self.maximised)

    @property
    def front(self) -> list[Trial]:
        return self.ranking.front

    @property
    def ranked(self) -> list[Trial]:
        return self.ranking.ranked

    @cached_property
    def measures(self) -> list[str]:
        """The objectives, and what else is known of every complete trial."""
        known = [name for name in MEASURES if self.complete and all(name in t.values for t in self.complete)]
        return list(dict.fromkeys([*self.objectives, *known]))

    @cached_property
    def quality(self) -> str:
        """The measure that says how good a trial is, rather than what it costs."""
        balanced = [name for name in self.objectives if name == "balanced_error"]
        errors = [name for name in ("error", "loss") if name in self.measures]
        own = [name for name in self.objectives if name not in MEASURES]
        return [*balanced, *filter(ACCURACY.search, own), *errors, *own, *self.objectives][0]

    @cached_property
    def accuracies(self) -> Floats | None:
        """Of the complete trials, if the quality measure tells them."""
        values = np.array([trial.values[self.quality] for trial in self.complete], float)
        if self.quality == "loss" and np.all(values >= 0):
            return np.exp(-values)
        if np.any((values < 0) | (values > 1)):
            return None
        if self.quality in ("error", "balanced_error"):
            return 1 - values
        return values if ACCURACY.search(self.quality) else None

    def allows(self, trial: Trial) -> bool:
        return self.ranking.allows(trial)

    def sign(self, measure: str) -> int:
        return -1 if measure in self.maximised else 1

    def costs(self, trials: Sequence[Trial], measures: Sequence[str]) -> Floats:
        """A row for each trial and a column for each measure, signed so that less is better."""
        rows = [[self.ranking.cost(trial, name) for name in measures] for trial in trials]
        return np.array(rows, float).reshape(len(trials), len(measures))


def of_run(run: Run, objectives: Sequence[str] = ()) -> Record:
    """The trials are read once, so a search that is still going gives one consistent picture."""
    names = list(dict.fromkeys(measure_named(name, "objective") for name in objectives)) or run.objectives
    record = Record(run.path.resolve().name, run.trials, names, run)
    for name in names:
        if any(name not in trial.values for trial in record.complete):
            raise InputError(f"{run.path} did not measure the {name} of its trials: choose other --objectives")
    return record
