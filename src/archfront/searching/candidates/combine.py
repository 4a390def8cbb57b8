"""The best trial of each kind as one model: a weighted sum of their logits. They err on different images."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from archfront.model.saved import SavedModel, renumbered
from archfront.networks.graph import Graph
from archfront.networks.layers import Add
from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Assembly, Candidate, Proposal, Stretch
from archfront.searching.staging import Workspace
from archfront.task import Targets, task_of
from archfront.training.outcome import CurvePoint, Outcome, Weights

PULL = 10  # towards equal weights, in validation images' worth


class Combine(Candidate):
    kind, turn, overrun = "combine", 3, 0.02

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        members = self.context.ranking(trials).leaders
        if len(members) < 2 or stretch.of(self.kind, "closing") or not any(each in stretch.done for each in members):
            return None
        config = {"members": [member.config for member in members], "join": "add"}
        design = self.context.design(config | {"batch_size": 1})
        is_allowed = self.context.constraints.excess(design, alone=True) <= 0
        return Proposal(config, "combined", [member.number for member in members]) if is_allowed else None

    @property
    def lone_trials(self) -> int:
        return bool(self.context.backbones)

    def job(self, trial: Trial, within: float) -> Assembly:
        return partial(self._assembled, trial)

    def _assembled(self, trial: Trial, run: Run, workspace: Workspace) -> Outcome:
        trials, validation = run.trials, run.facts.validation
        assert validation
        members, targets = [trials[number] for number in trial.parents], validation.truth
        task = task_of(targets)
        logits = np.array([task.logits(run.validation_outputs(member).clip(1e-9)) for member in members])
        factors = _factors(logits, targets, task.weights(targets, "balanced_error" in run.objectives))
        models = [SavedModel.load(run.trial_folder(member.number)) for member in members]
        weights: Weights = {}
        for model, numbers, factor in zip(
            models, Graph.joined([m.graph for m in models], Add())[1], factors, strict=True
        ):
            scaled = {name: factor * model.weights[name] for name in model.graph.head_weights}
            weights |= renumbered(model.weights | scaled, numbers)
        sums = {
            name: sum(member.values[name] for member in members)
            for name in ("time", "latency")
            if all(name in m.values for m in members)
        }
        probabilities = task.probabilities(np.tensordot(factors, logits, 1)).astype(np.float32)
        return Outcome(weights, [CurvePoint(sums["time"], 0, 0, None)], 0, 0, probabilities, values=sums)


def _factors(logits: NDArray[np.float32], targets: Targets, weights: NDArray[np.float64]) -> list[float]:
    """Few validation images say little of them, so they are held near each other."""

    def loss(factors: NDArray[np.float64]) -> float:
        losses = task.losses(task.probabilities(np.tensordot(factors, logits, 1)), targets)
        return float(losses @ weights + PULL * factors.var()) / len(targets)

    task, count = task_of(targets), len(logits)
    return minimize(loss, np.full(count, 1 / count), bounds=[(0, 2)] * count).x.tolist()
