"""What a released version stored must open in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from commands import as_json, command

import archfront
from archfront.model.saved import SavedModel
from archfront.networks.families import build
from archfront.runs.run import Run

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())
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
    expected = json.loads((folder / "expected.json").read_text())["probabilities"]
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
    archfront.resume(stored, trials=1, progress=False)
    assert [trial.state for trial in stored.trials] == ["complete"] * (len(EXPECTED["values"]) + 1)
