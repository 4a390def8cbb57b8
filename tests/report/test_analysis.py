import json
import shlex
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archfront.data.listing import Hints
from archfront.data.request import Request
from archfront.networks.files import PUBLISHED, read_network, shipped
from archfront.report.components import block_components
from archfront.report.contrasts import box, good_trials
from archfront.report.designs import derived_features
from archfront.report.diagram import diagram
from archfront.report.findings import analysed
from archfront.report.mistakes import confusion
from archfront.report.page import page
from archfront.report.progress import steps
from archfront.report.records import Record, of_run
from archfront.report.sections import phases
from archfront.report.tables import read_trials
from archfront.runs.commands import repeating
from archfront.runs.measures import Limit
from archfront.runs.trial import Trial

# The figures published with the thesis's records: threshold, rows, failed, hypervolume, good, bad, front.
RECORDS = {
    "base": (0.4, 410, 17, 536811.197632, 25, 368, [172, 99, 158, 257, 321, 230]),
    "fine_tuned": (0.7, 810, 60, 555243.647188, 65, 685, [198, 565, 599, 689, 328, 700, 638, 531, 690, 652, 627]),
    "schedule": (0.86, 104, 0, 407553.042701, 28, 76, [46, 76, 101, 52, 57, 39, 99]),
}


def record_of(values, configs=None, objectives=("error", "time")):
    configs = configs or [{}] * len(values)
    rows = enumerate(zip(configs, values, strict=True))
    trials = [Trial(n, "complete", config, dict(zip(objectives, row, strict=True))) for n, (config, row) in rows]
    return Record("made", trials, list(objectives))


def generated(seed, effect, trials=120):
    """`follower` moves with `rate`, as an optimiser's choices move together, and has no effect of its own."""
    rng, configs = np.random.default_rng(seed), []
    for _ in range(trials):
        config = {f"idle_{n}": rng.random() for n in range(10)} | {"rate": rng.random()}
        config |= {"follower": config["rate"] + 0.2 * rng.normal(), "act": str(rng.choice(["elu", "relu", "tanh"]))}
        configs.append(config)
    values = [(0.5 + effect(config) + 0.05 * rng.standard_t(3), rng.lognormal()) for config in configs]
    return analysed([record_of(values, configs)])[0]


@pytest.mark.parametrize("name", RECORDS)
def test_the_thesis_records_give_their_published_figures(shared, name):
    threshold, rows, failed, volume, good, bad, front = RECORDS[name]
    record = read_trials(shared / "skippy" / "trials" / f"{name}.csv", ["time", "loss"])
    (found,) = analysed([record], [200_000, 3], threshold)
    assert (len(record.trials), len(record.failed), found.good.sum(), (~found.good).sum()) == (rows, failed, good, bad)
    assert [trial.number for trial in record.front] == front
    assert found.hypervolume == pytest.approx(volume, abs=1e-5)


def test_the_input_dropout_mattered_most_in_the_thesis(shared):
    (found,) = analysed([read_trials(shared / "skippy" / "trials" / "fine_tuned.csv", ["loss"])])
    top = dict(list(found.importance["loss"].items())[:3])
    assert top == pytest.approx({"dropout_0": 0.31, "l2": 0.09, "activation": 0.05}, abs=0.015)
    assert [rule.feature for rule in found.rules[:2]] == ["dropout_0", "activation"]
    assert found.association_rules[0].figures()["features"] == ["dropout_0", "activation"]


@pytest.mark.parametrize(
    ("effect", "advice"),
    [
        (lambda config: 0.3 * config["rate"], "Keep rate at or below"),
        (lambda config: -0.2 * (config["rate"] > 0.7), "Keep rate above 0.7"),
        (lambda config: (config["rate"] - 0.5) ** 2, "Keep rate within"),
        (lambda config: -0.15 * (config["act"] == "relu"), "Set act to relu"),
        (lambda config: 0.15 * (config["act"] == "tanh"), "Avoid tanh for act"),
    ],
)
def test_a_planted_effect_gets_its_rule_and_no_other(effect, advice):
    (rule,) = generated(0, effect).rules
    assert rule.advice.startswith(advice)
    assert rule.measure == "error"
    assert rule.median < rule.other_median
    assert rule.trials + rule.other_trials == 120


def test_pure_noise_gets_no_rule():
    noise = [generated(seed, lambda config: 0, 20 + 5 * seed) for seed in range(20)]
    assert not [rule for found in noise for rule in (*found.rules, *found.association_rules)]


