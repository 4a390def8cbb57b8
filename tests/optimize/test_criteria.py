import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from archfront.optimize.fronts import front_rows, hypervolume
from archfront.optimize.improvement import ExpectedGain
from archfront.optimize.posterior import Posterior
from archfront.optimize.smetric import optimism, s_metric

FRONT = np.array([[0.2, 0.8], [0.6, 0.4]])


def test_the_s_metric_is_the_added_area_or_a_penalty():
    candidates = np.array([[0.4, 0.6], [0.1, 1.0], [0.7, 0.5], [0.7, 0.9], [0.2, 0.8]])
    both = (1.5 * 1.1 - 1) + (1.1 * 1.5 - 1)
    assert s_metric(candidates, FRONT) == pytest.approx([0.2 * 0.2, 0.1 * 0.1, 1 - 1.1 * 1.1, -both, 0])


def test_under_epsilon_dominance_a_slight_gain_counts_as_none():
    slight = np.array([[0.59, 0.39]])
    assert s_metric(slight, FRONT)[0] > 0 == s_metric(slight, FRONT, epsilon=0.05)[0]


def test_the_confidence_bound_never_turns_pessimistic():
    assert [optimism(progress) for progress in (0, 1, 2)] == pytest.approx([1.2816, 0, 0], abs=1e-4)


def test_expected_improvement_is_the_integral_that_defines_it():
    integral = stats.norm(0.3, 0.5).expect(lambda value: 0.1 - value, ub=0.1)
    posterior = Posterior(np.array([0.3, 0, 1]), np.array([0.5, 0, 0]))
    assert posterior.improvement(np.array([0.1]))[:, 0] == pytest.approx([integral, 0.1, 0])
    skewed = stats.lognorm(0.5, loc=-1, scale=np.exp(0.3)).expect(lambda value: 0.1 - value, ub=0.1)
    assert posterior._replace(floor=-1).improvement(np.array([0.1, -2]))[0] == pytest.approx([skewed, 0])


@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[st.integers(0, 6)] * n), min_size=2, max_size=12)))
def test_the_expected_gain_of_a_certain_result_is_the_hypervolume_that_it_adds(rows):
    values, reference = np.array(rows) / 5, np.full(len(rows[0]), 1.1)
    gain = ExpectedGain(values[1:], reference)([Posterior(np.array([value]), np.zeros(1)) for value in values[0]])
    assert gain == pytest.approx(hypervolume(values, reference) - hypervolume(values[1:], reference), abs=1e-9)


@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[st.integers(0, 4)] * n), max_size=12)))
def test_the_front_is_what_nothing_dominates(rows):
    def dominated(row):
        return any(other != row and all(a <= b for a, b in zip(other, row, strict=True)) for other in rows)

    assert sorted(front_rows(rows)) == [number for number, row in enumerate(rows) if not dominated(row)]


def test_the_front_and_hypervolume_of_the_thesis_s_base_record(shared):
    with (shared / "skippy/trials/base.csv").open() as file:
        values = np.array([[float(row["time"]), float(row["loss"])] for row in csv.DictReader(file)])
    assert front_rows(values) == [172, 99, 158, 257, 321, 230]
    assert hypervolume(values, np.array([200_000, 3])) == pytest.approx(536811.197632)


def test_the_gain_stays_exact_on_a_large_front_of_three_objectives():
    points = np.abs(np.random.default_rng(0).standard_normal((220, 3)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    front, fresh, reference = points[:200], points[200:], np.full(3, 1.1)
    added = [hypervolume(np.vstack([front, point]), reference) - hypervolume(front, reference) for point in fresh]
    assert ExpectedGain(front, reference)([Posterior(column, 0 * column) for column in fresh.T]) == pytest.approx(added)
