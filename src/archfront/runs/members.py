"""Which member of a run's front a command is to use. None of this trains."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from archfront.errors import InputError
from archfront.runs import commands
from archfront.runs.measures import Limit
from archfront.runs.run import Run
from archfront.runs.tables import FORMATS
from archfront.runs.trial import Trial


def member_folder(run: Run, number: int) -> Path:
    trials, front = run.trials, [trial.number for trial in run.front]
    if number == (run.model or {}).get("trial") and "role" in (run.model or {}):
        return run.model_folder
    if number in front and run.has_weights(trials[number]):
        return run.trial_folder(number)
    if number in front:
        raise InputError(f"{run.trial_folder(number)} is gone: restore it from a copy")
    ways = f"Choose from {', '.join(map(str, front))}" if front else "It is empty"
    if number in range(len(trials)):
        ways += f", or train that design fully with `{commands.on_run('train', run, '--trial', str(number))}`"
        ways += f". {run.trial_folder(number)} has it as it is, untested" * run.has_weights(trials[number])
    raise InputError(f"trial {number} is not on the front of {run.path}. {ways}")


def best_within(run: Run, members: Sequence[Trial], limits: Sequence[Limit]) -> Trial:
    """By the rule that chose the run's model, under a limit on size: 8 bits are then as good as floats."""
    ranking = replace(run.ranking(members), limits=limits)
    if allowed := [*filter(ranking.allows, members)]:
        own = (trial for trial in allowed if trial.number == (run.model or {}).get("trial"))
        return next(own, None) or replace(ranking, trials=allowed, limits=[Limit("size", math.inf)]).ranked[0]
    least = (f"{name} {FORMATS[name](min(trial.values[name] for trial in members))}" for name, _ in limits)
    raise InputError(
        f"no member of the front meets {' and '.join(map(str, limits))}: the least is {' and '.join(least)}. "
        f"To make one: {commands.repeating(run, limits)}"
    )
