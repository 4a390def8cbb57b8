from dataclasses import replace

import pytest
from contexts import AUTO, context_of
from hypothesis import given
from hypothesis import strategies as st

from archfront.runs.measures import Limit
from archfront.searching.candidates.sizing import Sizer
from archfront.workers.jobs import Died, Time

TRAINED = 3  # seconds


def sized(seconds, side=32, images=50_000, limits=(), context=None, alone=False):
    """The baseline's settings for so much time, and its graph and epochs."""
    context = context or context_of(side, images, limits)
    trained = TRAINED / context.costs.epoch_seconds(context.design(context.baseline))
    design = context.design(config := Sizer(context, seconds, alone).scaled(context.baseline, trained))
    return config, design.graph, seconds / context.costs.epoch_seconds(design, alone)


def timed(speedup, seconds=600, side=32, images=50_000):
    """Sized as the trial loop has it done, on a machine whose whole is `speedup(design)` times as fast as a worker."""

    def alone(job, watch):
        return context.costs.step_seconds(job.design) / speedup(job.design) if isinstance(job, Time) else 1e-4

    context = context_of(side, images, alone=alone)
    while context.costs.calibrate(context.design(config := sized(seconds, context=context, alone=True)[0]), seconds):
        pass
    return config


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


@pytest.mark.parametrize("most", [20_000, 100_000, 300_000])
def test_a_limit_on_parameters_is_used_nearly_in_full(most):
    assert 0.85 * most < sized(600, limits=[Limit("parameters", most)])[1].parameters <= most


def test_a_lone_trial_has_all_the_memory_and_its_batch_shrinks_to_fit():
    def config(lone_memory):
        return sized(1e5, context=context_of(256, 5000, memory=(2**26, lone_memory)), alone=True)[0]

    ample, tight = config(2**36), config(2**30)
    assert ample["image_size"] == tight["image_size"] == 256
    assert tight["batch_size"] < 64 < ample["batch_size"]


@pytest.mark.parametrize("speedup", [0.5, 8])
def test_the_final_network_suits_the_speed_that_was_measured(speedup):
    assert timed(lambda design: speedup) == sized(600 * speedup)[0] != sized(600 * 2)[0]


def test_one_disturbed_timing_does_not_shrink_the_final_network():
    speedups = iter([0.2, 2])
    assert timed(lambda design: next(speedups)) == sized(600 * 2)[0]


def test_a_timing_that_fails_leaves_the_first_guess():
    def dying(design):
        raise Died("its process ended")

    assert timed(dying) == sized(600 * 2)[0]


def test_large_images_are_not_chosen_on_the_timing_of_small_ones():
    assert sized(400 * 2, 128, 500)[0]["image_size"] == 128
    assert timed(lambda design: 0.5 if design.graph.image.height == 128 else 2, 400, 128, 500)["image_size"] == 64


def test_a_very_long_training_enlarges_small_pictures_at_a_lower_rate_and_without_focus():
    context = context_of(fixed={"focus": True}, memory=(2**36, 2**36))
    context = replace(context, spec=replace(context.spec, preset=AUTO))  # so the data chose `focus`, and not the user
    short, long = (
        context.designer.whole(Sizer(context, seconds, True).scaled(context.baseline, 1)) for seconds in (250, 1e6)
    )
    assert (short["enlarge"], short["lr"], short["focus"]) == (1, 0.12, True)
    assert (long["enlarge"], long["lr"], long["focus"]) == (1.5, 0.05, False)


def test_a_few_photos_get_pixels_before_epochs():
    context = context_of(256, 2000)
    design = context.design(Sizer(context, 250, True).scaled(context.baseline, 3))
    assert design.graph.image.height >= 128
    assert 20 <= 250 / context.costs.epoch_seconds(design, alone=True) < 50


def test_a_space_may_leave_the_rate_and_the_batch_to_the_recipe():
    context = context_of()
    preset = context.setup.preset
    parameters = {name: each for name, each in preset.parameters.items() if name not in ("lr", "batch_size")}
    context = replace(context, setup=replace(context.setup, preset=replace(preset, parameters=parameters)))
    assert Sizer(context, 250, True).scaled(context.baseline, 1)["width"] > context.baseline["width"]
