"""The optimiser's next configuration. It is told all trials anew each time, so that it holds no state."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from archfront.optimize import Config, Exhausted, Optimizer, Real, Space
from archfront.runs.measures import ERRORS
from archfront.runs.trial import Trial
from archfront.searching.candidates.baseline import baseline_config
from archfront.searching.candidates.candidate import Slot
from archfront.searching.context import Context

COUNTED = frozenset(["parameters", "macs", "size"])  # the graph gives them


def proposed(context: Context, trials: Sequence[Trial], excess: Callable[[Config], float], slot: Slot) -> Config | None:
    spec, objectives, tuning, space = context.spec, context.setup.objectives, context.setup.preset.tuning, context.space
    if slot.window:
        lengths = [*slot.window, *(trial.config["seconds"] for trial in trials)]
        space = Space(space.parameters | {"seconds": Real(min(lengths), max(lengths), log=True)})

    def floor(measure: str) -> float:
        """An error may be zero, which has no logarithm, so one mistake is added."""
        return (tuning.log_objectives and measure in ERRORS) / context.costs.staged.scored

    def counted(measure: str, config: Config) -> float:
        graph = context.design(config).graph
        return context.constraints.size(graph) if measure == "size" else getattr(graph, measure)

    limits = {name: context.constraints.most(name) + floor(name) for name in ERRORS}  # `excess` sees to the others
    known = baseline_config(context.designer.side, context.designer.images) if spec.has_baseline else {}
    aims: dict[str, Any] = {
        "limits": {name: most for name, most in limits.items() if most < math.inf},
        "exact": {name: partial(counted, name) for name in objectives if name in COUNTED},
        "cost": None if tuning.surrogate == "forest" else "time",  # the thesis does not weigh a trial's cost
        # Of a parameter that a space file adds, nothing is known.
        "near": {name: value for name, value in context.baseline.items() if name in known},
    }
    optimizer = Optimizer(space, objectives, spec.seed, None, spec.method, tuning, **aims)
    for trial in trials:
        values = {name: value + floor(name) for name, value in trial.values.items()}
        config = {name: trial.config[name] for name in space.parameters if name in trial.config}
        added = optimizer.add(config, values if trial.state == "complete" else None)
        if trial.state == "failed":
            optimizer.fail(added, trial.reason)
    try:
        return optimizer.ask(excess, slot.progress, {"seconds": slot.window} if slot.window else None).config
    except Exhausted:
        return None
