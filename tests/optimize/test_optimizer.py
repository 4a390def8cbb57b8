import math
import subprocess
import sys

import numpy as np
import pytest

from archfront.optimize import Choice, Exhausted, Integer, Optimizer, Real, Space, Tuning, minimize
from archfront.optimize.fronts import hypervolume

SPACE = Space(
    {
        "lr": Real(1e-4, 1, log=True),
        "noise": Real(0, 1),
        "depth": Integer(1, 12),
        "width": Integer(8, 256, log=True),
        "act": Choice(["relu", "elu", "tanh", "sigmoid"]),
        "norm": Choice([False, True]),
    }
)
OBJECTIVES = {"sms-ego": ["error", "time"], "random": ["error", "time"], "ego": ["error"]}


def evaluate(config):
    size = config["depth"] * config["width"]
    flaws = 0.15 * (math.log10(config["lr"]) + 2) ** 2 + (config["noise"] - 0.2) ** 2
    flaws += 0.3 * (config["act"] != "elu") + 0.2 * (not config["norm"])
    return {"error": flaws + size**-0.25, "time": math.sqrt(size / 3072)}


def searched(method, seed=0, trials=25, pending=1, objectives=None, function=evaluate, surrogate="gaussian"):
    optimizer = Optimizer(SPACE, objectives or OBJECTIVES[method], seed, trials, method, Tuning(surrogate=surrogate))
    for _ in range(trials // pending):
        for trial in [optimizer.ask() for _ in range(pending)][::-1]:
            if values := function(trial.config):
                optimizer.tell(trial, values)
            else:
                optimizer.fail(trial)
    return optimizer


@pytest.mark.parametrize("pending", [1, 5])
def test_sms_mip_ego_beats_random_search_on_a_mixed_problem(pending):
    def volumes(method):
        fronts = (searched(method, seed, pending=pending).front for seed in range(3))
        return [hypervolume(np.array([list(t.values.values()) for t in front]), np.ones(2)) for front in fronts]

    ours, random = volumes("sms-ego"), volumes("random")
    assert np.median(ours) > max(random)


@pytest.mark.parametrize(("surrogate", "trials"), [("gaussian", 20), ("forest", 50)])
def test_single_objective_ego_beats_random_search(surrogate, trials):
    def errors(method):
        results = (searched(method, seed, trials, objectives=["error"], surrogate=surrogate) for seed in range(3))
        return [result.best.values["error"] for result in results]

    assert np.median(errors("ego")) < 0.8 * np.median(errors("random"))


def test_the_thesis_s_forests_and_s_metric_beat_random_search():
    space = Space({f"x{n}": Real(0, 1) for n in range(8)})

    def zdt1(config):
        first, *rest = config.values()
        g = 1 + 9 * np.mean(rest)
        return first, g * (1 - math.sqrt(first / g))

    def volume(seed, **options):
        front = minimize(zdt1, space, 60, seed=seed, **options).front
        return hypervolume(np.array([list(trial.values.values()) for trial in front]), np.array([1, 5]))

    forests = [volume(seed, tuning=Tuning(surrogate="forest")) for seed in range(3)]
    assert np.median(forests) > max(volume(seed, method="random") for seed in range(3))


def test_the_units_of_an_objective_change_nothing():
    def in_other_units(config):
        values = evaluate(config)
        return values | {"time": 2**20 * values["time"]}

    configs = [
        [t.config for t in searched("sms-ego", trials=14, function=f).trials] for f in (evaluate, in_other_units)
    ]
    assert configs[0] == configs[1]


@pytest.mark.parametrize("surrogate", ["gaussian", "forest"])
def test_failures_steer_the_search_away(surrogate):
    def fragile(config):
        return None if config["noise"] < 0.5 else evaluate(config)

    late = [
        t.state for s in range(2) for t in searched("sms-ego", s, 35, function=fragile, surrogate=surrogate).trials[15:]
    ]
    assert late.count("failed") < 0.3 * len(late)


@pytest.mark.parametrize("method", OBJECTIVES)
class TestEveryMethod:
    def test_a_seed_repeats(self, method):
        first, again, other = ([t.config for t in searched(method, seed, trials=9).trials] for seed in (1, 1, 2))
        assert first == again != other

    def test_nothing_done_or_pending_is_proposed_again(self, method):
        optimizer = Optimizer(
            Space({"n": Integer(1, 4), "c": Choice([True, False])}), OBJECTIVES[method], method=method
        )
        for number in range(8):
            trial = optimizer.ask()
            if number % 2:
                optimizer.tell(trial, {"error": trial.config["n"], "time": 1})
        assert len({tuple(trial.config.values()) for trial in optimizer.trials}) == 8
        with pytest.raises(Exhausted):
            optimizer.ask()

    def test_a_constraint_that_luck_would_never_meet_holds(self, method):
        optimizer = Optimizer(
            Space({f"x{n}": Real(0, 1) for n in range(20)}), OBJECTIVES[method], method=method, trials=8
        )
        for _ in range(8):
            trial = optimizer.ask(lambda config: sum(config.values()) - 3)
            assert sum(trial.config.values()) <= 3
            optimizer.tell(trial, {"error": trial.config["x0"], "time": -trial.config["x1"]})

    def test_bounds_narrow_one_proposal(self, method):
        optimizer = searched(method, trials=8)
        for _ in range(4):
            config = optimizer.ask(bounds={"lr": (0.5, 0.6), "depth": (7, 7)}).config
            assert (config["lr"], config["depth"]) == (pytest.approx(0.55, abs=0.0501), 7)

    def test_a_bad_result_is_refused_and_changes_nothing(self, method):
        optimizer = Optimizer(SPACE, OBJECTIVES[method], method=method)
        trial = optimizer.ask()
        for values, cause in [({"time": 1}, "no value"), ({"error": math.nan, "time": 1}, "call fail")]:
            with pytest.raises(ValueError, match=cause):
                optimizer.tell(trial, values)
        optimizer.tell(trial, {"error": 0.5, "time": 1})
        with pytest.raises(ValueError, match="already complete"):
            optimizer.fail(trial)
        assert [t.values["error"] for t in optimizer.front] == [0.5]


def test_the_optimiser_imports_nothing_of_torch_or_images():
    check = "import sys, archfront.optimize; assert not {'torch', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_three_objectives_that_stop_at_zero_do_not_hold_it_at_the_edges():
    """The front is an eighth of the unit sphere."""

    def on_a_sphere(config):
        up, around, *others = config.values()
        direction = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
        return dict(zip("xyz", (1 + np.square(others).sum()) * np.array(direction), strict=True))

    space = Space(dict.fromkeys("ab", Real(0, np.pi / 2)) | dict.fromkeys("cdefghij", Real(-0.5, 0.5)))
    optimizer = Optimizer(space, list("xyz"), seed=0)
    for _ in range(50):
        optimizer.tell(trial := optimizer.ask(), on_a_sphere(trial.config))
    assert np.median([np.linalg.norm([*trial.values.values()]) for trial in optimizer.trials[-15:]]) < 1.2
