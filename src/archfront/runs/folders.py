"""Where output goes. Nothing that is already there is ever overwritten."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from archfront.errors import InputError
from archfront.files import numbered_names

LOCK = ".lock"
LEFTOVERS = {LOCK, ".run.db.partial"}  # of a command that was killed before it had written anything


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    lock = FileLock(folder / LOCK, timeout=1)  # a reader takes it for a moment
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another archfront: wait for it to end, or stop it") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}): use another folder") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except OSError:  # a timeout, or another user's run, of which this tells nothing
        return True


@contextmanager
def claimed(out: str | os.PathLike[str] | None, named_after: Any) -> Iterator[Path]:
    """An empty folder that no other command takes meanwhile. If nothing gets written, none is left behind."""
    folder = _new_name(named_after) if out is None else Path(out).expanduser()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        _check_empty(folder)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}): choose another --out") from None
    try:
        with locked(folder):
            _check_empty(folder)
            try:
                yield folder
            finally:
                with suppress(OSError):  # Windows cannot remove an open file, and there the lock's release does it
                    if not (folder / "run.db").exists():  # only a run is ever written again
                        (folder / LOCK).unlink()
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _check_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or {path.name for path in folder.iterdir()} - LEFTOVERS):
        resuming = f", or go on with `archfront resume {folder}`" if (folder / "run.db").exists() else ""
        raise InputError(f"{folder} already holds something: choose another --out, or move that away{resuming}")


def _new_name(source: Any) -> Path:
    name = Path(source).absolute().name.partition(".")[0] if isinstance(source, str | os.PathLike) else ""
    stem = f"{re.sub(r'[^0-9A-Za-z_-]+', '', name)[:40] or 'images'}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (Path("runs", name) for name in numbered_names(stem))
    return next(path for path in names if not path.exists())
