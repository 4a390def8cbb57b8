import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from pictures import stripes

from archfront import InputError
from archfront.networks.families import build
from archfront.networks.layers import Shape
from archfront.searching.candidates.baseline import baseline_config
from archfront.training import loop
from archfront.training.devices import compute_type, find_devices
from archfront.training.loop import Samples, train
from archfront.training.network import Network
from archfront.training.outcome import Diverged
from archfront.training.recipe import Recipe

GRAPH = build("auto", baseline_config(12, 100) | {"width": 4}, Shape(12, 12, 3), 3)
RECIPE = Recipe(
    epochs=6, batch_size=16, optimizer="muon", initialization="muon", lr=0.12, momentum=0.6, schedule="linear"
)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.cuda),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")),
]


def samples(seed, device="cpu", count=96):
    images, _ = stripes(count, (12, 12, 3), seed=seed)
    return Samples(torch.from_numpy(images).to(device), torch.arange(count, device=device) % 3)


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_under_every_kind_of_augmentation(device):
    recipe = replace(RECIPE, shift=0.1, cutout=0.2, horizontal_flip=True, rotation_range=5, channel_shift_range=0.1)
    recipe = replace(recipe, warp=0.3, lighting=0.5, calm=0.1, focus=True, balance=True)
    assert train(GRAPH, recipe, samples(0, device), samples(1, device)).curve[-1].validation_error < 0.05


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("optimizer", "lr"), [("muon", 0.02), ("SGD", 0.05), ("Nadam", 0.01), ("AdamW", 0.01)])
def test_going_on_from_a_checkpoint_ends_where_an_unbroken_training_does(device, optimizer, lr, monkeypatch):
    monkeypatch.setattr(loop, "compute_type", lambda device: torch.float32)
    recipe, taken = replace(RECIPE, batch_size=96, optimizer=optimizer, lr=lr), []
    whole = train(GRAPH, recipe, samples(0, device), on_step=lambda checkpoint: taken.append(checkpoint())).weights

    def distance(start):
        weights = train(GRAPH, recipe, samples(0, device), start=start).weights
        return max(np.abs(weights[name] - whole[name]).max() for name in whole if name.endswith("weight"))

    assert distance(taken[2]) < distance(replace(taken[2], optimizer={})) / 10


@pytest.mark.cuda
@pytest.mark.parametrize(("optimizer", "lr"), [("muon", 0.02), ("AdamW", 0.003), ("SGD", 0.05)])
def test_a_gpu_takes_the_steps_that_the_processor_takes(optimizer, lr, monkeypatch):
    monkeypatch.setattr(loop, "compute_type", lambda device: torch.float32)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    recipe, taken = replace(RECIPE, epochs=10, batch_size=96, optimizer=optimizer, lr=lr), []
    train(GRAPH, recipe, samples(0), on_step=lambda checkpoint: taken.append(checkpoint()))

    def ending(device):
        weights = train(GRAPH, recipe, samples(0, device), start=taken[0]).weights
        return np.concatenate(
            [(weights[name] - taken[0].weights[name]).ravel() for name in weights if "weight" in name]
        )

    assert np.linalg.norm(ending("cuda") - ending("cpu")) < 0.05 * np.linalg.norm(ending("cpu"))


@pytest.mark.parametrize("device", DEVICES)
def test_a_calm_end_trains_on_the_images_as_they_are(device):
    def losses(**settings):
        return [point.loss for point in train(GRAPH, replace(RECIPE, **settings), samples(0, device)).curve]

    hidden, calmed = losses(cutout=1, lighting=1), losses(cutout=1, lighting=1, calm=0.5)
    assert hidden[:10] == pytest.approx(calmed[:10], rel=0 if device == "cpu" else 0.2)
    assert calmed[-1] < hidden[-1] / 2


def test_it_learns_in_bfloat16(monkeypatch):
    monkeypatch.setattr(loop, "compute_type", lambda device: torch.bfloat16)
    outcome = train(GRAPH, RECIPE, samples(0), samples(1))
    assert outcome.curve[-1].validation_error < 0.05
    assert outcome.weights["2.weight"].dtype == np.float32


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_is_used_only_where_the_processor_has_it(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": native})
    assert compute_type(torch.device("cpu")) == expected


def test_an_unknown_device_is_refused_with_those_there_are():
    with pytest.raises(InputError, match=r"'cuda:99'.*cpu"):
        find_devices("cuda:99")


def test_the_schedule_ends_by_the_clock():
    outcome = train(GRAPH, replace(RECIPE, epochs=1000, seconds=100), samples(0), clock=itertools.count().__next__)
    assert 98 <= outcome.seconds <= 104
    assert "cut short" in outcome.note


def test_a_seed_repeats_a_training():
    first, again, other = (train(GRAPH, replace(RECIPE, epochs=1), samples(0), seed=seed) for seed in (1, 1, 2))
    assert first.steps == 6
    assert first.curve[-1].loss == again.curve[-1].loss != other.curve[-1].loss


def test_a_loss_that_is_not_finite_ends_it():
    with pytest.raises(Diverged):
        train(GRAPH, Recipe(epochs=20, batch_size=16, lr=1e30), samples(0))


def test_patience_ends_it_with_the_best_epoch_s_weights():
    validation = samples(1)._replace(targets=torch.randint(3, (96,), generator=torch.Generator().manual_seed(0)))
    outcome = train(GRAPH, replace(RECIPE, epochs=200, keep_best=True, patience=3), samples(0), validation)
    errors = [point.validation_error for point in outcome.curve if point.validation_error is not None]
    assert len(errors) == np.argmin(errors) + 4 < 200
    network = Network(GRAPH)
    network.load_weights(outcome.weights)
    guesses = network.probabilities(validation.images, compute_type(torch.device("cpu"))).argmax(1)
    assert float((guesses != validation.targets).float().mean()) == pytest.approx(min(errors))


def test_a_trial_that_stays_at_chance_is_given_up():
    blank = Samples(torch.zeros(96, 12, 12, 3, dtype=torch.uint8), torch.arange(96) % 3)
    recipe = replace(RECIPE, epochs=10, keep_best=True)
    assert train(GRAPH, recipe, blank, blank, give_up=True).epochs == 3
    assert train(GRAPH, recipe, samples(0), samples(1), give_up=True).epochs == 10


def test_balancing_draws_a_rare_class_as_often_as_a_common_one():
    blank = Samples(torch.zeros(200, 12, 12, 3, dtype=torch.uint8), (torch.arange(200) < 10).long())
    rare = [train(GRAPH, replace(RECIPE, epochs=15, balance=b), blank, blank).validation[0, 1] for b in (False, True)]
    assert rare[0] < 0.25 < 0.35 < rare[1]
