"""The one training loop, for every recipe and device."""

import math
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from archfront.networks.graph import Graph
from archfront.training.augmentation import augmented_batch
from archfront.training.devices import compute_type
from archfront.training.imprinting import imprint
from archfront.training.initialization import Memo, initialize
from archfront.training.network import Network
from archfront.training.optimizers import Optimizers
from archfront.training.outcome import Checkpoint, CurvePoint, Diverged, Outcome, Teacher
from archfront.training.recipe import Recipe
from archfront.training.replay import Replayed, Step, is_replayable
from archfront.training.sampling import Sampler

CURVE_POINTS = 20
TEMPERATURE = 2  # of distillation
HOPELESS_AFTER_EPOCHS = 3
HOPELESS_AFTER_PROGRESS = 0.3


class Samples(NamedTuple):
    images: Tensor  # uint8, N x H x W x C, on the training device
    targets: Tensor

    def at(self, rows: slice | Tensor) -> "Samples":
        return Samples(self.images[rows], self.targets[rows])


class Validator:
    """Scores the network as it trains, and remembers its best weights."""

    def __init__(self, network: Network, samples: Samples, recipe: Recipe, dtype: torch.dtype) -> None:
        self._network, self._samples, self._dtype = network, samples, dtype
        self._task, self._targets, self._balanced = network.graph.task, samples.targets.cpu().numpy(), recipe.balance
        self._best_error, self.best_epoch, self.above_chance = math.inf, 0.0, False

    def error(self, epoch: float, may_keep: bool) -> float:
        task, targets = self._task, self._targets
        probabilities = self._network.probabilities(self._samples.images, self._dtype).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise Diverged(f"the outputs are not finite after {epoch:.3g} epochs")
        decided = task.decided(probabilities)
        plain, balanced = (float(task.errors(decided, targets, balanced).mean()) for balanced in (False, True))
        self.above_chance |= 1 - balanced > 1.2 * task.chance(targets)
        error = balanced if self._balanced or task.several else plain
        if may_keep and error <= self._best_error:
            if error < self._best_error:
                self._best_error, self.best_epoch = error, epoch
            self.weights, self.probabilities = self._network.weights(), probabilities
        return plain


