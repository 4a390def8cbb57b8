"""What a candidate is worth, under surrogates fitted to the trials so far."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import moocore
import numpy as np

from archfront.optimize.forest import Forest
from archfront.optimize.fronts import front_rows
from archfront.optimize.gaussian import GaussianProcess
from archfront.optimize.improvement import ExpectedGain
from archfront.optimize.parameters import Floats
from archfront.optimize.posterior import Posterior
from archfront.optimize.prior import LocationPrior
from archfront.optimize.smetric import optimism, s_metric
from archfront.optimize.space import Config, Space
from archfront.optimize.tuning import Tuning

Predictor = Callable[[Floats], Posterior]
Gain = Callable[[list[Posterior]], Floats]

FAR_ABOVE = 1e3
MAX_KNOWN = 320  # trials that a Gaussian process is given
CAUTION = 1.28  # deviations added to a predicted cost, so that it holds nine times in ten
WARINESS = 6  # the power of the chance of a valid result: at 2, the lure of the unknown still wastes many trials
REFERENCE_QUANTILE = 0.9  # of the trials: the very worst would leave only the ends of the front worth anything
MARGIN = 0.1  # of the reference point beyond the front, so that extending an end of the front earns
# From three objectives on, a front has so much edge that hopes of passing it would draw nearly every trial. So the
# surrogates' spreads count only in part, and a value only so far below the lowest, less where many trials share that.
MANY_OBJECTIVES, DOUBT, REACH = 3, 0.4, 0.05
# Pending trials that all follow one surrogate's mistakes are all lost. So this share of the proposals beside them takes
# each prediction as a deviation worse. If all did, a rippled landscape would hold them at its first dips.
CAUTIOUS_SHARE = 1 / 3


@dataclass(frozen=True)
class Aims:
    objectives: tuple[str, ...]
    limits: Mapping[str, float]
    exact: Mapping[str, Callable[[Config], float]]
    cost: str | None
    prior: LocationPrior | None = None

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys([*self.objectives, *self.limits, *filter(None, [self.cost])]))


class History(NamedTuple):
    measured: Floats
    values: dict[str, Floats]
    failed: Floats
    pending: Floats


class Infill:
    """Scores points; higher is better. Inside, each measure is scaled so that the trials run from 0 to 1."""

    def __init__(
        self, space: Space, aims: Aims, history: History, progress: float, tuning: Tuning, rng: np.random.Generator
    ) -> None:
        self._space, self._aims, self._history, self._tuning, self._rng = space, aims, history, tuning, rng
        self._progress = min(max(progress, 0), 1)
        self._logged = {aims.cost} - set(aims.objectives) | set(aims.objectives if tuning.log_objectives else ())
        levels = {name: np.log(values) if name in self._logged else values for name, values in history.values.items()}
        self._ranges = {name: (values.min(), np.ptp(values) or 1) for name, values in levels.items()}
        self._values = np.column_stack([self._scaled(name, history.values[name]) for name in aims.objectives])
        self._within = np.ones(len(self._values), bool)
        for name, most in aims.limits.items():
            self._within &= history.values[name] <= most
        self._predictors: dict[str, Predictor] = {}
        # Beyond two surrogates each gets less work, so that a proposal takes no longer. Exact values are dear too.
        self.effort = 0.5 if aims.exact else min(max(2 / len(aims.measures), 0.5), 1)

    def __call__(self, points: Floats, time_left: float = math.inf) -> Floats:
        aims = self._aims
        posteriors = {name: self._predictor(name)(points) for name in aims.measures}
        gain, chance = self._gain([posteriors[name] for name in aims.objectives]), self._chance_of_result(points)
        for name, most in aims.limits.items():
            chance = chance * posteriors[name].chance_below(self._scaled(name, most))
        if aims.prior:
            gain = np.where(gain > 0, gain * aims.prior.weight(points, len(self._values)), gain)
        if aims.cost:
            # Cheap trials first: at the end no time is saved for later, and only the gain counts.
            cost = self._unscaled(aims.cost, posteriors[aims.cost].value())
            weight = (cost / self._history.values[aims.cost].min()).clip(1) ** (self._progress - 1)
            gain = np.where(gain > 0, gain * weight, gain)
            overrun = self._unscaled(aims.cost, posteriors[aims.cost].value(CAUTION)) / time_left
            gain = np.where(overrun > 1, -1e6 * overrun, gain)
        return np.where(gain > 0, gain * chance**WARINESS, gain - (1 - chance))

    def cautious_cost(self, point: Floats) -> float:
        assert self._aims.cost
        return self._unscaled(self._aims.cost, self._predictor(self._aims.cost)(point[None]).value(CAUTION)).item()

    @cached_property
    def leaders(self) -> Floats:
        """The trials on the front or, while none is within the limits, all."""
        points = self._history.measured
        return points[self._within][front_rows(self._values[self._within])] if self._within.any() else points

    @cached_property
    def _gain(self) -> Gain:
        as_published = self._tuning.surrogate == "forest" and len(self._aims.objectives) > 1
        return self._hoped_gain() if as_published else self._expected_gain()

    def _hoped_gain(self) -> Gain:
        hope, measured = -optimism(self._progress), self._values[self._within] if self._within.any() else self._values
        # A pending trial counts as having met the hope placed in it, so its neighbours have nothing left to add.
        trials = np.vstack([measured, self._believed(self._history.pending, hope)])
        epsilon = 0.1 - 0.08 * self._progress if self._tuning.epsilon_dominance else 0
        return lambda posteriors: s_metric(np.column_stack([each.value(hope) for each in posteriors]), trials, epsilon)

    def _believed(self, points: Floats, deviations: float = 0) -> Floats:
        return np.column_stack([self._predictor(name)(points).value(deviations) for name in self._aims.objectives])

    def _expected_gain(self) -> Gain:
        history, objectives = self._history, self._aims.objectives
        # The surrogate's view of a trial has less noise than its measurement, if it has seen the trial.
        reached = self._values.copy()
        if self._tuning.surrogate == "gaussian":
            reached[self._known] = self._believed(history.measured[self._known])
        reached = reached[self._within]
        reference = np.quantile(self._values, REFERENCE_QUANTILE, axis=0)
        if len(front := reached[front_rows(reached)]):
            reference = np.maximum(reference, front.max(0) + MARGIN * np.ptp(front, axis=0))
        limits = [self._scaled(name, self._aims.limits.get(name, math.inf)) for name in objectives]
        reference = np.minimum(reference + 1e-3, limits)
        trials = np.vstack([reached, self._believed(history.pending)])
        if len(objectives) < MANY_OBJECTIVES:
            return ExpectedGain(trials, reference)
        ties = np.maximum((self._values < 1e-6).sum(0), 1)
        gain = ExpectedGain(trials, reference, np.minimum(reference, 0) - REACH * np.abs(reference) / ties**1.5)
        caution = bool(len(history.pending)) and self._rng.random() < CAUTIOUS_SHARE
        return lambda posteriors: gain(
            [each._replace(mean=each.mean + caution * each.spread, spread=DOUBT * each.spread) for each in posteriors]
        )

    @cached_property
    def _chance_of_result(self) -> Callable[[Floats], Floats]:
        """Failures teach only this."""
        measured, _, failed, _ = self._history
        if not len(failed):
            return lambda points: np.ones(len(points))
        points, labels = np.vstack([measured, failed]), np.repeat([0.0, 1.0], [len(measured), len(failed)])
        if self._tuning.surrogate == "forest":
            forest = Forest(self._space, points, labels, self._tuning.trees, self._rng)
            return lambda points: 1 - forest.predict(points).mean
        rows = self._rng.permutation(len(points))[:MAX_KNOWN]
        process = GaussianProcess(self._space, points[rows], labels[rows], points[:0], self.effort)
        return lambda points: process.predict(points).chance_below(0.5)

    @cached_property
    def _known(self) -> np.ndarray:
        """The trials for a Gaussian process: where there are too many, half from the best fronts and half at random."""
        rows = self._rng.permutation(len(self._values))
        if len(rows) <= MAX_KNOWN:
            return rows
        ranks = moocore.pareto_rank(self._values[rows]) if self._values.shape[1] > 1 else self._values[rows, 0]
        best = np.lexsort([ranks, ~self._within[rows]])[: MAX_KNOWN // 2]
        return self._rng.permutation(np.append(rows[best], np.delete(rows, best)[: MAX_KNOWN // 2]))

    def _predictor(self, name: str) -> Predictor:
        if name not in self._predictors:
            self._predictors[name] = self._computed(name) if name in self._aims.exact else self._fitted(name)
        return self._predictors[name]

    def _computed(self, name: str) -> Predictor:
        def predict(points: Floats) -> Posterior:
            values = np.full(len(points), math.inf)
            for row, point in enumerate(points):
                with suppress(Exception):  # constraints are checked later, and it need not exist where they fail
                    values[row] = self._aims.exact[name](self._space.decode(point))
            scaled = np.nan_to_num(self._scaled(name, values), nan=FAR_ABOVE, posinf=FAR_ABOVE, neginf=FAR_ABOVE)
            return Posterior(scaled, np.zeros(len(points)))

        return predict

    def _fitted(self, name: str) -> Predictor:
        measured, values, failed, pending = self._history
        targets = self._scaled(name, values[name])
        if self._tuning.surrogate == "gaussian":
            unknown = np.vstack([failed, pending])[-MAX_KNOWN // 2 :]
            return GaussianProcess(
                self._space, measured[self._known], targets[self._known], unknown, self.effort
            ).predict
        if self._aims.objectives == (name,):
            # A pending trial counts as a mediocre one until it is told, which sends the next proposal elsewhere.
            measured, targets = (
                np.vstack([measured, pending]),
                np.append(targets, np.full(len(pending), targets.mean())),
            )
        return Forest(self._space, measured, targets, self._tuning.trees, self._rng).predict

    def _scaled(self, name: str, values: Any) -> Any:
        low, span = self._ranges[name]
        return ((np.log(values) if name in self._logged else values) - low) / span

    def _unscaled(self, name: str, scaled: Floats) -> Floats:
        low, span = self._ranges[name]
        return np.exp(np.minimum(low + span * scaled, 300)) if name in self._logged else low + span * scaled
