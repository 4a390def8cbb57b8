import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import as_json, command, refusal
from pictures import stripes, textures

import archfront
from archfront.data.request import DEFAULT_ROOM, Request
from archfront.model.ensemble import combined
from archfront.model.in_torch import TorchModel
from archfront.networks.files import read_network
from archfront.networks.graph import Graph
from archfront.networks.layers import Dense, Features
from archfront.runs.run import Run
from archfront.training.network import Network


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    runs = {}

    def searched(space):
        if space not in runs:
            runs[space] = tmp_path_factory.mktemp(space)
            command(
                "search",
                "digits",
                "--space",
                space,
                "--trials",
                3,
                "--epochs",
                1,
                "--limit",
                "macs<=8M",
                "--out",
                runs[space],
            )
        return Run(runs[space])

    return searched


@pytest.mark.parametrize("space", ["skippy-base", "skippy-fine-tuned", "skippy-pruned", "skippy-augmented", "blocks"])
def test_each_preset_finishes_a_real_search(searched, space):
    run = searched(space)
    complete = [trial for trial in run.trials if trial.state == "complete"]
    assert len(run.trials) == 3
    assert run.objectives == (["error"] if space == "blocks" else ["time", "loss"])
    for trial in complete:
        assert trial.values["macs"] <= 8e6
        assert 1 <= trial.epochs < 1.2
        assert np.exp(-trial.values["loss"]) == pytest.approx(1 - trial.values["error"])
    assert run.trials[run.model["trial"]] in run.front
    assert run.model["parameters"] == run.trials[run.model["trial"]].values["parameters"]
    assert (run.path / "model.onnx").exists()


def test_tune_searches_the_schedule_of_one_network(searched, tmp_path):
    source = searched("skippy-augmented")
    command("tune", source.path, "--trial", 1, "--trials", 3, "--epochs", 1, "--optimizer", "ego", "--out", tmp_path)
    run, tuned = Run(tmp_path), source.trials[1]
    assert run.objectives == ["loss"]
    assert run.settings["parameters"]["lr"]["high"] == 2 * tuned.config["lr"]
    assert run.settings["fixed"]["rotation_range"] == tuned.config["rotation_range"]
    for trial in run.trials:
        assert trial.config.keys() == {"lr", "drop", "epochs_drop", "momentum", "optimizer", "rho"}
    assert run.model["parameters"] == tuned.values["parameters"]


def test_train_moves_a_design_to_other_data(searched, photos, tmp_path):
    source = searched("blocks")
    command("train", source.path, "--data", photos, "--epochs", 2, "--no-flip", "--out", tmp_path)
    model = archfront.load(tmp_path)
    assert (len(model.classes), model.saved.graph.image) == (3, (24, 36, 3))
    assert not model.saved.about["config"]["horizontal_flip"]
    assert model.saved.about["config"]["branch_0"] == source.trials[source.model["trial"]].config["branch_0"]


def test_train_on_few_other_images_does_not_focus_on_the_hard_ones(photos, tmp_path):
    (space := tmp_path / "space.toml").write_text('extends = "auto"\n[fixed]\nfocus = true')
    source = archfront.search(photos, space=space, trials=1, epochs=1, workers=1, out=tmp_path / "run", progress=False)
    command("train", source.path, "--data", "digits", "--epochs", 1, "--out", tmp_path / "model")
    assert archfront.load(source).saved.about["config"]["focus"]
    assert not archfront.load(tmp_path / "model").saved.about["config"]["focus"]


def test_train_reads_the_run_s_own_data_and_notices_a_change(tmp_path):
    images, labels = stripes(90, (12, 12, 3))
    np.savez(tmp_path / "d.npz", x_train=images, y_train=labels)
    run = archfront.search(tmp_path / "d.npz", trials=2, epochs=1, seed=3, out=tmp_path / "run", progress=False)
    command("train", run.path, "--trial", 0, "--epochs", 12, "--out", tmp_path / "model")
    about = archfront.load(tmp_path / "model").saved.about
    assert (about["parameters"], round(about["epochs"])) == (run.trials[0].values["parameters"], 12)
    assert about["test_accuracy"] > 0.8
    np.testing.assert_array_equal(archfront.load(tmp_path / "model").saved.seen, archfront.load(run).saved.seen)
    np.savez(tmp_path / "d.npz", x_train=images[1:], y_train=labels[1:])
    assert "has changed" in refusal("train", run.path, "--epochs", 1, cwd=tmp_path)


