import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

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
    moved = shutil.copytree(run.path, tmp_path / "a #1 %41")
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


@pytest.fixture
def crashed(run, tmp_path):
    """The run as a crash would leave it, with half of a write in the file and the old pages in a hot journal."""
    live = shutil.copytree(run.path, tmp_path / "live")
    with closing(sqlite3.connect(live / "run.db")) as connection:
        connection.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE trials SET json = 'x'; DELETE FROM facts")
        folder = shutil.copytree(live, tmp_path / "crashed")
    assert (folder / "run.db").read_bytes() != (run.path / "run.db").read_bytes()
    return folder


def test_readers_get_the_last_commit_and_leave_an_unfinished_write_alone(run, crashed):
    before = {path: path.read_bytes() for path in crashed.glob("run.db*")}
    shown = archfront.show(crashed)
    assert (shown.trials, shown.model, shown.audit) == (run.trials, run.model, run.audit)
    assert {path: path.read_bytes() for path in crashed.glob("run.db*")} == before


def test_a_reader_starts_again_if_the_writer_goes_on_meanwhile(run, crashed, monkeypatch):
    read_bytes = Path.read_bytes

    def overtaken(path):
        content = read_bytes(path)
        if path.name == "run.db":
            Run(crashed).facts.update(seconds=1234)
        return content

    monkeypatch.setattr(Path, "read_bytes", overtaken)
    assert Run(crashed).facts.seconds == 1234


def test_resume_rolls_an_unfinished_write_back(run, crashed):
    (crashed / "report.html").unlink()
    assert archfront.resume(crashed, progress=False).trials == run.trials
    assert [path.name for path in crashed.glob("run.db*")] == ["run.db"]


def test_a_run_is_made_with_an_sqlite_that_cannot_serialize(run, tmp_path, monkeypatch):
    class Plain(sqlite3.Connection):
        serialize = None

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Plain))
    assert Run.create(tmp_path, run.trials, spec=run.spec).trials == run.trials


def test_two_commands_never_share_a_folder_and_leave_no_empty_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claimed(None, "my/photos.zip") as first, claimed(None, "my/photos.zip") as second:
        assert first != second
        assert first.name.startswith("photos-")
        with pytest.raises(InputError, match="in use"), claimed(first, None):
            pass
    assert not list(tmp_path.iterdir())
