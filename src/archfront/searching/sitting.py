"""One sitting of a search, from wherever the run stands to its model and report.

Each step is safe to repeat, and what it leaves behind tells the next sitting to skip it.
"""

import math
import shutil
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from archfront.data.dataset import Dataset
from archfront.data.summary import summarised
from archfront.errors import InputError, SearchError
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.optimize import Choice
from archfront.runs.database import Trial
from archfront.runs.run import Run
from archfront.searching.clock import Clock
from archfront.searching.counted import CountedProposer
from archfront.searching.crew import Resources
from archfront.searching.delivery import ONNX_FILE, deliver
from archfront.searching.final import train_final
from archfront.searching.journal import Journal
from archfront.searching.observer import Observer
from archfront.searching.orders import Order, request_facts
from archfront.searching.presets import Preset
from archfront.searching.proposers import Goal, Past, Proposer
from archfront.searching.scaling import is_scarce
from archfront.searching.timed import TimedProposer
from archfront.searching.trials import TrialLoop
from archfront.searching.workshop import Workshop, opened
from archfront.training.recipe import FLIP_AXES
from archfront.workers.jobs import JobFailed

UNEQUAL = 5  # the largest class over the smallest, from which plain error would neglect the small ones


def carry_out(
    run: Run, order: Order, resources: Resources, observer: Observer, resumed: bool, undo: Callable[[], None]
) -> None:
    """The caller holds the run's lock. `undo` is called if the order is refused before any work is done."""
    fact = run.database.fact
    clock = Clock(order.budget, resources.started, fact("seconds") or 0)
    resources = replace(resources, run=f"{socket.gethostname()}:{run.path.resolve()}")
    observer.opened(run)
    run.database.interrupt_running()
    with ExitStack() as stack:
        try:
            journal = stack.enter_context(Journal(run, clock))
            opening = opened(order.request, resources, clock, observer, run.manifest, fact("steps"), not resumed)
            proposer = _planned(run, order, stack.enter_context(opening), resumed)
        except (InputError, SearchError):
            stack.close()
            undo()
            raise
        _work(run, proposer, journal)


def _work(run: Run, proposer: Proposer, journal: Journal) -> None:
    shop = proposer.workshop
    journal.enter("searching")
    shop.observer.phase("Searching")
    if not run.checkpoint_folder.exists():
        TrialLoop(run, proposer).go()
    run.database.set_facts(steps=shop.crew.steps)

    journal.enter("training")
    model, curve = _final_model(run, proposer, journal.seconds_of("searching"))

    journal.enter("testing")
    if model:
        try:
            facts = deliver(shop, model, run.path / "model", run.path / ONNX_FILE)
        except JobFailed as failure:
            raise SearchError(f"testing the model failed: {failure}") from None
        run.database.set_facts(**facts, final_curve=curve)
    from archfront.report.page import REPORT_FILE, write_report  # slow to import, so not before the run exists

    journal.write()
    write_report(run, run.path / REPORT_FILE)
    run.database.set_facts(finished=True)
    shutil.rmtree(run.checkpoint_folder, ignore_errors=True)


def settings_of(goal: Goal, preset: Preset, budget: float) -> dict[str, Any]:
    return vars(goal) | {
        "space": preset.name,
        "family": preset.family,
        "fixed": preset.fixed,
        "parameters": preset.to_json()["parameters"],
        "optimizer": preset.file.optimizer.model_dump(exclude={"method"}),
        "budget": budget if budget < math.inf else None,
        "workers": [],
        "bfloat16": False,
    }


