import subprocess
import sys

import numpy as np
import psutil
import pytest
from commands import command
from pictures import stripes, textures

import archfront
from archfront.model.saved import SavedModel
from archfront.runs.run import Run

DATA = stripes(120, (16, 16, 3))


def search(tmp_path, data=DATA, space=None, **options):
    if space:
        (tmp_path / "space.toml").write_text(space)
        options["space"] = tmp_path / "space.toml"
    return archfront.search(data, out=tmp_path / "run", device="cpu", progress=False, **options)


def test_the_model_is_a_validated_trial_on_the_front(run):
    assert [trial.number for trial in run.trials] == list(range(18))
    assert {trial.state for trial in run.trials} == {"complete"}
    assert min(trial.values["error"] for trial in run.trials) == run.front[0].values["error"]
    own = run.trials[run.model["trial"]]
    assert own in run.front
    assert (own.values["parameters"], own.epochs) == (run.model["parameters"], run.model["epochs"])
    assert (own.role, own.values["error"]) == ("refit", run.trials[own.parents[0]].values["error"])
    assert run.model["test_accuracy"] > 0.9
    assert len(run.facts.test_predictions) == run.model["test"]["images"] == 30


def test_on_a_few_long_strips_the_model_is_no_worse_than_the_first_trial(tmp_path):
    run = search(tmp_path, stripes(40, (16, 400, 3), classes=["a", "b"]), trials=6, pretrained=False)
    images, labels = stripes(200, (16, 400, 3), classes=["a", "b"], seed=7)
    own, first = (np.mean(archfront.load(each).predict(images) == labels) for each in (run, run.trial_folder(0)))
    assert run.trials[run.model["trial"]].values["parameters"] == run.model["parameters"]
    assert own >= first - 0.1


def test_only_the_trials_worth_keeping_have_weights(run):
    kept = {int(path.name) for path in (run.path / "trials").iterdir()}
    assert {trial.number for trial in run.front} < kept <= run.ranking().worth_keeping
    assert len(kept) >= 10


def test_a_script_without_a_main_guard_leaves_no_process_or_scratch_file(tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "script.py").write_text(
        "import os, sys, psutil, archfront\n"
        "from sklearn.datasets import load_digits\n"
        "os.environ['TMPDIR'] = 'scratch'\n"
        "digits = load_digits()\n"
        "run = archfront.search((digits.images, digits.target), trials=2, epochs=2)\n"
        "assert 'torch' not in sys.modules and not psutil.Process().children()\n"
        "print((archfront.load(run).predict(digits.images) == digits.target.astype(str)).mean())\n"
    )
    result = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(result.stdout) > 0.85
    assert len(list((tmp_path / "runs").iterdir())) == 1
    assert not list((tmp_path / "scratch").glob("archfront*"))


def test_with_epochs_the_model_is_the_best_trial_whatever_the_test_images_are(tmp_path_factory):
    tests = [stripes(30, (16, 16, 3), seed=1), (textures(40, (20, 20, 3)), ["c", "x"] * 20)]
    options = {"trials": 8, "epochs": 1, "objectives": "error,parameters", "workers": 1}
    one, other = (search(tmp_path_factory.mktemp("r"), test=test, **options) for test in tests)
    assert [(t.config, t.values["error"]) for t in one.trials] == [(t.config, t.values["error"]) for t in other.trials]
    final, best = SavedModel.load(other), SavedModel.load(one.trial_folder(one.model["trial"]))
    assert all(np.array_equal(final.weights[name], array) for name, array in best.weights.items())
    assert one.trials[one.model["trial"]] in one.front


def test_limits_hold_for_every_trial_and_the_final_model(tmp_path):
    run = search(tmp_path, trials=6, limits=["parameters<=3k", "macs<=200k", "latency<=5"], objectives="error,latency")
    for values in [run.model, *(trial.values for trial in run.trials)]:
        assert values["parameters"] <= 3000
        assert values["macs"] <= 200_000
    assert all(0 < trial.values["latency"] <= 5 for trial in run.trials)


@pytest.mark.parametrize("limit", ["parameters<=10", "latency<=0.0001"])
def test_a_limit_that_nothing_meets_is_refused_before_any_trial(tmp_path, limit):
    with pytest.raises(archfront.InputError, match=f"no network of auto meets {limit}"):
        search(tmp_path, budget="10m", limits=[limit])
    assert not (tmp_path / "run").exists()