def train(
    graph: Graph,
    recipe: Recipe,
    training: Samples,
    validation: Samples | None = None,
    seed: int = 0,
    give_up: bool = False,
    on_point: Callable[[CurvePoint], None] | None = None,
    on_step: Callable[[Callable[[], Checkpoint]], None] | None = None,
    memo: Memo | None = None,
    clock: Callable[[], float] = time.perf_counter,
    start: Checkpoint | None = None,
    validate_curve: bool = False,
    teacher: Teacher | None = None,
) -> Outcome:
    """Train until the recipe's epochs or seconds are spent. The schedule follows whichever runs out first.

    With `give_up`, a training that stays at chance ends early. `on_point` sees each point of the learning curve,
    and with `validate_curve` each has its validation error. `on_step` is offered a checkpoint after every update. From
    a `start`, the recipe's seconds are those that remain, and the rest of the schedule is fitted into them.
    """
    called = clock()
    torch.manual_seed(seed + (len(start.curve) if start else 0))
    device, count = training.images.device, len(training.images)
    dtype, task = compute_type(device), graph.task
    network = Network(graph, pretrained=not start).on(device)
    initialize(network, recipe.initialization, training.images, memo)
    taught = None
    if teacher:
        own = network.weights()
        network.load_weights(own | {n: a for n, a in teacher.weights.items() if n in own and a.shape == own[n].shape})
        if teacher.new_classes and not start:
            imprint(network, teacher.new_classes, *training, dtype)
        if teacher.probabilities is not None and recipe.distillation:
            taught = torch.from_numpy(task.logits(teacher.probabilities) / TEMPERATURE).to(device)
    optimizers = Optimizers(network, recipe)
    if start:
        network.load_weights(start.weights)
        optimizers.load_state(start.optimizer)
    validator = validation and Validator(network, validation, recipe, dtype)
    if validator and not recipe.lr_share:
        point = CurvePoint(clock() - called, 0, 0, validator.error(0, may_keep=True))
        return Outcome(validator.weights, [point], 0, 0, validator.probabilities)
    size = max(2, min(recipe.batch_size, count))  # batch normalisation needs two
    planned = math.ceil(recipe.epochs * count / size) if recipe.epochs else math.inf

    began = clock()
    seconds = max(recipe.seconds - (began - called), 1e-3) if recipe.seconds else math.inf
    earlier = start or Checkpoint({}, [CurvePoint(0, 0, math.nan, None)], 0)
    curve, progress, steps = earlier.curve[:-1], earlier.progress, round(earlier.epochs * count / size)
    losses, first_step, noted, paused, note = torch.zeros((), device=device), steps, steps, 0.0, None

    def checkpoint() -> Checkpoint:
        now = CurvePoint(earlier.seconds + clock() - began, epoch, float(losses) / (steps - noted), None)
        return Checkpoint(network.weights(), [*curve, now], min(progress, 0.999), optimizers.state())

    def learn(augmentation: Recipe, rows: Tensor) -> None:
        inputs = augmented_batch(training.images, rows, augmentation)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            logits = network(inputs)
        answers, wanted = task.questions(logits.float()), training.targets[rows].flatten().long()
        loss = F.cross_entropy(answers, wanted, label_smoothing=recipe.label_smoothing)
        if taught is not None:
            softened = TEMPERATURE * F.cross_entropy(answers / TEMPERATURE, task.questions(taught[rows]).softmax(1))
            loss = torch.lerp(loss, softened, recipe.distillation)
        loss.backward()
        sampler.note(rows, answers)
        optimizers.step()
        losses.add_(loss.detach())

    @lru_cache(maxsize=1)
    def step(is_calm: bool) -> Step:
        eager = partial(learn, recipe.only_flipping() if is_calm else recipe)
        return Replayed(eager) if optimizers.are_replayable and is_replayable(graph) else eager

    sampler = Sampler(training.targets, recipe)
    network.train()
    while True:
        optimizers.set_rate(recipe.lr_share * recipe.rate(progress, steps * size / count, steps))
        step(progress > 1 - recipe.calm)(sampler.draw(size))
        steps += 1

        by_clock = earlier.progress + (1 - earlier.progress) * (clock() - began) / seconds
        before, progress = progress, max(steps / planned, by_clock)
        epoch = steps * size / count
        if on_step:
            on_step(checkpoint)
        candidate = progress >= 1 or (recipe.keep_best and int(epoch) > int((steps - 1) * size / count))
        if not candidate and int(progress * CURVE_POINTS) == int(before * CURVE_POINTS):
            continue
        # Only here does the loop wait for the device.
        mean_loss, stopped = float(losses) / (steps - noted), clock()
        if not math.isfinite(mean_loss):
            raise Diverged(f"the loss is {mean_loss} after {epoch:.3g} epochs")
        error = validator.error(epoch, candidate) if validator and (candidate or validate_curve) else None
        spent = earlier.seconds + (clock() if recipe.keep_best else stopped) - began
        curve.append(CurvePoint(spent, epoch, mean_loss, error))
        if on_point:
            on_point(curve[-1])
        paused += clock() - stopped
        losses.zero_()
        noted = steps
        network.train()

        if progress >= 1:
            note = f"cut short by the clock after {epoch:.3g} epochs" if steps < planned < math.inf else None
            break
        if validator and candidate:
            if recipe.patience and epoch - validator.best_epoch >= recipe.patience:
                note = f"no better for {recipe.patience} epochs"
                break
            late = epoch >= HOPELESS_AFTER_EPOCHS and progress >= HOPELESS_AFTER_PROGRESS
            if give_up and late and not validator.above_chance:
                note = f"still at chance after {epoch:.0f} epochs"
                break

    step_seconds = (clock() - began - paused) / (steps - first_step)
    if validator:
        return Outcome(validator.weights, curve, steps, step_seconds, validator.probabilities, note)
    return Outcome(network.weights(), curve, steps, step_seconds, None, note)
