"""Twelve problems. Settings were chosen on the first six, and the others are held out."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow.csv
from scipy.stats import ortho_group
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import SVC

from archfront.optimize import Choice, Config, Integer, Real, Space
from archfront.optimize.fronts import hypervolume

Values = Sequence[float] | None  # None where the trial fails
SHARED = Path(os.environ.get("ARCHFRONT_TEST_DATA", "../shared"))
warnings.simplefilter("ignore", ConvergenceWarning)


@dataclass
class Problem:
    space: Space
    function: Callable[[Config], Values]
    noise: float = 0  # an optimiser sees it, and is judged on the values without it

    @cached_property
    def box(self) -> np.ndarray:
        """The 5th and the 95th percentile of each objective over random configurations."""
        configs = map(self.space.decode, self.space.sample(200, np.random.default_rng(0)))
        return np.quantile([values for values in map(self.function, configs) if values is not None], [0.05, 0.95], 0)

    def observed(self, values: Values, rng: np.random.Generator) -> Values:
        return None if values is None else (values + self.noise * rng.standard_normal(len(values))).tolist()

    def score(self, history: Sequence[Values]) -> float:
        """The hypervolume up to the box's worse corner, in units of the box."""
        best, worst = self.box
        values = np.array([worst, *(values for values in history if values is not None)])
        return hypervolume((values - best) / (worst - best), np.ones(len(best)))


def unit_cube(count: int) -> dict[str, Real]:
    return {f"x{index}": Real(0, 1) for index in range(count)}


def reals(config: Config, count: int) -> np.ndarray:
    return np.array([config[f"x{index}"] for index in range(count)])


def zdt1() -> Problem:
    def function(config: Config) -> Values:
        x = reals(config, 20)
        g = 1 + 9 * x[1:].mean()
        return x[0], g * (1 - np.sqrt(x[0] / g))

    return Problem(Space(unit_cube(20)), function)


def rotated() -> Problem:
    """Two rippled ellipsoids, each along its own slanted axes."""
    rng = np.random.default_rng(1)
    centres, axes = rng.uniform(0.2, 0.8, (2, 10)), ortho_group.rvs(10, size=2, random_state=rng)

    def function(config: Config) -> Values:
        z = np.einsum("oij,oj->oi", axes, reals(config, 10) - centres) * np.logspace(0, 0.7, 10)
        return np.sqrt((z**2).sum(1)) + 0.03 * (1 - np.cos(9 * z)).sum(1)

    return Problem(Space(unit_cube(10)), function)


def conditional() -> Problem:
    """Error against cost of a made-up stack, whose layers and optimiser bring their own parameters."""
    parameters = {
        "layers": Integer(1, 5),
        "optimizer": Choice(["sgd", "adam", "rmsprop"]),
        "lr": Real(1e-5, 1, log=True),
        "momentum": Real(0, 0.99, when={"optimizer": "sgd"}),
        "beta": Real(0.8, 0.999, when={"optimizer": ["adam", "rmsprop"]}),
    }
    for layer in range(5):
        when = {"layers": range(layer + 1, 6)}
        parameters[f"width{layer}"] = Integer(8, 512, log=True, when=when)
        parameters[f"kernel{layer}"] = Choice([1, 3, 5], when=when)
        parameters[f"dropout{layer}"] = Real(0, 0.8, when=when)

    def function(config: Config) -> Values:
        capacity, cost, previous, misfit = 0.0, 0.0, 3, 0.0
        for layer in range(config["layers"]):
            width, kernel, dropout = (config[f"{name}{layer}"] for name in ("width", "kernel", "dropout"))
            capacity += np.log(min(width, 8 * previous) / 4) * {1: 0.4, 3: 1, 5: 1.1}[kernel]
            cost += previous * width * kernel**2 / 2**layer
            misfit += (dropout - 0.06 * np.log(width / 4) - 0.03 * layer) ** 2
            previous = width
        if config["optimizer"] == "sgd":
            misfit += 0.15 * np.log10(config["lr"] / (1 - config["momentum"]) / 0.3) ** 2 + 0.2 * (
                1 - config["momentum"]
            )
        else:
            misfit += 0.15 * np.log10(config["lr"] / 2e-3) ** 2 + 5 * (config["beta"] - 0.97) ** 2
            misfit += {"adam": 0.08, "rmsprop": 0.15}[config["optimizer"]]
        return 0.9 - 0.85 * (1 - np.exp(-capacity / 5)) * np.exp(-misfit), np.log10(cost)

    return Problem(Space(parameters), function)


