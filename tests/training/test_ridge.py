import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from archfront.training.ridge import fitted_head


def features(count, width, classes, signal, seed=0):
    torch.manual_seed(seed)
    targets = torch.arange(count) % classes
    return 5 + 3 * (torch.randn(count, width) + signal * torch.randn(classes, width)[targets]), targets


def error(logits, targets):
    return float((logits.argmax(1) != targets).float().mean())


@pytest.mark.parametrize("width", [20, 600])
def test_the_held_out_error_is_that_on_new_images(width):
    x, targets = features(3400, width, 4, signal=(3 / width) ** 0.5)
    head = fitted_head([x[:400, :5], x[:400, 5:]], targets[:400], torch.arange(400), 4, 0.3, False)
    fresh = error(x[400:] @ head.weight.T + head.bias, targets[400:])
    assert 0.05 < fresh < 0.6
    assert error(head.held_out, targets[:400]) == pytest.approx(fresh, abs=0.07)


@given(st.sampled_from([30, 1000]), st.sampled_from([0.003, 0.3, 30]), st.integers(0, 99))
def test_random_labels_cannot_be_learned_from_copies_of_an_image(width, ridge, seed):
    x, _ = features(100, width, 2, signal=0, seed=seed)
    groups = torch.randperm(300) % 100
    targets = torch.randint(2, (100,))[groups]
    assert error(fitted_head([x[groups]], targets, groups, 2, ridge, False).held_out, targets) > 0.25


def test_images_that_are_sorted_by_class_are_not_left_out_class_by_class():
    x, targets = features(2000, 50, 100, signal=2)
    order = targets.argsort()
    assert (
        error(fitted_head([x[order]], targets[order], torch.arange(2000), 100, 0.3, False).held_out, targets[order])
        < 0.05
    )


def test_under_balance_a_rare_class_is_found_as_often_as_a_common_one():
    x, targets = features(4000, 30, 2, signal=0.25)
    rows = (targets == 0) | (torch.arange(4000) < 200)

    def recalls(balance):
        head = fitted_head([x[rows]], targets[rows], torch.arange(int(rows.sum())), 2, 0.3, balance)
        return [1 - error(x[targets == label] @ head.weight.T + head.bias, label) for label in (0, 1)]

    assert recalls(False)[1] < 0.5 < min(recalls(True))
    assert recalls(True)[0] == pytest.approx(recalls(True)[1], abs=0.15)
