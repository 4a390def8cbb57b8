"""What the pretrained kinds propose, on made-up backbones of known speed."""

from dataclasses import replace

import pytest
from contexts import completed, context_of

from archfront.networks.pretrained import Pretrained, Stage, probed
from archfront.runs.measures import Limit
from archfront.runs.spec import Plan
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Stretch
from archfront.searching.candidates.probe import Probe
from archfront.searching.schedulers import scheduler_for


def made_up(name, work):
    stages = tuple(Stage(n, 200 * n, 10 ** (3 + n), 10 * n, work * n / 4, 100) for n in range(1, 5))
    return Pretrained(name, "mit", name, "00" * 32, (0.5,) * 3, (0.5,) * 3, 32, True, stages)


def context_with(images=2000, **options):
    context = context_of(256, images, **options)
    backbones = {name: made_up(name, work) for name, work in {"light": 4000, "heavy": 90_000, "vast": 110_000}.items()}
    context.costs.steps.backbone_rates = dict.fromkeys(backbones, 1e-11)
    setup = replace(context.setup, backbones=backbones)
    return replace(context, setup=setup, known_images=images + context.costs.staged.scored, backbones=[*backbones])


def explored(context, probe_error, baseline_error):
    scheduler = scheduler_for(context, Plan())
    scheduler, trials = replace(scheduler, plan=scheduler.planned([], 300)), []
    for error in (probe_error, baseline_error):
        trials.append(completed(scheduler.next(trials, 300), error))
    assert [trial.role for trial in trials] == ["screening", "baseline"]
    return scheduler, trials


@pytest.mark.parametrize("limits", [[], [Limit("error", 0.01)]])
@pytest.mark.parametrize(("probe_error", "kind"), [(0.1, "probe"), (0.4, "scratch")])
def test_the_first_probe_and_the_baseline_settle_who_gets_the_time(probe_error, kind, limits):
    scheduler, trials = explored(context_with(limits=limits), probe_error, 0.3)
    assert scheduler.next(trials, 290).kind == kind


def test_a_lead_that_few_validation_images_leave_in_doubt_does_not_take_the_time_from_the_backbones():
    scheduler, (probe, baseline) = explored(context_with(), 0.4, 0.3)
    lucky = replace(baseline, fold_losses=[loss + 0.6 * (-1) ** fold for fold, loss in enumerate(baseline.losses)])
    assert scheduler.next([probe, lucky], 290).kind == "probe"


def first_pass(context, seconds, earlier=()):
    return Probe(context).final([*explored(context, 0.1, 0.3)[1], *earlier], Stretch([], seconds, 99))


def test_more_time_buys_more_pixels():
    assert first_pass(context_with(), 6).config["light:size"] < first_pass(context_with(), 500).config["light:size"]


def test_under_a_limit_on_work_depth_comes_before_pixels():
    assert probed(first_pass(context_with(limits=[Limit("macs", 5e7)]), 300).config) == {"light": (96, 4, 4)}


def test_the_images_of_a_pass_are_bounded_by_the_memory_of_its_heads():
    def images(memory):
        return first_pass(context_with(200_000, memory=(memory, memory)), 36_000).config["images"]

    assert images(2**31) < 50_000 < images(2**35)


def test_added_time_reaches_a_larger_backbone_though_the_cheapest_has_had_all_it_can_use():
    context = context_with()
    config = first_pass(context, 1e5).config
    earlier = completed(Trial(2, "running", config, kind="probe", role="pass", stage="final"), 0.1, seconds=9)
    assert first_pass(context, 1e5, [replace(earlier, values=earlier.values | {"images": config["images"]})])


def probes_played(seconds, losses):
    """The screenings and passes of a stretch, in which each backbone has the same loss at any size."""
    context = context_with()
    probe, trials, done = Probe(context), explored(context, 0.1, 0.3)[1], []
    while proposal := probe.final([*trials, *done], Stretch(done, seconds - sum(t.finished - 1 for t in done), 99)):
        if proposal.role == "head":
            return
        ((name, (size, _, _)),), images = probed(proposal.config).items(), proposal.config["images"]
        took = context.costs.pass_seconds(context.designer.graph(proposal.config), images, alone=True)
        trial = Trial(2 + len(done), "running", proposal.config, kind="probe", role=proposal.role, stage="final")
        trial = completed(trial, 0.1, took, started=1, finished=1 + took)
        done.append(replace(trial, values=trial.values | {"images": images, "cross_validated_loss": losses[name]}))
        yield proposal.role, name, size, took


@pytest.mark.parametrize(("better", "worse"), [("heavy", "vast"), ("vast", "heavy")])
def test_the_backbone_that_does_better_on_a_part_of_the_images_gets_the_pixels(better, worse):
    steps = list(probes_played(120, {"light": 0.5, better: 0.2, worse: 0.3}))
    assert [step[:2] for step in steps[:5]] == [
        ("pass", "light"),
        ("screening", "light"),
        ("screening", "heavy"),
        ("screening", "vast"),
        ("pass", better),
    ]
    sizes = {name: size for role, name, size, _ in steps if role == "pass"}
    assert sizes[better] > max(128, sizes.get(worse, 0))
    assert sum(step[-1] for step in steps) < 0.6 * 120


def test_backbones_that_know_no_more_than_the_cheapest_leave_the_time_to_a_fine_tune():
    steps = probes_played(120, {"light": 0.5, "heavy": 0.48, "vast": 0.47})
    assert [step[1:3] for step in steps if step[0] == "pass"] == [
        ("light", 224),
        ("heavy", 128),
    ]  # at a tie, the cheaper


def test_a_dearer_backbone_that_nearly_fits_is_bought_at_the_cost_of_the_fine_tune(monkeypatch):
    def least_seconds():
        losses = {"light": 0.5, "heavy": 0.2, "vast": 0.3}
        return next(
            s for s in range(20, 120, 2) if ("pass", "heavy") in [step[:2] for step in probes_played(s, losses)]
        )

    lenient = least_seconds()
    monkeypatch.setattr("archfront.searching.candidates.probe.OVERDRAFT", 0)
    assert lenient < least_seconds()


def test_nothing_is_screened_where_the_time_buys_every_backbone_in_full():
    steps = probes_played(3000, {"light": 0.5, "heavy": 0.3, "vast": 0.2})
    assert [step[:3] for step in steps] == [("pass", name, 224) for name in ("light", "heavy", "vast")]


def test_a_lucky_screening_does_not_stand_for_the_probes():
    def probe(number, role, loss):
        trial = completed(Trial(number, "running", {}, kind="probe", role=role, stage="final"), 0.1, seconds=1)
        return replace(trial, values=trial.values | {"cross_validated_loss": loss})

    assert [t.role for t in context_with().ranking([probe(0, "pass", 0.2), probe(1, "screening", 0.1)]).leaders] == [
        "pass"
    ]
