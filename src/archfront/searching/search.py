"""The main job, from the data to the run folder."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from archfront.data.dataset import Dataset, Request
from archfront.data.summary import summarised
from archfront.errors import InputError, SearchError
from archfront.model.saved import SavedModel
from archfront.optimize import Choice, Real
from archfront.optimize.optimizer import METHODS
from archfront.runs.database import Trial
from archfront.runs.folders import claimed
from archfront.runs.measures import ERRORS, measure_named, parse_limit
from archfront.runs.run import Run
from archfront.searching.counted import CountedProposer
from archfront.searching.delivery import ONNX_FILE, deliver
from archfront.searching.final import train_final
from archfront.searching.observer import Observer
from archfront.searching.origins import Origin, request_facts
from archfront.searching.presets import Preset, load_preset
from archfront.searching.proposers import Goal, Proposer
from archfront.searching.timed import TimedProposer
from archfront.searching.trials import TrialLoop
from archfront.searching.workers import JobFailed
from archfront.searching.workshop import Resources, opened
from archfront.training.recipe import FLIP_AXES

UNEQUAL = 5  # the largest class over the smallest, from which plain error would neglect the small ones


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


def search(request: Request, options: Options, resources: Resources, out: Path | None, observer: Observer) -> Run:
    preset = load_preset(os.fspath(options.space))
    request = replace(request, validation_images=preset.file.validation_images)
    return _search(request, preset, options, request.seed, resources, out, observer)


def tune(
    origin: Origin, options: Options, seed: int, resources: Resources, out: Path | None, observer: Observer
) -> Run:
    """Search the training schedule of one network."""
    preset = load_preset(os.fspath(options.space), (origin.family, origin.config))
    if origin.config.get("initialization") == "muon":  # it leaves the filters' scale to Muon
        preset = preset.fixing(initialization="he")
    elif options.space == "skippy-schedule" and "lr" in origin.config:  # the thesis goes up to twice the network's own
        preset = preset.searching(lr=Real(min(1e-4, origin.config["lr"]), 2 * origin.config["lr"]))
    return _search(origin.request, preset, options, seed, resources, out, observer, origin.fingerprint)


def check_counts(**counts: float | None) -> None:
    for name, count in counts.items():
        if count is not None and not 0 < count < math.inf:
            raise InputError(f"--{name} must be above zero, not {count}")


def _search(
    request: Request,
    preset: Preset,
    options: Options,
    seed: int,
    resources: Resources,
    out: Path | None,
    observer: Observer,
    fingerprint: str | None = None,
) -> Run:
    goal = _goal(preset, options, seed)
    with claimed(out, request.source) as folder, opened(request, resources, observer, fingerprint) as shop:
        if options.objectives is None and "error" in goal.objectives and shop.dataset.imbalance >= UNEQUAL:
            goal = replace(goal, objectives=["balanced_error" if name == "error" else name for name in goal.objectives])
        preset = _adapted(preset, options, goal, request, shop.dataset)
        proposer = (
            TimedProposer(shop, preset, goal)
            if preset.epochs is None
            else CountedProposer(shop, preset, goal, may_shorten=options.epochs is None)
        )
        data = summarised(shop.dataset) | {"request": request_facts(request), "fingerprint": shop.dataset.fingerprint}
        validation_targets = shop.dataset.targets[shop.scored].tolist()
        run = Run.create(folder, settings=_settings(proposer), data=data, validation_targets=validation_targets)
        observer.opened(run)

        observer.phase("Searching")
        loop = TrialLoop(run, proposer)
        loop.go()
        model = _final_model(run, proposer, loop.finished)
        deliver(shop, model, folder / "model", folder / ONNX_FILE, run.database.set_facts)
        run.database.set_facts(seconds=shop.elapsed)
    return run


def _goal(preset: Preset, options: Options, seed: int) -> Goal:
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
    if method == "ego" and len(objectives) > 1:
        raise InputError("the optimizer ego takes one objective: name one, or use sms-ego")
    limits = [parse_limit(text) for text in ([options.limits] if isinstance(options.limits, str) else options.limits)]
    return Goal(list(dict.fromkeys(objectives)), limits, method, options.trials or preset.file.trials, seed)


def _adapted(preset: Preset, options: Options, goal: Goal, request: Request, dataset: Dataset) -> Preset:
    side = max(dataset.format.shape[:2])
    if request.image_size:
        preset = preset.fixing(image_size=side)
    elif isinstance(sizes := preset.parameters.get("image_size"), Choice):
        preset = preset.searching(image_size=Choice(sorted({min(size, side) for size in sizes.options})))
    if options.epochs:
        preset = preset.fixing(epochs=options.epochs)
    if not options.flip:
        preset = preset.fixing(**dict.fromkeys(FLIP_AXES, False))
    if preset.family == "auto" and "balance" not in preset.fixed | preset.parameters:
        preset = preset.fixing(balance="balanced_error" in goal.objectives)
    if not preset.parameters:
        raise InputError(f"these options leave nothing to search in {preset.name}: add a parameter to it")
    return preset


def _settings(proposer: Proposer) -> dict[str, Any]:
    shop, preset = proposer.workshop, proposer.preset
    return vars(proposer.goal) | {
        "space": preset.name,
        "family": preset.family,
        "fixed": preset.fixed,
        "parameters": {name: {"kind": type(p).__name__, **vars(p)} for name, p in preset.parameters.items()},
        "optimizer": preset.file.optimizer.model_dump(exclude={"method"}),
        "budget": shop.budget if shop.budget < math.inf else None,
        "workers": [{"device": worker.device, "threads": worker.threads} for worker in shop.workers],
        "bfloat16": shop.hardware.bfloat16,
    }


def _final_model(run: Run, proposer: Proposer, trials: list[Trial]) -> SavedModel:
    if not trials:
        raise SearchError("no network could finish in the time left: give a larger --budget")
    if not (ranked := run.ranked(trials)):
        reason, count = Counter(trial.reason for trial in trials).most_common(1)[0]
        raise SearchError(
            f"all {len(trials)} trials failed, {count} with: {reason}. `archfront show {run.path}` lists them"
        )
    best, observer = ranked[0], proposer.workshop.observer
    if not run.allows(best):
        observer.remark("No trial met the limits, so the final model comes from the one with the lowest error.")
    model = SavedModel.load(run.trial_folder(best.number))
    facts = {"retrained": False, "epochs": best.epochs, "seconds": best.values["time"]}
    if isinstance(proposer, TimedProposer):
        try:
            final = train_final(proposer, best, model)
        except JobFailed as failure:
            observer.remark(f"The final training failed ({failure}), so the model is trial {best.number} as it stands.")
            final = None
        if final:
            model, outcome = final
            run.database.set_facts(final_curve=outcome.curve)
            facts = {"retrained": True, "epochs": outcome.epochs, "seconds": outcome.seconds}
    return replace(model, about=model.about | facts)
