"""The ways into the pipeline: a search, the tuning or training of one network, and the rest of a run."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from archfront.data.manifest import Manifest
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.optimize import Real
from archfront.progress import Observer
from archfront.runs import format_1
from archfront.runs.folders import claimed
from archfront.runs.run import Run
from archfront.runs.spec import Plan, Preset, SearchSpec
from archfront.searching import delivery
from archfront.searching.budget import Budget, parse_budget
from archfront.searching.origins import Origin
from archfront.searching.pipeline import carry_out
from archfront.searching.presets import PresetFile, load_preset
from archfront.searching.spec import Options, check_counts, spec_of
from archfront.searching.updating.options import update_spec
from archfront.workers.pool import Resources


def search(request: Request, options: Options, resources: Resources, out: Path | None, observer: Observer) -> Run:
    preset, file = load_preset(os.fspath(options.space))
    request = replace(request, validation_images=file.validation_images)
    return _begin(spec_of("search", request, preset, file, options), None, resources, out, observer)


def update(
    earlier: Path, request: Request, options: Options, resources: Resources, out: Path | None, observer: Observer
) -> Run:
    if out and out.resolve().is_relative_to(earlier.resolve()):
        raise InputError(f"an update leaves {earlier} as it is: choose an --out outside it")
    return _begin(update_spec(earlier, request, options), None, resources, out, observer)


def tune(origin: Origin, options: Options, resources: Resources, out: Path | None, observer: Observer) -> Run:
    """Search the training schedule of one network."""
    if origin.backbones:
        raise InputError("tune is for networks from scratch: pick such a --trial, or use `archfront train`")
    preset, file = load_preset(os.fspath(options.space), (origin.family, origin.config))
    if origin.config.get("initialization") == "muon":  # it leaves the filters' scale to Muon
        preset = preset.fixing(initialization="he")
    elif options.space == "skippy-schedule" and "lr" in origin.config:  # the thesis goes up to twice the network's own
        preset = preset.searching(lr=Real(min(1e-4, origin.config["lr"]), 2 * origin.config["lr"]))
    spec = replace(spec_of("tune", origin.request, preset, file, options), seed=origin.seed)
    return _begin(spec, origin.manifest, resources, out, observer)


def train(
    origin: Origin, options: Options, period: Budget, resources: Resources, out: Path | None, observer: Observer
) -> Run:
    """One network at its own size. From the first checkpoint on, `period` after the start, the folder holds a model."""
    preset = Preset(origin.name, origin.family, origin.config, {})
    spec = spec_of("train", origin.request, preset, PresetFile(), options)
    spec = replace(spec, seed=origin.seed, checkpoint_seconds=parse_budget(period), model_on_top=True)
    spec = replace(spec, from_trial=Path(origin.name).is_dir(), backbones=[*origin.backbones])
    return _begin(spec, origin.manifest, replace(resources, workers=1), out, observer)


def resume(
    run: Run, budget: Budget | None, trials: int | None, data: Any, test: Any, resources: Resources, observer: Observer
) -> None:
    """Finish a run, after adding `budget` and `trials` to it."""
    seconds = None if budget is None else parse_budget(budget)
    check_counts(trials=trials)
    run.database.check()
    if not (seconds or trials) and run.finished and delivery.is_whole(run):
        return
    with run.writing():
        if run.finished and (delivery.is_whole(run) or delivery.restore(run, observer)) and not (seconds or trials):
            return
        moved = {name: source for name, source in {"source": data, "test": test}.items() if source is not None}
        request = replace(run.spec.request, **moved)
        replace(run.spec, request=request).check_reachable(run.path)
        format_1.upgrade(run.path, run.database)
        delivery.keep_delivered(run)
        if (seconds or trials) and not (run.finished or _can_grow(run, seconds, trials)):
            observer.remark("First the search is finished as it was planned.")
            _go_on(run, None, None, request, resources, observer)
            resources = replace(resources, started=None)
        _go_on(run, seconds, trials, request, resources, observer)


def _begin(
    spec: SearchSpec, manifest: Manifest | None, resources: Resources, out: Path | None, observer: Observer
) -> Run:
    spec = replace(spec, device=resources.device, workers=resources.workers)
    with claimed(out, spec.request.source) as folder:
        run = Run.create(folder, spec=spec, manifest=manifest, plan=Plan())
        carry_out(run, spec, resources, observer, resumed=False, undo=run.database.path.unlink)
    return run


def _can_grow(run: Run, seconds: float | None, trials: int | None) -> bool:
    """An unfinished run takes more only of what bounds it already, so that adding never cuts it short."""
    plan = run.facts.plan or Plan()
    takes_time, takes_trials = run.spec.budget < math.inf, run.spec.trials and plan.is_exploring(run.trials)
    return bool(not plan.done and (takes_time or not seconds) and (takes_trials or not trials))


def _go_on(
    run: Run, seconds: float | None, trials: int | None, request: Request, resources: Resources, observer: Observer
) -> None:
    before = {name: getattr(run.facts, name) for name in ("spec", "plan", "finished", "seconds", "phases")}
    spec, plan = before["spec"], before["plan"]
    if run.finished and (seconds or trials):
        plan = Plan(first_trial=len(run.trials), longest=plan.longest)
        budget, count = before["seconds"] + (seconds or math.inf), trials and plan.first_trial + trials
    else:
        budget, count = spec.budget + (seconds or 0), spec.trials and spec.trials + (trials or 0)
    machine: dict[str, Any] = {"device": resources.device or spec.device, "workers": resources.workers or spec.workers}
    spec = replace(spec, request=request, budget=budget, trials=count, **machine)
    run.facts.update(spec=spec, plan=plan, finished=False)
    carry_out(run, spec, replace(resources, **machine), observer, resumed=True, undo=lambda: run.facts.update(**before))
