import numpy as np
import pytest

from archfront.optimize import Choice, Optimizer, Real, Space, minimize
from archfront.optimize.prior import LocationPrior

NAMES = [f"x{number}" for number in range(12)]
SPACE = Space({name: Real(0, 1) for name in NAMES} | {"kind": Choice(["a", "b", "c"])})
SOUND = dict.fromkeys(NAMES, 0.3) | {"kind": "b"}


def bowl(config):
    return sum((config[name] - 0.35) ** 2 for name in NAMES) + (config["kind"] != "b")


def results(trials, **options):
    return [bowl(trial.config) for trial in minimize(bowl, SPACE, trials=trials, **options).trials]


@pytest.mark.parametrize("seed", range(3))
def test_the_first_proposals_after_a_good_prior_are_far_better(seed):
    plain, guided = (results(12, seed=seed, near=near)[4:] for near in (None, SOUND))
    assert np.median(guided) < np.median(plain) / 3


def test_a_wrong_prior_gives_way_to_the_results():
    wrong = dict.fromkeys(NAMES, 0.9) | {"kind": "c"}
    assert bowl(wrong) > 4
    assert min(results(60, near=wrong)) < 0.4


def test_parameters_that_it_does_not_name_are_free():
    space = Space({"named": Real(0, 1), "free": Real(0, 1), "flat": Real(0, 1)})
    best = minimize(lambda config: config["free"], space, trials=8, near={"named": 0.8}).trials[4:]
    assert min(trial.config["free"] for trial in best) < 0.01
    assert np.median([trial.config["named"] for trial in best]) == pytest.approx(0.8, abs=0.1)


def test_random_search_stays_random():
    assert results(6, method="random", near=SOUND) == results(6, method="random")


def test_a_branch_without_a_named_parameter_is_one_step_away():
    space = Space({"solver": Choice(["sgd", "adam", "lion"]), "momentum": Real(0, 1, when={"solver": "sgd"})})
    configs = [{"solver": "sgd", "momentum": 0.9}, {"solver": "adam"}, {"solver": "sgd", "momentum": 0.9 - 1 / 3}]
    points, prior = np.array([space.encode(config) for config in configs]), LocationPrior(space, {"momentum": 0.9})
    assert prior.weight(points, results=10) == pytest.approx(np.exp([0, -1, -1]))
    assert prior.weight(points, results=100) == pytest.approx(np.exp([0, -0.1, -0.1]))


@pytest.mark.parametrize(("near", "cause"), [({"x0": 2}, "lies outside"), ({"y": 0}, "no parameter 'y'")])
def test_a_prior_outside_the_space_is_refused(near, cause):
    with pytest.raises(ValueError, match=cause):
        Optimizer(SPACE, ["error"], near=near)
