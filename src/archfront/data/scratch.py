"""Temporary folders for decoded images."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = "archfront-"
LOCK, HELD = "archfront.lock", "archfront.held"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A killed command cannot remove its folder, which may hold gigabytes, so the next one does."""
    for mark in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{HELD}"):
        with suppress(OSError):  # a timeout is an OSError too
            with FileLock(mark.with_name(LOCK), timeout=0):
                pass
            _remove(mark.parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX)).absolute()
    try:
        with FileLock(folder / LOCK, thread_local=False):
            (folder / HELD).touch()  # only now, so that a folder is never taken for abandoned before it is locked
            yield folder
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    """Windows removes no file that is open or mapped, not even the lock. What stays is marked for the next command."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        (folder / HELD).touch()
