"""The front, from a finished run to a file and its predictions."""

import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import onnxruntime
import pytest
from commands import as_json, command, refusal
from pictures import stripes, write_files

import archfront
from archfront.data.dataset import read_dataset
from archfront.model.sorting import Sorter
from archfront.networks.layers import Shape
from archfront.runs.measures import Limit
from archfront.runs.members import best_within
from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.searching.quantising import quantised

IMAGES, LABELS = stripes(12, (24, 36, 3), classes=["=1+1", "007", "Größe"], seed=7)


@pytest.fixture
def new(tmp_path):
    write_files(tmp_path / "new", {f"{n:02}.png": image for n, image in enumerate(IMAGES)})
    return tmp_path / "new"


def metadata(path):
    stored = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    return {key: json.loads(value) for key, value in stored.items()}


def test_every_member_is_trained_timed_tested_and_has_the_file_that_its_values_describe(run):
    assert run.objectives == ["error", "latency"]
    assert "student" in {trial.role for trial in run.trials}
    assert [*run.members] == [trial.number for trial in run.front]
    for trial in run.front:
        assert trial.stage != "explore" or trial.number == run.model["trial"]
        path, facts = run.trial_folder(trial.number) / "model.onnx", run.members[trial.number]
        assert (trial.values["size"], trial.values["latency"]) == (path.stat().st_size, facts["latency"])
        about = metadata(path)
        assert (about["origin"]["trial"], about["scores"]["test_accuracy"]) == (trial.number, facts["test_accuracy"])
        own, filed = archfront.load(run, trial=trial.number), archfront.load(path)
        np.testing.assert_allclose(own.predict_proba(IMAGES), filed.predict_proba(IMAGES), atol=1e-4)
    assert not run.model["int8"]


def test_export_picks_the_best_member_within_a_limit_or_says_how_to_make_one(run, tmp_path):
    least = min(run.front, key=lambda trial: trial.values["size"])
    command("export", run.path, "--limit", f"size<={least.values['size']}B", "--out", tmp_path / "small.onnx")
    assert metadata(tmp_path / "small.onnx")["origin"]["trial"] == least.number
    command("export", run.path, "--limit", "size<=1GB", "--out", tmp_path / "best.onnx")
    assert (tmp_path / "best.onnx").read_bytes() == (run.path / "model.onnx").read_bytes()
    message = refusal("export", run.path, "--limit", "size<=1kB", "--out", tmp_path / "none.onnx")
    words = shlex.split(message.partition("To make one: ")[2])
    assert (words[:3], words[-2:]) == (["archfront", "search", run.spec.request.source], ["--limit", "size<=1000"])
    assert not (tmp_path / "none.onnx").exists()


@pytest.mark.parametrize("limit", [Limit("size", 400), Limit("latency", 2)])
def test_within_a_limit_a_better_member_in_8_bits_beats_one_in_floats(run, limit):
    worse, better = (
        Trial(number, "complete", {}, {"error": error, "size": 300, "latency": 1}, role=role, parents=[0])
        for number, error, role in [(98, 0.2, "student"), (99, 0.1, "int8")]
    )
    assert best_within(run, [worse, better], [limit]) is better


def test_a_member_that_cannot_be_exported_leaves_the_front_and_the_model_is_delivered(run, tmp_path):
    copy, small = Run(shutil.copytree(run.path, tmp_path / "copy")), min(run.front, key=lambda t: t.values["size"])
    if small.number == run.model["trial"]:
        pytest.skip("the smallest member is the model")
    for path in copy.trial_folder(small.number).glob("*.safetensors"):
        path.write_bytes(b"")
    copy.facts.update(finished=False, members=None, model=None)
    archfront.resume(copy, workers=1, progress=False)
    assert (copy.trials[small.number].state, copy.model["test"]) == ("failed", run.model["test"])
    assert [*copy.members] == [trial.number for trial in copy.front]


def test_a_short_trial_is_never_shipped_unawares(run, tmp_path):
    short = next(t for t in run.trials if t.stage == "explore" and run.has_weights(t) and t not in run.front)
    assert "is not on the front" in refusal("export", run.path, "--trial", short.number, "--out", tmp_path / "a.onnx")
    with pytest.raises(archfront.InputError, match="is not on the front"):
        archfront.load(run, trial=99)
    assert (
        "has not been tested" in command("export", run.trial_folder(short.number), "--out", tmp_path / "a.onnx").stdout
    )


