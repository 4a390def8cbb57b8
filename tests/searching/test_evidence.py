import numpy as np
import pytest

from archfront.runs.database import Trial
from archfront.searching.evidence import Evidence, independent_share
from archfront.searching.mirrors import Reflection, suitable_flips

START = {"width": 16, "standardize": False, "warp": 0.0}
QUESTIONS = {"standardize": {"standardize": True}, "warp": {"warp": 0.5}}


def trial(error, seconds=8, epochs=5, **change):
    values = {"error": error, "cross_entropy": 3 * error}
    return Trial(0, "complete", START | change | {"seconds": seconds}, values, epochs=epochs)


def evidence(*trials, scored=2000, independent=1):
    return Evidence(trials, START, QUESTIONS, ["error"], scored, independent)


@pytest.mark.parametrize(
    ("error", "scored", "helps", "harms"),
    [(0.27, 2000, True, False), (0.27, 100, False, False), (0.295, 2000, False, False), (0.33, 2000, False, True)],
)
def test_only_a_difference_beyond_the_noise_answers_a_question(error, scored, helps, harms):
    found = evidence(trial(0.3), trial(error, standardize=True), scored=scored)
    assert found.helps("standardize") == helps
    assert found.improved == START | {"standardize": helps}
    assert found.is_harmless("standardize") != harms


def test_trials_of_different_lengths_answer_nothing():
    found = evidence(trial(0.3, seconds=2), trial(0.1, standardize=True))
    assert not found.helps("standardize")
    assert not found.is_harmless("standardize")


@pytest.mark.parametrize(("error", "harms"), [(0.33, False), (0.45, True)])
def test_a_distortion_is_harmful_only_if_it_costs_much(error, harms):
    assert evidence(trial(0.3), trial(error, warp=0.5)).is_harmless("warp") != harms


@pytest.mark.parametrize(
    ("error", "epochs", "wins"), [(0.27, 5, False), (0.25, 5, True), (0.25, 0.3, False), (0.2, 0.3, True)]
)
def test_only_a_clear_win_unseats_the_first_design(error, epochs, wins):
    best, first = trial(error, epochs=epochs, width=5), trial(0.3)
    found = evidence(best, trial(0.28, standardize=True), first, trial(0.4, seconds=2))
    assert found.basis(best) is (best if wins else first)


@pytest.mark.parametrize(("independent", "wins"), [(1, True), (0.2, False)])
def test_a_win_on_a_few_groups_of_look_alikes_is_luck(independent, wins):
    best, first = trial(0.4, width=10), trial(0.6)
    assert evidence(best, first, scored=100, independent=independent).basis(best) is (best if wins else first)


@pytest.mark.parametrize(
    ("alike", "balanced", "share"), [(1, False, 1), (5, False, 0.2), (1, True, 0.36), (5, True, 0.072)]
)
def test_look_alikes_and_rare_classes_make_a_validation_split_worth_less(alike, balanced, share):
    assert independent_share(np.repeat([0, 2], [90, 10]), np.arange(100) // alike, balanced) == pytest.approx(share)


@pytest.mark.parametrize(("width", "scarce", "standardized"), [(16, True, True), (16, False, False), (5, True, False)])
def test_few_images_are_standardised_if_that_does_the_first_design_no_harm(width, scarce, standardized):
    design = evidence(trial(0.3), trial(0.3, standardize=True)).design(trial(0.3, width=width), scarce)
    assert (design["width"], design["standardize"]) == (width, standardized)


def test_a_gain_on_a_few_groups_of_look_alikes_is_luck_but_harm_still_counts():
    def found(error):
        return evidence(trial(0.3), trial(error, standardize=True), independent=0.05)

    assert not found(0.27).helps("standardize")
    assert found(0.33).harms("standardize")


def flips_for(turns, errors=(), fixed=None, images=1000, classes=10):
    """`turns` has what the flipped axes make of some classes, and `errors` what trials with a flip scored."""
    truth, fixed = np.arange(images) % classes, fixed or {}

    def reflected(*axes):
        return Reflection(truth, truth, np.array([turns.get(axes, {}).get(label, label) for label in truth]))

    unflipped = {name: False for name in ("horizontal_flip", "vertical_flip") if name not in fixed}
    trials = [trial(0.3, **unflipped), *(trial(errors[name], **unflipped | {name: True}) for name in errors)]
    found = Evidence(trials, START | unflipped, {name: {name: True} for name in unflipped}, ["error"], 2000)
    return {name for name, used in suitable_flips(fixed, found, reflected, scarce=True).items() if used}


def test_two_flips_that_together_swap_classes_are_not_both_used():
    half_turn = {(2, 1): {6: 9, 9: 6}}
    assert flips_for({}) == {"horizontal_flip", "vertical_flip"}
    assert flips_for(half_turn) == {"horizontal_flip"}
    assert flips_for(half_turn, fixed={"vertical_flip": False}) == {"horizontal_flip"}
    assert flips_for(half_turn, fixed={"horizontal_flip": True}) == set()
    assert flips_for(half_turn, fixed={"vertical_flip": True}) == set()


@pytest.mark.parametrize(("turned", "used"), [({3: 7}, True), ({3: 7, 7: 3}, False)])
def test_a_flip_that_swaps_two_classes_is_not_used_however_little_it_cost_a_trial(turned, used):
    assert ("horizontal_flip" in flips_for({(2,): turned}, {"horizontal_flip": 0.3}, classes=100)) == used


@pytest.mark.parametrize(("error", "used"), [(0.35, {"horizontal_flip"}), (0.4, set())])
def test_only_left_to_right_may_cost_a_short_trial_a_little(error, used):
    noticed = {(1,): {3: 7}, (2,): {3: 7}}
    assert flips_for(noticed, {"horizontal_flip": error, "vertical_flip": error}) == used


@pytest.mark.parametrize(("error", "used"), [(0.3, True), (0.5, False)])
def test_a_flip_that_harmed_a_trial_is_not_used_though_few_images_did_not_show_it(error, used):
    assert ("vertical_flip" in flips_for({(1,): {3: 7}}, {"vertical_flip": error}, images=30)) == used


@pytest.mark.parametrize(
    ("turned", "swaps", "unnoticed"), [({}, False, True), ({3: 7}, False, False), ({3: 7, 7: 3}, True, False)]
)
def test_one_mirrored_pair_is_found_among_many_classes(turned, swaps, unnoticed):
    truth = np.arange(1000) % 100
    reflection = Reflection(truth, truth, np.array([turned.get(label, label) for label in truth]))
    assert (reflection.swaps_classes, reflection.goes_unnoticed) == (swaps, unnoticed)


@pytest.mark.parametrize("offset", [0, 1])
def test_a_model_without_skill_says_nothing_about_mirrors(offset):
    truth = np.arange(100) % 2
    guesses = (1 - truth) * offset  # always the first class, or always wrong
    reflection = Reflection(truth, guesses, guesses)
    assert (reflection.swaps_classes, reflection.goes_unnoticed) == (False, False)
