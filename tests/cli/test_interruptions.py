import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
from commands import COMMAND

import archfront
from archfront.runs.run import Run

SLOW_SEARCH = ["search", "digits", "--trials", 2, "--epochs", 3000, "--workers", 1]


@contextmanager
def running(*arguments):
    with psutil.Popen(
        [*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def eventually(condition):
    for _ in range(1200):
        with suppress(archfront.InputError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError


def states(folder):
    return [trial.state for trial in Run(folder).trials]


def test_a_crash_costs_one_trial_and_ctrl_c_leaves_none_running(tmp_path):
    with running(*SLOW_SEARCH, "--out", tmp_path) as process:
        eventually(lambda: states(tmp_path) == ["running"])
        process.children()[0].kill()
        eventually(lambda: states(tmp_path) == ["failed", "running"] and process.children())
        workers = process.children()
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, states(tmp_path)) == (130, ["failed", "interrupted"])
    assert "status -9" in Run(tmp_path).trials[0].reason
    assert "Traceback" not in errors
    assert not any(worker.is_running() for worker in workers)


def test_workers_end_when_the_coordinator_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with running(*SLOW_SEARCH, "--out", tmp_path / "run") as process:
        eventually(lambda: states(tmp_path / "run"))
        (worker,) = process.children()
        process.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_an_interrupted_training_leaves_its_last_checkpoint(tmp_path):
    with running(
        "train", "resnet30", "--data", "digits", "--epochs", 500, "--checkpoint-every", "1s", "--out", tmp_path
    ) as process:
        eventually((tmp_path / "model.json").exists)
        process.terminate()
        process.communicate(timeout=60)
    assert 0 < archfront.load(tmp_path).saved.about["epochs"] < 500
