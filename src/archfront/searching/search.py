"""The ways into a search: a new one, the tuning of one network, and the rest of one that was begun."""

import math
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from archfront.data.dataset import Request
from archfront.errors import InputError, SearchError
from archfront.optimize import Real
from archfront.runs.folders import claimed
from archfront.runs.run import Run
from archfront.searching.crew import Resources
from archfront.searching.observer import Observer
from archfront.searching.orders import Options, Order, check_counts, check_reachable, goal_of
from archfront.searching.origins import Origin
from archfront.searching.presets import Preset, load_preset
from archfront.searching.sitting import carry_out, settings_of


def search(request: Request, options: Options, resources: Resources, out: Path | None, observer: Observer) -> Run:
    preset = load_preset(os.fspath(options.space))
    request = replace(request, validation_images=preset.file.validation_images)
    return _begin(_order(request, preset, options, request.seed, resources), resources, out, observer)


def tune(
    origin: Origin, options: Options, seed: int, resources: Resources, out: Path | None, observer: Observer
) -> Run:
    """Search the training schedule of one network."""
    preset = load_preset(os.fspath(options.space), (origin.family, origin.config))
    if origin.config.get("initialization") == "muon":  # it leaves the filters' scale to Muon
        preset = preset.fixing(initialization="he")
    elif options.space == "skippy-schedule" and "lr" in origin.config:  # the thesis goes up to twice the network's own
        preset = preset.searching(lr=Real(min(1e-4, origin.config["lr"]), 2 * origin.config["lr"]))
    order = _order(origin.request, preset, options, seed, resources)
    return _begin(replace(order, fingerprint=origin.fingerprint), resources, out, observer)


def resume(
    run: Run, budget: float | None, trials: int | None, data: Any, test: Any, resources: Resources, observer: Observer
) -> bool:
    """Finish a run, after adding `budget` seconds and `trials` to it. False if there was nothing to do."""
    check_counts(trials=trials)
    if not (budget or trials) and run.finished:
        run.check()
        return False
    with run.writing():
        run.check()
        before = {name: run.database.fact(name) for name in ("order", "extended", "finished", "seconds", "phases")}
        order = Order.from_json(before["order"])
        moved = {name: source for name, source in {"source": data, "test": test}.items() if source is not None}
        request = replace(order.request, **moved)
        check_reachable(request, run.path)
        resources = replace(
            resources, device=resources.device or order.device, workers=resources.workers or order.workers
        )
        order = replace(order, request=request, device=resources.device, workers=resources.workers)
        # More time alone goes to a final training that is under way. Anything else reopens the search.
        reopened = bool(trials or (budget and (before["finished"] or not run.checkpoint_folder.exists())))
        if budget or trials:
            order = _extended(run, order, budget, trials, reopened)
        if before["finished"]:
            shutil.rmtree(run.checkpoint_folder, ignore_errors=True)
        run.database.set_facts(order=order.to_json(), extended=reopened or before["extended"], finished=False)
        try:
            carry_out(run, order, resources, observer, resumed=True)
        except InputError:
            if run.database.fact("extended") or not reopened:  # the new plan was never made
                run.database.set_facts(**before)
            raise
    return True


def _order(request: Request, preset: Preset, options: Options, seed: int, resources: Resources) -> Order:
    goal, may_balance = goal_of(preset, options, seed), options.objectives is None
    return Order(
        request,
        preset,
        goal,
        options.budget,
        options.epochs,
        options.flip,
        may_balance,
        resources.device,
        resources.workers,
    )


def _begin(order: Order, resources: Resources, out: Path | None, observer: Observer) -> Run:
    with claimed(out, order.request.source) as folder:
        run = Run.create(folder, order=order.to_json(), settings=settings_of(order.goal, order.preset, order.budget))
        try:
            carry_out(run, order, resources, observer, resumed=False)
        except (InputError, SearchError):
            if run.database.fact("plan") is None:  # it never began, and the corrected command needs the folder
                run.database.path.unlink()
            raise
    return run


def _extended(run: Run, order: Order, budget: float | None, trials: int | None, reopened: bool) -> Order:
    """Whichever of the two is added to sets the end, and the other no longer stands in its way."""
    spent, started, finished = run.database.fact("seconds") or 0, len(run.trials), run.finished
    seconds = spent if finished or order.budget == math.inf else max(spent, order.budget)
    count = started if finished or not order.goal.trials else order.goal.trials
    cap = count + trials if trials else None if reopened else order.goal.trials
    return replace(order, budget=seconds + (budget or math.inf), goal=replace(order.goal, trials=cap))
