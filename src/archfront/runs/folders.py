"""Where output goes. Nothing that is already there is ever overwritten."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from archfront.errors import InputError

CLAIM = ".in-use"


@contextmanager
def claimed(out: str | os.PathLike[str] | None, named_after: Any) -> Iterator[Path]:
    """An empty folder that no other command takes meanwhile. If nothing gets written, none is left behind."""
    folder = _new_name(named_after) if out is None else Path(out).expanduser()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    taken = InputError(f"{folder} already holds something: choose another --out, or move that away")
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise taken
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CLAIM).touch(exist_ok=False)
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}): choose another --out") from None
    try:
        yield folder
    finally:
        (folder / CLAIM).unlink(missing_ok=True)
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _new_name(source: Any) -> Path:
    name = Path(source).absolute().name.partition(".")[0] if isinstance(source, str | os.PathLike) else ""
    stem = f"{re.sub(r'[^0-9A-Za-z_-]+', '', name)[:40] or 'images'}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (Path("runs", stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in names if not path.exists())
