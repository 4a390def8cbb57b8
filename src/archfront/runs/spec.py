"""What a run was asked for, and what was made of that once the data and the machine were known."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from archfront.data.listing import Hints
from archfront.data.readers.layout import split_config
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.networks.pretrained import Pretrained
from archfront.optimize import Choice, Integer, Real, Tuning
from archfront.optimize.parameters import Parameter
from archfront.runs.measures import Limit
from archfront.runs.trial import Trial
from archfront.task import Task, task_with
from archfront.training.recipe import ALIASES


def parameter_facts(parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    return {
        name: {"kind": type(parameter).__name__}
        | {key: value for key, value in vars(parameter).items() if key != "when"}
        for name, parameter in parameters.items()
    }


def _stored_parameters(facts: dict[str, Any]) -> dict[str, Parameter]:
    kinds = {kind.__name__: kind for kind in (Choice, Integer, Real)}
    return {
        name: kinds[fields["kind"]](**{key: value for key, value in fields.items() if key != "kind"})
        for name, fields in facts.items()
    }


def request_facts(request: Request) -> dict[str, Any]:
    """Data that came from memory cannot be asked for again, and stands as ""."""

    def place(source: Any) -> str | None:
        if not isinstance(source, str | os.PathLike):
            return None if source is None else ""
        return str(Path(source).expanduser().absolute() if _exists(source) else source)

    return vars(request) | {
        "source": place(request.source),
        "test": place(request.test),
        "hints": asdict(request.hints),
    }


def _stored_request(facts: dict[str, Any]) -> Request:
    return replace(Request(**facts), hints=Hints(**facts["hints"]))


Command = Literal["search", "tune", "train"]
# JSON has no infinity, so "without end" is stored as null.
Seconds = Annotated[
    float,
    BeforeValidator(lambda stored: math.inf if stored is None else stored),
    PlainSerializer(lambda seconds: seconds if math.isfinite(seconds) else None),
]


@dataclass(frozen=True)
class Preset:
    """A space, a recipe and the optimiser's settings."""

    name: str
    family: str
    fixed: dict[str, Any]
    parameters: Annotated[dict[str, Parameter], PlainValidator(_stored_parameters), PlainSerializer(parameter_facts)]
    tuning: Tuning = field(default_factory=Tuning)

    def searched(self, setting: str) -> list[str]:
        """The parameters that stand for it, by its own name or the thesis's."""
        return [name for name in self.parameters if setting in (name, ALIASES.get(name))]

    def fixing(self, **values: Any) -> "Preset":
        gone = {own for name in values for own in self.searched(name)}
        parameters = {name: parameter for name, parameter in self.parameters.items() if name not in gone}
        return replace(self, fixed=self.fixed | values, parameters=parameters)

    def searching(self, **parameters: Parameter) -> "Preset":
        fixed = {name: value for name, value in self.fixed.items() if name not in parameters}
        return replace(self, fixed=fixed, parameters=self.parameters | parameters)

    @property
    def epochs(self) -> float | None:
        """The most epochs that a trial gets, or None where the scheduler sets its length in seconds."""
        for name in ("epochs", "epoch_sp"):
            if parameter := self.parameters.get(name):
                return max(parameter.options) if isinstance(parameter, Choice) else parameter.high
            if name in self.fixed:
                return self.fixed[name]
        return None


@dataclass(frozen=True)
class SearchSpec:
    """It is stored before anything else happens, so that `resume` can do the same."""

    command: Command
    request: Annotated[Request, PlainValidator(_stored_request), PlainSerializer(request_facts)]
    preset: Preset
    objectives: list[str]
    limits: list[Limit] = field(default_factory=list)
    method: str = "sms-ego"
    trials: int | None = None
    budget: Seconds = math.inf
    epochs: float | None = None
    flip: bool = True
    seed: int = 0
    may_balance: bool = True  # the objectives are the preset's, and may change with the data
    device: str = "auto"
    workers: int | None = None
    checkpoint_seconds: float | None = None  # by default it follows a training's length
    backbones: list[str] | None = field(default_factory=list)  # names or folders; None for the built-in ones
    from_trial: bool = False  # the network to train comes from a run, not from a file
    pictures: bool = True  # in the report
    model_on_top: bool = False  # the run's folder is itself the model's folder
    from_run: str | None = None  # that it updates

    @property
    def has_baseline(self) -> bool:
        """Whether a good first design is known."""
        return self.command == "search" and self.preset.family == "auto"

    def check_reachable(self, run: Path) -> None:
        for option, source in {"data": self.request.source, "test": self.request.test}.items():
            if not isinstance(source, str):
                continue
            if not source:
                raise InputError(
                    f"{run} was searched on images in memory: give them again, or a file of them with --{option}"
                )
            if not (_exists(source) or source == "digits" or source.startswith("hf://")):
                raise InputError(f"there is no data of {run} at {source}: name its new place with --{option}")


@dataclass(frozen=True)
class Setup:
    """The spec's objectives and preset as they suit the data. They never change, so that all trials compare."""

    objectives: list[str]
    preset: Preset
    workers: list[dict[str, Any]] = field(default_factory=list)
    bfloat16: bool = False
    backbones: dict[str, Pretrained] = field(default_factory=dict)  # all that its trials may have used
    several_labels: bool = False

    @property
    def task(self) -> Task:
        return task_with(self.several_labels)


@dataclass(frozen=True)
class Plan:
    """For one round of trials. Adding to a finished run begins another."""

    first_trial: int = 0
    bounds: tuple[Seconds, int | None] | None = None  # the budget and the number of trials that it was made for
    opens: Seconds = math.inf  # the time left when exploring begins,
    closes: float = 0  # and when it ends
    shortest: float = 0  # exploring trial, in seconds
    longest: Seconds = 0
    done: bool = False  # only the delivery remains

    def is_exploring(self, trials: Sequence[Trial]) -> bool:
        return not self.done and all(trial.stage == "explore" for trial in trials[self.first_trial :])


def _exists(source: str | os.PathLike[str]) -> bool:
    return Path(split_config(os.fspath(source))[0]).expanduser().exists()
