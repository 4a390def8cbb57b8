"""One network, trained fully at its own size."""

import csv
import io
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from archfront.data import limits
from archfront.data.summary import summarised
from archfront.errors import InputError, SearchError
from archfront.files import write_whole
from archfront.model.saved import SavedModel
from archfront.runs.folders import claimed
from archfront.searching import scaling
from archfront.searching.clock import Clock
from archfront.searching.crew import Resources
from archfront.searching.delivery import ONNX_FILE, deliver
from archfront.searching.designs import Design
from archfront.searching.durations import too_small
from archfront.searching.lasting import train_lasting
from archfront.searching.observer import Observer
from archfront.searching.orders import check_counts
from archfront.searching.origins import Origin
from archfront.searching.timed import MIN_STEPS
from archfront.searching.workshop import Workshop, opened
from archfront.training.outcome import CurvePoint, Trained
from archfront.workers.jobs import JobFailed, Train

CURVE_FILE = "curve.csv"


def train_fully(
    origin: Origin,
    epochs: float | None,
    budget: float,
    seed: int,
    resources: Resources,
    out: Path | None,
    observer: Observer,
    checkpoint_seconds: float,
) -> tuple[Path, dict[str, Any]]:
    """Returns the model's folder, and facts like a run's. From the first checkpoint on, it holds a model."""
    check_counts(epochs=epochs)
    request, clock = origin.request, Clock(budget, resources.started)
    with (
        claimed(out, request.source) as folder,
        opened(request, replace(resources, workers=1), clock, observer, origin.manifest) as shop,
    ):
        config, design = _planned(shop, origin, epochs)
        about = {"trial": origin.trial, "family": origin.family, "config": config}
        curve: list[CurvePoint] = []

        def keep(state: Trained) -> SavedModel:
            model = shop.model(design.graph, state.weights, **about, epochs=state.epochs, seconds=state.seconds)
            model.save(folder)
            return model

        def note(point: CurvePoint) -> None:
            curve[:] = [*(earlier for earlier in curve if earlier.epochs < point.epochs), point]
            observer.learned(point)
            table = io.StringIO()
            csv.writer(table).writerows([CurvePoint._fields, *curve])
            write_whole(folder / CURVE_FILE, table.getvalue().encode())

        observer.phase(f"Training ({design.graph.parameters:,} parameters)")
        try:
            closing = shop.closing_seconds(design, timed=budget < math.inf) + shop.scoring_seconds(design)
            job = Train(design, shop.staged, seed, clock.left - closing, watched=True)
            outcome = train_lasting(shop, replace(job, checkpoint_seconds=checkpoint_seconds), keep, note)
            if outcome.note:
                observer.remark(f"The training ended early: {outcome.note}.")
            facts = deliver(shop, keep(outcome), folder, folder / ONNX_FILE)
            return folder, facts | {"data": summarised(shop.dataset)}
        except JobFailed as failure:
            raise SearchError(f"the training failed: {failure}") from None


def _planned(shop: Workshop, origin: Origin, epochs: float | None) -> tuple[dict[str, Any], Design]:
    config, task = origin.config, shop.task(origin.family, {})
    if epochs or origin.trial is not None:  # a trial's own epochs were only enough to judge it
        config = config | {"epochs": epochs}
    graph, recipe = design = task.design(config)
    if (needed := graph.training_bytes(recipe.batch_size)) > (memory := shop.gate([]).memory):
        raise InputError(
            f"training this network needs about {limits.gibibytes(needed)}, and {limits.gibibytes(memory)} can be "
            "spared here: choose a smaller network, --image-size or batch_size"
        )
    step = shop.step_seconds(design)
    steps = min(MIN_STEPS, (recipe.epochs or math.inf) * task.images / recipe.batch_size)
    if shop.clock.left < (least := steps * step + shop.scoring_seconds(design) + shop.closing_seconds(design)):
        raise too_small(
            shop.clock.budget, shop.clock.elapsed + 2 * least, f"one step of this network takes about {step:.2g}s"
        )
    if origin.family == "auto" and origin.trial is not None:
        reached = min(epochs or math.inf, shop.clock.left / (shop.image_seconds(design) * task.images))
        config = scaling.shifted(config, reached, max(graph.image[:2]))
        if not origin.manifest and scaling.is_scarce(task.images):  # the run chose it for other data
            config |= {"focus": False}
    return config, task.design(config)
