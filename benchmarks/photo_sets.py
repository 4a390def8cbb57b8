"""Fetch public photo sets with git, as OUT/NAME/{train,test}/CLASS/: python benchmarks/photo_sets.py OUT NAME..."""

import csv
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

STRESSES = {"0": "healthy", "1": "miner", "2": "rust", "3": "phoma", "4": "cercospora"}


def by_folder(root: Path) -> Iterable[tuple[Path, str]]:
    return ((path, path.parent.name) for path in root.rglob("[!.]*.jpg"))


def by_main_stress(root: Path) -> Iterable[tuple[Path, str]]:
    with (root / "dataset.csv").open() as table:
        for leaf in csv.DictReader(table):
            if label := STRESSES.get(leaf["predominant_stress"]):
                yield root / f"leaf/{leaf['id']}.jpg", label


class PhotoSet(NamedTuple):
    repository: str  # on GitHub
    commit: str
    folder: str
    labelled: Callable[[Path], Iterable[tuple[Path, str]]] = by_folder
    is_split: bool = False  # otherwise every third picture of a shuffled class is for the test


SETS = {
    "coffee": PhotoSet("esgario/lara2018", "a6c38b6", "classification/dataset", by_main_stress),
    "grocery": PhotoSet("marcusklasson/GroceryStoreDataset", "fc80ba9", "dataset", is_split=True),
    "scenes": PhotoSet("lionelmessi6410/Scene-Recognition-with-Bag-of-Words", "1bbc11c", "data", is_split=True),
    "aerial": PhotoSet("palewithout/RSSCN7", "6d77849", "."),
}


def fetched(name: str, out: Path) -> Path:
    if (target := out / name).exists():
        return target
    source = SETS[name]
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out) as scratch:
        clone, laid_out = Path(scratch, "clone"), Path(scratch, name)
        subprocess.run(["git", "clone", "--no-checkout", f"https://github.com/{source.repository}", clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", source.commit, "--", source.folder], check=True)
        root = clone / source.folder
        for split in ("train", "test"):
            labelled = source.labelled(root / split) if source.is_split else _thirds(source.labelled(root), split)
            for path, label in labelled:
                (folder := laid_out / split / label).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder)
        return laid_out.rename(target)


def _thirds(labelled: Iterable[tuple[Path, str]], split: str) -> Iterable[tuple[Path, str]]:
    labels = dict(sorted(labelled))
    for label in set(labels.values()):
        random.Random(0).shuffle(paths := [path for path in labels if labels[path] == label])
        tested = set(paths[::3])
        yield from ((path, label) for path in paths if (path in tested) == (split == "test"))


if __name__ == "__main__":
    for wanted in sys.argv[2:] or SETS:
        print(fetched(wanted, Path(sys.argv[1])))
