import base64
import io
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from archfront.cli.main import app
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.model.scores import score
from archfront.networks.blocks import PUBLISHED
from archfront.runs.facts import Prediction
from archfront.runs.run import Run
from archfront.runs.spec import Preset, SearchSpec
from archfront.runs.trial import Trial


@pytest.fixture
def archfront(capsys, tmp_path, monkeypatch):
    """The command in this process, which spares each call its imports."""
    monkeypatch.chdir(tmp_path)

    def printed(*arguments):
        app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    def refusal(*arguments):
        with pytest.raises(InputError) as caught:
            printed(*arguments)
        return str(caught.value)

    return SimpleNamespace(
        printed=printed, refusal=refusal, figures=lambda *a: json.loads(printed("report", *a, "--json"))
    )


@pytest.fixture
def made_run(tmp_path):
    """Makes a run of the blocks family, in which `concat` is the best join and wide networks are slow."""

    def make(name="run", trials=12, classes=("cat", "dog", "owl"), final=True, others=(), **asked):
        rng, folder = np.random.default_rng(trials), tmp_path / name
        folder.mkdir()
        preset = Preset("blocks", "blocks", {"stages": 2, "repeats": 1}, {})
        spec = replace(SearchSpec("search", Request("digits"), preset, ["error", "time"]), **asked)
        by_split = {name: {"train": 8, "test": 2} for name in classes}
        data = {"shape": [16, 16, 3], "classes": dict.fromkeys(classes, 10), "classes_by_split": by_split}
        data |= {"splits": {"train": 8 * len(classes), "test": 2 * len(classes)}, "fingerprint": str(classes)}
        run = Run.create(folder, spec=spec, data=data)
        for number in range(trials):
            run.database.set_trial(block_trial(number, rng))
        for number, (state, reason) in enumerate(others, trials):
            run.database.set_trial(Trial(number, state, block_trial(number, rng).config, reason=reason))
        if final:
            run.facts.update(**final_facts(list(classes)))
        return run

    return make


def block_trial(number, rng):
    branches, join = list(PUBLISHED.values())[number % 4]
    config = {f"branch_{index}": branch for index, branch in enumerate(branches)}
    config |= {"join": join, "width": int(rng.integers(8, 64))}
    error = (0.1 if join == "concat" else 0.5) + 2 / config["width"] + 0.05 * rng.random()
    values = {"error": error, "cross_entropy": 1.0, "time": config["width"] + rng.random(), "parameters": 100 * number}
    curve = [[epoch, epoch, 1 / epoch, error / epoch] for epoch in (1, 2, 3)]
    return Trial(number, "complete", config, values, epochs=3, started=number + 1, finished=number + 2, curve=curve)


def final_facts(classes):
    """Of each class one image is right, and one is taken for the next class."""
    truth, guesses = classes * 2, classes + classes[1:] + classes[:1]
    jpeg = io.BytesIO()
    Image.new("RGB", (8, 8), "teal").save(jpeg, "JPEG")
    mistake = {"name": f'"{classes[0]}".jpg', "label": classes[0], "predicted": classes[1], "confidence": 0.9}
    model = {
        "trial": 0,
        "role": "proposal",
        "parents": [],
        "epochs": 9,
        "seconds": 30,
        "parameters": 1234,
        "macs": 56789,
    }
    return {
        "model": model
        | {"latency": 0.25, "input": [16, 16, 3], "test": score(truth, guesses, range(len(truth))), "test_copies": 0},
        "test_predictions": [
            Prediction("a.jpg", label, guess, 0.9) for label, guess in zip(truth, guesses, strict=True)
        ],
        "mistakes": [mistake | {"jpeg": base64.b64encode(jpeg.getvalue()).decode()}],
        "phases": {"reading": 2, "searching": 13, "training": 30},
    }


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a page with the network off. The test fails on any error, dialog or request."""
    contexts, faults = [], []

    def open_page(path, width=1280, touch=False):
        clipboard = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(offline=True, has_touch=touch, is_mobile=touch, permissions=clipboard))
        page, address = contexts[-1].new_page(), path.absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith((address, "data:")) or faults.append(asked.url))
        page.goto(address)
        page.wait_for_selector("body.drawn")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
