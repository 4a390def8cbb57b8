"""Schedulers and candidates on a machine of known speed, where nothing trains."""

import math
from dataclasses import replace
from types import SimpleNamespace

from archfront.data.request import Request
from archfront.networks.layers import Shape
from archfront.optimize import Choice
from archfront.runs.spec import SearchSpec, Setup
from archfront.searching.context import Context
from archfront.searching.costs.constraints import Constraints
from archfront.searching.costs.model import CostModel
from archfront.searching.costs.step_time import StepTimeModel
from archfront.searching.presets import load_preset
from archfront.workers.jobs import Staged

AUTO = load_preset("auto")[0]


def context_of(side=32, images=50_000, limits=(), memory=(2**33, 2**33), fixed=None, alone=None, **asked):
    """`alone` answers the jobs that time the whole machine."""
    preset = AUTO.searching(image_size=Choice([size for size in (32, 64, 128, 256) if size <= side]))
    preset = preset.fixing(**fixed or {})
    spec = SearchSpec("search", Request("digits"), preset, ["error", "time"], list(limits), **asked)
    seat = SimpleNamespace(bfloat16=False)
    pool = SimpleNamespace(scale=1, seat=seat, strongest=seat, lone_speed=lambda seat: 2, alone=alone)
    held = min(images // 4, 2000)
    costs = CostModel(StepTimeModel(per_call=1e-4, per_mac=3e-11), pool, Staged(images, held), held, 0)
    setup, constraints = Setup(spec.objectives, preset), Constraints(limits, *memory, None)
    return Context(spec, setup, Shape(side, side, 3), 10, held / (images + held), 2, costs, constraints)


def completed(trial, error, seconds=None, epochs=5, **fields):
    """Its loss is three times its error, and its folds all agree."""
    values = {"error": error, "cross_entropy": 3 * error, "time": seconds or trial.config["seconds"]}
    values |= {"parameters": 1, "macs": 1}
    folds = {"fold_errors": [error] * 8, "fold_losses": [3 * error] * 8}
    return replace(trial, state="complete", values=values, epochs=epochs, **folds | fields)


def played(scheduler, error_of, budget=math.inf, trials=()):
    """The trials of a whole round on two workers, with the time left before each."""
    trials, left, times = list(trials), budget, []
    scheduler = replace(scheduler, plan=scheduler.planned(trials, left))
    while trial := scheduler.next(trials, left):
        alone = trial.stage != "explore"
        seconds = min(trial.config.get("seconds", math.inf), scheduler.allowance(trial, trials, left))
        epochs = seconds / scheduler.context.costs.epoch_seconds(scheduler.design(trial), alone)
        trials.append(completed(trial, error_of(trial), seconds, epochs))
        times.append(left)
        left -= seconds if alone else seconds / 2
    return scheduler, trials, [*times, left]