def noisy() -> Problem:
    """Two bowls over reals, integers and choices, under noise of about a tenth of their spread."""
    rng = np.random.default_rng(2)
    centres, weights, penalties = rng.uniform(0.1, 0.9, (2, 10)), rng.uniform(0.2, 2, (2, 10)), rng.random((2, 2, 4))
    steps = {f"n{index}": Integer(0, 12) for index in range(4)}

    def function(config: Config) -> Values:
        x = np.append(reals(config, 6), [config[name] / 12 for name in steps])
        chosen = penalties[:, 0, "abcd".index(config["first"])] + penalties[:, 1, "abcd".index(config["second"])]
        return (weights * (x - centres) ** 2).sum(1) + 0.4 * chosen

    choices = {"first": Choice(list("abcd")), "second": Choice(list("abcd"))}
    return Problem(Space(unit_cube(6) | steps | choices), function, noise=0.06)


def hartmann6() -> Problem:
    heights = np.array([1, 1.2, 3, 3.2])
    sharpness = np.array(
        [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return Problem(
        Space(unit_cube(6)), lambda c: [-heights @ np.exp(-(sharpness * (reals(c, 6) - centres) ** 2).sum(1))]
    )


def dtlz2() -> Problem:
    def function(config: Config) -> Values:
        x = reals(config, 10)
        a, b = x[:2] * np.pi / 2
        return (1 + ((x[2:] - 0.5) ** 2).sum()) * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])

    return Problem(Space(unit_cube(10)), function)


def mixed() -> Problem:
    """Each choice moves the optimum of three numbers, and has its own price."""
    rng = np.random.default_rng(3)
    centres, prices, apart = rng.uniform(0.15, 0.85, (3, 3, 3)), rng.random((3, 3, 2)), rng.uniform(-0.2, 0.2, 9)
    steps = {f"n{index}": Integer(1, 64, log=True) for index in range(3)}
    choices = {f"c{index}": Choice(list("abc")) for index in range(3)}

    def function(config: Config) -> Values:
        picked = [0, 1, 2], ["abc".index(config[name]) for name in choices]
        z = np.append(reals(config, 6), [np.log2(config[name]) / 6 for name in steps]) - centres[picked].ravel()
        return np.array([np.abs(z - apart).sum() / 2, ((z + apart) ** 2).sum()]) + 0.25 * prices[picked].sum(0)

    return Problem(Space(unit_cube(6) | steps | choices), function)


def failing() -> Problem:
    """About two trials in five fail, and one end of the front lies on the edge of that region."""
    centres = np.random.default_rng(4).uniform(0.2, 0.8, 5)

    def function(config: Config) -> Values:
        x = reals(config, 8)
        if x[0] + 0.6 * x[1] + 0.4 * x[2] > 1.15 or x[3] * x[4] > 0.65:
            return None
        size, misfit = x[:3] @ [0.5, 0.2, 0.3], ((x[3:] - centres) ** 2).sum()
        return np.exp(-3 * size) + misfit, (x[:3] ** 2).sum() + 0.3 * misfit

    return Problem(Space(unit_cube(8)), function)


