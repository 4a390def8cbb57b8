import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archfront.networks.layers import Shape
from archfront.optimize import Choice, Space
from archfront.runs.measures import Limit
from archfront.searching.costs import Gate, Pace
from archfront.searching.designs import Task
from archfront.searching.presets import load_preset
from archfront.searching.scaling import sound_design
from archfront.searching.sizing import Sizer, sized_by_timing
from archfront.workers.jobs import Died

PRESET, PACE, TRAINED = load_preset("auto"), Pace(per_call=1e-4, per_mac=3e-11), 3


def step_seconds(design):
    return PACE(design.graph, design.recipe.batch_size)


def image_seconds(design):
    return step_seconds(design) / design.recipe.batch_size


def proposer_for(seconds, side, images, limits=(), timing=None):
    """On a machine of known pace. `timing` gives a step's seconds when a design has the machine to itself."""
    task = Task("auto", PRESET.fixed, Shape(side, side, 3), 10, images)
    space = Space(PRESET.parameters | {"image_size": Choice([size for size in (32, 64, 128) if size <= side])})
    crew = SimpleNamespace(scale=1, lone_speedup=2, alone=lambda job, watch: timing(job().design))
    clock = SimpleNamespace(left=seconds)
    shop = SimpleNamespace(image_seconds=image_seconds, step_seconds=step_seconds, crew=crew, clock=clock)
    return SimpleNamespace(task=task, space=space, workshop=shop, gate=Gate(limits, 2**33, None))


def sized(seconds, side=32, images=50_000, limits=()):
    """The first design's settings for so much time, and its graph and epochs."""
    proposer = proposer_for(seconds, side, images, limits)
    config = Sizer(proposer, seconds).scaled(sound_design(32, images), TRAINED)
    design = proposer.task.design(config)
    return config, design.graph, seconds / (image_seconds(design) * images)


def timed(timing, seconds=600, side=32, images=50_000):
    proposer = proposer_for(seconds, side, images, timing=timing)
    return sized_by_timing(proposer, sound_design(32, images), TRAINED, math.inf, ())


@pytest.mark.parametrize("seconds", [600, 3600])
def test_more_time_buys_width_as_long_as_enough_epochs_remain(seconds):
    config, _, epochs = sized(seconds)
    assert config["width"] > sized(seconds / 4)[0]["width"]
    assert 10 <= epochs < 16
    assert config["shift"] > 0


@pytest.mark.parametrize(
    ("seconds", "side", "images", "enlarge"),
    [(600, 32, 5000, 1.5), (600, 32, 50_000, 1), (30, 32, 5000, 1), (600, 128, 500, 1)],
)
def test_only_few_small_images_are_enlarged_and_only_if_there_is_time(seconds, side, images, enlarge):
    assert sized(seconds, side, images)[0]["enlarge"] == enlarge


def test_large_images_get_their_pixels_back_when_there_is_time():
    assert [sized(seconds, 128, 500)[0]["image_size"] for seconds in (10, 3000)] == [32, 128]


def test_a_limit_on_parameters_does_not_cost_large_images_their_pixels():
    config, graph, _ = sized(3000, 128, 500, [Limit("parameters", 200_000)])
    assert config["image_size"] == 128
    assert 120_000 < graph.parameters <= 200_000


@given(st.floats(100, 3000), st.integers(200, 2000))
def test_pixels_are_never_paid_for_with_width_and_ample_time_is_never_left_unused(seconds, images):
    config, graph, _ = sized(seconds, 128, images)
    assert config["width"] >= 15  # of 16, which rounds to the same layers
    assert graph.macs > sized(TRAINED, 128, images)[1].macs


@given(st.floats(1, 1e5), st.sampled_from([32, 128]), st.integers(50, 10**6), st.integers(125_000, 10**7))
def test_a_limit_holds_however_much_time_there_is(seconds, side, images, most):
    assert sized(seconds, side, images, [Limit("parameters", most)])[1].parameters <= most


@pytest.mark.parametrize("speedup", [0.5, 8])
def test_the_final_network_suits_the_speed_that_was_measured(speedup):
    assert timed(lambda design: step_seconds(design) / speedup) == sized(600 * speedup)[0] != sized(600 * 2)[0]


def test_one_disturbed_timing_does_not_shrink_the_final_network():
    speedups = iter([0.2, 2])
    assert timed(lambda design: step_seconds(design) / next(speedups)) == sized(600 * 2)[0]


def test_a_timing_that_fails_leaves_the_first_guess():
    def timing(design):
        raise Died("its process ended")

    assert timed(timing) == sized(600 * 2)[0]


def test_large_images_are_not_chosen_on_the_timing_of_small_ones():
    def timing(design):
        return step_seconds(design) / (0.5 if design.graph.image.height == 128 else 2)

    assert sized(400 * 2, 128, 500)[0]["image_size"] == 128
    assert timed(timing, 400, 128, 500)["image_size"] == 64
