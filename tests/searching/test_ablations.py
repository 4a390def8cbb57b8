import numpy as np
import pytest
from contexts import completed, context_of

from archfront.runs.measures import Limit
from archfront.runs.trial import Trial
from archfront.searching.candidates.ablations import Ablations
from archfront.searching.candidates.candidate import Stretch
from archfront.searching.candidates.mirrors import verdict
from archfront.searching.candidates.scratch import Scratch

MANY, FEW = 50_000, 3000
FLIPS = "horizontal_flip", "vertical_flip"


def tried(context, errors, mirrors=None):
    """The baseline at an error of 0.3, and the ablations in `errors`."""
    config = context.baseline | {"seconds": 4}
    trials = [completed(Trial(0, "running", config, role="baseline"), 0.3, mirrors=mirrors or {})]
    for name, error in errors.items():
        trial = Trial(len(trials), "running", config | {name: True}, role=f"ablation:{name}", parents=[0])
        trials.append(completed(trial, error))
    return trials


def adopted(errors, mirrors=None, images=MANY, fixed=None):
    context = context_of(images=images, fixed=fixed)
    return Ablations(context, tried(context, errors, mirrors)).adopted


@pytest.mark.parametrize(
    ("name", "error", "images", "used"),
    [
        ("standardize", 0.27, MANY, True),
        ("standardize", 0.295, MANY, False),
        ("standardize", 0.27, FEW, True),
        ("standardize", 0.3, FEW, False),
        ("warp", 0.33, MANY, True),
        ("warp", 0.45, MANY, False),
    ],
)
def test_each_change_needs_the_evidence_that_its_prior_asks_for(name, error, images, used):
    assert adopted({name: error}, images=images) == [name] * used


@pytest.mark.parametrize(
    ("seen", "error", "used"),
    [
        ("swaps", 0.1, False),
        ("unnoticed", None, True),
        ("unnoticed", 0.5, False),
        ("noticed", None, False),
        ("noticed", 0.35, True),
        ("noticed", 0.4, False),
        ("unknown", 0.3, False),
        ("unknown", 0.2, True),
    ],
)
def test_a_flip_is_used_only_on_evidence(seen, error, used):
    name = "horizontal_flip"
    assert adopted({name: error} if error else {}, {name: seen}) == [name] * used


def test_two_flips_that_together_swap_classes_are_not_both_used():
    each = dict.fromkeys(FLIPS, "unnoticed")
    assert adopted({}, each) == [*FLIPS]
    assert adopted({}, half_turn := each | {"both": "swaps"}) == ["horizontal_flip"]
    assert adopted({}, half_turn, fixed={"vertical_flip": False}) == ["horizontal_flip"]
    assert adopted({}, half_turn, fixed={"horizontal_flip": True}) == []
    assert adopted({}, half_turn, fixed={"vertical_flip": True}) == []


def test_the_answers_hold_when_a_resumed_run_would_begin_with_another_baseline():
    trials = tried(context_of(), {"standardize": 0.2})
    narrower = context_of(memory=(2**23, 2**33))
    assert narrower.baseline["width"] < trials[0].config["width"]
    assert Scratch(narrower).final(trials, Stretch([], 300, 9)).config["standardize"]


@pytest.mark.parametrize(("error", "parent"), [(0.26, 0), (0.2, 2)])
def test_only_a_clear_win_over_the_baseline_and_its_variations_is_scaled_up(error, parent):
    context = context_of()
    trials = tried(context, {"standardize": 0.28})
    trials.append(
        completed(Trial(2, "running", trials[0].config | {"activation": "gelu", "vertical_flip": True}), error)
    )
    final = Scratch(context).final(trials, Stretch([], 300, 9))
    assert (final.parents, final.config["activation"] == "gelu") == ([parent], parent == 2)
    assert not final.config["vertical_flip"]  # nothing speaks for it


def test_the_mirror_image_is_averaged_in_only_if_the_limits_allow():
    def final(limits):
        context = context_of(limits=limits)
        trials = tried(context, {}, {"horizontal_flip": "unnoticed"})
        return context.design(Scratch(context).final(trials, Stretch([], 300, 9)).config).graph

    assert final([]).mirrored
    assert not final([Limit("macs", 2e7)]).mirrored


@pytest.mark.parametrize(("turned", "seen"), [({}, "unnoticed"), ({3: 7}, "noticed"), ({3: 7, 7: 3}, "swaps")])
def test_one_mirrored_pair_is_found_among_many_classes(turned, seen):
    truth = np.arange(1000) % 100
    assert verdict(truth, truth, np.array([turned.get(label, label) for label in truth])) == seen


@pytest.mark.parametrize("offset", [0, 1])
def test_a_model_without_skill_says_nothing_about_mirrors(offset):
    truth = np.arange(100) % 2
    guesses = (1 - truth) * offset  # always the first class, or always wrong
    assert verdict(truth, guesses, guesses) == "unknown"
