import csv
import os
import re
import subprocess
import sys

import pytest
from commands import as_json, command, refusal
from pictures import stripes, write_files, write_folders

from archfront.runs.run import Run


@pytest.mark.alone
def test_search_with_a_budget_tells_of_its_progress_and_what_to_do_next(tmp_path):
    result = command("search", "digits", "--budget", "30s", cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    assert re.search(
        r"left\] trial \d+ \(scaled, from scratch at 8 px.*\): validation error [\d.]+%.*best", result.stderr
    )
    assert f"archfront predict runs/{folder.name} " in result.stdout
    assert "95% interval" in result.stdout
    assert re.search(
        r"%  +[\d.]+ ms +[\d.]+ kB  from scratch at 8 px, .* \(the model\)\n +archfront export", result.stdout
    )
    assert Run(folder).model["test_accuracy"] > 0.95


def test_show(run):
    shown = as_json("show", run.path)
    assert [(t["number"], t["state"], t["config"], t["values"]) for t in shown["trials"]] == [
        (t.number, t.state, t.config, t.values) for t in run.trials
    ]
    assert shown["front"] == [trial.number for trial in run.front]
    assert f"{shown['model']['parameters']:,} parameters" in command("show", run.path).stdout


def test_predict_goes_on_past_a_broken_file_and_keeps_formulas_inert(run, tmp_path):
    images, labels = stripes(70, (24, 36, 3), classes=["=1+1", "007", "Größe"], seed=5)
    write_files(
        tmp_path / "@new", {f"{n:02}.png": image for n, image in enumerate(images)} | {"00.jpg": b"x", "a.txt": b"x"}
    )
    result = command("predict", run.path, "@new", cwd=tmp_path)
    header, *rows = csv.reader(result.stdout.splitlines())
    assert header == ["path", "label", "confidence", "unknown"]
    assert [row[0] for row in rows] == [f"'@new{os.sep}{n:02}.png" for n in range(70)]
    assert {row[1] for row in rows} == {"'=1+1", "007", "Größe"}
    assert result.stderr.startswith(f"Skipped @new{os.sep}00.jpg")
    predictions = as_json("predict", run.path, tmp_path / "@new")["predictions"]
    assert sum(entry["label"] == label for entry, label in zip(predictions, labels, strict=True)) > 63
    assert sum(predictions[0]["probabilities"].values()) == pytest.approx(1)


def test_evaluate_on_the_training_folder_scores_only_what_was_held_out(run, photos):
    score = as_json("evaluate", run.path, photos)
    assert (score["images"], score["left_out"], score["accuracy"]) == (30, 120, run.model["test_accuracy"])


def test_evaluate_counts_an_unknown_class_as_wrong(run, tmp_path):
    write_folders(tmp_path, *stripes(30, (24, 36, 3), classes=["=1+1", "007", "other"], seed=5))
    output = command("evaluate", run.path, tmp_path).stdout
    assert re.search(r"other +10 +0\.0%", output)
    assert "does not know other" in output


def test_inspect(photos):
    found = as_json("inspect", photos)
    assert found["classes"] == {"=1+1": 50, "007": 50, "Größe": 50}
    assert (found["splits"], found["skipped"]) == ({"train": 96, "validation": 24, "test": 30}, [])
    assert re.search(r"007 +32 +8 +10", command("inspect", photos).stdout)


def test_describe_needs_no_torch():
    script = "import sys; sys.modules['torch'] = None; from archfront.cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", script, "describe", "table9"], capture_output=True, encoding="utf-8", check=True
    )
    assert "443,424,247 parameters" in result.stdout
    described = as_json("describe", "table16")
    assert [described[key] for key in ("conv_layers", "features", "forward_macs")] == [19, 353, 7_034_564_248]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["search", "nowhere"], "'nowhere' does not exist"),
        (["search", "one"], "only one class"),
        (["search", "digits", "--objectives", "error,speed"], "unknown objective 'speed'"),
        (["search", "digits", "--budget", "soon"], "cannot read the budget"),
        (["search", "digits", "--limit", "small"], "cannot read the limit"),
        (["search", "digits", "--space", "vgg"], "skippy-base"),
        (["search", "digits", "--trials", "0"], "above zero"),
        (["search", "digits", "--device", "tpu"], "no device 'tpu'"),
        (["search", "digits", "--optimizer", "ego", "--objectives", "error,time"], "one objective"),
        (["search", "digits", "--out", "one"], "one already holds something"),
        (["search", "digits", "--out", "one/cat/0.png"], "already holds something"),
        (["show", "one"], "is not a run"),
        (["describe", "gone.json"], "cannot read gone.json"),
        (["predict", "one", "one"], "is not a model"),
        (["export", "one", "--out", "one/cat/0.png"], "already exists"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input_gets_one_message_and_changes_nothing(tmp_path, arguments, cause):
    write_folders(tmp_path / "one", *stripes(6, (8, 8, 3), classes=["cat"]))

    def state():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = state()
    assert cause in refusal(*arguments, cwd=tmp_path)
    assert state() == before


def test_a_budget_that_is_too_small_names_a_larger_one(tmp_path):
    message = refusal("search", "digits", "--budget", "1s", cwd=tmp_path)
    assert re.search(r"too small for this data.*Try --budget \d+[sm]$", message)
    assert not list(tmp_path.iterdir())