def svm() -> Problem:
    """A real tuning job on scikit-learn's digits: the error, against the logarithm of the model's size."""
    images, labels = load_digits(return_X_y=True)
    scalers = {"standard": StandardScaler, "range": MinMaxScaler, "unit": Normalizer}
    parameters = {
        "images": Integer(60, 500, log=True),
        "scaler": Choice(list(scalers)),
        "components": Integer(2, 48, log=True),
        "whiten": Choice([False, True]),
        "kernel": Choice(["linear", "rbf", "poly", "sigmoid"]),
        "C": Real(1e-2, 1e3, log=True),
        "gamma": Real(1e-4, 10, log=True, when={"kernel": ["rbf", "poly", "sigmoid"]}),
        "coef0": Real(0, 2, when={"kernel": ["poly", "sigmoid"]}),
        "degree": Integer(2, 5, when={"kernel": "poly"}),
    }

    def function(config: Config) -> Values:
        settings = dict(config)
        count, scaler = settings.pop("images"), scalers[settings.pop("scaler")]()
        pca = PCA(settings.pop("components"), whiten=settings.pop("whiten"), svd_solver="covariance_eigh")
        model = make_pipeline(scaler, pca, SVC(**settings, max_iter=2000)).fit(images[:count], labels[:count])
        error = np.mean(model.predict(images[-400:]) != labels[-400:])
        return error, np.log10(model[-1].support_vectors_.size + pca.components_.size)

    return Problem(Space(parameters), function)


def dtlz7() -> Problem:
    """Its front falls into four pieces."""

    def function(config: Config) -> Values:
        x = reals(config, 12)
        g = 2 + 9 * x[2:].mean()
        return x[0], x[1], g * (3 - (x[:2] / g * (1 + np.sin(3 * np.pi * x[:2]))).sum())

    return Problem(Space(unit_cube(12)), function)


def forest() -> Problem:
    """A real job with three objectives: the error on the digits, and the logarithms of the nodes and of the work."""
    images, labels = load_digits(return_X_y=True)
    parameters = {
        "images": Integer(60, 1000, log=True),
        "n_estimators": Integer(1, 24, log=True),
        "max_depth": Integer(2, 16),
        "max_leaf_nodes": Integer(4, 256, log=True),
        "min_samples_leaf": Integer(1, 16, log=True),
        "max_features": Real(0.02, 1, log=True),
        "criterion": Choice(["gini", "entropy"]),
        "bootstrap": Choice([False, True]),
    }

    def function(config: Config) -> Values:
        settings = dict(config)
        count = settings.pop("images")
        model = RandomForestClassifier(**settings, random_state=0).fit(images[:count], labels[:count])
        paths, ends = model.decision_path(images[-400:])
        return np.mean(model.predict(images[-400:]) != labels[-400:]), np.log10(ends[-1]), np.log10(paths.nnz / 400)

    return Problem(Space(parameters), function)


def thesis() -> Problem:
    """Neural networks fitted to the thesis's fine-tuned search, over 60 of its parameters: error and log time."""
    table = pyarrow.csv.read_csv(SHARED / "skippy/trials/fine_tuned.csv").to_pydict()
    rows = [row for row, failed in enumerate(table.pop("failed")) if not failed]
    loss, seconds = (np.array(table.pop(name))[rows] for name in ("loss", "time"))
    parameters = {}
    for name, column in table.items():
        if len(set(column)) > 1 and len(parameters) < 60 and not name.startswith("skstart"):
            kind = {int: Integer, float: Real}.get(type(column[0]))
            parameters[name] = kind(min(column), max(column)) if kind else Choice(sorted(set(column)))
    space = Space(parameters)
    points = np.array([space.encode({name: table[name][row] for name in parameters}) for row in rows])
    accuracy = np.exp(-loss).clip(0.05, 0.95)
    targets = np.column_stack([np.log(accuracy / (1 - accuracy)), np.log(seconds)])
    networks = [
        MLPRegressor(hidden_layer_sizes=48, alpha=0.3, learning_rate_init=0.01, max_iter=150, random_state=seed)
        for seed in range(3)
    ]
    for network in networks:
        network.fit(2 * space.features(points) - 1, targets - targets.mean(0))

    def function(config: Config) -> Values:
        features = 2 * space.features(space.encode(config)[None]) - 1
        logit, log_time = targets.mean(0) + np.mean([network.predict(features)[0] for network in networks], 0)
        return 1 / (1 + np.exp(logit)), log_time

    return Problem(space, function)


TUNING = {make.__name__: cache(make) for make in (zdt1, rotated, conditional, noisy, hartmann6, dtlz2)}
HELD_OUT = {make.__name__: cache(make) for make in (mixed, failing, svm, thesis, dtlz7, forest)}
PROBLEMS = TUNING | HELD_OUT
