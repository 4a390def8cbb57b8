import os
import random
import signal

import psutil
import pytest
from commands import as_json, command, eventually, refusal, running
from faults import Kill, finished_trials, survive

import archfront
from archfront.model.saved import SavedModel
from archfront.runs.run import Run

pytestmark = [pytest.mark.alone, pytest.mark.skipif(os.name == "nt", reason="these send POSIX signals")]


def states(folder):
    return [trial.state for trial in Run(folder).trials]


def test_a_search_that_is_killed_in_every_phase_still_ends_whole(tmp_path):
    rng = random.Random(0)
    blows = [("Reading", "kill -9"), ("Searching", "worker"), ("Searching", "kill -9"), ("Testing", "kill -9")]
    kills = [Kill(phase, rng.uniform(0, 0.3 if phase == "Testing" else 1.5), blow) for phase, blow in blows]
    assert survive(tmp_path, ["--trials", 8], kills) == kills
    assert len(finished_trials(tmp_path / "run")) == 8
    assert not list((tmp_path / "tmp").glob("archfront-*"))


def test_a_crash_costs_one_trial_and_ctrl_c_says_how_to_go_on(tmp_path):
    with running("search", "digits", "--trials", 999, "--epochs", 6, "--workers", 1, "--out", tmp_path) as process:
        eventually(lambda: states(tmp_path) == ["complete", "running"])
        process.children()[0].kill()
        eventually(lambda: "failed" in states(tmp_path))
        assert "in use by another archfront" in refusal("resume", tmp_path)
        assert "running" in [trial["state"] for trial in as_json("show", tmp_path)["trials"]]
        workers = eventually(process.children)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    trials = Run(tmp_path).database.trials()
    assert [trial.reason for trial in trials if trial.state == "failed"] == ["its process ended with status -9"]
    assert (process.returncode, "running" in [trial.state for trial in trials]) == (130, False)
    assert "Front so far" in errors
    assert errors.endswith(f"archfront resume {tmp_path}\n")
    assert not any(worker.is_running() for worker in workers)


def test_the_final_training_goes_on_from_its_checkpoint_with_the_unspent_budget(tmp_path):
    with running("search", "digits", "--budget", "600s", "--trials", 1, "--workers", 1, "--out", tmp_path) as process:
        eventually(lambda: Run(tmp_path).facts.setup)
        (worker,) = process.children()
        if psutil.LINUX:  # no other system ends a suspended process with its parent
            worker.suspend()  # as it is while a latency is timed
        process.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    run = Run(tmp_path)
    run.facts.update(seconds=575)  # as if the first command had been long

    with running("resume", tmp_path) as process:
        eventually((tmp_path / "checkpoint/model.json").exists)
        process.terminate()
        assert process.wait(60) == 130
    checkpoint = SavedModel.load(tmp_path / "checkpoint")
    before = checkpoint.about
    assert any("velocity" in name for name in checkpoint.optimizer)
    assert "archfront resume" in command("show", tmp_path).stdout
    command("resume", tmp_path)
    curve = run.trials[run.model["trial"]].curve
    assert curve[: len(before["curve"]) - 1] == before["curve"][:-1]
    assert curve[len(before["curve"]) - 1][1] > before["curve"][-1][1]
    assert run.model["seconds"] < 30
    assert "is finished" in command("resume", tmp_path).stdout


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux limits a process that is already running")
def test_a_disk_that_takes_no_more_gives_a_clear_error_and_a_run_that_resumes(tmp_path):
    with running("search", "digits", "--trials", 6, "--epochs", 2, "--workers", 1, "--out", tmp_path) as process:
        eventually(lambda: finished_trials(tmp_path))
        process.rlimit(psutil.RLIMIT_FSIZE, (100, 100))
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in errors) == (1, False)
    assert "check the room" in errors
    assert errors.endswith(f"archfront resume {tmp_path}\n")
    kept = finished_trials(tmp_path)
    assert states(archfront.resume(tmp_path, progress=False)) == ["complete"] * 6
    assert finished_trials(tmp_path).items() > kept.items()


def test_an_interrupted_training_leaves_its_last_checkpoint_and_resumes(tmp_path):
    with running(
        "train", "resnet30", "--data", "digits", "--epochs", 10, "--checkpoint-every", "1s", "--out", tmp_path
    ) as process:
        eventually((tmp_path / "model.json").exists)
        process.terminate()
        process.communicate(timeout=60)
    assert 0 < archfront.load(tmp_path).saved.about["epochs"] < 10
    assert archfront.resume(tmp_path, progress=False).model["epochs"] == pytest.approx(10, abs=0.2)
