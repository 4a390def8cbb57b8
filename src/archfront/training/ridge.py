"""A linear head in closed form: ridge regression on indicators, cross-validated by group at no further cost."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from archfront.task import task_of

BLOCK_ROWS = 32  # groups are left out together in blocks of about so many images
MAX_BLOCK_ROWS = 5000  # a larger group is parted all the same, since a block takes the cube of its size
DEVIATION_FLOOR = 0.1  # of a tap's mean deviation, so that a feature that hardly varies is not blown up
SMOOTHING = 0.002  # keeps the temperature finite where no image is wrong


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor
    held_out: Tensor  # each image's logits under a head that saw neither it nor its relatives
    leverage: Tensor  # each image's squared Mahalanobis distance from those that that head saw
    loss: float  # of the held-out logits


# The coefficients, the residuals, and for a block of rows its part of the identity less the hat matrix.
Solved = tuple[Tensor, Tensor, Callable[[Tensor], Tensor]]


def fitted_head(
    taps: Sequence[Tensor], targets: Tensor, groups: Tensor, classes: int, ridge: float, balance: bool
) -> Head:
    """Each tap's features are standardised, and all taps weigh the same.

    The time grows with the cube of the smaller of images and features.
    """
    mean, scale = torch.cat([tap.mean(0) for tap in taps]), torch.cat([_scale(tap) for tap in taps]) / len(taps) ** 0.5
    # The ones are the intercept. Without them, centred features would give away the label of a row that is left out.
    x = torch.cat([*taps, torch.ones_like(taps[0][:, :1])], 1)
    x[:, :-1].sub_(mean).mul_(scale)
    task, labels = task_of(targets), targets.cpu().numpy()
    y = torch.from_numpy(task.indicators(labels, classes)).to(x)
    prior = y.mean(0)
    y -= prior
    solve = _in_image_space if len(x) <= x.shape[1] else _in_feature_space
    coefficients, residuals, unexplained = solve(x, y, ridge)
    scores, leverage = torch.empty_like(y), torch.empty_like(y[:, 0])
    for rows in _blocks(groups):
        inflation = torch.linalg.inv(unexplained(rows))
        scores[rows], leverage[rows] = y[rows] - inflation @ residuals[rows], inflation.diagonal() - 1
    weights = torch.from_numpy(task.weights(labels, balance) / len(x)).to(x)
    log_prior = (prior + 0.5 / len(x)).log()
    sharpness, leaning, loss = _calibration(scores, log_prior, targets, weights)
    weight = (sharpness * coefficients[:-1]).T * scale
    bias = sharpness * coefficients[-1] - weight @ mean + leaning * log_prior
    return Head(weight, bias, sharpness * scores + leaning * log_prior, leverage, loss)


def _scale(tap: Tensor) -> Tensor:
    deviation = tap.std(0, correction=0)
    return 1 / (deviation.clamp(min=DEVIATION_FLOOR * float(deviation.mean()) + 1e-6) * tap.shape[1] ** 0.5)


def _blocks(groups: Tensor) -> Iterator[Tensor]:
    """Rows, by whole groups. With few images each group is a block."""
    # In the order of their files, a block would hold most of a class.
    shuffled = torch.randperm(int(groups.max()) + 1, generator=torch.Generator().manual_seed(0))
    groups = shuffled.to(groups.device)[groups]
    order, sizes = groups.argsort(stable=True), groups.unique(return_counts=True)[1].tolist()
    wanted, start, end = min(BLOCK_ROWS, len(groups) // 100), 0, 0
    for size in sizes:
        end += size
        if end - start >= wanted or end == len(groups):
            yield from order[start:end].split(MAX_BLOCK_ROWS)
            start = end


def _in_image_space(x: Tensor, y: Tensor, ridge: float) -> Solved:
    kernel = x @ x.T
    kernel.diagonal().add_(ridge)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    dual = inverse @ y
    return x.T @ dual, ridge * dual, lambda rows: ridge * inverse[rows[:, None], rows]


def _in_feature_space(x: Tensor, y: Tensor, ridge: float) -> Solved:
    moments = x.T @ x
    moments.diagonal().add_(ridge)
    factor = torch.linalg.cholesky(moments)
    coefficients = torch.cholesky_solve(x.T @ y, factor)
    whitened = torch.linalg.solve_triangular(factor.T, x, upper=True, left=False)

    def unexplained(rows: Tensor) -> Tensor:
        return torch.eye(len(rows), device=x.device) - whitened[rows] @ whitened[rows].T

    return coefficients, y - x @ coefficients, unexplained


@torch.enable_grad()
def _calibration(scores: Tensor, log_prior: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, float]:
    """For each question an inverse temperature, and how far to lean towards the common classes; and the loss then.

    Under `balance` it leans away.
    """
    task, wanted = task_of(targets), targets.view(len(targets), -1).long()
    fitted = torch.tensor([[2.0], [0.0]], device=scores.device).repeat(1, wanted.shape[1]).requires_grad_()
    optimizer = torch.optim.LBFGS([fitted], max_iter=20 + 40 * task.several, line_search_fn="strong_wolfe")

    def loss(smoothing: float) -> Tensor:
        answers = task.questions(fitted[0].clamp(max=6).exp() * scores + fitted[1] * log_prior)
        losses = F.cross_entropy(answers, wanted.flatten(), reduction="none", label_smoothing=smoothing)
        return losses.view_as(wanted).sum(1) @ weights

    def step() -> Tensor:
        optimizer.zero_grad()
        # Equal classes say nothing of the leaning.
        (total := loss(SMOOTHING) + fitted[1].square().sum() / len(targets)).backward()
        return total

    optimizer.step(step)
    return fitted[0].detach().clamp(max=6).exp(), fitted[1].detach(), float(loss(0).detach())
