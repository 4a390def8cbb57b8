import pytest
import torch
import torch.nn.functional as F

from archfront.training.recipe import Recipe
from archfront.training.sampling import Sampler

TARGETS = (torch.arange(200) < 40).long()
KNOWN = torch.arange(200) % 2 == 0


def draws(logits, **settings):
    torch.manual_seed(0)
    sampler = Sampler(TARGETS, Recipe(**settings))
    sampler.note(torch.arange(200), logits)
    return sampler.draw(40_000).bincount(minlength=200).float()


def knowing(known):
    return 100.0 * F.one_hot(torch.where(known, TARGETS, 1 - TARGETS))


def test_without_focus_each_epoch_has_each_image_once():
    assert set(draws(knowing(KNOWN)).tolist()) == {200}


def test_focus_draws_known_images_a_quarter_as_often_and_forgets_none():
    counts = draws(knowing(KNOWN), focus=True)
    assert counts[KNOWN].mean() / counts[~KNOWN].mean() == pytest.approx(0.25, abs=0.02)
    assert counts.min() > 0


def test_a_rare_class_keeps_its_share_when_it_is_known_by_heart():
    counts = draws(knowing(TARGETS == 1), focus=True, balance=True)
    assert counts[TARGETS == 1].sum() / counts.sum() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("logits", [knowing(TARGETS >= 0) * 100, torch.full((200, 2), torch.nan)])
def test_draws_go_on_when_every_image_is_known_or_the_training_diverges(logits):
    assert set(draws(logits, focus=True).tolist()) == {200}
