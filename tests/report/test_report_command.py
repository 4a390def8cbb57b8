import csv
import io
import json

import pytest
from commands import command

from archfront.runs.trial import Trial


def test_the_figures_of_a_real_search_agree_with_the_run(run, tmp_path):
    figures = json.loads(command("report", run.path, "--json", "--out", tmp_path / "new" / "page.html").stdout)
    assert (figures["trials"], figures["front"]) == (len(run.trials), [trial.number for trial in run.front])
    assert list(figures["importance"]) == run.objectives
    assert (tmp_path / "new" / "page.html").read_text("utf-8").startswith("<!doctype html>")


def test_exported_trials_give_the_figures_of_their_run(made_run, archfront, tmp_path):
    run = made_run(others=[("failed", "no memory"), ("running", None), ("interrupted", None)])
    (tmp_path / "trials.csv").write_text(archfront.printed("show", run.path, "--csv"))
    of_run, of_table = archfront.figures(run.path), archfront.figures("trials.csv")
    assert (of_run["trials"], of_run["failed"]) == (15, 1)
    assert of_table | {"name": "run"} == of_run


def test_exported_text_is_no_formula(made_run, archfront):
    run = made_run(trials=0, final=False)
    run.database.set_trial(Trial(0, "failed", {"=name": "@SUM(A1)", "shift": -1e-05}, reason="=1+1\r=2"))
    (row,) = csv.DictReader(io.StringIO(archfront.printed("show", run.path, "--csv"), newline=""))
    assert (row["'=name"], row["shift"], row["reason"]) == ("'@SUM(A1)", "-1e-05", "'=1+1\r=2")


def test_a_run_s_own_report_is_refreshed_and_can_leave_its_pictures_out(made_run, archfront):
    run = made_run(trials=2)
    (mistake,), report = run.database.fact("mistakes"), run.path / "report.html"
    archfront.printed("report", run.path)
    assert mistake["jpeg"] in report.read_text("utf-8")
    assert "This page holds 1 picture " in report.read_text("utf-8")
    archfront.printed("report", run.path, "--no-pictures", "--out", report)
    assert mistake["jpeg"] not in report.read_text("utf-8")
    assert "This page holds" not in report.read_text("utf-8")


def test_no_other_file_is_overwritten(made_run, archfront, tmp_path):
    run, mine = made_run(trials=1), tmp_path / "mine.csv"
    mine.write_text("time,loss\n1,2\n")
    for source, out in [(mine, mine), (run.path, mine), (run.path, run.database.path)]:
        assert "already exists" in archfront.refusal("report", source, "--out", out)
    assert "is a folder" in archfront.refusal("report", run.path, "--out", tmp_path)
    assert "cannot write" in archfront.refusal("report", run.path, "--out", mine / "page.html")
    archfront.printed("report", mine)
    archfront.printed("report", mine)
    assert len(list(tmp_path.glob("runs/mine-*/report.html"))) == 2
    assert (mine.read_text("utf-8"), len(run.trials)) == ("time,loss\n1,2\n", 1)


def test_compared_runs_share_one_reference_point(made_run, archfront):
    paths = made_run("a", 3).path, made_run("b", 6, objectives=["error"]).path
    first, second = archfront.figures(*paths)["runs"]
    assert first["reference"] == second["reference"]
    alone = archfront.figures(
        paths[1], "--objectives", "error,time", "--reference", "{},{}".format(*first["reference"])
    )
    assert alone["hypervolume"] == second["hypervolume"] > 0


def test_good_sets_the_split(made_run, archfront):
    run = made_run(trials=8)
    figures = archfront.figures(run.path, "--good", "55%")
    assert (figures["good"], figures["bad"]) == (4, 4)
    assert archfront.figures(run.path)["good"] == 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", "--good", "70"], "0.7 or 70%"),
        (["run", "--reference", "1"], "ERROR,TIME"),
        (["run", "--reference", "1,nan"], "ERROR,TIME"),
        (["run", "--objectives", "latency"], "did not measure the latency"),
        (["run", "--objectives", "eror"], "unknown objective"),
        (["t.csv", "--objectives", "cost", "--good", "0.5"], "tells none"),
        (["run", "t.csv"], "no column 'error'"),
        (["nothing"], "cannot read nothing"),
        (["."], "is not a run"),
        (["t.xlsx"], "as CSV"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(made_run, archfront, tmp_path, arguments, named):
    made_run(trials=1, final=False)
    (tmp_path / "t.csv").write_text("x,cost\n1,2\n")
    assert named in archfront.refusal("report", *arguments)
    assert not list(tmp_path.rglob("*.html"))
