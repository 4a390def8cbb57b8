"""A study's trials are told to a new optimiser for each proposal, so the sampler holds no state but its seed."""

import math
import secrets
import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from archfront.optimize.optimizer import MAX_OBJECTIVES, Exhausted, Optimizer
from archfront.optimize.optuna import distributions
from archfront.optimize.optuna.conditions import conditional_space
from archfront.optimize.space import Config
from archfront.optimize.tuning import Tuning

RECENT = 10  # trials whose ranges a parameter spans: one that is narrowed for good is soon searched as such
MAX_FORESEEN = 8  # trials back: one further back that still has no parameters was abandoned


class Sampler(BaseSampler):
    """For one to four objectives. The same seed and the same trials give the same proposal, in any process."""

    # A proposal limits the threads of the whole process, and two at once would restore each other's limits.
    _proposing = threading.Lock()

    def __init__(self, seed: int | None = None, tuning: Tuning | None = None) -> None:
        self._seed, self._tuning = secrets.randbits(32) if seed is None else seed, tuning

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """All parameters of the complete trials, conditional ones included."""
        if (count := len(study.directions)) > MAX_OBJECTIVES:
            raise ValueError(f"the sampler takes up to {MAX_OBJECTIVES} objectives, not {count}: make some constraints")
        seen = defaultdict(list)
        for complete in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            for name, distribution in complete.distributions.items():
                seen[name].append(distribution)
        spans = {name: distributions.spanning(each[-RECENT:]) for name, each in seen.items()}
        return {name: span for name, span in spans.items() if distributions.is_searchable(span)}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._proposing:
            try:
                config = self._optimizer(study, trial, search_space).ask().config
            except Exhausted:  # a study goes on for as many trials as it was asked to, so some repeat
                return {name: self.sample_independent(study, trial, name, each) for name, each in search_space.items()}
        return {name: distributions.decoded(search_space[name], value) for name, value in config.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """At random, for a parameter that no complete trial has had."""
        seed = zlib.crc32(ascii((self._seed, trial.number, param_name)).encode())
        return RandomSampler(seed).sample_independent(study, trial, param_name, param_distribution)

    def _optimizer(self, study: Study, own: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Optimizer:
        trials = [t for t in study.get_trials(deepcopy=False) if t.number != own.number]
        configs = {trial.number: _config(trial, search_space) for trial in trials}
        complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        parameters = {name: distributions.parameter_of(each) for name, each in search_space.items()}
        space = conditional_space(parameters, [configs[trial.number] for trial in complete])
        objectives = [f"objective {index}" for index in range(len(study.directions))]
        limits = dict.fromkeys(sorted(f"constraint {name}" for trial in complete for name in trial.constraints), 0.0)
        optimizer = Optimizer(space, objectives, self._seed, tuning=self._tuning, limits=limits)

        usual = [name for name in search_space if all(name in configs[trial.number] for trial in complete)]
        undecided = 0
        for trial in trials:
            config, is_running = configs[trial.number], trial.state == TrialState.RUNNING
            if is_running and not (config and all(name in config for name in usual)):
                undecided += own.number - MAX_FORESEEN <= trial.number < own.number
            elif config and all(parameters[name].holds(value) for name, value in config.items()):
                # What a trial never got to suggest stands at the middle of its range.
                added = optimizer.add(space.decode(space.placed(config)))
                if values := _values(trial, study.directions, objectives):
                    optimizer.tell(added, limits | values)
                elif not is_running:
                    optimizer.fail(added)
        # Those that are only now getting their parameters see the same trials, so what they will get can be worked out.
        for _ in range(undecided):
            optimizer.ask()
        return optimizer


def _config(trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Config:
    shared = trial.params.keys() & search_space.keys()
    return {name: distributions.encoded(search_space[name], trial.params[name]) for name in shared}


def _values(trial: FrozenTrial, directions: Sequence[StudyDirection], objectives: Sequence[str]) -> dict[str, float]:
    """All to be minimised. A pruned trial has none, since its last report does not compare with a result."""
    if trial.state != TrialState.COMPLETE:
        return {}
    signs = [-1 if direction == StudyDirection.MAXIMIZE else 1 for direction in directions]
    values = {name: sign * value for name, sign, value in zip(objectives, signs, trial.values, strict=True)}
    values |= {f"constraint {name}": value for name, value in trial.constraints.items()}
    return values if all(map(math.isfinite, values.values())) else {}
