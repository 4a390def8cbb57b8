"""A run folder: its database, the trials worth keeping, and the model that it delivers."""

import io
import math
import os
import shutil
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.data.manifest import Manifest
from archfront.errors import InputError
from archfront.files import write_whole
from archfront.model.saved import DESCRIPTION, trial_folder
from archfront.optimize import Real
from archfront.runs import format_1, remarks
from archfront.runs.audit import Audit
from archfront.runs.database import Database
from archfront.runs.facts import Facts, as_stored
from archfront.runs.folders import is_locked, locked
from archfront.runs.inheritance import Comparison
from archfront.runs.measures import quality_measure
from archfront.runs.ranking import Ranking
from archfront.runs.spec import SearchSpec, Setup, parameter_facts
from archfront.runs.tables import html_table, member_rows
from archfront.runs.trial import Trial

QUIET_SECONDS = 15  # after which a writer on another machine counts as gone
TRAINING_FILE, VALIDATION_FILE, TEST_FILE = "training.npy", "validation.npy", "test.npy"  # of a trial's probabilities
LEVERAGE_FILE, TEST_NOVELTY_FILE = "leverage.npy", "test-novelty.npy"
SKETCHES_FILE = "sketches.npz"  # of the images that only the models before an update have seen


class Run:
    """What a search found. Everything is read from the folder when it is asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.database = Database(self.path / "run.db")
        self.facts = Facts(self.database)
        if not self.database.path.is_file():
            raise InputError(f"{path} is not a run: give the folder that a search wrote, which holds run.db")

    @classmethod
    def create(cls, path: Path, trials: Iterable[Trial] = (), **facts: Any) -> "Run":
        Database(path / "run.db").create(as_stored(facts), trials)
        return cls(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        model, compared = self.model or {}, self.comparison.in_words if self.comparison else []
        where = f"Saved in {self.path}." if self.finished else f"The run in {self.path} is not finished."
        return html_table(*self.front_rows(), [*compared, *remarks.on_score(model), *remarks.on_making(model), where])

    def front_rows(self) -> tuple[str, list[list[str]]]:
        """With their heading."""
        score = self.setup.task.balanced_name if "balanced_error" in self.objectives else "accuracy"
        return f"The front, by {score} and cost", member_rows(
            self.front, self.members, self.model or {}, self.objectives
        )

    @property
    def spec(self) -> SearchSpec:
        if spec := self.facts.spec or format_1.spec_of(self.database):
            return spec
        raise InputError(f"{self.database.path} is damaged (it lacks the search's options): restore it from a copy")

    @property
    def setup(self) -> Setup:
        """Until the data has been read, what was asked for."""
        return self.facts.setup or format_1.setup_of(self.database) or Setup(self.spec.objectives, self.spec.preset)

    @property
    def settings(self) -> dict[str, Any]:
        """The spec and the setup as plain values."""
        spec, setup = self.spec, self.setup
        lengths = [trial.config["seconds"] for trial in self.database.trials() if trial.config.get("seconds")]
        seconds = {"seconds": Real(min(lengths), max(lengths), log=True)} if lengths else {}
        return {
            "objectives": setup.objectives,
            "limits": [list(limit) for limit in spec.limits],
            **{name: getattr(spec, name) for name in ("method", "trials", "seed")},
            "space": setup.preset.name,
            "family": setup.preset.family,
            "fixed": setup.preset.fixed,
            "parameters": parameter_facts(setup.preset.parameters | seconds),
            "optimizer": asdict(setup.preset.tuning),
            "budget": spec.budget if spec.budget < math.inf else None,
            "workers": setup.workers,
            "bfloat16": setup.bfloat16,
        }

    @property
    def objectives(self) -> list[str]:
        return self.setup.objectives

    @property
    def trials(self) -> list[Trial]:
        trials = self.database.trials()
        if any(trial.state == "running" for trial in trials) and not self.is_being_written:  # it was killed
            return [replace(t, state="interrupted") if t.state == "running" else t for t in trials]
        return trials

    def ranking(self, trials: Sequence[Trial] | None = None) -> Ranking:
        objectives, trials = self.objectives, self.trials if trials is None else trials
        return Ranking(trials, objectives, quality_measure(objectives), self.spec.limits)

    @property
    def front(self) -> list[Trial]:
        """The trials within the limits that no other beats in every objective."""
        return self.ranking().front

    @property
    def model(self) -> dict[str, Any] | None:
        """Facts about the delivered model, once there is one."""
        return self.facts.model

    @property
    def members(self) -> dict[int, dict[str, Any]]:
        """The same facts for each trial of the front that has been tested, by its number."""
        tested = self.facts.members or {}
        return {trial.number: tested[str(trial.number)] for trial in self.front if str(trial.number) in tested}

    @property
    def audit(self) -> Audit:
        """Of the labels, made when the model was delivered."""
        if audit := self.facts.audit:
            return audit
        if not self.finished:
            raise InputError(f"the run {self.path} has no audit yet: `archfront resume {self.path}` finishes it")
        raise InputError(
            f"{self.path} was made by an earlier release or without its data, and has no audit: search again"
        )

    @property
    def comparison(self) -> Comparison | None:
        """Of an update's model with that of the earlier run."""
        return self.facts.comparison

    @property
    def manifest(self) -> Manifest | None:
        """Of the data, once that has been read."""
        return self.facts.manifest or (Manifest.from_summary(summary) if (summary := self.facts.data) else None)

    @property
    def finished(self) -> bool:
        return bool(self.facts.finished)

    @property
    def is_being_written(self) -> bool:
        return is_locked(self.path) or self._distant_writer() is not None

    @contextmanager
    def writing(self) -> Iterator[None]:
        with locked(self.path):
            if host := self._distant_writer():
                raise InputError(f"{self.path} is in use on {host}: stop it there, and wait {QUIET_SECONDS}s")
            yield

    @property
    def model_folder(self) -> Path:
        return self.path if self.spec.model_on_top else self.path / "model"

    @property
    def checkpoint_folder(self) -> Path:
        """Of the one trial that trains alone, while that is under way."""
        return self.path / "checkpoint"

    @property
    def backbone_folder(self) -> Path:
        """Pretrained weights, while the run is under way. The models that use them have links to the same files."""
        return self.path / "backbones"

    @property
    def feature_folder(self) -> Path:
        """What backbones made of the images."""
        return self.path / "features"

    @property
    def inherited_folder(self) -> Path:
        """The earlier run's models, while an update is under way."""
        return self.path / "inherited"

    def trial_folder(self, number: int) -> Path:
        return trial_folder(self.path, number)

    def has_weights(self, trial: Trial) -> bool:
        return (self.trial_folder(trial.number) / DESCRIPTION).exists()

    def validation_outputs(self, trial: Trial) -> NDArray[np.float32]:
        """A refit has seen the validation images, so its parent's stand in."""
        return self.outputs(trial.parents[0] if trial.sees_validation else trial.number, VALIDATION_FILE)

    def test_novelty(self, number: int) -> NDArray[np.float32] | None:
        return (
            self.outputs(number, TEST_NOVELTY_FILE)
            if (self.trial_folder(number) / TEST_NOVELTY_FILE).exists()
            else None
        )

    def keep_outputs(self, number: int, name: str, probabilities: NDArray[Any]) -> None:
        np.save(content := io.BytesIO(), probabilities)
        write_whole(self.trial_folder(number) / name, content.getvalue())

    def outputs(self, number: int, name: str) -> NDArray[Any]:
        try:
            return np.load(self.trial_folder(number) / name, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"the run {self.path} is damaged ({error}): restore it from a copy") from None

    def keep_weights_of(self, numbers: set[int]) -> None:
        for folder in (self.path / "trials").glob("*"):
            if folder.name.isdecimal() and int(folder.name) not in numbers:
                shutil.rmtree(folder, ignore_errors=True)

    def _distant_writer(self) -> str | None:
        """Some network file systems lock only within a machine, so a writer also signs in the database."""
        writer = self.facts.writer
        if writer and writer.host != socket.gethostname() and abs(time.time() - writer.at) < QUIET_SECONDS:
            return writer.host
        return None
