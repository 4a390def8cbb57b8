import csv
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from backbones import agrees_with_its_export, backbone
from commands import as_json, command
from hypothesis import given
from hypothesis import strategies as st
from pictures import marked, stripes, write_files
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score

import archfront
from archfront.model.saved import SavedModel
from archfront.searching.updating.comparing import paired

QUIET = {"device": "cpu", "progress": False}
NAMES = np.array(["across", "down", "=red"])


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def digests(run, *splits):
    return {image.digest for image in run.manifest.images if image.split in splits}


def test_an_update_learns_a_new_class_and_follows_a_renamed_one(run, photos, tmp_path):
    data, before = shutil.copytree(photos, tmp_path / "data"), content(run.path)
    (data / "007").rename(data / "down")
    images, labels = stripes(90, (24, 36, 3), classes=["=1+1", "down", "Größe"], seed=1)
    write_files(data, {f"{label}/new{n}.png": images[n] for n, label in enumerate(labels)})
    write_files(data, {f"dark&dim/{n}.png": image // 4 for n, image in enumerate(stripes(45, (24, 36, 3), seed=2)[0])})
    summary = command("search", data, "--from", run.path, "--trials", 4, "--out", tmp_path / "new").stdout
    new = archfront.show(tmp_path / "new")
    assert content(run.path) == before
    assert digests(run, "test") < digests(new, "test")
    assert digests(run, "train", "validation") < digests(new, "train")
    assert new.trials[0].inherits is not None
    assert [trial.role for trial in new.trials if trial.role != "refit"][:3] == ["inherited", "student", "int8"]
    assert not new.trials[0].config["horizontal_flip"]
    assert new.model["test_accuracy"] > 0.9
    known, whole, added, removed, _ = vars(new.comparison).values()
    assert (known.images, whole.images, added, removed) == (48, 57, ["dark&dim"], [])
    assert known.old > 0.9
    assert (whole.old, whole.new) == pytest.approx((known.old * 48 / 57, new.model["test_accuracy"]))
    assert all(line in summary for line in new.comparison.in_words)
    assert "New classes: dark&amp;dim." in (new.path / "report.html").read_text("utf-8")
    assert "New classes: dark&amp;dim." in new._repr_html_()
    assert as_json("show", new.path)["comparison"]["whole"]["images"] == 57


def test_a_student_that_became_the_model_leads_the_update_and_classes_may_become_labels(run, tmp_path):
    old = archfront.show(shutil.copytree(run.path, tmp_path / "old"))
    student = next(facts for facts in old.members.values() if facts["kind"] in ("distil", "quantise"))
    old.facts.update(model=student)
    images, labels = stripes(150, (24, 36, 3), classes=[["a"], ["a", "b"], []])
    new = archfront.search((images, labels), from_run=old, trials=1, out=tmp_path / "new", **QUIET)
    assert (new.model["role"], new.model["parameters"] < student["parameters"]) == ("inherited", True)
    assert (new.facts.inheritance.successors["007"], new.comparison.added) == ("a|b", [])
    assert "validate on" in new.facts.inheritance.remarks[0]


def test_a_run_of_format_1_is_a_start_too(tmp_path):
    old = archfront.show(shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/run", tmp_path / "old"))
    before, digits = content(old.path), load_digits()
    images = np.rint(digits.images * (255 / 16)).astype(np.uint8)
    data = np.concatenate([images[::-1], np.roll(images[:300], 1, 2)]), [*digits.target[::-1], *digits.target[:300]]
    new = archfront.search(data, from_run=old, trials=1, out=tmp_path / "new", **QUIET)
    assert content(old.path) == before
    assert set(archfront.load(old).saved.seen.tolist()) <= digests(new, "train")
    tested = {f"images[{1796 - int(each.name[7:-1])}]" for each in old.facts.test_predictions}
    assert tested < {each.name for each in new.facts.test_predictions}
    assert (new.model["role"], new.model["parameters"]) == ("inherited", old.model["parameters"])
    assert new.comparison.whole.old == pytest.approx(old.model["test_accuracy"], abs=0.12)


def test_what_cannot_be_updated_is_refused_and_leaves_nothing(run, photos, tmp_path):
    for options, cause in [
        ({"from_run": photos}, "is not a run"),
        ({"image_size": 16}, "leave out --image-size"),
        ({"out": run.path / "inner"}, "choose an --out outside"),
    ]:
        with pytest.raises(archfront.InputError, match=cause):
            archfront.search(photos, **{"from_run": run, "out": tmp_path / "new", "trials": 1} | options, **QUIET)
    assert not [*tmp_path.iterdir()]


@given(st.integers(0, 2**16), st.integers(2, 20))
def test_the_paired_interval_holds_the_difference_and_copies_do_not_narrow_it(seed, copies):
    hits = np.random.default_rng(seed).random((2, 200)) < [[0.8], [0.9]]
    plain, copied = paired(hits, np.arange(200)), paired(hits.repeat(copies, 1), np.arange(200).repeat(copies))
    assert plain.interval[0] < plain.new - plain.old < plain.interval[1]
    assert copied.interval == pytest.approx(plain.interval, abs=0.002)


def leaves(root, count, labels):
    images, has = marked(count, (24, 36, 3), labels, seed=count)
    write_files(root, {f"{count}-{n}.png": image for n, image in enumerate(images)})
    with (root / "labels.csv").open("a") as file:
        csv.writer(file).writerows(
            (f"{count}-{n}.png", "|".join(NAMES[: len(labels)][row])) for n, row in enumerate(has)
        )
    return root


def passed_images(run):
    (probe,) = run.setup.backbones.values()
    return sorted(
        digest
        for path in run.feature_folder.glob(f"*-{probe.digest:.16}-*")
        for digest in np.load(path)["digests"].tolist()
    )


def test_several_labels_go_through_every_kind_of_trial_every_command_and_an_update(tmp_path, monkeypatch):
    monkeypatch.setattr("archfront.searching.context.PRETRAINED_HANDICAP", 1e9)  # random weights lose to the baseline
    data, net = leaves(tmp_path / "data", 240, NAMES[:2]), backbone(tmp_path / "net", "test_efficientnet")
    old = archfront.search(data, backbones=[net], trials=10, out=tmp_path / "old", workers=1, **QUIET)
    kinds = {trial.kind for trial in old.trials if trial.state == "complete"}
    assert kinds >= {"scratch", "probe", "fine_tune", "combine", "distil"}
    shutil.rmtree(net)

    run = archfront.search(leaves(data, 200, NAMES), from_run=old, trials=5, out=tmp_path / "new", **QUIET)
    assert passed_images(run) == sorted(digests(run, "train", "validation", "test"))  # none of them twice
    assert {path.name for path in old.feature_folder.iterdir()} & {path.name for path in run.feature_folder.iterdir()}
    assert (run.comparison.added, run.objectives[0]) == (["=red"], "balanced_error")
    assert run.model["test"]["macro_f1"] > 0.85

    new, (images, has) = leaves(tmp_path / "unseen", 60, NAMES), marked(60, (24, 36, 3), seed=60)
    assert agrees_with_its_export(run, images)
    shown = as_json("predict", run.path / "model.onnx", new, "--sort-into", tmp_path / "sorted")["predictions"]
    said = {Path(each["path"]).name: each["labels"] for each in shown}
    decided = np.array([np.isin(NAMES, said[f"60-{n}.png"]) for n in range(60)])
    assert archfront.load(run).predict(images).tolist() == ["|".join(sorted(NAMES[row])) for row in decided]
    sorted_into = {folder.name: len([*folder.iterdir()]) for folder in (tmp_path / "sorted").iterdir()}
    assert sorted_into == dict(zip(NAMES, decided.sum(0), strict=True)) | {"(no label)": np.sum(~decided.any(1))}
    score = archfront.evaluate(run, new, progress=False)
    assert (score["images"], score["macro_f1"]) == (60, pytest.approx(f1_score(has, decided, average="macro")))
    assert score["calibration_error"] < 0.25
    assert run.audit.covered == 440
    assert all(each.suggested != each.label for each in run.audit.suspects if each.reason == "wrong label")
    assert "Test macro F1" in (run.path / "report.html").read_text("utf-8")
    assert len(json.loads((run.model_folder / "model.json").read_text("utf-8"))["thresholds"]) == 3

    # A tight budget, from a model with a probe. With no new images, the earlier validation images serve again.
    run.facts.update(model=run.model | {"trial": next(each.number for each in run.trials if each.role == "combined")})
    monkeypatch.setattr("archfront.searching.updating.planning.leaders_seconds", lambda context: math.inf)
    hurried = archfront.search(data, from_run=run, budget="5m", trials=2, out=tmp_path / "hurried", **QUIET)
    kept, probe = hurried.trials
    before, after = (SavedModel.load(each) for each in (run.trial_folder(kept.inherits), hurried.trial_folder(0)))
    assert (kept.epochs, probe.role, run.trials[kept.inherits].sees_validation) == (0, "pass", False)
    assert all(np.array_equal(after.weights[name], array) for name, array in before.weights.items())
