import re
import shutil
import time
from dataclasses import replace

import pytest
from commands import command
from pictures import stripes

import archfront
from archfront import InputError
from archfront.data.request import Request
from archfront.runs.facts import Writer
from archfront.runs.run import Run
from archfront.workers.jobs import Train
from archfront.workers.machine import Machine


@pytest.fixture
def copy(run, tmp_path):
    return Run(shutil.copytree(run.path, tmp_path / "moved"))


def test_a_moved_run_on_moved_data_takes_more_trials_on_its_own_scale_of_time(copy, run, photos, tmp_path):
    ((kind, step),) = copy.facts.steps.items()
    copy.facts.update(steps={"a slower machine": 10 * step, kind: step})
    archfront.resume(copy, trials=5, data=shutil.copytree(photos, tmp_path / "photos"), progress=False)
    assert copy.trials[:18] == run.trials
    assert [trial.state for trial in copy.trials[18:21]] == ["complete"] * 3
    assert not [trial for trial in copy.trials[18:] if trial.role.startswith(("baseline", "ablation"))]
    assert [t.values["time"] / t.curve[-1][0] for t in copy.trials[18:20]] == pytest.approx([10, 10])
    assert copy.finished
    assert archfront.load(copy).saved.about["test_accuracy"] == copy.model["test_accuracy"]


@pytest.mark.parametrize("has_trials", [True, False])
def test_more_training_replaces_the_model_only_if_it_is_shown_to_be_as_good(copy, has_trials):
    if not has_trials:
        shutil.rmtree(copy.path / "trials")
    setup = copy.setup
    copy.facts.update(setup=replace(setup, preset=setup.preset.fixing(label_smoothing=1.0)))  # it unlearns
    model, files = copy.model, sorted((copy.path / "model").iterdir())
    archfront.resume(copy, trials=1, progress=False)
    assert copy.trials[18].stage == "final"
    assert copy.trials[18].state == "complete" or (not has_trials and "are gone" in copy.trials[18].reason)
    assert (copy.model, sorted((copy.path / "model").iterdir())) == (model, files)


@pytest.mark.parametrize("lost", ["model", "model.onnx"])
def test_resume_writes_a_lost_model_or_a_truncated_export_again_even_without_the_data(copy, run, lost):
    copy.facts.update(spec=replace(copy.spec, request=Request("gone")))
    if (path := copy.path / lost).is_dir():
        shutil.rmtree(path)
    else:
        path.write_bytes(path.read_bytes()[:1000])
    assert "is finished" not in command("resume", copy.path).stdout
    assert (copy.path / "model.onnx").read_bytes() == (run.path / "model.onnx").read_bytes()
    assert (archfront.load(copy).saved.about, copy.trials) == (archfront.load(run).saved.about, run.trials)
    assert "is finished" in command("resume", copy.path).stdout


def test_changed_or_missing_data_is_refused_by_name_and_the_run_stays_as_it_was(copy, run, photos, tmp_path):
    changed = shutil.copytree(photos, tmp_path / "changed")
    next(changed.glob("*/*")).unlink()
    for data, cause in [
        (changed, "changed is not the data"),
        ("gone", "no data of .* at gone"),
        (stripes(30, (8, 8, 3)), "not the"),
    ]:
        with pytest.raises(InputError, match=cause):
            archfront.resume(copy, budget="1m", data=data, progress=False)
    assert copy.finished
    assert all(copy.database.fact(name) == run.database.fact(name) for name in ("spec", "plan", "seconds"))


@pytest.mark.parametrize("pattern", ["run.db", "model/*.safetensors"])
def test_damage_is_refused_by_name(copy, pattern):
    (path,) = copy.path.glob(pattern)
    content = path.read_bytes()
    middle = len(content) // 8192 * 4096
    path.write_bytes(content[:middle] + b"\xff" * 4096 + content[middle + 4096 :])
    with pytest.raises(InputError, match=re.escape(f"{copy.path / pattern.partition('/')[0]} is damaged")):
        archfront.resume(copy, progress=False)


def test_a_writer_on_another_machine_is_respected_where_locks_do_not_reach_it(copy):
    copy.facts.update(writer=Writer("node17", time.time()))
    with pytest.raises(InputError, match="in use on node17"):
        archfront.resume(copy, trials=1, progress=False)
    copy.facts.update(writer=Writer("node17", time.time() - 60))
    assert not copy.is_being_written


def test_a_search_leaves_out_a_worker_whose_trials_all_fail(photos, tmp_path, monkeypatch):
    submit = Machine.submit

    def with_a_broken_device(machine, number, job, *rest):
        if number == 0 and isinstance(job, Train):
            machine.seats[0] = machine.seats[0]._replace(device="meta")
        return submit(machine, number, job, *rest)

    monkeypatch.setattr(Machine, "submit", with_a_broken_device)
    monkeypatch.setattr("archfront.searching.failures.MAX_ALIKE", 1)
    run = archfront.search(photos, trials=8, epochs=2, workers=2, device="cpu", out=tmp_path, progress=False)
    states = [trial.state for trial in run.trials]
    assert (states[0], states[3:]) == ("failed", ["complete"] * 5)  # it is given one more while its failure is recorded
    assert max(trial.values.get("parameters", 0) for trial in run.trials) < 100 * run.trials[1].values["parameters"]
