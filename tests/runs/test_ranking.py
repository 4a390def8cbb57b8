from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archfront.runs.measures import Limit
from archfront.runs.ranking import Ranking
from archfront.runs.trial import Trial
from archfront.runs.validation import Validation, z_score

TARGETS = np.arange(200) % 2
VALIDATION = Validation(TARGETS.tolist(), list(range(200)))


def outputs(wrong, unsure=0):
    """The first `wrong` images are mistaken, and the last `unsure` barely right."""
    own = np.full(200, 0.99)
    own[:wrong], own[200 - unsure :] = 0.45, 0.51
    return np.where(TARGETS[:, None] == [0, 1], own[:, None], 1 - own[:, None]).astype(np.float32)


def trial(number, wrong, unsure=0, time=1, config=None, **fields):
    scores = VALIDATION.scores(outputs(wrong, unsure), balanced=False)
    return Trial(number, "complete", config or {}, **scores | {"values": scores["values"] | {"time": time}}, **fields)


def ranking(*trials, limits=()):
    return Ranking(trials, ["error", "time"], "error", limits)


@pytest.mark.parametrize(("wrong", "best"), [(3, 1), (12, 0)])
def test_loss_decides_only_between_errors_that_cannot_be_told_apart(wrong, best):
    found = ranking(trial(0, 2, unsure=100), trial(1, wrong, time=50))
    assert found.ranked[0].number == best
    assert found.ranked[0] in found.front


@pytest.mark.parametrize(("unsure", "best"), [(2, 1), (40, 0)])
def test_a_short_trial_beats_a_long_one_only_by_a_margin(unsure, best):
    assert ranking(trial(0, 0), trial(1, 0, unsure, time=50, stage="final")).ranked[0].number == best


def test_a_refit_stands_for_its_parent_whose_weights_stay():
    others = [trial(number, 20 + number) for number in range(12)]
    found = ranking(*others, trial(12, 2, time=50), trial(13, 2, time=60, role="refit", parents=[12]))
    assert [each.number for each in found.front] == [13, 0]
    assert found.worth_keeping == {*range(9), 12, 13}


def test_a_trial_that_trained_with_a_flip_that_swaps_classes_is_never_the_model():
    found = ranking(trial(0, 30, mirrors={"vertical_flip": "swaps"}), trial(1, 2, config={"vertical_flip": True}))
    assert [each.number for each in found.front] == [found.ranked[0].number] == [0]
    assert ranking(*found.trials, limits=[Limit("error", 1e-6)]).ranked[0].number == 0


@pytest.mark.parametrize(("time", "best"), [(20, 1), (60, 2)])
def test_a_model_that_was_never_validated_gives_way_only_to_one_that_trained_about_as_long(time, best):
    values = {"error": 0.2, "cross_entropy": 1, "time": 100}
    old = Trial(1, "complete", {}, values, role="unvalidated", stage="final", parents=[0])
    trials = trial(0, 40), old, trial(2, 2, time=time, stage="final")
    assert ranking(*trials).ranked[0].number == ranking(*trials, limits=[Limit("error", 0.1)]).ranked[0].number == best


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 100), st.integers(1, 9)), min_size=1, max_size=8))
def test_the_best_trial_keeps_the_limits_and_is_never_clearly_worse_than_another(rows):
    found = ranking(*(trial(number, *row) for number, row in enumerate(rows)), limits=[Limit("time", 5)])
    allowed = [each for each in found.trials if each.values["time"] <= 5]
    assert bool(found.front) == bool(allowed)
    if allowed:
        lowest = min(allowed, key=lambda each: each.values["error"])
        assert found.ranked[0] in found.front
        assert z_score(lowest.fold_errors, found.ranked[0].fold_errors) < 1.5


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 30), st.booleans()), min_size=12, max_size=20))
def test_no_trial_comes_onto_the_front_after_its_weights_were_dropped(rows):
    trials = [trial(n, wrong, time=time, config={"vertical_flip": flip}) for n, (wrong, time, flip) in enumerate(rows)]
    best = ranking(*trials).ranked[0]
    refit = replace(best, number=len(trials), role="refit", parents=[best.number], values=best.values | {"time": 99})
    veto = trial(len(trials), 99, time=99, mirrors={"vertical_flip": "swaps"})
    for later in (refit, veto):
        found = ranking(*trials, later)
        assert {t.number for t in found.front} - {later.number, found.ranked[0].number} <= ranking(
            *trials
        ).worth_keeping


def priced(number, wrong, latency, size=1000, **fields):
    own = trial(number, wrong, **{"stage": "final"} | fields)
    return replace(own, values=own.values | {"latency": latency, "size": size})


def test_the_front_has_trained_models_that_differ_clearly_in_cost_and_are_of_some_use():
    trials = [
        priced(0, 30, 0.01, stage="explore", config={"seconds": 2}),
        priced(1, 2, 50),
        priced(2, 12, 45, kind="probe"),
        priced(3, 20, 5, role="student"),
        priced(4, 21, 5, size=250, role="int8", parents=[3]),
        priced(5, 90, 0.1),
    ]
    assert [each.number for each in Ranking(trials, ["error", "latency"], "error").front] == [1, 4]
    assert [each.number for each in Ranking(trials[:1], ["error", "latency"], "error").front] == [0]


@pytest.mark.parametrize(("limits", "best"), [([], 0), ([Limit("latency", 9)], 0), ([Limit("size", 500)], 1)])
def test_only_a_limit_on_size_makes_an_8_bit_trial_the_model(limits, best):
    trials = [priced(0, 9, 5), priced(1, 0, 3, size=250, role="int8", parents=[0])]
    assert Ranking(trials, ["error", "latency"], "error", limits).ranked[0].number == best


def test_relatives_that_are_wrong_together_count_once():
    def z(groups):
        first, second = (Validation(TARGETS.tolist(), groups).scores(outputs(wrong), False) for wrong in (0, 10))
        return z_score(first["fold_errors"], second["fold_errors"])

    assert z(list(range(200))) > 3 > 1.5 > z([row // 10 for row in range(200)])


@given(st.floats(0.5, 2), st.booleans())
def test_the_folds_average_to_the_error_and_to_a_loss_that_ignores_mere_confidence(power, balanced):
    rng = np.random.default_rng(0)
    plain = rng.dirichlet([2, 1, 0.5], 500)
    validation = Validation([rng.choice(3, p=row) for row in plain], rng.integers(90, size=500).tolist())
    first, second = (validation.scores(p / p.sum(1, keepdims=True), balanced) for p in (plain, plain**power))
    assert np.mean(first["fold_errors"]) == pytest.approx(first["values"]["balanced_" * balanced + "error"], abs=1e-5)
    assert np.mean(second["fold_losses"]) == pytest.approx(np.mean(first["fold_losses"]), rel=0.01)