def _planned(run: Run, order: Order, shop: Workshop, resumed: bool) -> Proposer:
    goal, dataset, fact = order.goal, shop.dataset, run.database.fact
    if order.may_balance and "error" in goal.objectives and dataset.imbalance >= UNEQUAL:
        goal = replace(goal, objectives=["balanced_error" if name == "error" else name for name in goal.objectives])
    earlier = run.trials
    shop.trials = len(earlier)
    preset, model = _adapted(order, goal, dataset), run.model
    model_seconds = model["seconds"] if model and model["retrained"] else 0
    past = Past(earlier, fact("plan"), bool(fact("extended")), model_seconds) if resumed else None
    proposer = (
        TimedProposer(shop, preset, goal, past)
        if preset.epochs is None
        else CountedProposer(shop, preset, goal, past, may_shorten=order.epochs is None)
    )
    machine = {
        "workers": [{"device": worker.label, "threads": worker.seat.threads} for worker in shop.crew.workers],
        "bfloat16": shop.crew.seat.bfloat16,
    }
    run.database.upgrade(
        order=replace(order, request=dataset.request, budget=shop.clock.budget).to_json(),
        manifest=dataset.manifest.to_json(),
        settings=settings_of(goal, proposer.preset, shop.clock.budget) | machine,
        data=summarised(dataset) | {"request": request_facts(dataset.request), "fingerprint": dataset.fingerprint},
        validation_targets=dataset.targets[shop.scored].tolist(),
        steps=shop.crew.steps,
        plan=proposer.plan,
        extended=False,
    )
    run.forget()
    return proposer


def _adapted(order: Order, goal: Goal, dataset: Dataset) -> Preset:
    preset, side = order.preset, max(dataset.format.shape[:2])
    if order.request.image_size:
        preset = preset.fixing(image_size=side)
    elif isinstance(sizes := preset.parameters.get("image_size"), Choice):
        preset = preset.searching(image_size=Choice(sorted({min(size, side) for size in sizes.options})))
    if order.epochs:
        preset = preset.fixing(epochs=order.epochs)
    if not order.flip:
        preset = preset.fixing(**dict.fromkeys(FLIP_AXES, False))
    if preset.family == "auto":
        # With few images there is time for all, and a focus on the hard ones would learn wrong labels by heart.
        suited = {"balance": "balanced_error" in goal.objectives, "focus": not is_scarce(len(dataset.splits["train"]))}
        given = preset.fixed | preset.parameters
        preset = preset.fixing(**{name: value for name, value in suited.items() if name not in given})
    if not preset.parameters:
        raise InputError(f"these options leave nothing to search in {preset.name}: add a parameter to it")
    return preset


def _best_trial(run: Run) -> Trial:
    trials = run.trials
    if ranked := run.ranked(trials):
        return ranked[0]
    if not (reasons := Counter(trial.reason for trial in trials if trial.state == "failed")):
        raise SearchError("no network could finish in the time left: give a larger --budget")
    reason, count = reasons.most_common(1)[0]
    raise SearchError(
        f"all {reasons.total()} trials failed, {count} with: {reason}. `archfront show {run.path}` lists them"
    )


def _final_model(run: Run, proposer: Proposer, searched: float) -> tuple[SavedModel | None, list[Any] | None]:
    """The model to deliver and its learning curve. None where the one that the run has is to stay."""
    best, remark = _best_trial(run), proposer.workshop.observer.remark
    if not run.allows(best):
        remark("No trial met the limits, so the final model comes from the one with the lowest error.")
    if isinstance(proposer, TimedProposer):
        stays = proposer.past and proposer.past.model_seconds
        instead = "the earlier model stays" if stays else f"the model is trial {best.number} as it stands"
        try:
            if final := train_final(run, proposer, best, searched):
                return final
            remark(f"Too little time is left to train a better one, so {instead}.")
        except JobFailed as failure:
            if (run.checkpoint_folder / DESCRIPTION).exists() and not failure.diverged:
                raise SearchError(f"the final training failed ({failure}). Its checkpoint is kept") from None
            remark(f"The final training failed ({failure}), so {instead}.")
        if stays:
            return None, None
    model = SavedModel.load(run.trial_folder(best.number))
    about = {"retrained": False, "epochs": best.epochs, "seconds": best.values["time"]}
    return replace(model, about=model.about | about), None
