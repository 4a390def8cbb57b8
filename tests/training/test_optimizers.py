import numpy as np
import pytest
import torch

from archfront.training.optimizers import Optimizers
from archfront.training.recipe import Recipe

EPSILON, MOMENTUM, RHO, L2 = 1e-7, 0.85, 0.8, 0.01


def sgd(s, g, lr, t):
    s["v"] = MOMENTUM * s["v"] - lr * g
    return s["v"]


def momentum(s, g, lr, t):
    s["v"] = MOMENTUM * s["v"] + g
    return -lr * s["v"]


def rmsprop(s, g, lr, t):
    s["v"] = RHO * s["v"] + (1 - RHO) * g**2
    return -lr * g / (np.sqrt(s["v"]) + EPSILON)


def adagrad(s, g, lr, t):
    s["v"] = s["v"] + g**2
    return -lr * g / (np.sqrt(s["v"]) + EPSILON)


def adadelta(s, g, lr, t):
    s["v"] = RHO * s["v"] + (1 - RHO) * g**2
    move = g * np.sqrt(s["m"] + EPSILON) / np.sqrt(s["v"] + EPSILON)
    s["m"] = RHO * s["m"] + (1 - RHO) * move**2
    return -lr * move


def adam(s, g, lr, t):
    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, 0.999 * s["v"] + 0.001 * g**2
    return -lr * s["m"] / (1 - 0.9**t) / (np.sqrt(s["v"] / (1 - 0.999**t)) + EPSILON)


def adamax(s, g, lr, t):
    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, np.maximum(0.999 * s["v"], np.abs(g))
    return -lr / (1 - 0.9**t) * s["m"] / (s["v"] + EPSILON)


def nadam(s, g, lr, t):
    mu = 0.9 * (1 - 0.5 * 0.96 ** (0.004 * np.arange(1, t + 2)))
    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, 0.999 * s["v"] + 0.001 * g**2
    blended = (1 - mu[-2]) * g / (1 - mu[:-1].prod()) + mu[-1] * s["m"] / (1 - mu.prod())
    return -lr * blended / (np.sqrt(s["v"] / (1 - 0.999**t)) + EPSILON)


FORMULAS = {
    "SGD": sgd,
    "momentum": momentum,
    "RMSprop": rmsprop,
    "Adagrad": adagrad,
    "Adadelta": adadelta,
    "Adam": adam,
    "Adamax": adamax,
    "Nadam": nadam,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_each_step_follows_the_published_formula_while_the_rate_changes(name):
    rng = np.random.default_rng(0)
    weight, state = rng.normal(size=6), {"m": 0, "v": 0}
    module = torch.nn.ParameterList([torch.tensor(weight)])
    optimizers = Optimizers(module, Recipe(optimizer=name, momentum=MOMENTUM, rho=RHO, l2=L2))
    for t, lr in enumerate([0.1, 0.1, 0.03, 0.2, 0.01], 1):
        gradient, before = rng.normal(size=6), module[0].detach().numpy().copy()
        module[0].grad = torch.tensor(gradient)
        optimizers.set_rate(lr)
        optimizers.step()
        expected = FORMULAS[name](state, gradient + 2 * L2 * before, lr, t)
        np.testing.assert_allclose(module[0].detach().numpy() - before, expected, rtol=1e-4)


def test_muon_keeps_the_directions_and_evens_out_their_strengths():
    torch.manual_seed(0)
    # Wide and tall ones of one rank, with gradients of very different sizes, and one of another rank.
    scales = {(8, 5, 3, 3): 1, (8, 8, 3, 3): 1e-4, (40, 8, 1, 1): 1e3, (4, 1, 3, 3): 1}
    filters = torch.nn.ParameterList(map(torch.randn, scales)).to(memory_format=torch.channels_last)
    cases = []
    for weight, scale in zip(filters, scales.values(), strict=True):
        matrix = weight.detach().flatten(1)
        u, strengths, v = torch.linalg.svd(torch.randn(matrix.shape), full_matrices=False)
        gradient = scale * u * torch.linspace(1, 10, len(strengths)) @ v
        weight.grad = gradient.view(weight.shape).contiguous(memory_format=torch.channels_last)
        cases.append((weight, matrix * len(matrix) ** 0.5 / matrix.norm(), u, v))
    optimizers = Optimizers(filters, Recipe(optimizer="muon"))
    optimizers.set_rate(0.5)
    optimizers.step()
    for weight, at_unit_norm, u, v in cases:
        strengths = u.T @ (at_unit_norm - weight.detach().flatten(1)) @ v.T / 0.5
        torch.testing.assert_close(strengths, strengths.diag().diag(), atol=1e-4, rtol=0)
        assert 0.65 < strengths.diag().min() < strengths.diag().max() < 1.25


@pytest.mark.parametrize(
    ("settings", "moment", "rate"),
    [
        ({"epochs": 10}, (0.5, 5, 2500), 0.1 / (1 + 2500 * 0.1 / 10)),
        ({"step": True}, (0.1, 18.9, 0), 0.1),
        ({"step": True}, (0.1, 19, 0), 0.01),
        ({"schedule": "steps", "drop": 0.82, "epochs_drop": 13}, (0.2, 25.5, 0), 0.1 * 0.82**2),
        ({"schedule": "milestones", "milestones": (82, 123)}, (0.4, 81.9, 0), 0.1),
        ({"schedule": "milestones", "milestones": (82, 123)}, (0.6, 123, 0), 0.001),
        ({"schedule": "milestones", "milestones": (82, 123), "schedule_epochs": 164}, (0.6, 3, 0), 0.01),
        ({"schedule": "linear", "hold": 0.5}, (0.4, 1, 0), 0.1),
        ({"schedule": "linear", "hold": 0.5}, (0.9, 1, 0), 0.02),
    ],
)
def test_schedules(settings, moment, rate):
    assert Recipe(lr=0.1, **settings).rate(*moment) == pytest.approx(rate)
