"""The optimisers: Muon for the default search, AdamW for fine-tunes, and those that the papers use."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn, optim

from archfront.training.outcome import Weights
from archfront.training.recipe import Recipe

KERAS_EPSILON = 1e-7
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # Jordan's coefficients for Muon
# Adam trains what Muon does not, at these shares of Muon's rate.
NORM_SHARE = 1 / 12
DENSE_SHARE = 1 / 48


class Muon(optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised, on channels-last filters that are kept at unit norm.

    torch's own takes only matrices, and computes in bfloat16 even where that is emulated.
    """

    def __init__(self, filters: Iterable[Tensor], lr: float | Tensor, momentum: float) -> None:
        by_rank: dict[int, list[Tensor]] = defaultdict(list)
        for weight in filters:
            by_rank[len(_wide(weight))].append(weight)
        super().__init__([{"params": alike} for alike in by_rank.values()], {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            updates = [self._update(weight, group["momentum"]) for weight in group["params"]]
            factors = orthogonalisers(updates).mul_(group["lr"])
            for weight, update, factor in zip(group["params"], updates, factors, strict=True):
                weight.div_(torch.linalg.vector_norm(weight))
                _wide(weight).addmm_(factor, update, beta=len(weight) ** 0.5, alpha=-1)

    def _update(self, weight: Tensor, momentum: float) -> Tensor:
        assert weight.grad is not None
        gradient = _wide(weight.grad)
        if not (state := self.state[weight]):
            state["velocity"] = torch.zeros_like(gradient)
        velocity = torch.add(gradient, state["velocity"], alpha=momentum, out=state["velocity"])
        return gradient.add_(velocity, alpha=momentum)


def _wide(filters: Tensor) -> Tensor:
    """A view of them as a matrix with no more rows than columns."""
    matrix = filters.permute(0, 2, 3, 1).view(filters.shape[0], -1)
    return matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T


def orthogonalisers(matrices: Sequence[Tensor]) -> Tensor:
    """For each wide matrix, the square one whose product with it has its larger singular values near 1.

    Each iteration multiplies by a polynomial of the small Gram matrix, so matrices of one height can share the calls.
    """
    a, b, c = NEWTON_SCHULZ
    grams = torch.stack([matrix @ matrix.T for matrix in matrices])
    squared_norms = grams.diagonal(0, 1, 2).sum(1).add_(1e-14)[:, None, None]
    grams /= squared_norms
    factors: list[Tensor] = []
    for _ in range(3):
        if factors:
            grams = factors[-1].bmm(grams).bmm(factors[-1])
        factors.append(torch.baddbmm(grams, grams, grams, beta=b, alpha=c))
        factors[-1].diagonal(0, 1, 2).add_(a)
    return factors[2].bmm(factors[1]).bmm(factors[0]).mul_(squared_norms.rsqrt())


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
        # A CUDA graph can replay only an update that reads its rate from the device. The papers' optimisers do not.
        self.are_replayable = weights[0].is_cuda and recipe.optimizer in ("muon", "AdamW")
        adam: dict[str, Any] = {"fused": True, "capturable": self.are_replayable}

        def rate() -> float | Tensor:
            return weights[0].new_zeros(()) if self.are_replayable else 0.0

        self._all: list[optim.Optimizer]
        if recipe.optimizer == "muon":
            groups = [
                {"params": [weight for weight in weights if weight.ndim == 1], "lr": rate(), "share": NORM_SHARE},
                {"params": [weight for weight in weights if weight.ndim == 2], "lr": rate(), "share": DENSE_SHARE},
            ]
            self._all = [optim.Adam(groups, betas=(0.9, 0.99), **adam)]
            if filters := [weight for weight in weights if weight.ndim == 4]:
                self._all.append(Muon(filters, rate(), recipe.momentum))
        elif recipe.optimizer == "AdamW":
            pretrained = {weight for name, weight in network.named_parameters() if ".net." in name}
            groups = [
                {"params": [weight for weight in weights if weight in pretrained], "lr": rate()},
                {
                    "params": [weight for weight in weights if weight not in pretrained],
                    "lr": rate(),
                    "share": recipe.head_rate,
                },
            ]
            self._all = [optim.AdamW([each for each in groups if each["params"]], weight_decay=2 * recipe.l2, **adam)]
        else:
            self._all = [_published(weights, recipe)]

    def set_rate(self, rate: float) -> None:
        for group in (group for optimizer in self._all for group in optimizer.param_groups):
            own = rate * group.get("share", 1)
            group["lr"] = group["lr"].fill_(own) if self.are_replayable else own

    def step(self) -> None:
        for optimizer in self._all:
            optimizer.step()
            optimizer.zero_grad()

    def state(self) -> Weights:
        return {
            f"{index}.{weight}.{name}": tensor.cpu().numpy().copy(order="C")
            for index, optimizer in enumerate(self._all)
            for weight, moments in optimizer.state_dict()["state"].items()
            for name, tensor in moments.items()
        }

    def load_state(self, state: Weights) -> None:
        """An empty one leaves the moments to form anew."""
        loaded = [optimizer.state_dict() for optimizer in self._all]
        for key, array in state.items():
            index, weight, name = key.split(".")
            loaded[int(index)]["state"].setdefault(int(weight), {})[name] = torch.tensor(array)
        for optimizer, each in zip(self._all, loaded, strict=True):
            optimizer.load_state_dict(each)
            # A fused kernel assumes that a moment lies in memory as its weight does, and a processor's does not check.
            for tensor, moments in optimizer.state.items():
                alike = {name: moment for name, moment in moments.items() if moment.shape == tensor.shape}
                moments.update({name: torch.empty_like(tensor).copy_(moment) for name, moment in alike.items()})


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
