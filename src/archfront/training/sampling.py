"""Which images make up each batch."""

import torch
from torch import Tensor

from archfront.task import task_of
from archfront.training.recipe import Recipe

# With `focus`, the least chance that an image is in an epoch. It also bounds the weight that a wrong label can gain.
MIN_CHANCE = 0.25


class Sampler:
    """Rows without end, reshuffled each epoch. A batch may span two epochs, so that all have one shape."""

    def __init__(self, targets: Tensor, recipe: Recipe) -> None:
        self._targets, self._recipe = targets, recipe
        self._order = torch.empty(0, dtype=torch.long, device=targets.device)
        self._misses = torch.ones(len(targets), device=targets.device)

    def draw(self, size: int) -> Tensor:
        while len(self._order) < size:
            self._order = torch.cat([self._order, self._epoch()])
        rows, self._order = self._order[:size], self._order[size:]
        return rows

    def note(self, rows: Tensor, logits: Tensor) -> None:
        """How far the answers' logits were from each image's label: little is learned from what is known."""
        if self._recipe.focus:
            aim = 1 - self._recipe.label_smoothing * (1 - 1 / logits.shape[1])
            given = logits.detach().float().softmax(1).gather(1, self._targets[rows].view(-1, 1).long())
            self._misses[rows] = (aim - given).abs().view(len(rows), -1).amax(1)

    def _epoch(self) -> Tensor:
        # The ratio is not a number where every miss is zero, or where the training diverges.
        chances = (self._misses / self._misses.mean()).nan_to_num(1).clamp(MIN_CHANCE, 1)
        if self._recipe.balance and not task_of(self._targets).several:
            chances /= self._targets.bincount(chances)[self._targets]
            return torch.multinomial(chances, len(chances), replacement=True)
        order = torch.randperm(len(chances), device=chances.device)
        return order[torch.rand_like(chances) < chances[order]] if self._recipe.focus else order
