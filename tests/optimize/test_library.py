"""What the optimiser offers beyond plain ask and tell."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archfront.optimize import Choice, Exhausted, Integer, Optimizer, Real, Space, Tuning, minimize

SQUARE = Space({"x": Real(0, 1), "y": Real(0, 1)})
TREE = Space(
    {
        "model": Choice(["linear", "tree", "net"]),
        "depth": Integer(1, 3, when={"model": ["tree", "net"]}),
        "third": Choice(["wide", "narrow"], when={"model": "net", "depth": 3}),
    }
)


def bowl(config):
    return (config["x"] - 0.3) ** 2 + (config["y"] - 0.6) ** 2


def test_minimize_homes_in_on_an_optimum():
    result = minimize(bowl, SQUARE, trials=20)
    assert len(result.trials) == 20
    assert result.best.values["value"] < 1e-4  # twenty random draws come to about 1e-2


@pytest.mark.parametrize(
    ("function", "names"),
    [(lambda c: (c["x"], 1 - c["x"]), ("value_0", "value_1")), (lambda c: {"a": c["x"], "b": 1 - c["x"]}, ("a", "b"))],
)
def test_minimize_takes_its_objectives_from_the_function(function, names):
    result = minimize(function, SQUARE, trials=6)
    assert (result.objectives, len(result.front)) == (names, len(result.trials))


def test_minimize_outlives_failures_but_not_a_function_that_only_raises():
    results = iter([ZeroDivisionError("oops"), math.nan, None])

    def shaky(config):
        if isinstance(result := next(results, bowl(config)), Exception):
            raise result
        return result

    trials = minimize(shaky, SQUARE, trials=6).trials
    assert [trial.state for trial in trials] == ["failed"] * 3 + ["complete"] * 3
    assert trials[0].reason == "ZeroDivisionError: oops"
    with pytest.raises(KeyError, match="typo"):
        minimize(lambda config: config["typo"], SQUARE, trials=1000)


def test_a_conditional_space_is_used_up_configuration_by_configuration():
    result = minimize(len, TREE, trials=50)
    assert sorted(tuple(trial.config.values()) for trial in result.trials) == [
        ("linear",),
        *[("net", 1), ("net", 2), ("net", 3, "narrow"), ("net", 3, "wide")],
        *[("tree", 1), ("tree", 2), ("tree", 3)],
    ]
    with pytest.raises(Exhausted, match="used up: all its 8"):
        result.ask()
    assert result.has({"model": "linear", "depth": 2})


def test_the_last_free_configuration_of_a_large_space_is_found():
    optimizer = Optimizer(Space({"n": Integer(1, 5000, log=True)}), ["f"], method="random")
    for n in set(range(1, 5001)) - {4321}:
        optimizer.add({"n": n})
    assert optimizer.ask().config == {"n": 4321}


@pytest.mark.parametrize("when", [{"later": 1}, {"nobody": 1}, {"x": 0.5}, {"c": "z"}, {"c": []}])
def test_a_condition_that_cannot_hold_is_refused(when):
    with pytest.raises(ValueError, match="child"):
        Space({"x": Real(0, 1), "c": Choice(["a"]), "child": Real(0, 1, when=when), "later": Integer(1, 2)})


def test_guesses_come_first_and_known_results_spare_the_exploration():
    known = [({"x": x, "y": y}, bowl({"x": x, "y": y})) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]
    optimizer = Optimizer(SQUARE, ["f"], known=known, guesses=[{"x": 0, "y": 0}, {"x": 0.9, "y": 0.1}])
    assert optimizer.ask().config == {"x": 0.9, "y": 0.1}
    assert bowl(optimizer.ask().config) < 0.01


def test_the_same_seed_and_history_give_the_same_proposal():
    first = minimize(bowl, SQUARE, trials=9, seed=3)
    again = Optimizer(SQUARE, ["value"], seed=3, known=[(trial.config, trial.values) for trial in first.trials])
    assert first.ask().config == again.ask().config


@pytest.mark.parametrize("constraint", [lambda c: c["x"] + c["y"] <= 0.5, lambda c: c["x"] + c["y"] - 0.5])
def test_a_constraint_holds_and_its_edge_is_reached(constraint):
    result = minimize(bowl, SQUARE, trials=16, constraint=constraint)
    assert max(sum(trial.config.values()) for trial in result.trials) <= 0.5
    assert result.best.values["value"] < 0.085  # the optimum is 0.08


def test_a_limit_on_a_measured_value_steers_the_search_and_bounds_the_front():
    def measured(config):
        return {"f": bowl(config), "weight": config["x"] + config["y"]}

    result = minimize(measured, SQUARE, trials=18, objectives=["f"], limits={"weight": 0.5})
    assert result.best.values["weight"] <= 0.5
    assert result.best.values["f"] < 0.085


def test_an_exact_objective_is_computed_where_no_model_could_guess_it():
    def size(config):
        return 0 if 0.70 < config["y"] < 0.72 else 1 + config["y"]

    result = minimize(lambda c: {"f": c["x"]}, SQUARE, trials=6, objectives=["f", "size"], exact={"size": size})
    assert min(trial.values["size"] for trial in result.trials[:4]) > 0 == result.trials[4].values["size"]


def timed(config):
    return {"f": 1 - 0.5 * config["x"] + 0.5 * (config["y"] - 0.5) ** 2, "time": 100 ** config["x"]}


def test_gain_is_weighed_against_cost():
    def spent(**options):
        results = (minimize(timed, SQUARE, 12, ["f", "time"], seed=seed, **options) for seed in range(2))
        return sum(trial.values["time"] for result in results for trial in result.trials[4:])

    assert spent(cost="time") < 0.8 * spent()


@pytest.mark.parametrize("method", ["sms-ego", "random"])
def test_nothing_is_proposed_that_cannot_finish_in_time(method):
    optimizer = minimize(timed, SQUARE, 10, ["f"], cost="time", method=method)
    assert all(timed(optimizer.ask(time_left=5).config)["time"] <= 5.1 for _ in range(4))
    with pytest.raises(Exhausted, match="time left"):
        optimizer.ask(time_left=0.1)


@given(st.integers(1, 4), st.sampled_from([0, 1e-300, 1, 1e150]), st.sampled_from(["gaussian", "forest"]), st.data())
def test_any_finite_results_lead_to_a_proposal(count, unit, surrogate, data):
    objectives = list("abcd"[:count])
    optimizer = Optimizer(TREE, objectives, tuning=Tuning(initial=2, surrogate=surrogate))
    with np.errstate(invalid="raise", divide="raise"):
        for _ in range(3):
            optimizer.tell(optimizer.ask(), {name: unit * data.draw(st.integers(-2, 2)) for name in objectives})
    assert len({tuple(trial.config.values()) for trial in optimizer.trials}) == 3


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda o: o.add({"x": 2, "y": 0}), "x = 2 lies outside"),
        (lambda o: o.add({"x": "1", "y": 0}), "lies outside"),
        (lambda o: o.add({"x": 0, "y": 0, "z": 0}), "no parameter 'z'"),
        (lambda o: o.add({"x": 0, "y": 0}, {"f": math.inf}), "not a finite number"),
        (lambda o: o.add({"x": 0, "y": 0}, {"f": "low"}), "not a finite number"),
        (lambda o: o.ask(lambda config: None), "a constraint gave None"),
        (lambda o: Integer(0, 2**63), "must lie within"),
        (lambda o: o.ask(time_left=5), "cost="),
        (lambda o: o.ask(bounds={"x": (1, 0)}), "lower one first"),
        (lambda o: Optimizer(SQUARE, list("abcde")), "1 to 4"),
        (lambda o: Optimizer(SQUARE, ["f"], exact={"g": len}), "'g' is exact"),
        (lambda o: Optimizer(SQUARE, ["f"], guesses=[{"x": 0}]), "lacks y"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(act, cause):
    optimizer = Optimizer(SQUARE, ["f"])
    with pytest.raises(ValueError, match=cause):
        act(optimizer)
    assert optimizer.ask() == Optimizer(SQUARE, ["f"]).ask()


def test_an_optimiser_can_be_pickled_and_goes_on_alike():
    first = minimize(bowl, SQUARE, trials=6)
    assert pickle.loads(pickle.dumps(first)).ask() == first.ask()


def test_changing_a_trial_s_config_does_not_change_the_record():
    optimizer = Optimizer(SQUARE, ["f"])
    trial = optimizer.ask()
    x = trial.config.pop("x")
    optimizer.tell(trial, 1)
    assert optimizer.best.config["x"] == x


def test_an_exact_value_need_not_exist_where_the_constraint_is_broken():
    exact = {"root": lambda c: math.sqrt(c["x"] - c["y"])}
    options = {"exact": exact, "limits": {"root": 0.5}, "constraint": lambda c: c["y"] - c["x"]}
    assert {trial.state for trial in minimize(bowl, SQUARE, 7, ["f"], **options).trials} == {"complete"}


def test_one_unusable_result_costs_minimize_one_trial():
    costs = iter([1, math.nan, 0, 1])
    result = minimize(lambda c: {"f": c["x"], "time": next(costs)}, SQUARE, 4, ["f"], cost="time")
    assert [trial.state for trial in result.trials] == ["complete", "failed", "failed", "complete"]


def test_a_guess_waits_for_an_ask_that_it_fits():
    optimizer = Optimizer(SQUARE, ["f"], guesses=[{"x": 0.1, "y": 0.1}], method="random")
    drawn = [optimizer.ask(bounds={"x": (0.8, 0.9)}).config["x"] for _ in range(10)]
    assert 0.8 < min(drawn) < max(drawn) < 0.9
    assert optimizer.ask().config == {"x": 0.1, "y": 0.1}


def test_options_may_be_anything():
    options = [0, False, None, math.nan, np.arange(3), (64, 64), np.int64(64), [1], {"a": 1}]
    space = Space({"c": Choice(options), "seed": Integer(7, 7)})
    assert {id(t.config["c"]) for t in minimize(lambda c: len(str(c)), space, 20).trials} == set(map(id, options))