def test_train_a_network_file_with_a_learning_curve(tmp_path):
    file = read_network("resnet30").model_dump()
    file["config"] |= {"repeats": 1, "width": 8}
    (tmp_path / "n.json").write_text(json.dumps(file))
    assert "add --data" in refusal("train", tmp_path / "n.json")
    command("train", tmp_path / "n.json", "--data", "digits", "--epochs", 12, "--out", tmp_path / "model")
    with (tmp_path / "model/curve.csv").open() as lines:
        errors = [float(row["validation_error"]) for row in csv.DictReader(lines)]
    assert errors[0] > 0.3 > 0.25 > errors[-1]  # seeds and processors end between 0.12 and 0.19
    assert as_json("evaluate", tmp_path / "model", "digits")["accuracy"] > 0.85


def test_train_writes_a_run_that_starts_from_the_delivered_design_and_trains_on(run, tmp_path):
    command("train", run.path, "--epochs", 2, "--out", tmp_path)
    made = Run(tmp_path)
    assert (made.model["parameters"], made.model["macs"]) == (run.model["parameters"], run.model["macs"])
    assert as_json("show", tmp_path)["front"] == [0] == [as_json("report", tmp_path, "--json")["best"]]
    command("resume", tmp_path, "--budget", "15s")
    first, second = made.trials
    assert (second.role, second.parents, second.curve[0]) == ("continued", [0], first.curve[0])
    assert second.epochs > first.epochs
    assert made.finished
    assert archfront.load(tmp_path).saved.about["trial"] == made.model["trial"]


@pytest.mark.parametrize("name", ["train", "tune"])
def test_other_data_gets_the_room_that_the_budget_calls_for(name, tmp_path):
    rest = ["--trials", 1] * (name == "tune")
    command(name, "resnet30", "--data", "digits", "--epochs", 0.1, "--budget", "5m", *rest, "--out", tmp_path)
    assert Run(tmp_path).spec.request.room == DEFAULT_ROOM / 2


def test_an_ensemble_is_a_run_and_a_model_like_any_other(run, photos, tmp_path):
    moved = Run(shutil.copytree(run.path, tmp_path / "run"))
    command("ensemble", moved.path, "--top", 4, "--out", tmp_path / "four")
    moved.facts.update(spec=replace(moved.spec, request=Request("gone")))
    assert "not tested" in command("ensemble", moved.path, "--greedy", "--out", tmp_path / "greedy").stderr
    shutil.rmtree(moved)
    shown, (images, _) = as_json("show", tmp_path / "four"), stripes(6, (24, 36, 3), seed=3)
    parents = shown["trials"][shown["model"]["trial"]]["parents"]
    assert (len(parents), parents[0]) == (4, run.model["trial"])
    assert shown["model"]["test_accuracy"] > 0.8
    *own, together = (
        model.task.sharpened(model.predict_proba(images), 1 / model.saved.sharpness)
        for model in map(archfront.load, [*map(run.trial_folder, parents), tmp_path / "four"])
    )
    np.testing.assert_allclose(together, np.mean(own, axis=0), atol=0.03)
    assert archfront.load(tmp_path / "greedy").saved.sharpness != 1
    assert as_json("evaluate", tmp_path / "greedy", photos)["accuracy"] > 0.8
    assert "is finished" in command("resume", tmp_path / "greedy").stdout
    command("train", tmp_path / "four", "--epochs", 0.1, "--out", tmp_path / "member")
    assert Run(tmp_path / "member").model["parameters"] == run.model["parameters"]


def test_an_ensemble_keeps_each_member_s_averaging_over_the_mirror_image(tmp_path):
    mirrored = archfront.load(Path(__file__).parents[1] / "fixtures/format-2/model")
    graph = Graph(mirrored.saved.graph.image)
    graph.chain(0, Features("flatten"), Dense(len(mirrored.classes)))
    members = [mirrored, TorchModel(replace(mirrored.saved, graph=graph, weights=Network(graph).weights()))]
    images = textures(5, (8, 8, 1))
    both = TorchModel(combined([member.saved for member in members], tmp_path))
    mean = np.mean([member.predict_proba(images) for member in members], axis=0)
    np.testing.assert_allclose(both.predict_proba(images), mean, atol=1e-5)
    assert both.saved.graph.macs == sum(member.saved.graph.macs for member in members)
