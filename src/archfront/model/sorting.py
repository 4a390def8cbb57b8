"""Copies of pictures in a folder per class. No file is moved or replaced."""

import filecmp
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from archfront.errors import InputError
from archfront.files import numbered_names

# What some system would read as a path, hide, or refuse in a name.
DEVICES = r"con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]"
UNSAFE = re.compile(rf'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$|^(?=({DEVICES}) *(\.|$))|^$', re.IGNORECASE)
MAX_NAME_BYTES = 200


class Sorter:
    def __init__(self, root: Path, classes: Sequence[str]) -> None:
        self._root = root.expanduser()
        self._folders: dict[str, Path] = {}
        taken = set()
        safe = {
            label: UNSAFE.sub("_", label.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore"))
            for label in classes
        }
        for label in sorted(classes, key=lambda label: safe[label] != label):
            name = next(name for name in numbered_names(safe[label]) if name.casefold() not in taken)
            self._folders[label] = self._root / name
            taken.add(name.casefold())
        if self._root.exists() and not self._root.is_dir():
            raise InputError(f"{root} is a file: give --sort-into a folder")

    def unsorted(self, pictures: Iterator[Path], given: Sequence[Path]) -> Iterator[Path]:
        """A folder that is being read may hold the copies, which must not be sorted again."""
        own = [folder.resolve() for folder in self._folders.values()]
        if any(path.is_dir() and path.resolve() in (self._root.resolve(), *own) for path in given):
            raise InputError(f"{self._root} would mix the copies with the pictures: choose another --sort-into")
        named, folders = set(given), set(own)
        return (path for path in pictures if path in named or path.parent.resolve() not in folders)

    def copy(self, path: Path, label: str) -> None:
        """A picture that is there already is left, so that the command can be repeated."""
        (folder := self._folders[label]).mkdir(parents=True, exist_ok=True)
        for stem in numbered_names(path.stem):
            try:
                file = (target := folder / f"{stem}{path.suffix}").open("xb")
            except FileExistsError:
                if target.is_file() and filecmp.cmp(path, target, shallow=False):
                    return
                continue
            try:
                with file, path.open("rb") as source:
                    shutil.copyfileobj(source, file)
            except BaseException:
                target.unlink()
                raise
            with suppress(OSError):  # some file systems keep no times
                shutil.copystat(path, target)
            return
