import csv
import io

import numpy as np
import pytest
from commands import as_json, command, refusal
from pictures import encoded, stripes, textures, write_files, write_folders
from PIL import Image

from archfront.runs.run import Run

QUICK = "--trials", 1, "--epochs", 1, "--workers", 1, "--device", "cpu"


def patients(numbers, seed):
    images = textures(3 * len(numbers), (20, 20, 3), seed)
    return {
        f"{'ab'[p % 2]}/patient{p}_{seed}{n}.png": images[3 * at + n] for at, p in enumerate(numbers) for n in range(3)
    }


def test_inspect_lists_every_image_and_says_what_it_grouped(tmp_path):
    write_files(tmp_path, patients(range(20), 0) | {"a/=sum.png": textures(1, (20, 20, 3), 9)[0]})
    header, *rows = csv.reader(io.StringIO(command("inspect", tmp_path, "--csv").stdout))
    assert (header, len(rows)) == (["path", "label", "split", "group"], 61)
    assert len({(path.split("_")[0], split, group) for path, _, split, group in rows}) == 21
    assert len({group for *_, group in rows}) == 21
    assert "60 images form 20 groups of relatives, by ids in paths." in command("inspect", tmp_path).stdout
    assert as_json("inspect", tmp_path, "--no-guess-groups")["groups"] == 0
    write_files(tmp_path, {"b/again.png": (tmp_path / "a/=sum.png").read_bytes()})
    assert "a/=sum.png (a) = b/again.png (b)" in command("inspect", tmp_path).stdout


def test_the_headline_leaves_out_the_relatives_in_the_user_s_test_split(tmp_path):
    data, out = tmp_path / "data", tmp_path / "run"
    write_files(data / "train", patients(range(20), 0))
    write_files(data / "test", patients(range(16, 26), 1))
    summary = command("search", data, *QUICK, "--out", out).stdout
    assert "18 images in 6 groups" in summary
    assert "Not counted: 12 test images" in summary
    model = Run(out).model
    assert (model["test"]["images"], model["test_with_copies"]["images"]) == (18, 30)
    assert model["test_accuracy"] == model["test"]["accuracy"]
    score = as_json("evaluate", out, data)
    assert (score["left_out"], score["accuracy"], score["interval"]) == (
        12,
        model["test_accuracy"],
        model["test"]["interval"],
    )
    listed = as_json("inspect", data)["test_relatives"]
    assert {pair["path"].split("/")[2][:9] for pair in listed} == {f"patient{p}" for p in range(16, 20)}


def test_without_unrelated_images_there_is_a_model_but_no_figure(tmp_path):
    images, labels = stripes(40, (16, 16, 3), classes="ab")
    write_files(tmp_path / "data", {f"{labels[n]}/clip{n % 2 + 1}_{n}.png": images[n] for n in range(40)})
    summary = command("search", tmp_path / "data", *QUICK, "--out", (out := tmp_path / "run")).stdout
    assert "Test accuracy" not in summary
    assert all(words in summary for words in ("No test accuracy", "--no-guess-groups", "validation errors are too low"))
    assert as_json("show", out)["model"]["test_accuracy"] is None
    assert "No test accuracy" in (out / "report.html").read_text("utf-8")
    command("report", out, out, "--out", tmp_path / "both.html")
    assert len(command("predict", out, tmp_path / "data").stdout.splitlines()) == 41


@pytest.mark.parametrize(
    "change",
    [
        lambda image: encoded(image, "JPEG", quality=90),
        lambda image: encoded(image.resize((54, 36))),
        lambda image: encoded(image.point(lambda value: value * 0.8)),
    ],
)
def test_evaluate_knows_resaved_training_images(run, photos, tmp_path, change):
    write_files(tmp_path, {path.relative_to(photos): change(Image.open(path)) for path in photos.glob("*/*")})
    score = as_json("evaluate", run.path, tmp_path)
    assert (score["left_out"], score["images"]) == (120, 30)


def test_evaluate_leaves_out_no_new_image_and_refuses_normalised_arrays(run, tmp_path):
    images, labels = stripes(90, (24, 36, 3), classes=["=1+1", "007", "Größe"], seed=1)
    assert as_json("evaluate", run.path, write_folders(tmp_path / "new", images, labels))["left_out"] == 0
    np.savez(tmp_path / "normalised.npz", x_test=(images - 120.0) / 50, y_test=labels)
    assert "normalised" in refusal("evaluate", run.path, tmp_path / "normalised.npz")
