import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import archfront
from archfront import InputError
from archfront.runs.folders import claimed
from archfront.runs.measures import parse_limit, validation_measures
from archfront.runs.run import Run


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("parameters<=200k", ("parameters", 200_000)),
        (" MACs <= 1.5M ", ("macs", 1_500_000)),
        ("latency<2ms", ("latency", 2)),
        ("time<=2m", ("time", 120)),
        ("error<=5%", ("error", 0.05)),
        ("parameters<=1e5", ("parameters", 100_000)),
    ],
)
def test_limits_as_people_type_them(text, limit):
    assert parse_limit(text) == limit


@pytest.mark.parametrize(
    "text", ["parameters", "parameters>=5", "weight<=5", "size<=5 lb", "macs<=5ms", "macs<=0", "macs<=1e999"]
)
def test_a_malformed_limit_is_refused(text):
    with pytest.raises(InputError, match="limit"):
        parse_limit(text)


def test_the_measures_of_a_trial():
    values = validation_measures(np.array([[0.9, 0, 0.1]] * 4), np.zeros(4, int), np.array([0, 0, 0, 2]))
    assert (values["error"], values["balanced_error"], values["loss"]) == pytest.approx((0.25, 0.5, -np.log(0.75)))


def test_a_moved_run_is_whole(run, tmp_path):
    moved = shutil.copytree(run.path, tmp_path / "a #1?")
    assert (Run(moved).trials, Run(moved).model) == (run.trials, run.model)
    assert archfront.load(moved).classes == archfront.load(run).classes


def test_a_newer_or_damaged_database_is_refused(run, tmp_path):
    shutil.copy(run.path / "run.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.db")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="newer format version 3"):
        Run(tmp_path).database.trials()
    (tmp_path / "run.db").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged"):
        Run(tmp_path).database.trials()


def test_two_commands_never_share_a_folder_and_leave_no_empty_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claimed(None, "my/photos.zip") as first, claimed(None, "my/photos.zip") as second:
        assert first != second
        assert first.name.startswith("photos-")
        with pytest.raises(InputError, match="in use"), claimed(first, None):
            pass
    assert not list(tmp_path.iterdir())
