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
    backbones = {"light": made_up("light", 4000), "heavy": made_up("heavy", 90_000)}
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


def first_pass(context, seconds, earlier=()):
    return Probe(context).final([*explored(context, 0.1, 0.3)[1], *earlier], Stretch([], seconds, 99))


def test_more_time_buys_more_pixels():
    assert first_pass(context_with(), 50).config["light:size"] < first_pass(context_with(), 500).config["light:size"]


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
