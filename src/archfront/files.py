"""Writing files so that a crash leaves them whole."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

PAUSES = 0.01, 0.03, 0.1, 0.3, 1, 3  # seconds, between attempts to replace a file


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise OSError(f"cannot write {path} ({error.strerror}): check the room and the rights there") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    with suppress(OSError):  # the new name must outlast a power cut too; Windows cannot open a folder
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def publish(partial: Path, path: Path) -> None:
    """Rename a file, unless another process has made the same and is using it: Windows cannot replace that."""
    try:
        partial.replace(path)
    except PermissionError:
        if not path.exists():
            raise
        partial.unlink()


def _replace(source: Path, path: Path) -> None:
    """Windows refuses for as long as a reader or a virus scanner has either file open."""
    for pause in PAUSES:
        with suppress(PermissionError):
            source.replace(path)
            return
        time.sleep(pause)
    source.replace(path)


def numbered_names(name: str) -> Iterator[str]:
    """The name itself, then those to try where it is taken."""
    return (name if number == 1 else f"{name}-{number}" for number in count(1))


def link_whole(source: Path, path: Path) -> None:
    """Give a file that never changes a second name or, where the file system cannot, a copy."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source, path)
        except OSError:
            write_whole(path, source.read_bytes())


def link_all(sources: Iterable[Path], folder: Path) -> None:
    for source in sources:
        link_whole(source, folder / source.name)
