"""The report on generated trials.

    python benchmarks/report.py speed   # time and size for 5,000 trials, and what a search spends on 100
    python benchmarks/report.py rules   # how often noise gets a rule, and how often a planted effect does

Each trial is written in a transaction of its own, so set TMPDIR to a folder in memory if the disk is slow.
"""

import base64
import io
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from archfront.data.request import Request
from archfront.model.scores import score
from archfront.optimize import Space
from archfront.report.findings import analysed
from archfront.report.records import Record
from archfront.runs.facts import Prediction
from archfront.runs.run import Run
from archfront.runs.spec import SearchSpec
from archfront.runs.trial import Trial
from archfront.searching.presets import load_preset

SPACES = "auto", "blocks", "skippy-fine-tuned"
SEARCHES = 300
CLASSES = [f"class {number}" for number in range(100)]
IN_A_SEARCH = """
import sys, time
import archfront.searching.api
from archfront.runs.run import Run
start = time.process_time()
from archfront.report.page import write_report
imported = time.process_time()
write_report(run := Run(sys.argv[1]), run.path / "report.html")
print(f"{imported - start:.1f} s + {time.process_time() - imported:.1f} s")
"""


def generated(folder: Path, name: str, trials: int) -> Run:
    """Random designs whose error and time follow several parameters, so that the rules have all their work to do."""
    rng, preset = np.random.default_rng(0), load_preset(name)[0]
    space = Space(preset.parameters)
    spec = SearchSpec("search", Request("digits"), preset, ["error", "time"])
    data = {"shape": [32, 32, 3], "classes": dict.fromkeys(CLASSES, 600), "splits": {"train": 50_000, "test": 10_000}}
    folder.mkdir()
    run = Run.create(folder, spec=spec, data=data, **final_model(rng))
    points = space.sample(trials, rng)
    effects = (points / points.max(0).clip(1e-9))[:, :8]
    for number, (point, effect) in enumerate(zip(points, effects, strict=True)):
        values = {"error": 0.1 + 0.6 * effect.mean() + 0.1 * rng.random(), "time": math.exp(effect[:4].sum())}
        values |= {"cross_entropy": 1.0, "parameters": int(rng.integers(10**7)), "macs": int(rng.integers(10**9))}
        curve = [[step * rng.random(), step / 2, rng.random(), rng.random()] for step in range(20)]
        trial = Trial(number, "complete", space.decode(point), values, started=number, finished=number + 1, curve=curve)
        run.database.set_trial(trial)
    return run


def final_model(rng: np.random.Generator) -> dict:
    truth, guesses = CLASSES * 100, rng.choice(CLASSES, 10_000).tolist()
    model = {
        "trial": 0,
        "retrained": False,
        "epochs": 10,
        "seconds": 60,
        "parameters": 10**6,
        "macs": 10**8,
        "latency": 1.0,
    }
    noise = io.BytesIO()
    Image.fromarray(rng.integers(256, size=(128, 128, 3), dtype=np.uint8)).save(noise, "JPEG")
    mistake = {"name": "a.jpg", "label": "a", "predicted": "b", "confidence": 0.9}
    return {
        "model": model | {"input": [32, 32, 3], "test": score(truth, guesses, range(len(truth)))},
        "test_predictions": [
            Prediction("a.jpg", label, guess, 0.9) for label, guess in zip(truth, guesses, strict=True)
        ],
        "mistakes": 24 * [mistake | {"jpeg": base64.b64encode(noise.getvalue()).decode()}],
    }


def python(*arguments: object) -> str:
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(source: Path, out: Path) -> str:
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    python("-m", "archfront", "report", source, "--out", out)
    wall, cpu = time.monotonic() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return f"{wall:.1f} s | {cpu:.1f} s | {out.stat().st_size / 1e6:.1f} MB"


def with_rules(trials: int, effect: float, greedy: bool = False, paired: bool = False) -> str:
    """The shares of searches over 20 parameters that get a rule of thumb, and an association rule.

    `effect` is a step in the first parameter, in deviations of noise. If `paired`, the second decides its direction.

    A greedy search varies its best trial so far, so its parameters drift together, as under an optimiser.
    """
    stated, planted = np.zeros(2), {"x0", "x1"} if paired else {"x0"} if effect else set()
    for seed in range(SEARCHES):
        rng, made, best = np.random.default_rng(seed), [], (math.inf, None)
        for number in range(trials):
            point = rng.random(20)
            if greedy and number >= 10:
                point = np.where(rng.random(20) < 0.3, point, (best[1] + 0.05 * rng.normal(size=20)).clip(0, 1))
            error = effect * ((point[0] > 0.5) != (paired and point[1] > 0.5)) + rng.normal()
            best = min(best, (error, point), key=lambda pair: pair[0])
            config = {f"x{index}": value for index, value in enumerate(point.tolist())}
            made.append(Trial(number, "complete", config, {"error": error, "time": rng.lognormal()}))
        (found,) = analysed([Record("made", made, ["error", "time"])])
        stated += [
            bool(found.rules) and planted <= {rule.feature for rule in found.rules},
            any(planted <= {*rule.figures()["features"]} for rule in found.association_rules),
        ]
    return " / ".join(f"{share:.1%}" for share in stated / SEARCHES)


def rules() -> None:
    print("| Trials | Noise, random search | Noise, greedy search | Effect of 1 | Effect of 2 | Of 2, in a pair |")
    print("|---|---|---|---|---|---|")
    for trials in (20, 40, 100, 300):
        shares = (with_rules(trials, *case) for case in [(0,), (0, True), (1,), (2,), (2, False, True)])
        print(f"| {trials} | {' | '.join(shares)} |", flush=True)


def speed() -> None:
    print("| 5,000 trials | Wall | Processor | Page | 100 trials: imports + page |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in SPACES:
            run, short = generated(Path(scratch, name), name, 5000), generated(Path(scratch, f"{name}-100"), name, 100)
            seconds = python("-c", IN_A_SEARCH, short.path).strip()
            print(f"| `{name}` | {timed(run.path, run.path / 'report.html')} | {seconds} |", flush=True)
        table = Path(scratch, "trials.csv")
        table.write_text(python("-m", "archfront", "show", run.path, "--csv"))
        print(f"| The last as a table | {timed(table, table.with_suffix('.html'))} | |")


if __name__ == "__main__":
    {"speed": speed, "rules": rules}[sys.argv[1]]()