def test_diverging_trials_are_recorded_and_the_search_goes_on(tmp_path):
    space = 'extends = "auto"\n[fixed]\noptimizer = "SGD"\n[parameters]\nlr = [0.01, 1e30, 2e30, 3e30]'
    run = search(tmp_path, space=space, trials=10, epochs=3)
    failed = [trial for trial in run.trials if trial.state == "failed"]
    assert failed == [trial for trial in run.trials if trial.config["lr"] > 1]
    assert failed
    assert all("Diverged" in trial.reason for trial in failed)
    assert run.model["trial"] not in [trial.number for trial in failed]


def test_when_every_trial_raises_the_search_stops_early_with_the_reason(tmp_path):
    with pytest.raises(archfront.SearchError, match=r"all [89] trials failed.*RuntimeError"):
        search(tmp_path, space='extends = "auto"\n[fixed]\noptimizer = "SGD"\nlr = 1e300', budget="1h", workers=1)
    assert {trial.state for trial in Run(tmp_path / "run").trials} == {"failed"}
    assert not [child for child in psutil.Process().children() if "workers.main" in " ".join(child.cmdline())]


def test_unequal_classes_switch_to_balanced_error_and_no_flip_holds(tmp_path):
    images, labels = stripes(300, (16, 16, 3), classes=["a", "b"])
    rows = [n for n in range(300) if n % 2 == 0 or n < 30]
    run = search(tmp_path, (images[rows], np.array(labels)[rows]), trials=3, flip=False, image_size=12)
    assert run.objectives == ["balanced_error", "latency"]
    assert run.model["input"] == [12, 12, 3]
    assert (run.model["config"]["horizontal_flip"], run.model["config"]["balance"]) == (False, True)


def scaled(run):
    return next(trial for trial in run.trials if trial.role == "scaled")


def test_the_final_model_gets_the_flips_that_keep_the_label_and_no_other(tmp_path):
    ramp = np.linspace(0, 120, 16)[:, None, None] * np.ones((16, 16, 1))
    images = textures(400, (16, 16, 1)) // 2 + np.array([ramp, ramp[::-1]] * 200)  # lit from below or from above
    run = search(tmp_path, (images.astype(np.uint8), np.arange(400) % 2), trials=2)
    config = scaled(run).config
    assert (config["horizontal_flip"], config["vertical_flip"]) == (True, False)
    assert config["lighting"] == config["warp"] == 0  # no trial has tried them
    model, others = archfront.load(run.trial_folder(1)), textures(5, (16, 16, 1), seed=1)
    np.testing.assert_allclose(model.predict_proba(others), model.predict_proba(others[:, :, ::-1]), atol=1e-5)


def test_classes_that_are_each_other_s_mirror_image_are_never_mirrored(tmp_path):
    ramp = np.linspace(0, 120, 16)[None, :, None] * np.ones((16, 16, 1))
    images = textures(400, (16, 16, 1)) // 2 + np.array([ramp, ramp[:, ::-1]] * 200)  # lit from the right or the left
    np.savez(tmp_path / "lit.npz", x_train=images.astype(np.uint8), y_train=np.arange(400) % 2)
    run = search(tmp_path, tmp_path / "lit.npz", trials=6)
    assert (run.model["config"]["horizontal_flip"], run.model["mirrored"]) == (False, False)
    assert run.model["test_accuracy"] > 0.9
    assert run.trials[1].config["horizontal_flip"]
    command("train", run.path, "--trial", 1, "--epochs", 1, "--out", tmp_path / "again")
    assert not archfront.load(tmp_path / "again").saved.about["config"]["horizontal_flip"]


def test_a_user_who_weighs_the_work_of_a_prediction_does_not_get_it_doubled(tmp_path):
    ramp = np.linspace(0, 120, 16)[:, None, None] * np.ones((16, 16, 1))
    images = textures(400, (16, 16, 1)) // 2 + np.array([ramp, ramp[::-1]] * 200)
    run = search(tmp_path, (images.astype(np.uint8), np.arange(400) % 2), trials=2, objectives="error,macs")
    assert scaled(run).config["horizontal_flip"]
    assert not SavedModel.load(run.trial_folder(1)).graph.mirrored


def test_the_optimisers_first_proposals_are_variations_of_the_first_design(run):
    first = run.trials[0].config
    choices = [name for name, value in first.items() if isinstance(value, str | bool)]
    changed = [sum(trial.config[name] != first[name] for name in choices) for trial in run.trials[8:12]]
    assert len(choices) >= 8
    assert np.median(changed) <= 3


def test_under_a_limit_on_parameters_the_search_still_asks_for_more_pixels(tmp_path):
    run = search(tmp_path, stripes(60, (64, 64, 3)), trials=6, epochs=1, limits=["parameters<=200k"])
    assert [trial.config["image_size"] for trial in run.trials[:4]] == [32, 32, 32, 64]
