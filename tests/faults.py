"""A search that is killed again and again, and what must hold afterwards. `benchmarks/kills.py` uses it too."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import onnxruntime
import psutil
from commands import COMMAND
from sklearn.datasets import load_digits

import archfront
from archfront.runs.run import Run

# The line that opens each phase, and about how long the phase lasts.
PHASES = {"Reading": 4, "Searching": 4, "Training": 4, "Testing": 1}
BLOWS = {"kill -9": 9, "SIGTERM": signal.SIGTERM, "Ctrl-C": signal.SIGINT, "worker": None}


class Kill(NamedTuple):
    phase: str
    delay: float
    blow: str


def random_kills(rng, count):
    phases = sorted(rng.choices(list(PHASES), k=count), key=list(PHASES).index)
    return [Kill(name, rng.uniform(0, PHASES[name]), rng.choices(list(BLOWS), [4, 1, 1, 3])[0]) for name in phases]


def finished_trials(folder):
    trials = Run(folder).database.trials() if (folder / "run.db").exists() else []
    shipped = {"size": 0, "latency": 0}  # a member's become those of its file
    return {trial.number: replace(trial, values=trial.values | shipped) for trial in trials if trial.ended}


def survive(base, options, kills):
    """Returns the kills that landed."""
    folder, scratch, kills, landed, seen = base / "run", base / "tmp", list(kills), [], {}
    scratch.mkdir(parents=True)
    status = None
    while status != 0:
        arguments = (
            ["resume", folder] if (folder / "run.db").exists() else ["search", "digits", "--out", folder, *options]
        )
        status, blow = _command(arguments, scratch, kills, landed)
        assert status == 0 or blow, f"{arguments} ended with status {status}"
        now = finished_trials(folder)
        assert now.items() >= seen.items(), "a finished trial was lost or run again"
        seen = now
        _wait_until_none_is_left(scratch)
        assert not (folder / "run.db").exists() or "running" not in {trial.state for trial in Run(folder).trials}
    _check_whole(Run(folder), sum(kill.blow == "worker" for kill in landed))
    return landed


def _command(arguments, scratch, kills, landed):
    process = psutil.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"TMPDIR": str(scratch)},
    )
    lines, blow = [], None
    reader = threading.Thread(target=lambda: lines.extend(iter(process.stderr.readline, "")))
    reader.start()
    with process:
        while kills and not blow and process.poll() is None:
            later = list(PHASES)[list(PHASES).index(kills[0].phase) :]
            if not any(name in line for line in lines for name in later):
                time.sleep(0.02)
                continue
            time.sleep((kill := kills.pop(0)).delay)
            with suppress(psutil.NoSuchProcess, IndexError):
                if process.poll() is None:
                    if blow := BLOWS[kill.blow]:
                        process.send_signal(blow)
                    else:
                        process.children()[0].kill()
                    landed.append(kill)
        status = process.wait(300)
        reader.join()
    assert "Traceback" not in "".join(lines), "".join(lines)
    assert status == 0 or blow, "".join(lines)
    return status, blow


def _wait_until_none_is_left(scratch):
    def alive():
        processes = psutil.process_iter(["cwd", "status"])
        return [p for p in processes if (p.info["cwd"] or "").startswith(str(scratch)) and p.info["status"] != "zombie"]

    assert not psutil.wait_procs(alive(), 10)[1] or not alive(), "a worker outlived the coordinator"


def _check_whole(run, worker_kills):
    trials = run.database.trials()
    assert run.finished
    assert [trial.number for trial in trials] == list(range(len(trials)))
    complete = [(trial.role, trial.parents, trial.config) for trial in trials if trial.state == "complete"]
    assert len(set(map(str, complete))) == len(complete), "a trial was doubled"
    assert trials[run.model["trial"]] in run.front
    assert "running" not in {trial.state for trial in trials}
    assert [*run.members] == [trial.number for trial in run.front]
    assert sum("its process ended" in (trial.reason or "") for trial in trials) <= worker_kills
    for number in {trial.number for trial in run.front} | {path.name for path in run.path.glob("trials/*")}:
        archfront.load(run.trial_folder(number))
    digits, model = load_digits(), archfront.load(run)
    images = np.stack([model.pixels(image) for image in (digits.images * 255 / 16).round().astype(np.uint8)])
    probabilities = onnxruntime.InferenceSession(run.path / "model.onnx").run(None, {"images": images})[0]
    np.testing.assert_allclose(probabilities, model.predict_proba(images), atol=1e-4)
    assert np.mean(probabilities.argmax(1) == digits.target) > 0.8
    assert {path.name for path in run.path.glob("[!.]*")} == {"run.db", "model", "model.onnx", "report.html", "trials"}
