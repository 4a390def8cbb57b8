import shutil
import time

import pytest
from pictures import stripes

import archfront
from archfront import InputError
from archfront.runs.run import Run
from archfront.workers.jobs import Train
from archfront.workers.machine import Machine


@pytest.fixture
def copy(run, tmp_path):
    return Run(shutil.copytree(run.path, tmp_path / "moved"))


def test_a_moved_run_on_moved_data_takes_more_trials_on_its_own_scale_of_time(copy, run, photos, tmp_path):
    ((kind, step),) = copy.database.fact("steps").items()
    copy.database.set_facts(steps={"a slower machine": 10 * step, kind: step})
    archfront.resume(copy, trials=2, data=shutil.copytree(photos, tmp_path / "photos"), progress=False)
    assert copy.trials[:14] == run.trials
    assert [trial.state for trial in copy.trials[14:]] == ["complete"] * 2
    assert [t.values["time"] / t.curve[-1][0] for t in copy.trials[14:]] == pytest.approx([10, 10])
    assert copy.finished
    assert archfront.load(copy).saved.about["test_accuracy"] == copy.model["test_accuracy"]


def test_a_little_more_time_never_replaces_a_model_that_was_trained_for_long(copy):
    copy.database.set_facts(model=copy.model | {"seconds": 3600})
    model, files = copy.model, sorted((copy.path / "model").iterdir())
    archfront.resume(copy, budget="20s", progress=False)
    assert (copy.model, sorted((copy.path / "model").iterdir())) == (model, files)
    assert len(copy.trials) > 14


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
    assert all(copy.database.fact(name) == run.database.fact(name) for name in ("order", "seconds"))


@pytest.mark.parametrize("pattern", ["run.db", "model/*.safetensors"])
def test_damage_is_refused_by_name(copy, pattern):
    (path,) = copy.path.glob(pattern)
    content = path.read_bytes()
    middle = len(content) // 8192 * 4096
    path.write_bytes(content[:middle] + b"\xff" * 4096 + content[middle + 4096 :])
    with pytest.raises(InputError, match=f"{copy.path / pattern.partition('/')[0]} is damaged"):
        archfront.resume(copy, progress=False)


def test_a_writer_on_another_machine_is_respected_where_locks_do_not_reach_it(copy):
    copy.database.set_facts(writer={"host": "node17", "at": time.time()})
    with pytest.raises(InputError, match="in use on node17"):
        archfront.resume(copy, trials=1, progress=False)
    copy.database.set_facts(writer={"host": "node17", "at": time.time() - 60})
    assert not copy.is_being_written


def test_a_search_leaves_out_a_worker_whose_trials_all_fail(photos, tmp_path, monkeypatch):
    submit = Machine.submit

    def with_a_broken_device(machine, number, job, *rest):
        if number == 0 and isinstance(job, Train):
            machine.seats[0] = machine.seats[0]._replace(device="meta")
        return submit(machine, number, job, *rest)

    monkeypatch.setattr(Machine, "submit", with_a_broken_device)
    monkeypatch.setattr("archfront.searching.trials.MAX_ALIKE", 1)
    run = archfront.search(photos, trials=8, epochs=2, workers=2, device="cpu", out=tmp_path, progress=False)
    states = [trial.state for trial in run.trials]
    assert (states[0], states[3:]) == ("failed", ["complete"] * 5)  # it is given one more while its failure is recorded
    assert max(trial.values.get("parameters", 0) for trial in run.trials) < 100 * run.trials[1].values["parameters"]
