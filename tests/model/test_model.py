import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import encoded, stripes, write_files
from PIL import Image
from scipy.stats import binomtest

import archfront
from archfront.model.scores import score, wilson_interval

IMAGES, LABELS = stripes(12, (24, 36, 3), classes=["=1+1", "007", "Größe"], seed=7)


def test_every_form_of_input_gives_the_same_prediction(run, tmp_path):
    model = archfront.load(run.path)
    expected = model.predict_proba(IMAGES)
    assert model.predict(IMAGES).tolist() == LABELS
    assert isinstance(model.module, torch.nn.Module)
    write_files(tmp_path, {f"{n}.png": image for n, image in enumerate(IMAGES)})
    paths = [tmp_path / f"{n}.png" for n in range(12)]
    for form in (
        paths,
        map(str, paths),
        map(Image.fromarray, IMAGES),
        torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255,
    ):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-5)
    for single in (paths[0], IMAGES[0], Image.fromarray(IMAGES[0])):
        np.testing.assert_allclose(model.predict_proba(single), expected[:1], atol=1e-5)
    assert model.predict([]).shape == (0,)
    with pytest.raises(archfront.InputError, match=r"gone\.png"):
        model.predict([tmp_path / "gone.png"])


def test_the_documented_onnx_example_agrees_with_predict(run, tmp_path):
    page = (Path(__file__).parents[2] / "docs/deploying.md").read_text("utf-8")
    example, timing = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]
    shutil.copy(run.path / "model.onnx", tmp_path)
    (tmp_path / "photo.jpg").write_bytes(encoded(Image.fromarray(IMAGES[1]).resize((60, 40)), "JPEG"))
    ending = "import sys; assert not {'torch', 'archfront'} & set(sys.modules); print(probabilities.tolist())"
    result = subprocess.run(
        [sys.executable, "-c", example + timing + ending], cwd=tmp_path, capture_output=True, check=True
    )
    expected = archfront.load(run).predict_proba(tmp_path / "photo.jpg")[0]
    np.testing.assert_allclose(json.loads(result.stdout.splitlines()[-1]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("*.safetensors", lambda content: content[:-100], "damaged"),
        ("*.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1]), "damaged"),
        ("model.json", lambda content: content[:-100], "damaged"),
        ("model.json", lambda content: content.replace(b'"Dense"', b'"eval"'), "damaged"),
        ("model.json", lambda content: content.replace(b'"units": 3', b'"units": 2'), "damaged"),
        ("model.json", lambda content: content.replace(b'"units": 3', b'"units": 3000000000'), "damaged"),
        ("model.json", lambda content: content.replace(b'"format_version": 3', b'"format_version": 4'), "newer format"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(run, tmp_path, name, change, cause):
    (path,) = shutil.copytree(run.path / "model", tmp_path / "model").glob(name)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(archfront.InputError, match=cause):
        archfront.load(tmp_path / "model")


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_interval_is_wilson_s(total, share):
    right = round(share * total)
    assert wilson_interval(right / total, total) == pytest.approx(
        tuple(binomtest(right, total).proportion_ci(method="wilson")), abs=1e-9
    )


def test_balanced_accuracy_weighs_classes_alike():
    result = score(list("aaaaaaaabb"), list("aaaaaaaaab"), range(10))
    assert (result["accuracy"], result["balanced_accuracy"]) == (0.9, 0.75)
    assert result["classes"]["a"] == {"images": 8, "recall": 1, "precision": 8 / 9}


@pytest.mark.parametrize("right", [10, 7])
def test_an_interval_counts_groups_and_not_their_files(right):
    guesses = ["a"] * right + ["b"] * (10 - right)
    clips = score(["a"] * 1500, np.repeat(guesses, 150), np.repeat(range(10), 150))
    assert clips["interval"] == pytest.approx(score(["a"] * 10, guesses, range(10))["interval"])
    assert (clips["images"], clips["groups"]) == (1500, 10)


def test_one_large_group_that_is_wrong_as_a_whole_widens_the_interval():
    low, high = score(["a"] * 400, ["a"] * 200 + ["b"] * 200, [*range(200), *[200] * 200])["interval"]
    assert high - low > 0.6
