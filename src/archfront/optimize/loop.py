"""The whole loop, for a function that can simply be called."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from archfront.optimize.optimizer import Exhausted, Optimizer
from archfront.optimize.space import Config, Space

HOPELESS = 20  # trials with exceptions and no result, which point to a fault in the function

Result = Mapping[str, float] | Sequence[float] | float | None


def minimize(
    function: Callable[[Config], Result],
    space: Space,
    trials: int = 50,
    objectives: Sequence[str] | None = None,
    **options: Any,
) -> Optimizer:
    """Call `function` for `trials` configurations, or until none is left. `options` are those of `Optimizer`.

    The function returns a number, a tuple of them, or a dict. Without `objectives`, all that it returns is minimised.
    An exception, None or NaN fails that trial alone. If no trial gives a result, the first exception is raised here.
    """
    if trials < 1:
        raise ValueError(f"trials must be above zero, not {trials}")
    if objectives is None and options.keys() & {"known", "limits", "exact", "cost"}:
        raise ValueError("known, limits, exact and cost refer to values by name: give the objectives as well")
    optimizer = Optimizer(space, objectives or ["value"], trials=trials, **options)
    first_error: Exception | None = None
    answered = False
    for count in range(trials):
        if first_error and not answered and count >= HOPELESS:
            break
        try:
            trial = optimizer.ask()
        except Exhausted:
            if not optimizer.trials:
                raise
            break
        try:
            values = _named(result := function(dict(trial.config)), objectives)
            if not values or any(value is None or value != value for value in _wanted(values, objectives)):
                optimizer.fail(trial, f"the function returned {result}")
                continue
            if objectives is None:  # nothing so far has depended on their names, so the trials carry over
                named = Optimizer(space, list(values), trials=trials, **options)
                for failed in optimizer.trials[:-1]:
                    named.fail(named.add(failed.config), failed.reason)
                named.add(trial.config, values)
                optimizer, objectives = named, named.objectives
            else:
                optimizer.tell(trial, values)
            answered = True
        except Exception as error:
            first_error = first_error or error
            optimizer.fail(trial, f"{type(error).__name__}: {error}")
    if first_error and not answered:
        raise first_error
    return optimizer


def _named(result: Any, objectives: Sequence[str] | None) -> dict[str, Any]:
    if result is None or isinstance(result, Mapping):
        return dict(result or {})
    numbers = list(result) if np.ndim(result) else [result]
    names = objectives or (["value"] if len(numbers) == 1 else [f"value_{n}" for n in range(len(numbers))])
    if len(names) != len(numbers) and all(map(math.isfinite, numbers)):
        raise ValueError(f"the function returned {len(numbers)} values for the objectives {list(names)}")
    return dict(zip(names, numbers, strict=False))


def _wanted(values: Mapping[str, Any], objectives: Sequence[str] | None) -> list[Any]:
    return [value for name, value in values.items() if objectives is None or name in objectives]
