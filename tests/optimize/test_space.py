import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archfront.optimize import Choice, Integer, Real, Space, mies

SPACE = Space(
    {
        "lr": Real(1e-4, 1, log=True),
        "x": Real(-2, 3),
        "n": Integer(1, 8),
        "w": Integer(2, 500, log=True),
        "c": Choice(["a", "b", "c"]),
    }
)


@given(st.integers(0, 10**6))
def test_points_decode_into_the_space_and_back(seed):
    (point,) = SPACE.sample(1, np.random.default_rng(seed))
    config = SPACE.decode(point)
    assert config == SPACE.nearest(config)
    assert type(config["n"]) is int
    assert SPACE.encode(config) == pytest.approx(point)


def test_every_integer_is_drawn_equally_often_the_bounds_included():
    counts = np.bincount(SPACE.sample(8000, np.random.default_rng(0))[:, 2].astype(int))
    assert counts[1:] == pytest.approx([1000] * 8, rel=0.12)


def test_a_latin_hypercube_meets_every_slice_once():
    points = SPACE.latin_hypercube(8, np.random.default_rng(0))
    assert sorted((points[:, 0] * 8).astype(int)) == list(range(8))
    assert sorted(points[:, 2]) == list(range(1, 9))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Real(2, 1), "lower bound first"),
        (lambda: Real(0, 1, log=True), "above zero"),
        (lambda: Real(0, float("nan")), "finite"),
        (lambda: Integer(0.5, 3), "whole"),
        (lambda: Choice([]), "one or more"),
        (lambda: SPACE.encode({"lr": 0.1}), "lacks x, n, w, c"),
    ],
)
def test_nonsense_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@given(st.integers(0, 10**6), st.floats(0.1, 100))
def test_mutation_never_leaves_the_space(seed, boldness):
    rng = np.random.default_rng(seed)
    points = SPACE.sample(20, rng)[None]
    steps = np.broadcast_to(mies.first_steps(SPACE) * [boldness, boldness, boldness, boldness, 1], points.shape)
    children = mies.mutate(SPACE, points, steps, rng)[0][0]
    assert ((children >= SPACE.low) & (children <= SPACE.high)).all()
    assert (children[:, 2:] % 1 == 0).all()


def test_crossover_takes_every_parameter_from_either_parent_evenly():
    parents = np.broadcast_to(np.array([0.0, 1.0])[:, None], (300, 2, 40))
    children = mies.recombine(parents, parents, np.random.default_rng(0))[0].reshape(-1, 40)
    mixed = children[np.ptp(children, axis=1) > 0]
    assert np.abs(np.diff(mixed)).mean(0) == pytest.approx([0.5] * 39, abs=0.06)


def test_wide_integers_move_by_more_than_one_even_among_many():
    space = Space({f"n{i}": Integer(0, 4000) for i in range(54)})
    points = np.full((1, 200, 54), 2000.0)
    children, _ = mies.mutate(
        space, points, np.broadcast_to(mies.first_steps(space), points.shape), np.random.default_rng(0)
    )
    assert np.mean(np.abs(children - points) > 1) > 0.5


def test_mies_adapts_its_steps_to_home_in_on_a_mixed_optimum():
    space = Space(
        {"x": Real(0, 1), "y": Real(0, 1), "n": Integer(0, 1000), "c": Choice(range(6)), "d": Choice(range(6))}
    )
    optimum, rng = np.array([0.3, 0.9, 777, 4, 1]), np.random.default_rng(0)

    def score(points):
        return -((points[:, :3] - optimum[:3]) ** 2 @ [1, 1, 1e-6]) - (points[:, 3:] != optimum[3:]).sum(1)

    best = mies.evolve(space, score, space.sample(4, rng), 150, rng)[0]
    assert score(best[None])[0] > -1e-3  # as many random draws come to about -1e-2


def test_mies_does_not_stop_on_ties():
    rng = np.random.default_rng(0)
    assert len(mies.evolve(SPACE, lambda points: np.zeros(len(points)), SPACE.sample(2, rng), 7, rng)) == 2 * 7 * 10


def test_the_nearest_of_numeric_options_is_the_closest():
    assert Choice([16, 32, 64, 128]).nearest(84) == 64
