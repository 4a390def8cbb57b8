"""What a finished run says of its own confidence, of strange pictures and of its labels."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import as_json, command, refusal
from pictures import stripes, write_files, write_folders
from PIL import Image

import archfront
from archfront.runs.run import Run

CLASSES, SHAPE = ["=1+1", "007", "Größe"], (24, 36, 3)
IMAGES, LABELS = stripes(300, SHAPE, classes=CLASSES, seed=9)
BLACK = np.zeros(SHAPE, np.uint8)
OLD_MODEL = Path(__file__).parents[1] / "fixtures/format-2"


def test_every_member_knows_its_own_pictures_from_blank_frames_in_python_and_in_its_file(run):
    for number in run.members:
        own, filed = archfront.load(run, trial=number), archfront.load(run.trial_folder(number) / "model.onnx")
        np.testing.assert_allclose(own.novelty(IMAGES), filed.novelty(IMAGES), rtol=0.02)
        assert np.mean(own.novelty(IMAGES) > 1) < 0.25  # its limit rests on 24 images
        assert [each.unknown for each in filed.predictions([BLACK, BLACK + 255])] == [True, True]


def test_predict_and_evaluate_give_the_novelty_and_the_calibration(run, tmp_path):
    folder = write_folders(tmp_path / "new", IMAGES[:90], LABELS[:90])
    score = as_json("evaluate", run.path, folder)
    assert score["calibration_error"] < 0.12
    assert sum(each["images"] for each in score["reliability"]) == score["images"]
    assert score["thresholds"][0] == {"threshold": 0, "coverage": 1, "accuracy": score["accuracy"]}
    assert "Calibration error" in command("evaluate", run.path, folder).stdout
    write_files(folder, {"zzz/black.png": BLACK})
    found = as_json("predict", run.path, folder)["predictions"]
    assert all(each["unknown"] == (each["novelty"] > 1) and each["label"] in CLASSES for each in found)
    rows = {row[0]: row[1:] for row in csv.reader(command("predict", run.path, folder).stdout.splitlines())}
    assert (rows["path"], rows[str(folder / "zzz/black.png")][-1]) == (["label", "confidence", "unknown"], "true")
    assert sum(row[-1] == "false" for row in rows.values()) == sum(not each["unknown"] for each in found) > 60


def test_explain_draws_each_picture_in_its_own_proportions_and_overwrites_nothing(run, tmp_path):
    write_files(
        tmp_path, {"a/1.png": IMAGES[0], "b/1.png": IMAGES[1][:12], "b/2.png": b"broken", "maps/1.png": b"mine"}
    )
    result = command("explain", run.path / "model.onnx", tmp_path, "--out", tmp_path / "maps")
    rows = [*csv.DictReader(result.stdout.splitlines())]
    assert [Path(row["heat_map"]).name for row in rows] == ["1-2.png", "1-3.png"]
    assert [Image.open(row["heat_map"]).size for row in rows] == [(256, 171), (256, 85)]
    assert ("2.png" in result.stderr, (tmp_path / "maps/1.png").read_bytes()) == (True, b"mine")
    assert "would mix" in refusal("explain", run.path, tmp_path / "a", "--out", tmp_path / "a")
    assert "is a file" in refusal("explain", run.path, tmp_path / "a", "--out", tmp_path / "maps/1.png")


def test_a_run_from_scratch_audits_its_held_out_images_and_says_so(run, tmp_path):
    result = command("audit", run.path)
    assert result.stdout.startswith("path,label,suggested,score,reason\n")
    assert "covered 54 of 150 images" in result.stderr
    (copy := Run(shutil.copytree(run.path, tmp_path / "copy"))).facts.update(audit=None)
    assert "has no audit" in refusal("audit", copy.path)


def test_a_model_of_an_earlier_release_says_that_it_has_no_novelty(tmp_path):
    folder = next(OLD_MODEL.rglob("model.json")).parent
    model = archfront.load(folder)
    write_files(tmp_path, {"a.png": IMAGES[0]})
    result = command("predict", folder, tmp_path)
    assert ("has no novelty" in result.stderr, result.stdout.endswith(",\n")) == (True, True)
    assert (model.predictions(IMAGES[:1])[0].unknown, model.explain(IMAGES[:1]).max()) == (None, 1)
    with pytest.raises(archfront.InputError, match="has no novelty"):
        model.novelty(IMAGES[:1])
