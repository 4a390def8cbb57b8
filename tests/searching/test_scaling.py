import math
import re
from dataclasses import replace

import numpy as np
import pytest
from contexts import completed, context_of
from hypothesis import given, settings
from hypothesis import strategies as st

import archfront
from archfront.data.request import Request
from archfront.networks.layers import Shape
from archfront.runs.measures import Limit
from archfront.runs.remarks import on_making
from archfront.runs.run import VALIDATION_FILE
from archfront.runs.spec import Plan
from archfront.searching.costs.step_time import StepTimeModel
from archfront.searching.origins import origin_of
from archfront.searching.presets import load_preset
from archfront.searching.schedulers import scheduler_for

SEARCHES = ["skippy-base", "skippy-fine-tuned", "skippy-pruned", "skippy-augmented", "skippy-future", "blocks"]


def fitted(name, seconds=600, steps=None, network=None, images=50_000, side=32, limits=(), **asked):
    preset, file = load_preset(name, network)
    context = replace(context_of(32, images, limits), stored=Shape(side, side, 3))
    context.costs.steps = steps or context.costs.steps
    spec = replace(context.spec, preset=preset, **{"trials": file.trials} | asked)
    context, remarks = replace(context, spec=spec, setup=replace(context.setup, preset=preset)), []
    return scheduler_for(context, Plan()).fitted(seconds, remarks.append), " ".join(remarks)


def designs(context, count=30):
    return [context.design(context.space.decode(p)) for p in context.space.sample(count, np.random.default_rng(1))]


@pytest.mark.parametrize("name", SEARCHES)
def test_in_ten_minutes_a_preset_shrinks_its_networks_and_images_rather_than_its_epochs(name):
    context, remark = fitted(name)
    some = designs(context)
    assert all(16 <= graph.image.height < 32 and recipe.epochs >= 5 for graph, recipe in some)
    assert min(recipe.epochs * recipe.training_images / recipe.batch_size for _, recipe in some) > 200
    seconds = [design.recipe.epochs * context.costs.epoch_seconds(design) for design in some]
    assert 15 < np.median(seconds) < 95  # two workers have 30 s for each of 50 trials, or thrice that
    assert re.search(r"the space at 1/\d scale \(which changes .*(filters|width).*image_size", remark)
    assert f"{some[0].recipe.training_images:,} of the 50,000 training images" in remark


@pytest.mark.parametrize("asked", [{"seconds": math.inf}, {"seconds": 1e9}, {"epochs": 3}])
def test_with_time_enough_or_given_epochs_a_preset_stays_as_published(asked):
    context, remark = fitted("skippy-fine-tuned", **asked)
    assert (context.setup.preset, remark) == (load_preset("skippy-fine-tuned")[0], "")


def test_a_size_that_was_asked_for_is_kept():
    context, remark = fitted("blocks", request=Request("digits", image_size=[32]))
    assert designs(context, 1)[0].graph.image[:2] == (32, 32)
    assert "image_size" not in remark


def test_a_device_on_which_only_calls_take_time_keeps_the_batch():
    context, _ = fitted("blocks", steps=StepTimeModel(per_call=1e-4, per_mac=1e-16))
    assert designs(context, 1)[0].recipe.batch_size == 128


def test_tuning_never_changes_the_network():
    network = "resnet", {"width": 32, "repeats": 3}
    context, remark = fitted("skippy-schedule", network=network, command="tune")
    whole, _ = fitted("skippy-schedule", math.inf, network=network, command="tune")
    assert designs(context, 1)[0].graph.nodes == designs(whole, 1)[0].graph.nodes
    assert context.space.parameters == whole.space.parameters
    assert "epochs" in remark
    assert "scale" not in remark


