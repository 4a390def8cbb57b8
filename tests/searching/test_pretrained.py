import csv
import json
import os
import shutil
import socket
import subprocess

import numpy as np
import onnxruntime
import pytest
from backbones import agrees_with_its_export, backbone
from commands import COMMAND, as_json, command, refusal
from pictures import stripes, write_files, write_folders

import archfront
from archfront.data.listing import Hints
from archfront.model.evaluation import evaluate
from archfront.report.charts import details
from archfront.report.records import of_run
from archfront.runs.run import Run


@pytest.fixture(
    scope="module", params=[pytest.param("cpu", marks=pytest.mark.alone), pytest.param("cuda", marks=pytest.mark.cuda)]
)
def searched(request, photos, tmp_path_factory):
    """On two backbones that are gone afterwards. With too few trials for a baseline, the probes get the time."""
    base = tmp_path_factory.mktemp("pretrained")
    folders = [backbone(base / name, name) for name in ("test_efficientnet", "test_vit")]
    space = {"backbones": folders, "objectives": "error,latency", "out": base / "run", "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("archfront.searching.context.PRETRAINED_HANDICAP", 1e9)  # random weights lose to the baseline
        run = archfront.search(photos, trials=12, budget="60s", device=request.param, **space)
    for folder in folders:
        shutil.rmtree(folder)
    return run


def combination(run):
    return next(trial for trial in run.trials if trial.role == "combined")


def test_members_that_share_backbones_are_tested_as_each_predicts_by_itself(searched, photos):
    for number, facts in searched.members.items():
        score = evaluate(archfront.load(searched.trial_folder(number) / "model.onnx"), photos, Hints(), lambda *_: None)
        own = evaluate(archfront.load(searched, trial=number), photos, Hints(), lambda *_: None)
        assert (own["images"], own["accuracy"]) == (30, facts["test_accuracy"])
        assert (score["images"], len(score["notes"])) == (150, 1)


def test_a_search_probes_each_backbone_then_fine_tunes_and_combines(searched):
    trials = searched.trials
    assert {trial.state for trial in trials} <= {"complete"} | {t.state for t in trials if t.role == "refit"}
    steps = [(trial.kind, trial.role) for trial in trials if trial.stage != "explore"]
    assert steps[:3] == [("probe", "pass"), ("probe", "pass"), ("probe", "head")]
    rest = [role for kind, role in steps if kind != "probe" and role != "refit"]
    assert rest[:4] == ["scaled", "combined", "student", "int8"]
    assert all(trial.values["latency"] > 0 for trial in trials if trial.state == "complete")
    assert searched.model["test_accuracy"] > 0.8
    assert searched.model["size"] == (searched.path / "model.onnx").stat().st_size
    assert not searched.backbone_folder.exists()


def test_each_kept_trial_loads_without_its_source_and_exports_as_it_predicts(searched, tmp_path):
    images, labels = stripes(30, (24, 36, 3), classes=["=1+1", "007", "Größe"], seed=5)
    assert agrees_with_its_export(searched, images)
    combined = combination(searched)
    moved = shutil.copytree(searched.trial_folder(combined.number), tmp_path / "moved")
    model = archfront.load(moved)
    assert np.mean(model.predict(images) == labels) > 0.8
    assert model.saved.graph.parameters == sum(searched.trials[n].values["parameters"] for n in combined.parents)
    (moved / "model.onnx").unlink(missing_ok=True)
    command("export", moved, "--out", tmp_path / "moved.onnx")
    metadata = onnxruntime.InferenceSession(tmp_path / "moved.onnx").get_modelmeta().custom_metadata_map
    assert set(json.loads(metadata["backbones"]).values()) == {"mit"}
    next(moved.glob("backbone-*")).write_bytes(b"other")
    with pytest.raises(archfront.InputError, match="damaged"):
        archfront.load(moved)


def test_such_a_run_is_shown_reported_and_averaged(searched, tmp_path):
    assert as_json("report", searched.path)["best"] == as_json("show", searched.path)["model"]["trial"]
    combined = combination(searched)
    shown = details(of_run(searched))[str(combined.number)]
    assert (shown["config"]["members"], shown["curve"]) == ("trials {}, {}".format(*combined.parents), [])
    command("ensemble", searched.path, "--top", 3, "--out", tmp_path)
    assert agrees_with_its_export(Run(tmp_path), stripes(4, (24, 36, 3), seed=5)[0])


@pytest.mark.parametrize("shape", [(20, 90, 1), (24, 24, 5)])
def test_a_probe_takes_grey_strips_and_bands_within_a_limit(tmp_path, shape):
    folder, data = backbone(tmp_path / "net", "test_efficientnet"), stripes(90, shape)
    options = {"trials": 1, "budget": "60s", "limits": ["parameters<=40k"], "workers": 1, "progress": False}
    run = archfront.search(data, backbones=[folder], out=tmp_path / "run", **options)
    assert (run.model["kind"], run.model["backbones"]) == ("probe", {"net": "mit"})
    assert run.model["parameters"] <= 40_000
    assert run.model["test_accuracy"] > 0.6
    assert agrees_with_its_export(run, data[0][:4])


def test_a_probe_s_audit_finds_what_was_planted_and_the_report_shows_it(tmp_path):
    images, labels = stripes(240, (24, 36, 3), classes=["=1+1", "b"])
    data = write_folders(tmp_path / "data", images, labels)
    wrong, black = stripes(6, (24, 36, 3), classes=["=1+1", "b"], seed=4)[0][::2], np.zeros((24, 36, 3), np.uint8)
    planted = {f"b/wrong {name}.png": image for name, image in zip("xyz", wrong, strict=True)}
    write_files(data, planted | {"b/black.png": black, "b/copy.png": images[0]})
    before = {path: path.read_bytes() for path in data.rglob("*.png")}
    folder = backbone(tmp_path / "net", "test_efficientnet")
    summary = command("search", data, "--backbone", folder, "--trials", 1, "--workers", 1, "--out", tmp_path / "run")
    assert "The audit covered all 245 images" in summary.stdout
    rows = {row["path"]: row for row in csv.DictReader(command("audit", tmp_path / "run").stdout.splitlines())}
    assert {*planted, "b/black.png", "b/copy.png"} <= {*[*rows][:8]}
    assert {(rows[path]["suggested"], rows[path]["reason"]) for path in planted} == {("'=1+1", "wrong label")}
    assert (rows["b/copy.png"]["suggested"], rows["b/copy.png"]["reason"]) == ("'=1+1", "conflicting copy")
    assert rows["b/black.png"]["reason"] == "no class"
    assert (scores := [float(row["score"]) for row in rows.values()]) == sorted(scores, reverse=True)
    assert "b/black.png" in (tmp_path / "run/report.html").read_text("utf-8")
    command("report", tmp_path / "run", "--no-pictures")
    assert "b/black.png" not in (tmp_path / "run/report.html").read_text("utf-8")
    assert before == {path: path.read_bytes() for path in data.rglob("*.png")}


def test_every_kind_of_model_draws_a_heat_map_and_every_member_has_a_novelty(searched):
    image = stripes(1, (24, 36, 3))[0][0]
    for trial in {trial.kind: trial for trial in filter(searched.has_weights, searched.trials)}.values():
        model = archfront.load(searched.trial_folder(trial.number))
        assert (model.explain(image).shape, model.explain(image).max()) == ((1, *model.image[:2]), 1)
    for number, facts in searched.members.items():
        assert facts["test_unknown_share"] < 0.35  # its limit rests on 24 images
        assert (archfront.load(searched, trial=number).novelty([0 * image, image * np.uint8([0, 1, 0])]) > 1).all()


def test_train_fine_tunes_the_backbone_of_a_probe(photos, tmp_path):
    folder = backbone(tmp_path / "net", "test_efficientnet")
    command("search", photos, "--backbone", folder, "--trials", 1, "--workers", 1, "--out", tmp_path / "run")
    assert (
        "pretrained net (licence: mit)"
        in command("train", tmp_path / "run", "--epochs", 1, "--out", tmp_path / "tuned").stdout
    )
    assert Run(tmp_path / "tuned").model["kind"] == "fine_tune"


def test_without_a_network_the_search_goes_on_from_scratch_and_says_so(photos, tmp_path):
    with socket.socket() as closed:  # bound, so that it is ours, and not listening
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "cache")}
        arguments = [*COMMAND, "search", str(photos), "--trials", "1", "--workers", "1", "--out", str(tmp_path / "run")]
        result = subprocess.run(arguments, env=os.environ | hub, capture_output=True, encoding="utf-8", check=True)
    assert "the Hub is out of reach" in result.stderr
    assert Run(tmp_path / "run").model["kind"] == "scratch"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"architecture": "hf-hub:someone/net"}, "no architecture"),
        ({"architecture": "test_vit"}, "test_vit"),
        ({"pretrained_cfg": {}}, "does not describe a timm model"),
    ],
)
def test_a_backbone_that_cannot_be_used_is_refused_and_leaves_nothing(tmp_path, change, cause):
    config = backbone(tmp_path / "net", "test_efficientnet") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text("utf-8")) | change))
    assert cause in refusal("search", "digits", "--backbone", "net", "--workers", 1, "--out", "run", cwd=tmp_path)
    assert not (tmp_path / "run").exists()


def test_a_backbone_is_refused_where_the_search_is_from_scratch(tmp_path):
    assert "--backbone is for" in refusal("search", "digits", "--backbone", "x", "--epochs", 1, cwd=tmp_path)
