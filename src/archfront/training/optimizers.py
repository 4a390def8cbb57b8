"""The optimisers: Muon for the default search, and those that the papers use."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn, optim

from archfront.training.recipe import Recipe

KERAS_EPSILON = 1e-7
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # Jordan's coefficients for Muon
# Adam trains what Muon does not, at these shares of Muon's rate.
NORM_SHARE = 1 / 12
DENSE_SHARE = 1 / 48


class Muon(optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised, on filters that are kept at unit norm.

    torch's own takes only matrices, and computes in bfloat16 even where that is emulated.
    """

    def __init__(self, filters: Iterable[Tensor], momentum: float) -> None:
        super().__init__(filters, {"lr": 0.0, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if not (state := self.state[weight]):
                    state["velocity"] = torch.zeros_like(weight)
                velocity = state["velocity"].mul_(group["momentum"]).add_(weight.grad)
                # Rows are filters. This order of the columns is the order in memory, so nothing is copied.
                update = weight.grad.add(velocity, alpha=group["momentum"]).permute(0, 2, 3, 1)
                direction = orthogonalised(update.flatten(1)).reshape(update.shape).permute(0, 3, 1, 2)
                weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(direction, alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its larger singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    # Each iteration multiplies by a polynomial of the small Gram matrix, so the wide one is needed only twice.
    gram = matrix @ matrix.T
    factors: list[Tensor] = []
    for _ in range(3):
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        factors.append(torch.addmm(gram, gram, gram, beta=b, alpha=c))
        factors[-1].diagonal().add_(a)
    return factors[2] @ factors[1] @ factors[0] @ matrix


class KerasSgd(optim.Optimizer):
    """Keras keeps the rate inside the velocity, which differs from torch's SGD while the rate changes."""

    def __init__(self, weights: Iterable[Tensor], momentum: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if not (state := self.state[weight]):
                    state["velocity"] = torch.zeros_like(weight)
                gradient = weight.grad.add_(weight, alpha=group["weight_decay"])
                weight.add_(state["velocity"].mul_(group["momentum"]).sub_(gradient, alpha=group["lr"]))


class Optimizers:
    """What a recipe asks for, behind one learning rate."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._all: list[optim.Optimizer]
        if recipe.optimizer == "muon":
            groups = [
                {"params": [weight for weight in weights if weight.ndim == 1], "share": NORM_SHARE},
                {"params": [weight for weight in weights if weight.ndim == 2], "share": DENSE_SHARE},
            ]
            self._all = [optim.Adam(groups, betas=(0.9, 0.99), fused=True)]
            if filters := [weight for weight in weights if weight.ndim == 4]:
                self._all.append(Muon(filters, recipe.momentum))
        else:
            self._all = [_published(weights, recipe)]

    def step(self, rate: float) -> None:
        for optimizer in self._all:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("share", 1)
            optimizer.step()
            optimizer.zero_grad()


def _published(weights: list[nn.Parameter], recipe: Recipe) -> optim.Optimizer:
    decay = 2 * recipe.l2  # the gradient of l2 times the sum of squares
    shared: dict[str, Any] = {"weight_decay": decay, "eps": KERAS_EPSILON}
    match recipe.optimizer:
        case "SGD":
            return KerasSgd(weights, recipe.momentum, decay)
        case "momentum":
            return optim.SGD(weights, momentum=recipe.momentum, weight_decay=decay)
        case "RMSprop":
            return optim.RMSprop(weights, alpha=recipe.rho, **shared)
        case "Adadelta":
            return optim.Adadelta(weights, rho=recipe.rho, **shared)
    # Their defaults are the thesis's: betas of 0.9 and 0.999, and a momentum decay of 0.004 for Nadam.
    kinds = {"Adagrad": optim.Adagrad, "Adam": optim.Adam, "Adamax": optim.Adamax, "Nadam": optim.NAdam}
    return kinds[recipe.optimizer](weights, **shared)
