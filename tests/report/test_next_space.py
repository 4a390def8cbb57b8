import csv
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from archfront import report
from archfront.networks.files import read_network, shipped
from archfront.optimize import Choice, Integer, Space
from archfront.runs.spec import Preset
from archfront.searching.presets import SPACES, load_preset

SPACE = """extends = "blocks"
[parameters]
lr = { low = 1e-3, high = 1.0, log = true }
momentum = { low = 0.999, high = 0.9999 }
batch_size = { low = 8, high = 256 }
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Writes space.toml, and trials.csv with random trials of it whose error is `effect` and a little noise."""
    monkeypatch.chdir(tmp_path)
    Path("space.toml").write_text(SPACE)
    space = Space(load_preset("space.toml")[0].parameters)

    def write(effect, trials=100, seed=0, name="trials.csv", extra=None):
        rng = np.random.default_rng(seed)
        rows = [space.decode(point) | (extra or {}) for point in space.sample(trials, rng)]
        rows = [row | {"error": 0.1 + 0.5 * effect(row) + 0.05 * rng.random()} for row in rows]
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([[key.title() for key in rows[0]], *(row.values() for row in rows)])
        return rows

    return write


def changed(source, space, out="next.toml", **options):
    """The parameters that differ in the next space, as `search` reads it. All else must be the same."""
    made = report(source, next_space=out, space=space, write=False, **options)
    before, after = load_preset(space)[0], load_preset(out)[0]
    assert replace(after, name=before.name, parameters=before.parameters) == before
    assert after.parameters.keys() == before.parameters.keys()
    changes = {name: parameter for name, parameter in after.parameters.items() if parameter != before.parameters[name]}
    assert changes.keys() == made.next_space.reasons.keys()
    return changes


@pytest.mark.parametrize(
    ("effect", "name", "narrowed"),
    [
        (lambda c: c["repeats"] < 3, "repeats", Integer(3, 6)),
        (lambda c: c["width"] > 80, "width", Choice([16, 32, 48, 64, 80])),
        (lambda c: c["join"] == "add_stc", "join", Choice(["concat", "add_det"])),
        (lambda c: c["join"] != "concat", "join", Choice(["concat"])),
    ],
)
def test_what_did_badly_is_left_out_and_nothing_else(table, effect, name, narrowed):
    table(effect)
    assert changed("trials.csv", "space.toml") == {name: narrowed}
    lines = Path("next.toml").read_text().split("[parameters]\n")[1].partition(f"\n{name} = ")[0]
    assert lines.startswith("# Was ")
    assert "trials that did had a median error" in lines.replace("\n#", "")


def test_a_real_keeps_its_scale_and_the_digits_that_it_needs(table):
    table(lambda c: (c["lr"] > 0.03) + (c["momentum"] < 0.99945))
    lr, momentum = map(changed("trials.csv", "space.toml").get, ("lr", "momentum"))
    assert (lr.low, lr.high, lr.log) == (1e-3, pytest.approx(0.03, rel=0.5), True)
    assert (momentum.low, momentum.high) == (pytest.approx(0.99945, abs=1e-4), 0.9999)


def test_the_best_trial_stays_in_the_space_against_the_trend(table):
    odd = next(row["batch_size"] for row in table(lambda c: 0) if 170 < row["batch_size"] < 200)
    table(lambda c: -0.1 if c["batch_size"] == odd else c["batch_size"] > 128)
    assert changed("trials.csv", "space.toml") == {"batch_size": Integer(8, odd)}


def test_an_option_that_was_never_tried_stays(table):
    table(lambda c: c["join"] != "concat")
    Path("wider.toml").write_text(SPACE + 'optimizer = ["SGD", "Adam", "Nadam"]')
    Path("trials.csv").write_text(
        Path("trials.csv").read_text().replace("Join", "Optimizer").replace("concat", "sgd").replace("add_det", "ADAM")
    )
    assert changed("trials.csv", "wider.toml") == {"optimizer": Choice(["SGD", "Nadam"])}
    assert "hardly tried" in Path("next.toml").read_text().replace("\n#", "")


