"""What a search was asked to do. It is stored before anything else happens, so that `resume` can do it too."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from archfront.data.listing import Hints
from archfront.data.readers.layout import split_config
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.optimize.optimizer import MAX_OBJECTIVES, METHODS
from archfront.runs.measures import ERRORS, Limit, measure_named, parse_limit
from archfront.searching.presets import Preset
from archfront.searching.proposers import Goal


@dataclass(frozen=True)
class Options:
    """What to search for, as the user gave it."""

    space: str | os.PathLike[str] = "auto"
    objectives: str | Sequence[str] | None = None
    limits: Sequence[str] = ()
    optimizer: str | None = None
    trials: int | None = None
    epochs: float | None = None
    flip: bool = True
    budget: float = math.inf  # seconds


@dataclass(frozen=True)
class Order:
    request: Request
    preset: Preset
    goal: Goal
    budget: float
    epochs: float | None
    flip: bool
    may_balance: bool  # the objectives are the preset's, and may change with the data
    device: str
    workers: int | None

    def to_json(self) -> dict[str, Any]:
        parts = {"request": request_facts(self.request), "preset": self.preset.to_json(), "goal": vars(self.goal)}
        return vars(self) | parts | {"budget": self.budget if self.budget < math.inf else None}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Order":
        goal = Goal(**stored["goal"] | {"limits": [Limit(*limit) for limit in stored["goal"]["limits"]]})
        request, preset = stored_request(stored["request"]), Preset.from_json(stored["preset"])
        own = {part.name: stored[part.name] for part in fields(cls)}
        return replace(cls(**own), request=request, preset=preset, goal=goal, budget=stored["budget"] or math.inf)


def check_counts(**counts: float | None) -> None:
    for name, count in counts.items():
        if count is not None and not 0 < count < math.inf:
            raise InputError(f"--{name} must be above zero, not {count}")


def goal_of(preset: Preset, options: Options, seed: int) -> Goal:
    check_counts(trials=options.trials, epochs=options.epochs)
    method = (options.optimizer or preset.file.optimizer.method).casefold()
    if method not in METHODS:
        raise InputError(f"unknown optimizer {options.optimizer!r}: choose from {', '.join(METHODS)}")
    if options.objectives is None:
        objectives = preset.file.objectives
        if method == "ego":
            objectives = [next((name for name in objectives if name in ERRORS), objectives[0])]
    else:
        names = options.objectives.split(",") if isinstance(options.objectives, str) else options.objectives
        objectives = [measure_named(name, "objective") for name in names or [""]]
    objectives = list(dict.fromkeys(objectives))
    if method == "ego" and len(objectives) > 1:
        raise InputError("the optimizer ego takes one objective: name one, or use sms-ego")
    if len(objectives) > MAX_OBJECTIVES:
        raise InputError(f"give at most {MAX_OBJECTIVES} objectives, and bound other measures with --limit")
    limits = [parse_limit(text) for text in ([options.limits] if isinstance(options.limits, str) else options.limits)]
    return Goal(objectives, limits, method, options.trials or preset.file.trials, seed)


def request_facts(request: Request) -> dict[str, Any]:
    """A request as JSON. Data that came from memory cannot be asked for again, and stands as ""."""

    def place(source: Any) -> str | None:
        if not isinstance(source, str | os.PathLike):
            return None if source is None else ""
        return str(Path(source).expanduser().absolute() if _exists(source) else source)

    return vars(request) | {
        "source": place(request.source),
        "test": place(request.test),
        "hints": asdict(request.hints),
    }


def stored_request(facts: dict[str, Any]) -> Request:
    return replace(Request(**facts), hints=Hints(**facts["hints"]))


def check_reachable(request: Request, run: Path) -> None:
    """For a request that a run has stored."""
    for option, source in {"data": request.source, "test": request.test}.items():
        if not isinstance(source, str):
            continue
        if not source:
            raise InputError(
                f"{run} was searched on images in memory: give them again, or a file of them with --{option}"
            )
        if not (_exists(source) or source == "digits" or source.startswith("hf://")):
            raise InputError(f"there is no data of {run} at {source}: name its new place with --{option}")


def _exists(source: str | os.PathLike[str]) -> bool:
    return Path(split_config(os.fspath(source))[0]).expanduser().exists()
