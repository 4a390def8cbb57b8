import gc
from dataclasses import replace

import pytest
from contexts import completed, context_of, played

from archfront.runs.measures import Limit
from archfront.runs.spec import Plan
from archfront.searching.candidates.candidate import Candidate, Proposal
from archfront.searching.costs.step_time import StepTimeModel
from archfront.searching.schedulers import scheduler_for


def error_of(trial):
    return 0.3 - 0.01 * (trial.number % 3) if trial.stage == "explore" else 0.1


@pytest.fixture(scope="module")
def search():
    return played(scheduler_for(context_of(images=8000), Plan()), error_of, budget=120)


def test_a_round_explores_then_scales_then_refits_and_ends_in_time(search):
    _, trials, times = search
    roles = [trial.role.partition(":")[0] for trial in trials]
    assert roles[:6] == ["baseline", *["ablation"] * 5]
    assert {"proposal", "promotion"} < set(roles)
    assert roles[-2:] == ["scaled", "refit"]
    assert trials[-1].parents == [trials[-2].number]
    assert times[-3] >= 0.7 * 120
    assert 0 < times[-1] < 6


def test_asking_again_from_any_point_gives_the_same_trial(search):
    scheduler, trials, times = search
    for number in (len(trials) - 1, len(trials) - 2, 9, 3, 0):
        fresh = scheduler_for(context_of(images=8000), scheduler.plan)
        again = fresh.next(trials[:number], times[number])
        assert (again.role, again.config) == (trials[number].role, trials[number].config)


def test_a_parameter_is_proposed_only_where_it_changes_the_network(search):
    configs = [trial.config for trial in search[1]]
    assert all(("block" in config) == (config["body"] == "block") for config in configs)
    assert all(("merge" in config) == (config["skip_step"] > 1) for config in configs)
    assert "block" not in context_of(fixed={"body": "plain"}).space.parameters
    assert "block" in context_of(fixed={"body": "block"}).space.parameters


@pytest.mark.parametrize(
    ("count", "last"), [(1, ["scaled"]), (2, ["baseline", "scaled"]), (3, ["baseline", "scaled", "refit"])]
)
def test_the_lone_trials_count_among_those_asked_for(count, last):
    trials = played(scheduler_for(context_of(images=8000, trials=count), Plan()), error_of)[1]
    assert [trial.role for trial in trials] == last


@pytest.mark.parametrize("images", [1000, 8000, 50_000])
def test_without_a_deadline_no_student_is_dropped_for_lack_of_time(images):
    context = context_of(images=images, trials=8)
    context = replace(context, setup=replace(context.setup, objectives=["error", "macs"]))
    context.costs.steps = StepTimeModel(per_call=1e-2, per_mac=3e-11)
    trials = played(scheduler_for(context, Plan()), error_of)[1]
    assert (len(trials), "student" in [trial.role for trial in trials]) == (8, True)


def test_a_small_share_of_validation_images_is_not_worth_a_refit():
    assert played(scheduler_for(context_of(trials=3), Plan()), error_of, 300)[1][-1].role == "scaled"


def test_a_little_more_time_trains_on_from_the_trial_that_can_still_be_validated(search):
    trials = search[1]
    later = scheduler_for(context_of(images=8000, trials=len(trials) + 1), Plan(len(trials)))
    (added,) = played(later, error_of, 30, trials)[1][len(trials) :]
    assert (added.role, added.parents) == ("continued", [trials[-2].number])


def test_after_a_scaled_trial_fails_the_best_one_trains_on(search):
    scheduler, trials, times = search
    failed = [*trials[:-2], replace(trials[-2], state="failed")]
    assert scheduler.next(failed, times[-3] - 5).role == "continued"


def test_a_limit_on_time_holds_for_the_lone_trials_too():
    context = context_of(images=8000, limits=[Limit("time", 4)], trials=4)
    trials = played(scheduler_for(context, Plan()), error_of, 600)[1]
    assert "scaled" in [trial.role for trial in trials]
    assert all(trial.config["seconds"] <= 4 for trial in trials)


def test_a_new_kind_of_candidate_takes_part_without_a_change_to_a_scheduler():
    class Tiny(Candidate):
        kind = "tiny"

        def exploring(self, trials, slot):
            yield Proposal(self.context.baseline | {"width": 2}, "guess")

    try:
        scheduler = scheduler_for(context_of(), Plan())
        scheduler = replace(scheduler, plan=scheduler.planned([], 300))
        first = completed(scheduler.next([], 300), 0.3)
        assert {first.kind, scheduler.next([first], 298).kind} == {"scratch", "tiny"}
    finally:
        del Tiny, scheduler
        gc.collect()
