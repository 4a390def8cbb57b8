"""What Windows does differently, put in place on any system."""

import io
import os
import shutil
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest
from filelock import FileLock
from pictures import stripes, write_files

from archfront.cli.main import main
from archfront.data.scratch import scratch_folder
from archfront.model.saved import SavedModel
from archfront.runs.commands import on_run
from archfront.runs.folders import claimed
from archfront.runs.run import Run

IMAGES, _ = stripes(12, (24, 36, 3))


@pytest.fixture
def redirected(tmp_path, monkeypatch):
    """The bytes that a command leaves in a file, given its words as cmd hands them on."""
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr("typer.core.os", windows)
    monkeypatch.setattr(sys.modules[main.__module__], "os", windows, raising=False)
    monkeypatch.chdir(tmp_path)

    def printed(*words):
        with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(sys, "argv", ["archfront", *map(str, words)])
            patch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n"))
            main()
        return output.detach().getvalue()

    return printed


@pytest.fixture
def open_files_stay(monkeypatch):
    if os.name == "nt":
        return
    unlink, rename, release = os.unlink, os.replace, FileLock.release

    def refuse_if_open(path, dir_fd=None):
        with suppress(FileNotFoundError):
            named = os.stat(path, dir_fd=dir_fd)
            if any(os.path.samestat(named, os.fstat(file.fd)) for file in psutil.Process().open_files()):
                raise PermissionError(13, "it is being used by another process")

    def release_and_remove(lock, force=False):
        release(lock, force)
        with suppress(OSError):
            Path(lock.lock_file).unlink()

    monkeypatch.setattr(os, "unlink", lambda path, **at: refuse_if_open(path, **at) or unlink(path, **at))
    monkeypatch.setattr(os, "replace", lambda source, path: refuse_if_open(path) or rename(source, path))
    monkeypatch.setattr(FileLock, "release", release_and_remove)


def test_a_redirected_table_is_utf_8_with_plain_line_ends(redirected, tmp_path):
    rows = "".join(f"{n}.png,{label}\n" for n, label in enumerate(["kočka", "pes"] * 6))
    write_files(tmp_path, {f"{n}.png": image for n, image in enumerate(IMAGES)})
    write_files(tmp_path, {"labels.csv": f"file,label\n{rows}".encode()})
    table = redirected("inspect", "labels.csv", "--csv")
    assert (table.decode().count("kočka"), table.count(b"\r")) == (6, 0)


def test_patterns_are_expanded_for_paths_and_left_to_the_options_that_take_them(redirected, run, tmp_path, monkeypatch):
    write_files(tmp_path, {f"set [1]/{'ab'[n % 2]}/{n}.png": image for n, image in enumerate(IMAGES)})
    write_files(tmp_path, {"set [1]/masks/0.png": IMAGES[0], "cover.png": IMAGES[1]})
    table = redirected("inspect", "set [1]", "--include", "*.png", "--exclude", r"masks\*", "--csv")
    assert len(table.splitlines()) == 1 + 12
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert len(redirected("predict", run.path, "*.png", "~/set [1]/a/?.png").splitlines()) == 1 + 1 + 5


def test_an_offered_command_needs_no_quotes_for_its_separators():
    run = SimpleNamespace(path=PureWindowsPath(r"C:\runs\cats"))
    assert on_run("resume", run) == "archfront resume C:/runs/cats"


@pytest.mark.skipif(os.name == "nt", reason="the server would have to exist")
def test_a_run_on_a_share_is_read(run, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda path: PureWindowsPath(path).as_uri())
    assert Run(f"/{run.path}").trials  # //server/share/...


def test_a_model_is_replaced_although_it_is_being_read(run, tmp_path, open_files_stay):
    folder = shutil.copytree(run.model_folder, tmp_path / "model")
    model = SavedModel.load(folder)
    with (folder / "model.json").open("rb") as description, next(folder.glob("weights-*")).open("rb"):
        threading.Timer(0.2, description.close).start()
        replace(model, seen=model.seen[:1]).save(folder)
    assert len(SavedModel.load(folder).seen) == 1


def test_a_scratch_folder_that_was_in_use_goes_with_the_next_command(tmp_path, monkeypatch, open_files_stay):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as first:
        file = (first / "images.npy").open("wb")
    file.close()
    assert first.exists()
    with scratch_folder() as second:
        assert [*tmp_path.iterdir()] == [second]
    assert not second.exists()


def test_a_command_that_wrote_nothing_leaves_no_folder(tmp_path, open_files_stay):
    with claimed(tmp_path / "runs/new", None):
        pass
    assert not [*tmp_path.iterdir()]
