"""A run folder: its database, the trials worth keeping, and the final model."""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from archfront.errors import InputError
from archfront.optimize.fronts import front_rows
from archfront.runs.database import Database, Trial
from archfront.runs.measures import Limit, quality

KEPT_BEST = 10
VALIDATION_FILE = "validation.npy"


class Run:
    """What a search found. Everything is read from the folder when it is asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.database = Database(self.path / "run.db")
        if not self.database.path.is_file():
            raise InputError(f"{path} is not a run: give the folder that a search wrote, which holds run.db")

    @classmethod
    def create(cls, path: Path, **facts: Any) -> "Run":
        database = Database(path / "run.db")
        database.create()
        database.set_facts(**facts)
        return cls(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.database.fact("settings")

    @property
    def objectives(self) -> list[str]:
        return self.settings["objectives"]

    @property
    def trials(self) -> list[Trial]:
        return self.database.trials()

    @property
    def front(self) -> list[Trial]:
        """The trials within the limits that no other beats in every objective."""
        return self.front_of(self.trials)

    @property
    def model(self) -> dict[str, Any] | None:
        """Facts about the final model, once there is one."""
        return self.database.fact("model")

    def front_of(self, trials: Sequence[Trial]) -> list[Trial]:
        allowed = [trial for trial in trials if trial.state == "complete" and self.allows(trial)]
        return [allowed[row] for row in front_rows([[t.values[name] for name in self.objectives] for t in allowed])]

    def ranked(self, trials: Sequence[Trial]) -> list[Trial]:
        """The complete trials by rising error, those within the limits first."""
        complete = (trial for trial in trials if trial.state == "complete")
        return sorted(complete, key=lambda trial: (not self.allows(trial), quality(trial.values, self.objectives)))

    def allows(self, trial: Trial) -> bool:
        return all(trial.values[measure] <= most for measure, most in map(Limit._make, self.settings["limits"]))

    def worth_keeping(self, trials: Sequence[Trial]) -> set[int]:
        return {trial.number for trial in self.front_of(trials) + self.ranked(trials)[:KEPT_BEST]}

    def trial_folder(self, number: int) -> Path:
        return self.path / "trials" / str(number)

    def drop_weights(self, numbers: set[int]) -> None:
        for number in numbers:
            shutil.rmtree(self.trial_folder(number), ignore_errors=True)