@pytest.mark.parametrize(
    ("effect", "features"),
    [
        (lambda config: -0.3 * (config["act"] == "relu"), {"act"}),
        (lambda config: -0.3 * (config["act"] != "relu" and config["idle_0"] < 0.5), {"act", "idle_0"}),
        (lambda config: -0.3 * all(config[f"idle_{n}"] < 0.7 for n in range(3)), {"idle_0", "idle_1", "idle_2"}),
        # Neither matters alone.
        (lambda config: -0.3 * ((config["idle_0"] < 0.5) == (config["idle_1"] < 0.5)), {"idle_0", "idle_1"}),
    ],
)
def test_association_rules_name_the_parameters_that_act_together_and_no_others(effect, features):
    rules = generated(0, effect, 400).figures()["association_rules"]
    assert set(rules[0]["features"]) == {name for rule in rules for name in rule["features"]} == features


def test_an_association_rule_s_figures_are_those_of_its_words():
    found = generated(0, lambda config: -0.3 * (config["act"] == "relu" and config["rate"] < 0.75), 200)
    rule = found.figures()["association_rules"][0]
    words, cut = " and ".join(rule["conditions"]).rsplit(" ", 1)
    assert words == "act is relu and rate is at or below"
    met = found.good[[t.config["act"] == "relu" and t.config["rate"] <= float(cut) for t in found.record.trials]]
    assert (rule["trials"], rule["good"], rule["support"]) == (len(met), met.sum(), met.sum() / 200)
    assert (rule["confidence"], rule["lift"]) == pytest.approx((met.mean(), 4 * met.mean()))
    assert b"<b>act is relu</b> and <b>rate is" in page([found])


def test_an_effect_within_a_narrow_range_gets_its_rule():
    betas = np.random.default_rng(0).uniform(0.999, 0.99999, 100).tolist()
    values = [(0.2 + 0.5 * (beta > 0.9995) + beta * 1e7 % 1 / 10, 1) for beta in betas]
    assert analysed([record_of(values, [{"beta": beta} for beta in betas])])[0].rules[0].advice.startswith("Keep beta")


def test_too_few_trials_get_no_rule_however_strong_the_effect():
    assert not generated(0, lambda config: 10 * config["rate"], 19).rules


def test_what_only_drifted_with_the_length_of_the_trials_gets_no_rule(made_run):
    rng = np.random.default_rng(0)
    configs = [{"seconds": 1 + n / 10, "drifted": n + 9 * rng.normal()} for n in range(60)]
    trials = record_of([(0.5 / c["seconds"] + 0.02 * rng.random(), c["seconds"]) for c in configs], configs).trials
    (found,) = analysed([Record("made", trials, ["error", "time"], made_run(trials=0, final=False))])
    assert not found.rules
    assert not found.association_rules


def test_importance_finds_the_effect_in_any_unit():
    configs = [{"idle": (n * 7) % 13, "tiny": n * 1e-12} for n in range(30)]
    (found,) = analysed([record_of([(n * 1e-12,) for n in range(30)], configs, ["error"])])
    assert found.importance["error"]["tiny"] > 0.9
    assert sum(found.importance["error"].values()) == pytest.approx(1)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=25))
def test_the_hypervolume_is_the_dominated_area_at_every_step(points):
    def area(some):
        return sum(any(a <= x and b <= y for a, b in some) for x in range(8) for y in range(8))

    record = record_of(points)
    assert analysed([record], [8, 8])[0].hypervolume == area(points)
    for step in steps(record, [8, 8], "error"):
        assert (step.hypervolume, step.best) == (area(points[: step.trials]), min(points[: step.trials])[0])


def test_a_front_too_large_for_its_objectives_has_no_hypervolume():
    on_a_plane = np.random.default_rng(0).dirichlet(np.ones(7), 400).tolist()
    assert analysed([record_of(on_a_plane, objectives="abcdefg")])[0].hypervolume is None


def test_a_trial_over_a_limit_counts_for_neither_front_nor_hypervolume(made_run):
    run = made_run(limits=[Limit("parameters", 150)])
    (found,) = analysed([of_run(run)], [1, 100])
    allowed = record_of([(trial.values["error"], trial.values["time"]) for trial in run.trials[:2]])
    assert found.record.front == run.front
    assert found.hypervolume == analysed([allowed], [1, 100])[0].hypervolume


