"""The seconds that a design will take on this data: on the home worker, or `alone` on the strongest machine."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from archfront.model.design import Design
from archfront.networks.graph import Graph
from archfront.networks.layers import Backbone, Shape
from archfront.searching.costs.step_time import StepTimeModel
from archfront.workers.jobs import (
    TIMED_STEPS,
    TIMING,
    JobFailed,
    Staged,
    Time,
    TimePrediction,
    Watch,
)
from archfront.workers.pool import WorkerPool

TIMING_SHARE, MAX_TIMING_SECONDS = 0.02, 20  # for one timing, the first as a share of the training
WRITING_SECONDS = 3.6  # for the model, its ONNX file, the audit, the report and the way out
EXPLAINED_IMAGES = 8
REPORT_SECONDS, MAX_REPORT_SECONDS = 0.005, 8  # for each trial, and for all
TIMING_MARGIN = 1.15  # a long run of predictions is slower than the best of two short ones
EXPORT_SECONDS, LOADING_SECONDS = 1.5, 3e-8  # for each backbone, and for each of its weights
MEMBER_SECONDS = 0.25  # to fit the smallest model's novelty, and to check, time and write it
EMBEDDED_IMAGES, EMBEDDED_CLASS_IMAGES = (300, 2000), 4
EMBEDDED_VALUES = 2**25
NEAR_TIES = 0.05  # the share of test images that pass again, though their features are kept
RECHECKING = 0.3  # what the near ties add to a test in bfloat16
GRACE_SECONDS = 10  # beyond a job's time, before it counts as hung
SLOWEST = 10  # how many times longer than predicted a piece of work may take


@dataclass
class CostModel:
    steps: StepTimeModel
    pool: WorkerPool
    staged: Staged
    test_images: int
    stored_values: int  # of all images together
    embedding_seconds: float = 1  # that the images for one model's novelty should take
    # By the sort of graph: how many times faster than `steps` has it the whole machine trains, and tests.
    _speedups: dict[tuple[str, int], tuple[float, float]] = field(default_factory=dict)
    kept_share: Callable[[Backbone, Shape], float] = lambda layer, given: 0  # of the test images' features
    unchanged: dict[Backbone, float] = field(default_factory=dict)  # the same, of trained ones that an update keeps
    comparing_seconds: float = 0  # for the model that a run updates
    _free_cores: float = 1  # of late
    _timed_on: float = 0  # the cores that were free for the first lone trial, by which passes and tests are timed

    def step_seconds(self, design: Design, alone: bool = False) -> float:
        return self.steps(design.graph, design.recipe.batch_size) / (self._speedup(design.graph)[0] if alone else 1)

    def epoch_seconds(self, design: Design, alone: bool = False) -> float:
        recipe = design.recipe
        return self.step_seconds(design, alone) * recipe.images_of(self.staged.training) / recipe.batch_size

    def scoring_seconds(self, design: Design, alone: bool = False) -> float:
        """For one pass over the validation images."""
        speedup = self._speedup(design.graph)[0] if alone else 1
        return self.staged.scored * self.steps.predicting(design.graph, in_torch=True) / speedup

    def image_seconds(self, graph: Graph) -> float:
        """In a probe's pass on the whole machine."""
        return self.steps.predicting(graph) / self._speedup(graph)[0]

    def pass_seconds(self, graph: Graph, images: int, alone: bool = False) -> float:
        """For a probe, with its head."""
        passing = images * self.steps.predicting(graph) + self.head_seconds(graph, images)
        return EXPORT_SECONDS + LOADING_SECONDS * graph.parameters + passing / (self._speedup(graph)[0] if alone else 1)

    def head_seconds(self, graph: Graph, images: int) -> float:
        features = graph.shape(-2).channels
        return self.steps.mac_seconds * (images * features + min(images, features) ** 2) * min(images, features)

    def closing_seconds(self, graph: Graph, trials: int) -> float:
        """For the test and the files, at the end."""
        explaining = 2 * EXPLAINED_IMAGES * self._tested_seconds(graph)
        writing = (
            LOADING_SECONDS * graph.parameters + min(REPORT_SECONDS * trials, MAX_REPORT_SECONDS) + WRITING_SECONDS
        )
        return self.delivery_seconds(graph) + explaining + self._crowded(writing) + self.comparing_seconds

    def delivery_seconds(self, *graphs: Graph) -> float:
        """The part of that which grows with the graphs. A backbone that they share runs once."""
        seconds = 0.0
        seen: set[object] = set()
        for graph in sorted({tuple(graph.nodes): graph for graph in graphs}.values(), key=lambda graph: -graph.macs):
            passes, spared = {}, 0.0
            for number, layer in graph.backbones.items():
                given, node = graph.shape(graph.nodes[number].inputs[0]), graph.nodes[number]
                passes[key := (layer.digest if layer.frozen else layer, given)] = work = node.views * layer.work
                kept = self.kept_share(layer, given) if layer.frozen else self.unchanged.get(layer, 0)
                spared += work * (key in seen or kept * (1 - NEAR_TIES))
            seconds += (1 - spared / graph.macs) * self.test_images * self._tested_seconds(graph)
            seconds += self._crowded(
                MEMBER_SECONDS + 1e-7 * graph.parameters + EXPORT_SECONDS * len(passes.keys() - seen)
            )
            seen.update(passes)
            if not graph.frozen_before(graph.embedding):  # a probe's pass has left those features
                seconds += sum(self.embedded_images(graph)) * self._tested_seconds(graph)
        return seconds

    def testing_seconds(self, graph: Graph, images: int) -> float:
        """For a further model on some test images, whose frozen features are at hand."""
        frozen = sum(layer.work for layer in graph.backbones.values() if layer.frozen)
        exports = sum(not layer.frozen for layer in graph.backbones.values())
        passing = images * self._tested_seconds(graph) * (1 - frozen / graph.macs)
        return passing + EXPORT_SECONDS * exports + LOADING_SECONDS * graph.parameters

    def embedded_images(self, graph: Graph) -> tuple[int, int]:
        """For a novelty: how many scored images, and how many training images."""
        affordable = int(np.clip(self.embedding_seconds / self._tested_seconds(graph), *EMBEDDED_IMAGES))
        scored, least = min(self.staged.scored, affordable // 2), EMBEDDED_CLASS_IMAGES * graph.shape(-1).channels
        most = max(2, EMBEDDED_VALUES // graph.shape(graph.embedding).channels)
        return min(scored, most), min(self.staged.training, max(affordable - scored, least), most)

    def _tested_seconds(self, graph: Graph) -> float:
        return self.steps.predicting(graph) / self._speedup(graph)[1] * max(1, self._timed_on / self._free_cores)

    def _crowded(self, seconds: float) -> float:
        """For work of one thread that takes so long on an idle machine."""
        return seconds / min(1, self._free_cores)

    def quantising_seconds(self, graph: Graph) -> float:
        """The validation images pass three times."""
        writing = self._crowded(2e-7 * graph.parameters + 3 * MEMBER_SECONDS)
        return 3 * self.staged.scored * self.image_seconds(graph) + writing

    def watch(self, design: Design, within: float, speed: float = 1) -> Watch:
        """For a training of `within` seconds. It is silent while it resizes the images, starts up or is scored."""
        resizing, scoring = (
            2e-8 * self.stored_values + 1e-6 * design.graph.parameters,
            self.scoring_seconds(design) / speed,
        )
        preparing = resizing + self.steps.preparing(design.graph, self.staged.training)
        silence = 3 * GRACE_SECONDS + SLOWEST * (preparing + scoring + self.step_seconds(design) / speed)
        return Watch(max(within, 0) + resizing + 6 * scoring + GRACE_SECONDS, silence)

    def observe_load(self, free_cores: float, alone: bool) -> None:
        self._free_cores, self._timed_on = free_cores, self._timed_on or alone * free_cores

    def observe_pass(self, graph: Graph, image_seconds: float, alone: bool) -> None:
        """The seconds are the home worker's unless it was `alone`. Zero stands for features that it had already."""
        if image_seconds:
            self.steps.observe_pass(graph, image_seconds * (self._speedup(graph)[0] if alone else 1))

    def calibrate(self, design: Design, seconds: float) -> bool:
        """Time a design that is to train alone for so long. False if one of its sort has been timed.

        `steps` knows only small networks on a share of the machine, and one size of image says little of another.
        """
        if (key := _sort_of(graph := design.graph)) in self._speedups:
            return False
        training, testing = self._speedup(graph)
        with suppress(JobFailed):  # the estimate must do
            if TIMED_STEPS * self.step_seconds(design, alone=True) < min(TIMING_SHARE * seconds, MAX_TIMING_SECONDS):
                first = self.step_seconds(design) / self.pool.alone(Time(design), TIMING)
                disturbed = first < training / 2  # as by a burst of other work
                training = max(first, disturbed and self.step_seconds(design) / self.pool.alone(Time(design), TIMING))
            if not graph.backbones:
                testing = self.steps.predicting(graph) / (
                    TIMING_MARGIN * self.pool.alone(TimePrediction(graph), TIMING)
                )
        self._speedups[key] = training, testing
        return True

    def _speedup(self, graph: Graph) -> tuple[float, float]:
        kind, pixels = _sort_of(graph)
        if timed := [key for key in self._speedups if key[0] == kind]:
            return self._speedups[min(timed, key=lambda key: abs(math.log(key[1] / pixels)))]
        speedup = self.pool.lone_speed(self.pool.strongest) or 1
        # The test is in fp32, whatever training used. With backbones only its near ties are.
        return speedup, speedup / (1 + self.pool.seat.bfloat16 * (RECHECKING if graph.backbones else 1))


def _sort_of(graph: Graph) -> tuple[str, int]:
    """Its backbones, and the most pixels that it works on."""
    inputs = [graph.nodes[number].inputs[0] for number in graph.backbones] or range(len(graph.nodes))
    kind = " ".join(f"{layer.name}:{layer.frozen}" for layer in graph.backbones.values())
    return kind, max(graph.shape(number).height * graph.shape(number).width for number in inputs)
