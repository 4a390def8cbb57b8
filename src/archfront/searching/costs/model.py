"""The seconds that a design will take on this data: on the home worker, or `alone` on the strongest machine."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

from archfront.model.design import Design
from archfront.networks.graph import Graph
from archfront.searching.costs.step_time import StepTimeModel
from archfront.workers.jobs import (
    PREDICTED_AT_ONCE,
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
WRITING_SECONDS = 2.5  # for the model, its ONNX file, the report and the way out
REPORT_SECONDS, MAX_REPORT_SECONDS = 0.005, 8  # for each trial, and for all
TIMING_MARGIN = 1.15  # a long run of predictions is slower than the best of two short ones
GRACE_SECONDS = 10  # beyond a job's time, before it counts as hung
SLOWEST = 10  # how many times longer than predicted a piece of work may take


@dataclass
class CostModel:
    steps: StepTimeModel
    pool: WorkerPool
    staged: Staged
    test_images: int
    stored_values: int  # of all images together
    # By a graph's pixels: how many times faster than `steps` has it the whole machine trains, and tests.
    _speedups: dict[int, tuple[float, float]] = field(default_factory=dict)

    def step_seconds(self, design: Design, alone: bool = False) -> float:
        return self.steps(design.graph, design.recipe.batch_size) / (self._speedup(design.graph)[0] if alone else 1)

    def epoch_seconds(self, design: Design, alone: bool = False) -> float:
        return self.step_seconds(design, alone) * self.staged.training / design.recipe.batch_size

    def scoring_seconds(self, design: Design, alone: bool = False) -> float:
        """For one pass over the validation images."""
        return (
            self.staged.scored * self.steps.predicting(design.graph) / (self._speedup(design.graph)[0] if alone else 1)
        )

    def closing_seconds(self, graph: Graph, trials: int) -> float:
        """For the test and the files, at the end."""
        testing = self.test_images * self.steps.predicting(graph) / self._speedup(graph)[1]
        return testing + min(REPORT_SECONDS * trials, MAX_REPORT_SECONDS) + WRITING_SECONDS + 1e-7 * graph.parameters

    def watch(self, design: Design, within: float, speed: float = 1) -> Watch:
        """For a training of `within` seconds. It is silent while it resizes the images, starts up or is scored."""
        resizing, scoring = 2e-8 * self.stored_values, self.scoring_seconds(design) / speed
        preparing = resizing + self.steps.preparing(design.graph, self.staged.training)
        silence = 3 * GRACE_SECONDS + SLOWEST * (preparing + scoring + self.step_seconds(design) / speed)
        return Watch(max(within, 0) + resizing + 6 * scoring + GRACE_SECONDS, silence)

    def prediction_watch(self, graph: Graph) -> Watch:
        return Watch(silence=6 * GRACE_SECONDS + SLOWEST * PREDICTED_AT_ONCE * self.steps(graph, 1))

    def calibrate(self, design: Design, seconds: float) -> bool:
        """Time a design that is to train alone for so long. False if one of as many pixels has been timed.

        `steps` knows only small networks on a share of the machine, and one size of image says little of another.
        """
        if (pixels := _pixels(graph := design.graph)) in self._speedups:
            return False
        training, testing = self._speedup(graph)
        with suppress(JobFailed):  # the estimate must do
            if TIMED_STEPS * self.step_seconds(design, alone=True) < min(TIMING_SHARE * seconds, MAX_TIMING_SECONDS):
                first = self.step_seconds(design) / self.pool.alone(Time(design), TIMING)
                disturbed = first < training / 2  # as by a burst of other work
                training = max(first, disturbed and self.step_seconds(design) / self.pool.alone(Time(design), TIMING))
            testing = self.steps.predicting(graph) / (TIMING_MARGIN * self.pool.alone(TimePrediction(graph), TIMING))
        self._speedups[pixels] = training, testing
        return True

    def _speedup(self, graph: Graph) -> tuple[float, float]:
        if self._speedups:
            return self._speedups[min(self._speedups, key=lambda pixels: abs(math.log(pixels / _pixels(graph))))]
        speedup = self.pool.lone_speed(self.pool.strongest) or 1
        return speedup, speedup / (1 + self.pool.seat.bfloat16)  # the test is in fp32, whatever training used


def _pixels(graph: Graph) -> int:
    return max(node.shape.height * node.shape.width for node in graph.nodes)
