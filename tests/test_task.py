import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from archfront.model.scores import label_pairs, score
from archfront.runs.validation import Validation
from archfront.searching.candidates.mirrors import verdicts
from archfront.task import NO_LABEL, ONE_LABEL, SEVERAL_LABELS

CLASSES = list("abcd")
seeds = st.integers(0, 2**16)


def drawn(task, seed, count=200):
    """Logits, and targets that follow their probabilities."""
    rng = np.random.default_rng(seed)
    logits = np.float32(3 * rng.normal(size=(count, 4)) - [0, 0, 1, 2])
    noise = rng.logistic(size=logits.shape) if task.several else rng.gumbel(size=logits.shape)
    return logits, task.decided(task.probabilities(logits + noise))


@pytest.mark.parametrize("task", [ONE_LABEL, SEVERAL_LABELS])
@given(seed=seeds)
def test_arrays_and_tensors_have_the_same_probabilities_and_loss(task, seed):
    logits, targets = drawn(task, seed)
    tensor, wanted = torch.from_numpy(logits), torch.from_numpy(targets)
    np.testing.assert_allclose(probabilities := task.probabilities(logits), task.activated(tensor), atol=1e-6)
    loss = F.binary_cross_entropy_with_logits if task.several else F.cross_entropy
    expected = float(loss(tensor, wanted.float() if task.several else wanted, reduction="sum"))
    own = F.cross_entropy(task.questions(tensor), wanted.flatten().long(), reduction="sum")
    assert [float(own), task.losses(probabilities, targets).sum()] == pytest.approx([expected] * 2, rel=1e-3)


@pytest.mark.parametrize("task", [ONE_LABEL, SEVERAL_LABELS])
@given(seed=seeds)
def test_validation_and_test_scores_are_those_of_scikit_learn(task, seed):
    logits, targets = drawn(task, seed)
    validation = Validation(targets.astype(int).tolist(), list(range(len(targets))))
    decided = validation.decided(probabilities := task.probabilities(logits))
    plain = accuracy_score(targets, decided)
    balanced = (
        f1_score(targets, decided, average="macro") if task.several else balanced_accuracy_score(targets, decided)
    )
    found = validation.scores(probabilities, balanced=True)
    errors = found["values"]["error"], found["values"]["balanced_error"], np.mean(found["fold_errors"])
    assert errors == pytest.approx((1 - plain, 1 - balanced, 1 - balanced), abs=1e-5)
    tested = score(task.labels(targets, CLASSES), task.labels(decided, CLASSES), range(len(targets)), task)
    assert (tested["accuracy"], tested["balanced_accuracy"]) == pytest.approx((plain, balanced))
    assert ("macro_f1" in tested) == task.several


@given(seed=seeds, sharpness=st.floats(0.25, 1))
def test_calibrating_changes_no_decision(seed, sharpness):
    logits, targets = drawn(task := SEVERAL_LABELS, seed)
    both = task.probabilities(logits), task.sharpened(task.probabilities(logits), sharpness)
    before, after = (task.decided(each, task.thresholds(each, targets)) for each in both)
    assert np.sum(before != after) <= 1  # a threshold is rounded


def test_thresholds_find_a_label_that_the_model_is_too_shy_of_and_leave_one_without_evidence():
    (logits, targets), (unseen, truth) = (drawn(task := SEVERAL_LABELS, seed, 600) for seed in (0, 1))
    shy, targets[:, 3] = np.float32([0, -4, 0, 0]), False
    thresholds = task.thresholds(task.probabilities(logits + shy), targets)
    chosen, plain = (task.decided(task.probabilities(unseen + shy), each)[:, 1] for each in (thresholds, ()))
    assert f1_score(truth[:, 1], chosen) > 0.75 > 0.4 > f1_score(truth[:, 1], plain)
    assert thresholds[3] == 0.5


def test_a_missed_label_is_paired_with_one_that_was_made_up():
    pairs = label_pairs(["a|b", "a", "", "c|d"], ["a|c", "", "d", "a|b|c"], SEVERAL_LABELS)
    expected = [("a", "a"), ("b", "c"), ("a", NO_LABEL), (NO_LABEL, "d"), ("c", "c"), ("d", "a"), (NO_LABEL, "b")]
    assert pairs == dict.fromkeys(expected, 1)


def test_a_flip_that_swaps_two_of_several_labels_is_seen():
    targets = drawn(SEVERAL_LABELS, 0)[1]
    targets[:, 1] &= ~targets[:, 0]
    seen = verdicts(targets, targets, {(2,): targets[:, [1, 0, 2, 3]], (1,): targets})
    assert seen == {"horizontal_flip": "swaps", "vertical_flip": "unnoticed"}