def test_an_int8_export_is_small_scored_and_predicts_like_its_model(run, new, tmp_path):
    result = command("export", run.path, "--int8", "--out", tmp_path / "8.onnx")
    assert re.search(r"Validation error [\d.]+% in floats, and [\d.]+% in 8 bits", result.stderr)
    assert (tmp_path / "8.onnx").stat().st_size < run.model["size"] / 3
    about = metadata(tmp_path / "8.onnx")
    assert (about["origin"]["int8"], about["scores"]["test_accuracy"]) == (True, None)
    assert [each["label"] for each in as_json("predict", tmp_path / "8.onnx", new)["predictions"]] == LABELS
    alone = shutil.copytree(run.path / "model", tmp_path / "alone")
    assert "folder of its run" in refusal("export", alone, "--int8", "--out", tmp_path / "9.onnx")


def test_an_int8_file_that_lost_clearly_is_refused(run, tmp_path, monkeypatch):
    content, dataset = (run.path / "model.onnx").read_bytes(), read_dataset(run.spec.request, tmp_path, lambda *_: None)
    broken = content.replace(b"Relu", b"Sign").replace(b"Sub", b"Mul")
    monkeypatch.setattr("archfront.model.int8.int8_files", lambda *_: [broken])
    with pytest.raises(archfront.SearchError, match="validation error rises"):
        quantised(content, Shape(*run.model["input"]), dataset, dataset.splits["validation"], None, False)


def test_under_a_limit_on_size_the_model_may_be_in_8_bits(photos, tmp_path):
    options = {"pretrained": False, "objectives": "error", "pictures": False, "workers": 1, "progress": False}
    run = archfront.search(photos, trials=5, limits=["size<=30kB"], out=tmp_path, **options)
    assert run.model["size"] == (tmp_path / "model.onnx").stat().st_size <= 30_000 < 4 * run.model["parameters"]
    assert np.mean((model := archfront.load(run)).predict(IMAGES) == LABELS) > 0.8
    assert not hasattr(model, "module")
    assert "--no-pictures" in (tmp_path / "report.html").read_text("utf-8")


def test_predict_imports_no_torch_and_ranks_labels(run, new):
    script = (
        "import sys; sys.modules['torch'] = sys.modules['onnx'] = None; from archfront.cli.main import main; main()"
    )
    arguments = ["predict", run.path, new, "--top", "9", "--trial", str(run.front[-1].number)]
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, encoding="utf-8", check=True
    )
    header, *rows = csv.reader(result.stdout.splitlines())
    assert header == ["path", "label", "confidence", "label_2", "confidence_2", "label_3", "confidence_3", "unknown"]
    expected = np.sort(archfront.load(run, trial=run.front[-1].number).predict_proba(IMAGES))[:, ::-1]
    np.testing.assert_allclose(np.array(rows)[:, 2::2].astype(float), expected, atol=2e-4)


def test_a_changed_onnx_file_does_not_change_what_a_run_predicts(run, new, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    (copy / "model.onnx").write_bytes((run.path / "model.onnx").read_bytes()[:-300])
    assert as_json("predict", copy, new) == as_json("predict", run.path, new)
    assert "not a whole ONNX file" in refusal("predict", copy / "model.onnx", new)


def test_sorting_copies_overwrites_nothing_and_can_be_repeated(run, new):
    write_files(new / "sorted" / LABELS[0], {"00.png": b"mine"})
    before = {path: path.read_bytes() for path in new.rglob("*.png")}
    for _ in range(2):
        assert len(command("predict", run.path, new, "--sort-into", new / "sorted").stdout.splitlines()) == 13
    assert all(path.read_bytes() == content for path, content in before.items())
    copies = {path.relative_to(new / "sorted").parts for path in (new / "sorted").rglob("*.png")}
    assert copies == {(label, f"{n:02}.png") for n, label in enumerate(LABELS)} | {(LABELS[0], "00-2.png")}


def test_no_class_name_leads_out_of_the_folder_or_into_another_s(new, tmp_path):
    classes = ["..", "../up", "/root", "a/b", "a_b", "A_B", "", "nul", "x" * 400, "C:\\x"]
    sorter = Sorter(tmp_path / "deep" / "sorted", classes)
    for label in classes:
        sorter.copy(new / "00.png", label)
    assert len([*(tmp_path / "deep").rglob("*.png")]) == len([*tmp_path.glob("deep/sorted/*/00.png")]) == len(classes)


@pytest.mark.parametrize("label", ["aux .old", "COM¹", "conout$"])
def test_no_folder_is_named_like_a_device_of_windows(new, tmp_path, label):
    Sorter(tmp_path / "sorted", [label]).copy(new / "00.png", label)
    assert [path.name for path in (tmp_path / "sorted").iterdir()] == [f"_{label}"]


def test_version_and_describing_a_run(run):
    assert command("--version").stdout == f"archfront {version('archfront')}\n"
    assert as_json("describe", run.path)["parameters"] == run.model["parameters"]
