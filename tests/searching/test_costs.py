import math
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from configs import random_config
from contexts import context_of
from hypothesis import given
from hypothesis import strategies as st

from archfront import InputError
from archfront.model.design import Design
from archfront.networks.families import build
from archfront.networks.files import read_network
from archfront.networks.layers import Shape
from archfront.progress import Observer
from archfront.runs.measures import Limit
from archfront.searching.budget import parse_budget, rounded_up
from archfront.searching.costs.constraints import Constraints
from archfront.searching.costs.step_time import StepTimeModel, work
from archfront.searching.staging import ReadingWatch
from archfront.training.recipe import Recipe


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("2H", 7200), ("1h30m", 5400), ("1.5 min", 90), (45, 45)]
)
def test_budgets_as_people_type_them(text, seconds):
    assert parse_budget(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "soon", "-5m", "0s", "5 parsecs", "1,5m", "5m!", math.nan])
def test_a_malformed_budget_is_refused(text):
    with pytest.raises(InputError, match="such as 90s"):
        parse_budget(text)


@given(st.floats(1, 1e6))
def test_a_suggested_budget_can_be_typed_and_is_enough(seconds):
    assert parse_budget(rounded_up(seconds)) >= seconds


def test_the_time_of_a_step_is_learned_from_a_poor_prior():
    def true_seconds(graph, batch_size):
        return sum(
            rate * amount for rate, amount in zip([2e-4, 1e-10, 4e-10, 1e-10], work(graph, batch_size), strict=True)
        )

    cases = [
        (build("auto", random_config("auto", n, width=4 + 2 * n), Shape(32, 32, 3), 10), 16 + 50 * (n % 5))
        for n in range(30)
    ]
    steps = StepTimeModel(per_call=1e-5, per_mac=2e-11)
    for case in cases[::2]:
        steps.observe(*case, true_seconds(*case))
    assert [steps(*case) for case in cases[1::2]] == pytest.approx(
        [true_seconds(*case) for case in cases[1::2]], rel=0.2
    )


def test_the_end_of_a_search_gets_more_time_while_other_programs_have_the_cores():
    context = context_of()
    costs, graph = context.costs, context.design(context.baseline).graph

    def closing(free_cores):
        costs.observe_load(free_cores, alone=True)
        return costs.closing_seconds(graph, 10)

    idle = closing(2)
    assert 2 * idle < closing(0.5) < 4 * idle
    assert closing(2) == idle


@pytest.mark.parametrize(("seconds", "is_refused"), [(45, False), (100, False), (200, True)])
def test_reading_is_refused_early_only_if_even_a_faster_rest_would_take_the_budget(seconds, is_refused):
    clock = SimpleNamespace(budget=60, elapsed=0)
    watch = ReadingWatch(clock, Observer())
    watch(0, 1000)
    clock.elapsed = 10
    with pytest.raises(InputError, match=f"takes about {seconds}s") if is_refused else nullcontext():
        watch(round(10_000 / seconds), 1000)


def test_the_images_on_an_accelerator_count_against_its_memory():
    design = Design(build("auto", random_config("auto", 0, width=8), Shape(32, 32, 3), 10), Recipe())
    assert Constraints([], 2**30, 2**30, None, resident_images=1000).fits_memory(design)
    assert not Constraints([], 2**30, 2**30, None, resident_images=400_000).fits_memory(design)


def test_a_network_too_large_for_the_memory_is_judged_from_its_graph():
    design = Design(read_network("table9").graph(), Recipe())
    constraints = Constraints([], 4 * 2**30, 64 * 2**30, None)
    assert constraints.excess(design) > 0 == constraints.excess(design, alone=True)


def test_only_a_design_that_passes_the_other_limits_is_timed():
    timed = []
    limits = [Limit("parameters", 1e5), Limit("latency", 2)]
    constraints = Constraints(limits, 2**32, 2**32, lambda graph, _: timed.append(graph) or 3.0)
    large, small = (Design(build("resnet", {"width": w, "repeats": 1}, Shape(8, 8, 3), 2), Recipe()) for w in (64, 4))
    assert min(constraints.excess(large), constraints.excess(small)) > 0
    assert timed == [small.graph]
