"""What a released version stored must open in every later one."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from commands import as_json, command
from pictures import stripes, write_folders

import archfront
from archfront.data.dataset import read_dataset
from archfront.data.listing import Hints
from archfront.data.manifest import Manifest
from archfront.data.request import Request
from archfront.model.saved import SavedModel
from archfront.networks.families import build
from archfront.runs.run import Run

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text("utf-8"))
IMAGES = np.array(EXPECTED["images"], np.uint8).reshape(-1, 8, 8, 1)


@pytest.fixture
def stored(tmp_path):
    return Run(shutil.copytree(FIXTURE / "run", tmp_path / "run"))


def test_a_model_of_format_1_predicts_as_it_did(stored):
    session = onnxruntime.InferenceSession(stored.path / "model.onnx")
    for probabilities in (archfront.load(stored).predict_proba(IMAGES), session.run(None, {"images": IMAGES})[0]):
        np.testing.assert_allclose(probabilities, EXPECTED["probabilities"], atol=1e-4)


def test_a_mirrored_model_of_format_2_predicts_as_it_did():
    folder = FIXTURE.with_name("format-2")
    expected = json.loads((folder / "expected.json").read_text("utf-8"))["probabilities"]
    np.testing.assert_allclose(archfront.load(folder / "model").predict_proba(IMAGES), expected, atol=1e-4)


def test_a_design_of_format_1_builds_the_network_that_it_did(stored):
    for folder in [stored.path / "model", *(stored.path / "trials").iterdir()]:
        model = SavedModel.load(folder)
        assert build("auto", model.about["config"], model.graph.image, len(model.classes)).nodes == model.graph.nodes


def test_a_run_of_format_1_can_be_shown_reported_and_extended(stored):
    shown = as_json("show", stored.path)
    assert [trial["values"] for trial in shown["trials"]] == EXPECTED["values"]
    assert (shown["front"], shown["model"]["test_accuracy"]) == (EXPECTED["front"], EXPECTED["test_accuracy"])
    command("report", stored.path)
    assert (stored.path / "report.html").exists()
    tested = [name for name, *_ in stored.database.fact("test_predictions")]
    archfront.resume(stored, trials=1, progress=False)
    assert [trial.state for trial in stored.trials] == ["complete"] * (len(EXPECTED["values"]) + 2)
    earlier = stored.trials[-2]  # its model has become a trial
    assert (earlier.role, earlier.parents) == ("unvalidated", [shown["model"]["trial"]])
    np.testing.assert_allclose(
        archfront.load(stored.trial_folder(earlier.number)).predict_proba(IMAGES), EXPECTED["probabilities"], atol=1e-4
    )
    with closing(sqlite3.connect(stored.database.path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
    assert [image.name for image in stored.manifest.images if image.split == "test"] == tested
    assert archfront.load(stored).saved.format.version == 1


def test_the_final_model_of_format_1_is_exported_within_a_limit_and_its_own_file_is_a_model(stored, tmp_path):
    command("export", stored.path, "--limit", "size<=1GB", "--out", tmp_path / "a.onnx")
    for path in (tmp_path / "a.onnx", stored.path / "model.onnx"):
        np.testing.assert_allclose(archfront.load(path).predict_proba(IMAGES), EXPECTED["probabilities"], atol=1e-4)


@pytest.mark.parametrize("had_checkpoint", [True, False])
def test_an_unfinished_run_of_format_1_resumes(tmp_path, had_checkpoint):
    shutil.unpack_archive(FIXTURE.with_name("format-1-unfinished.zip"), tmp_path)
    run, curve = Run(tmp_path), SavedModel.load(tmp_path / "checkpoint").about["curve"]
    earlier = run.trials
    if not had_checkpoint:
        shutil.rmtree(tmp_path / "checkpoint")
    archfront.resume(run, progress=False)
    added = next(trial for trial in run.trials if trial.stage == "final")
    assert added.state == "complete"
    for before, after in zip(earlier, run.trials, strict=False):  # a member of the front gains its latency and size
        assert replace(after, values={name: after.values[name] for name in before.values}) == before
    assert (added.curve[: len(curve) - 1] == curve[:-1]) == had_checkpoint
    assert run.model["trial"] == added.number or not had_checkpoint
    assert run.model["test_accuracy"] > 0.8


def test_a_run_of_format_1_gives_an_ensemble_and_stays_as_it_was(stored, tmp_path):
    before = stored.database.path.read_bytes()
    command("ensemble", stored.path, "--out", tmp_path / "ensemble")
    assert Run(tmp_path / "ensemble").model["test"]["images"] > 300
    assert stored.database.path.read_bytes() == before


@pytest.mark.parametrize("source", [".", "tables/labels.csv"])
def test_the_splits_of_format_1_are_recovered_and_then_kept(tmp_path, source):
    """That release read no AVIF, MPO or colour profile, took `y` for the label, and knew no patients or `is_valid`."""
    folder = FIXTURE.with_name("format-1-splits")
    expected = json.loads((folder / "expected.json").read_text("utf-8"))[source]
    shutil.unpack_archive(folder / "photos.zip", tmp_path / "photos")
    request = Request(tmp_path / "photos" / source, hints=Hints(**expected["hints"]))
    manifest = Manifest.from_summary(expected["data"])
    for _ in range(2):
        dataset = read_dataset(request, tmp_path, earlier=manifest)
        names = {split: [dataset.entries[row].name for row in rows] for split, rows in dataset.splits.items()}
        assert (names, dataset.fingerprint) == (expected["splits"], expected["data"]["fingerprint"])
        assert len(dataset.familiar) > expected["data"]["test_copies"]
        request, manifest = dataset.request, Manifest.from_json(json.loads(json.dumps(dataset.manifest.to_json())))


def test_stored_splits_hold_under_other_names_and_rules(tmp_path):
    images, labels = stripes(60, (16, 16, 3))
    first = read_dataset(Request(write_folders(tmp_path / "photos", images, labels), seed=1), tmp_path)
    again = read_dataset(Request((images[::-1], labels[::-1]), seed=2), tmp_path, earlier=first.manifest)
    for split, rows in first.splits.items():
        np.testing.assert_array_equal(again.images[again.splits[split]], first.images[rows])
    write_folders(tmp_path / "photos/a", images[:1] // 2, ["more"])
    with pytest.raises(archfront.InputError, match=r"a/more/0\.png is new"):
        read_dataset(first.request, tmp_path, earlier=first.manifest)
