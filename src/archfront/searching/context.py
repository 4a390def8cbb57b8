"""What schedulers and candidates decide on, beside the trials. They only read it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from archfront.errors import InputError
from archfront.model.design import Design, Designer
from archfront.networks.families import FAMILIES
from archfront.networks.layers import Shape
from archfront.optimize import Config, Space
from archfront.optimize.repair import repaired
from archfront.runs.inheritance import Heirloom
from archfront.runs.measures import Limit, quality_measure
from archfront.runs.ranking import CLEAR_Z, LEADING_KINDS, Ranking
from archfront.runs.spec import SearchSpec, Setup
from archfront.runs.trial import Trial
from archfront.runs.validation import z_score
from archfront.searching.candidates.baseline import FIRST_SIZE, baseline_config, widths
from archfront.searching.costs.constraints import Constraints
from archfront.searching.costs.model import CostModel
from archfront.searching.costs.step_time import REMEMBERED

if TYPE_CHECKING:
    from archfront.searching.staging import Workspace

MIN_REFIT_SHARE = 0.1
MIN_QUANTISING_TRIALS = 5  # in a round: with fewer, none can be spared for it
METADATA_BYTES, THRESHOLD_BYTES = 1400, 8  # of an ONNX file: beside the classes, and for each of several labels
PRETRAINED_HANDICAP = 1.1  # on the loss: the first probe is the cheapest, and has the most to gain


@dataclass(frozen=True)
class Context:
    spec: SearchSpec
    setup: Setup
    stored: Shape
    classes: int
    validation_share: float  # of the images that a model may learn from
    workers: int
    costs: CostModel
    constraints: Constraints
    known_images: int = 0  # for training and validation
    backbones: Sequence[str] = ()  # those of the setup that new trials can use
    heirlooms: Sequence[Heirloom] = ()  # in the first round of an update

    @classmethod
    def of(
        cls,
        spec: SearchSpec,
        setup: Setup,
        workspace: "Workspace",
        trials: Sequence[Trial],
        backbones: Sequence[str],
        first_trial: int,
    ) -> "Context":
        """The cost model learns from the earlier trials here, as it did while they ran."""
        data, pool = workspace.dataset, workspace.pool
        limits = [Limit(name, most / pool.scale if name == "time" else most) for name, most in spec.limits]
        memory = min((worker.seat.memory for worker in pool.workers), default=pool.seat.memory)
        may_quantise = setup.preset.epochs is None and (spec.trials or math.inf) - first_trial >= MIN_QUANTISING_TRIALS
        thresholds = THRESHOLD_BYTES * (len(data.classes) + 3) * data.task.several
        files = METADATA_BYTES + len(json.dumps([data.classes, data.format.band_levels])) + thresholds, may_quantise
        resident = len(data.known) * any(worker.seat.device != "cpu" for worker in pool.workers)
        constraints = Constraints(limits, memory, pool.strongest.lone_memory, workspace.latency, *files, resident)
        share, workers = len(data.splits["validation"]) / len(data.known), max(len(pool.workers), 1)
        machine = workers, workspace.costs, constraints
        context = cls(spec, setup, data.format.shape, len(data.classes), share, *machine, len(data.known), backbones)
        for trial in trials[-REMEMBERED:]:
            context.observe(trial)
        return context

    def observe(self, trial: Trial) -> None:
        if trial.step_seconds and trial.stage == "explore" and trial.kind == "scratch":
            graph, recipe = self.design(trial.config)
            self.costs.steps.observe(graph, recipe.batch_size, trial.step_seconds / self.costs.pool.scale)

    def ranking(self, trials: Sequence[Trial]) -> Ranking:
        """Of the complete ones. It is asked for several times between two results, so the last one is kept."""
        complete, last = [trial for trial in trials if trial.state == "complete"], self._last_ranking
        if not last or [*map(id, last[0].trials)] != [*map(id, complete)]:
            objectives, limits, may_quantise = self.setup.objectives, self.spec.limits, self.constraints.may_quantise
            last[:] = [Ranking(complete, objectives, quality_measure(objectives), limits, may_quantise=may_quantise)]
        return last[0]

    @cached_property
    def _last_ranking(self) -> list[Ranking]:
        return []

    def favours_pretrained(self, trials: Sequence[Trial]) -> bool:
        """Whether pretrained networks are to get the time. Those from scratch must be clearly better for it.

        On a few dozen validation images, the best of many short trials often beats a first probe by luck.
        """
        leading = [trial for trial in trials if trial.state == "complete" and trial.kind in LEADING_KINDS]
        scratch = min((trial.losses for trial in leading if trial.kind == "scratch"), key=fmean, default=None)
        pretrained = min((trial.losses for trial in leading if trial.kind != "scratch"), key=fmean, default=None)
        if not (self.backbones and scratch and pretrained):
            return bool(self.backbones and (pretrained or not trials))
        return z_score([PRETRAINED_HANDICAP * loss for loss in scratch], pretrained) < CLEAR_Z

    @property
    def needs_latency(self) -> bool:
        return "latency" in (*self.setup.objectives, *(limit.measure for limit in self.spec.limits))

    @property
    def refit_share(self) -> float:
        """Zero if a refit would gain too few images."""
        return self.validation_share if self.validation_share >= MIN_REFIT_SHARE else 0

    @cached_property
    def designer(self) -> Designer:
        preset = self.setup.preset
        data = self.stored, self.classes, self.costs.staged.training
        return Designer(preset.family, preset.fixed, *data, self.setup.backbones, self.setup.task)

    def design(self, config: Mapping[str, Any]) -> Design:
        return self.designer.design(config)

    @cached_property
    def space(self) -> Space:
        """A parameter exists only where it changes the network."""
        preset = self.setup.preset
        conditions = FAMILIES[preset.family].conditions
        parameters = {name: parameter for name, parameter in preset.parameters.items() if name not in conditions}
        for name, (other, values) in conditions.items():
            if name in preset.parameters and other in parameters:
                if held := [*filter(parameters[other].holds, values)]:
                    parameters[name] = replace(preset.parameters[name], when={other: held})
            elif name in preset.parameters and preset.fixed.get(other) in values:
                parameters[name] = preset.parameters[name]
        return Space(parameters or preset.parameters)

    def conformed(self, config: Mapping[str, Any]) -> Config:
        """The nearest configuration of the space. What `config` lacks stands at the middle of its range."""
        near = self.space.nearest(config)
        return {name: near.get(name, value) for name, value in self.space.decode(self.space.placed(near)).items()}

    def repaired(self, config: Config, excess: Callable[[Design], float]) -> Config:
        start, rng = self.space.encode(config), np.random.default_rng(self.spec.seed)
        return self.space.decode(repaired(self.space, start, lambda each: excess(self.design(each)), rng))

    @cached_property
    def baseline(self) -> Config:
        """A configuration within the limits and the memory: for `auto`, the first design. Refuses if there is none."""
        preset, constraints, config = self.setup.preset, self.constraints, self.conformed({})
        if self.spec.has_baseline:
            side = min(preset.fixed.get("image_size", FIRST_SIZE), self.designer.side)
            known = baseline_config(side, self.designer.images)
            for width in widths(known["width"], 1):
                if constraints.excess(self.design(config := self.conformed(known | {"width": width}))) <= 0:
                    return config
        design = self.design(config := self.repaired(config, constraints.excess))
        if constraints.excess(design) <= 0:
            return config
        if not constraints.fits_memory(design):
            raise InputError(
                f"no network of {preset.name} fits the memory: try fewer --workers or a smaller --image-size"
            )
        graph, latency = design.graph, constraints.latency(design.graph)
        raise InputError(
            f"no network of {preset.name} meets {' and '.join(map(str, self.spec.limits))}: the closest has "
            f"{graph.parameters:,} parameters, {graph.macs:,} macs, "
            f"{constraints.size(graph, constraints.may_quantise):,} bytes and a latency of {latency:.3g} ms. "
            "Raise the limit"
        )
