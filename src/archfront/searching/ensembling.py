"""The best trials of a run as one more trial, in a new run, without retraining."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.errors import InputError
from archfront.files import link_whole
from archfront.model.ensemble import combined, greedy_selection
from archfront.model.saved import SavedModel, trial_folder
from archfront.networks.graph import Graph
from archfront.networks.layers import Vote
from archfront.progress import Observer
from archfront.runs import format_1
from archfront.runs.folders import claimed
from archfront.runs.measures import quality_measure
from archfront.runs.run import VALIDATION_FILE, Run
from archfront.runs.spec import Plan
from archfront.runs.trial import Trial
from archfront.searching import delivery, shipping
from archfront.searching.pipeline import carry_out
from archfront.searching.safeguards import calibrated
from archfront.workers.pool import Resources


def make_ensemble(source: Run, top: int, greedy: bool, out: Path | None, observer: Observer) -> Run:
    """The `top` best trials or, with `greedy`, those among them that do best together on the validation split."""
    if top < 1:
        raise InputError(f"--top must be above zero, not {top}")
    trials = [trial if trial.ended else replace(trial, state="interrupted") for trial in source.trials]
    ranking, validation = source.ranking(trials), source.facts.validation or format_1.validation_of(source.database)
    usable = (
        trial
        for trial in ranking.distinct
        if trial.kind not in ("combine", "quantise") and not ranking.vetoed_flips(trial.config)
    )
    members = [*filter(source.has_weights, usable)]
    probes = [trial for trial in members if trial.kind == "probe"]  # each would bring its own copy of the backbones
    members = [trial for trial in members if trial not in probes[1:]][:top]
    if not (members and validation):
        raise InputError(f"{source.path} has no complete trial with weights: run the search again")
    probabilities, quality = [source.validation_outputs(trial) for trial in members], quality_measure(source.objectives)

    def cost(average: NDArray[np.float32]) -> tuple[float, float]:
        values = validation.scores(average, balanced=False)["values"]
        return values[quality], values["cross_entropy"]

    chosen = greedy_selection(probabilities, cost, top) if greedy else range(len(members))
    members, average = [members[index] for index in chosen], np.mean([probabilities[index] for index in chosen], axis=0)
    models = [SavedModel.load(source.trial_folder(trial.number)) for trial in members]
    graph = Graph.joined([model.graph for model in models], Vote(source.setup.several_labels))[0]
    scores = validation.scores(average, quality == "balanced_error")
    scores["values"] |= {"parameters": graph.parameters, "macs": graph.macs, "size": graph.file_bytes()}
    for name in {"time", "latency"}.intersection(*(trial.values for trial in members)):
        scores["values"][name] = sum(trial.values[name] for trial in members)
    config = {"members": [trial.config for trial in members], "join": "vote"}
    if not source.facts.validation:  # run format 1 does not say which images are related, so its folds pair with none
        scores = {"values": scores["values"]}
    parents = [trial.number for trial in members]
    trial = Trial(
        len(trials), "complete", config, **scores, kind="combine", role="requested", stage="final", parents=parents
    )

    spec = replace(source.spec, limits=[], budget=math.inf, trials=None, device="auto", workers=None, model_on_top=True)
    facts: dict[str, Any] = {"setup": source.setup, "data": source.facts.data, "manifest": source.manifest}
    facts |= {"steps": source.facts.steps, "validation": validation, "members": source.facts.members}
    with claimed(out, "ensemble") as folder:
        for path in source.path.glob("trials/*/[!.]*"):
            link_whole(path, folder / path.relative_to(source.path))
        (model := combined(models, folder)).save(folder)
        model.save(trial_folder(folder, trial.number))
        run = Run.create(folder, [*trials, trial], spec=spec, plan=Plan(done=True), seconds=0, **facts)
        run.keep_outputs(trial.number, VALIDATION_FILE, average)
        try:
            spec.check_reachable(source.path)
            carry_out(run, spec, Resources(workers=1), observer, resumed=True, undo=lambda: None)
        except InputError as error:
            observer.remark(f"The ensemble is not tested: {str(error).partition(': ')[0]}.")
            calibrated(model, average, validation).save(folder)
            run.facts.update(model=shipping.described(model, trial).about | {"test": None, "test_accuracy": None})
            delivery.restore(run, observer)
    return run