def test_noise_narrows_nothing(table):
    for seed in range(10):
        table(lambda c: 0, 20 + 10 * seed, seed)
        assert not changed("trials.csv", "space.toml", f"{seed}.toml")
    assert Path("0.toml").read_text().startswith("# Nothing is narrowed")


def test_the_thesis_s_base_search_leads_to_its_small_rates(shared, tmp_path):
    changes = changed(shared / "skippy/trials/base.csv", "skippy-base", tmp_path / "next.toml")
    assert changes.keys() == {"lr", "activation"}
    assert 0.003 < changes["lr"].high <= 0.01
    assert "elu" in changes["activation"].options  # the best of the search that followed


@pytest.mark.parametrize("space", shipped(SPACES))
def test_without_evidence_each_preset_comes_back_as_it_was(table, space):
    Path("t.csv").write_text("time,error\n1,0.5\n")
    report("t.csv", next_space="next.toml", space=space, write=False)
    network = ("skippy", read_network("table16").config) if space == "skippy-schedule" else None
    (before, given), (after, written) = load_preset(space, network), load_preset("next.toml", network)
    assert replace(after, name=space) == before
    assert written.model_dump(exclude={"about"}) == given.model_dump(exclude={"about"})


def test_a_run_knows_its_space(made_run, archfront):
    preset = load_preset("blocks")[0].searching(width=Integer(8, 64))
    run = made_run(trials=40, preset=preset.fixing(patience=None, repeats=2), method="random")
    assert "narrower in " in archfront.printed("report", run.path, "--next-space", "new/next.toml")
    after, file = load_preset("new/next.toml")
    assert (file.objectives, file.method, after.fixed["repeats"]) == (["error", "time"], "random", 2)
    assert after.parameters["width"].high == 64, "it is slow, which is no reason to leave it out"
    assert all(after.parameters[name].holds(value) for name, value in run.ranking().ranked[0].config.items())
    assert (run.path / "report.html").exists()


def test_names_from_a_table_stay_text(table):
    table(lambda c: c["repeats"] < 4, name=(name := "a'\x7f é].csv"), extra={'x\n[fixed]\nlr = "\x1b': 1})
    assert changed(name, "space.toml").keys() == {"repeats"}
    text = Path("next.toml").read_text("utf-8")
    assert r'no parameters of space.toml: X\n[Fixed]\nLr = "\x1b' in text
    assert r"a'\x7f é].csv" in tomllib.loads(text)["about"]


def test_trials_from_another_space_are_pointed_out(table, archfront):
    table(lambda c: 0, 5, extra={"repeats": 9, "join": "mean"})
    printed = archfront.printed("report", "trials.csv", "--space", "space.toml", "--next-space", "next.toml")
    assert "Trials lie outside space.toml in: join, repeats." in printed


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("trials.csv --next-space next.toml", "add --space"),
        ("trials.csv --space blocks", "add --next-space"),
        ("trials.csv --next-space next.toml --space vgg", "skippy-base"),
        ("other.csv --next-space next.toml --space blocks", "no column of other.csv"),
        ("trials.csv trials.csv --next-space next.toml --space blocks", "one search"),
        ("run --next-space next.toml --space blocks", "knows its own"),
        ("run --next-space next.toml", "searched no space"),
        ("trials.csv --next-space space.toml --space space.toml", "already exists"),
        ("trials.csv --next-space run --space blocks", "is a folder"),
        ("trials.csv --next-space trials.csv/next.toml --space blocks", "cannot write"),
        ("trials.csv --next-space next.toml --space blocks --out ./next.toml", "where the page goes"),
        ("trials.csv --next-space next.toml --space blocks --out trials.csv", "already exists"),
    ],
)
def test_bad_input_is_refused_and_changes_no_file(table, made_run, archfront, tmp_path, arguments, named):
    table(lambda c: 0, 3)
    made_run(trials=1, final=False, preset=Preset("resnet30", "resnet", {}, {}))
    Path("other.csv").write_text("x,error\n1,0.5\n")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert named in archfront.refusal("report", *arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before
    assert not list(tmp_path.rglob("*.html"))