@pytest.mark.parametrize("searched", ["batch_size = { low = 64, high = 256 }", "epoch_sp = { low = 5, high = 25 }"])
def test_a_lone_parameter_is_still_searched(searched, tmp_path):
    (space := tmp_path / "one.toml").write_text(
        f"[fixed]\n{'epochs = 25' * ('batch' in searched)}\n[parameters]\n{searched}"
    )
    context, remark = fitted(space, network=("resnet", {"width": 8, "repeats": 1}), command="tune")
    (parameter,) = context.space.parameters.values()
    assert parameter.low < parameter.high
    assert context.setup.preset.epochs == 10
    assert "10 of the 25 epochs" in remark


def test_on_a_slow_machine_there_are_fewer_trials_rather_than_ones_that_learn_nothing():
    context, _ = fitted("blocks", steps=StepTimeModel(per_call=2e-4, per_mac=6e-11))
    recipe = designs(context, 1)[0].recipe
    assert recipe.epochs * recipe.training_images == 50_000
    assert 35 < scheduler_for(context, Plan()).planned([], 600).longest < 200


def test_it_does_not_look_for_a_network_when_even_the_quickest_so_far_would_not_fit():
    scheduler = scheduler_for(fitted("blocks")[0], Plan())
    scheduler = replace(scheduler, plan=scheduler.planned([], 600))
    design = scheduler.design(trial := scheduler.next([], 600))
    seconds = design.recipe.epochs * scheduler.context.costs.epoch_seconds(design)
    trials = [completed(trial, 0.5, seconds)]
    closing = 600 - scheduler.usable(design, trials, 600)
    assert scheduler.slot(trials, closing + 2 * seconds)
    assert not scheduler.slot(trials, closing + 0.8 * seconds)


def test_networks_that_a_limit_forbids_do_not_set_the_scale():
    free, limited = (fitted("blocks", 3600, limits=limits)[0] for limits in ([], [Limit("macs", 8e6)]))
    assert limited.setup.preset.fixed["image_size"] > free.setup.preset.fixed["image_size"]


def test_a_few_trials_on_many_workers_still_fit_the_budget():
    context, _ = fitted("skippy-schedule", network=("resnet", {"width": 32, "repeats": 3}), command="tune", trials=1)
    assert scheduler_for(context, Plan()).planned([], 600).longest > 100


@settings(max_examples=6)
@given(st.sampled_from(SEARCHES), st.floats(1, 7), st.integers(10, 100_000), st.integers(1, 64))
def test_scaling_only_ever_cuts_the_work_and_says_so(name, magnitude, images, side):
    own = load_preset(name)[0]
    context, remark = fitted(name, 10**magnitude, images=images, side=side)
    graph, recipe = designs(context, 1)[0]
    assert 0 < recipe.epochs <= own.epochs
    assert recipe.images_of(images) >= min(images, 2000)
    assert max(graph.image[:2]) <= side
    assert bool(remark) == (context.setup.preset != own)


def test_a_trial_on_a_part_of_the_images_is_scored_on_all_validation_images_and_train_lifts_that(tmp_path):
    labels = np.repeat([0, 1], [3375, 25])  # a sample by chance would hardly hold the second class
    images = np.random.default_rng(0).integers(100, size=(3400, 4, 4, 1)) + 120 * labels[:, None, None, None]
    data = images.astype(np.uint8), labels
    (space := tmp_path / "part.toml").write_text(
        'family = "resnet"\n[fixed]\nstages = 1\nrepeats = 1\nepochs = 6\nbatch_size = 10\ntraining_images = 100\n'
        "lr = 0.05\nbalance = true\nkeep_best = true\n[parameters]\nwidth = [4, 6]"
    )
    run = archfront.search(data, space=space, trials=1, workers=1, out=tmp_path / "run", progress=False)
    (trial,) = run.trials
    assert trial.values["balanced_error"] < 0.2
    assert len(run.outputs(0, VALIDATION_FILE)) == 544
    assert "100 images at most" in " ".join(on_making(run.model))
    assert "training_images" not in origin_of(run.path, None, Request(data)).config
