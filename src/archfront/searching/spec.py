"""From what the user gave to a `SearchSpec`, and from that and the data to a `Setup`."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from archfront.data.dataset import Dataset
from archfront.data.request import DEFAULT_ROOM, Request
from archfront.errors import InputError
from archfront.optimize import Choice
from archfront.optimize.optimizer import MAX_OBJECTIVES, METHODS
from archfront.runs.measures import ERRORS, measure_named, parse_limit
from archfront.runs.spec import Command, Preset, SearchSpec, Setup
from archfront.searching.budget import DEFAULT_BUDGET, Budget, budget_seconds
from archfront.searching.candidates.baseline import is_scarce
from archfront.searching.presets import PresetFile
from archfront.training.recipe import FLIP_AXES

UNEQUAL = 5  # the largest class over the smallest, from which plain error would neglect the small ones


@dataclass(frozen=True)
class Options:
    """As the user gave them. What is None follows the preset."""

    space: str | os.PathLike[str] = "auto"
    objectives: str | Sequence[str] | None = None
    limits: Sequence[str] = ()
    optimizer: str | None = None
    trials: int | None = None
    epochs: float | None = None
    flip: bool = True
    budget: Budget | None = None
    backbones: Sequence[str | os.PathLike[str]] = ()
    pretrained: bool = True
    pictures: bool = True


def spec_of(command: Command, request: Request, preset: Preset, file: PresetFile, options: Options) -> SearchSpec:
    budget = budget_seconds(
        options.budget, counted=(options.epochs if command == "train" else options.trials) is not None
    )
    check_counts(trials=options.trials, epochs=options.epochs)
    method = (options.optimizer or file.method).casefold()
    if method not in METHODS:
        raise InputError(f"unknown optimizer {options.optimizer!r}: choose from {', '.join(METHODS)}")
    limits = [parse_limit(text) for text in ([options.limits] if isinstance(options.limits, str) else options.limits)]
    return SearchSpec(
        command,
        replace(request, room=_room_for(budget)),
        preset,
        _objectives(options.objectives, file.objectives, method),
        limits,
        method,
        options.trials or file.trials,
        budget,
        options.epochs,
        options.flip,
        request.seed,
        may_balance=options.objectives is None,
        backbones=_backbones(options) if command == "search" else [],
        pictures=options.pictures,
    )


def check_counts(**counts: float | None) -> None:
    for name, count in counts.items():
        if count is not None and not 0 < count < math.inf:
            raise InputError(f"--{name} must be above zero, not {count}")


def setup_for(spec: SearchSpec, dataset: Dataset) -> Setup:
    objectives, preset, side = spec.objectives, spec.preset, max(dataset.format.shape[:2])
    if spec.may_balance and (dataset.task.several or dataset.imbalance >= UNEQUAL):
        objectives = ["balanced_error" if name == "error" else name for name in objectives]
    if spec.request.image_size and spec.command == "search":  # the others have it in their network's settings
        preset = preset.fixing(image_size=side)
    elif isinstance(sizes := preset.parameters.get("image_size"), Choice):
        preset = preset.searching(image_size=Choice(sorted({min(size, side) for size in sizes.options})))
    if spec.epochs:
        preset = preset.fixing(epochs=spec.epochs)
    if not spec.flip:
        preset = preset.fixing(**dict.fromkeys(FLIP_AXES, False))
    if preset.family == "auto":
        # With few images there is time for all, and a focus on the hard ones would learn wrong labels by heart.
        # With many, it gains about 0.7 points.
        suited = {"balance": "balanced_error" in objectives, "focus": not is_scarce(len(dataset.splits["train"]))}
        given = preset.fixed | preset.parameters
        preset = preset.fixing(**{name: value for name, value in suited.items() if name not in given})
    if not preset.parameters and spec.command != "train" and not spec.from_run:
        raise InputError(f"these options leave nothing to search in {preset.name}: add a parameter to it")
    return Setup(objectives, preset, several_labels=dataset.task.several)


def _objectives(given: str | Sequence[str] | None, usual: list[str], method: str) -> list[str]:
    if given is not None:
        names = given.split(",") if isinstance(given, str) else given
        usual = [measure_named(name, "objective") for name in names or [""]]
    elif method == "ego":
        usual = [next((name for name in usual if name in ERRORS), usual[0])]
    objectives = list(dict.fromkeys(usual))
    if method == "ego" and len(objectives) > 1:
        raise InputError("the optimizer ego takes one objective: name one, or use sms-ego")
    if len(objectives) > MAX_OBJECTIVES:
        raise InputError(f"give at most {MAX_OBJECTIVES} objectives, and bound other measures with --limit")
    return objectives


def _backbones(options: Options) -> list[str] | None:
    given = [options.backbones] if isinstance(options.backbones, str | os.PathLike) else options.backbones
    is_open = options.pretrained and not options.epochs and os.fspath(options.space).casefold() == "auto"
    if given and not is_open:
        raise InputError("--backbone is for the default search: leave it out, or --no-pretrained, --epochs and --space")
    names = [str(path.absolute() if (path := Path(name).expanduser()).is_dir() else name) for name in given]
    if len({Path(name).name for name in names}) < len(set(names)):
        raise InputError("two of the backbones have the same name: rename a folder")
    return list(dict.fromkeys(names)) or (None if is_open else [])


def _room_for(budget: float) -> int:
    """Bytes for the decoded images: more time can make use of more pixels."""
    scale = 1 if budget == math.inf else min(max(budget / DEFAULT_BUDGET, 0.25), 16)
    return int(min(DEFAULT_ROOM * scale, psutil.virtual_memory().total / 8))
