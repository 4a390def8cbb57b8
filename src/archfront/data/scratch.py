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
        with suppress(OSError), FileLock(mark.with_name(LOCK), timeout=0):  # a timeout is an OSError too
            shutil.rmtree(mark.parent)
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, LOCK), thread_local=False),
    ):
        Path(name, HELD).touch()  # only now, so that a folder is never taken for abandoned before it is locked
        yield Path(name).absolute()