def test_an_accuracy_at_the_threshold_is_good():
    assert good_trials(record_of([(0.07, 1), (0.0701, 1)]), 0.93).tolist() == [True, False]


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_a_box_is_in_order_and_within_its_values(values):
    parts = [min(values), *box(np.array(values)), max(values)]
    assert parts == sorted(parts)


def test_derived_features_count_only_the_layers_that_are_built():
    config = read_network("table16").config | {f"stack_{n}": 0 for n in range(7)} | {"max_pooling": False}
    config |= {"stack_1": 2, "k_2": 3, "k_3": 6, "filters_2": 10, "filters_3": 50, "dense_size_0": 0, "dense_size_1": 9}
    config |= {"dropout_0": 0.1, "dropout_2": 0.2, "dropout_9": 0.6}
    (features,) = derived_features(record_of([(0.5, 1)], [config]))
    expected = {"mean dropout": 0.3, "mean kernel size": 4, "depth in convolutions": 3, "total width": 70}
    assert features == pytest.approx(expected)


def test_block_components_are_counted_against_chance(made_run):
    components = {(c.part, c.name): c for c in block_components(of_run(made_run(trials=20)))}
    assert components["join", "concat"][2:] == (10, 10, 5)
    assert components["join", "add_det"][2:] == (10, 0, 5)
    assert sum(c.in_all for c in components.values() if c.part == "kernel") == 4 * 20


@pytest.mark.parametrize("name", shipped(PUBLISHED))
def test_a_diagram_draws_every_skip_and_branch_and_hides_no_box(name):
    graph = read_network(name).graph()
    boxes, strands = diagram(graph)
    assert len(strands) == 1 + sum(len(node.inputs) - 1 for node in graph.nodes[1:])
    assert sum(box.kind == "convolution" for box in boxes) == graph.conv_layers
    passed = Counter((lane, c) for lane, path in strands for c in range(boxes[path[0]].column, boxes[path[-1]].column))
    assert max(passed.values()) == 1
    assert sorted(box for _, path in strands for box in path[1:-1]) == list(range(1, len(boxes) - 1))


def test_of_very_many_classes_the_matrix_keeps_the_most_confused():
    right = [["", f"c{n}", f"c{n}", 1] for n in range(500)]
    classes, counts, images, left_out = confusion(
        Counter([*((row[1], row[2]) for row in right), *3 * [("c499", "c250")]])
    )
    row = classes.index("c499")
    assert (counts[row][classes.index("c250")], images[row], left_out) == (3, 4, 400)


def test_the_time_is_accounted_for(made_run):
    assert phases(of_run(made_run(trials=3))) == {"reading": 2, "searching": 13, "training": 30}


def test_the_command_that_repeats_a_search_keeps_each_name_one_word(made_run):
    request = Request("/my photos; rm x", hints=Hints(exclude=["*.png", "$HOME"]))
    run = made_run(trials=0, budget=90.0, limits=[Limit("parameters", 2e5)], request=request, flip=False)
    words = shlex.split(repeating(run))
    assert words[:3] == ["archfront", "search", "/my photos; rm x"]
    assert {("--budget", "90s"), ("--limit", "parameters<=200000"), ("--exclude", "$HOME")} < set(pairwise(words))
    assert words[-1] == "--no-flip"


def test_a_real_search_is_repeated_as_it_was_asked_for(run, photos):
    words = shlex.split(repeating(run))
    assert words[:3] == ["archfront", "search", str(photos)]
    assert {("--trials", "18"), ("--space", "auto"), ("--seed", "0")} < set(pairwise(words))
    assert "--budget" not in words


VALUES = st.one_of(st.none(), st.booleans(), st.integers(-3, 3), st.floats(-1e9, 1e9), st.text(max_size=3))


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.dictionaries(st.sampled_from("abc"), VALUES), st.sampled_from([0, 0.5, 1])), max_size=30),
    st.sampled_from([["error"], ["error", "time"]]),
)
def test_any_trials_give_a_page_and_figures(rows, objectives):
    record = record_of([(error, 1)[: len(objectives)] for _, error in rows], [config for config, _ in rows], objectives)
    findings = analysed([record])
    assert b'id="settings"' in page(findings)
    assert json.loads(json.dumps(findings[0].figures(), allow_nan=False))["trials"] == len(rows)
