"""The plan of `train`: one trial of a given network. Each later round trains on from the best so far."""

import math
from collections.abc import Sequence
from dataclasses import replace

from archfront.data.limits import gibibytes
from archfront.errors import InputError
from archfront.runs.spec import Plan
from archfront.runs.trial import Trial
from archfront.searching.budget import NeedsTime
from archfront.searching.candidates.baseline import augmented
from archfront.searching.candidates.candidate import Proposal
from archfront.searching.schedulers.scheduler import MIN_STEPS, Scheduler, new_trial


class SingleScheduler(Scheduler):
    def planned(self, trials: Sequence[Trial], time_left: float) -> Plan:
        context = self.context
        graph, recipe = design = context.design({})
        if not context.constraints.fits_memory(design, alone=True):
            raise InputError(
                f"training this network needs about {gibibytes(graph.training_bytes(recipe.batch_size))}, and "
                f"{gibibytes(context.constraints.lone_memory)} can be spared here: choose a smaller network, "
                "--image-size or batch_size"
            )
        step = context.costs.step_seconds(design)
        least = step * min(MIN_STEPS, (recipe.epochs or math.inf) * context.designer.images / recipe.batch_size)
        if (usable := self.usable(design, trials, time_left)) < least and not trials:
            raise NeedsTime(2 * least - usable, f"one step of this network takes about {step:.2g}s")
        return replace(self.plan, opens=time_left)

    def concluding(self, trials: Sequence[Trial], time_left: float) -> Trial | None:
        if len(trials) - self.plan.first_trial >= (self.round_size if self.context.spec.trials else 1):
            return None
        trained = (t for t in self.context.ranking(trials).ranked if t.kind not in ("combine", "quantise"))
        if best := next((trial for trial in trained if not trial.sees_validation), None):
            # Without a budget, for as long again.
            length = {"epochs": None, "seconds": 2 * best.values["time"] if time_left == math.inf else None}
            proposal = Proposal(best.config | length, "continued", [best.number])
        else:
            graph, recipe = design = self.context.design({})
            config = dict(self.context.designer.fixed)
            if (
                self.context.designer.family == "auto" and self.context.spec.from_trial and not graph.backbones
            ):  # which may have been far shorter
                reached = min(recipe.epochs or math.inf, time_left / self.context.costs.epoch_seconds(design))
                config = augmented(config, reached, max(graph.image[:2]))
            proposal = Proposal(config, "requested")
        trial = new_trial(proposal, "fine_tune" if "backbone" in proposal.config else "scratch", "final", trials)
        return trial if self.allowance(trial, trials, time_left) else None

    def allowance(self, trial: Trial, trials: Sequence[Trial], time_left: float) -> float:
        usable = self.usable(self.design(trial), trials, time_left)
        return max(usable, 1 if trial.role == "requested" else 0)
