"""A trial in 8 bits: each student, and the best trial if only that brings it under a limit on size."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.searching import shipping
from archfront.searching.candidates.candidate import Assembly, Candidate, Proposal, Reserve, Stretch
from archfront.searching.costs.model import EXPORT_SECONDS
from archfront.searching.quantising import quantised
from archfront.searching.safeguards import safeguarded
from archfront.searching.staging import Workspace
from archfront.training.outcome import CurvePoint, Outcome

MAX_FAILURES = 3


class Quantise(Candidate):
    kind, turn, overrun = "quantise", 4, math.inf

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        ranking, made = self.context.ranking(trials), [trial for trial in trials if trial.kind == self.kind]
        lost = {
            trial.parents[0] for trial in made if trial.state == "failed" or (trial.ended and not ranking.allows(trial))
        }
        best = [trial for trial in ranking.distinct if ranking.allows(trial) and trial.number not in lost][:1]
        wanted = [trial for trial in best if trial.values.get("size", 0) > self.context.constraints.most("size")]
        wanted += [trial for trial in stretch.done if trial.role == "student" and trial in ranking.distinct]
        parent = next((t for t in wanted if not any(each.parents == [t.number] and each.ended for each in made)), None)
        if parent and sum(trial.parents[0] in lost for trial in stretch.of(self.kind, "closing")) < MAX_FAILURES:
            return Proposal(parent.config, "int8", [parent.number])
        return None

    def reserved(self, trials: Sequence[Trial], round_: Reserve) -> Reserve:
        context = self.context
        if not context.constraints.may_quantise:
            return Reserve()
        graphs = (context.design(trial.config).graph for trial in context.ranking(trials).leaders)
        return Reserve(EXPORT_SECONDS + sum(map(context.costs.quantising_seconds, graphs)), 1)

    def job(self, trial: Trial, within: float) -> Assembly:
        return partial(self._assembled, trial)

    def _assembled(self, trial: Trial, run: Run, workspace: Workspace) -> Outcome:
        parent, dataset = run.trials[trial.parents[0]], workspace.dataset
        model = safeguarded(run, parent, workspace)
        content, image = shipping.exported(model, workspace.pool, workspace.checked_images)[0], model.graph.image
        held_out = dataset.task.sharpened(run.validation_outputs(parent), model.sharpness)
        made = quantised(content, image, dataset, workspace.scored, held_out, "balanced_error" in run.objectives)
        timed = shipping.exported(replace(model, int8=made.content), workspace.pool, workspace.checked_images)[1]
        values = {"time": parent.values["time"], "latency": timed}
        curve = [CurvePoint(values["time"], parent.epochs or 0, 0, None)]
        return Outcome({}, curve, 0, 0, made.validation, values=values, int8=made.content)
