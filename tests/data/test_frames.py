"""Data as Python's libraries hold it, and several labels from any source."""

import json
import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
import torchvision
from listings import as_csv
from pictures import encoded, marked, stripes, write_files, write_folders
from PIL import Image

from archfront import InputError

IMAGES, LABELS = stripes(30, (8, 10, 3), classes=["cat", "dog, small", "7"])
NAMES = ["across", "down", "red"]
MARKED, HAS = marked(60, (8, 10, 3))
SETS = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in HAS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folders(tmp_path_factory.mktemp("frames"), IMAGES, LABELS)


def paths(folder):
    return [f"{folder}/{label}/{n}.png" for n, label in enumerate(LABELS)]


def hub_set(images, rows=slice(None)):
    features = datasets.Features({"image": datasets.Image(), "kind": datasets.ClassLabel(names=LABELS[:3])})
    return datasets.Dataset.from_dict({"image": images[rows], "kind": [n % 3 for n in range(30)][rows]}, features)


SOURCES = {
    "pandas": lambda folder: pd.DataFrame({"file": paths(folder), "label": LABELS}).sample(frac=1, random_state=0),
    "categories": lambda folder: pd.DataFrame({"picture": [*IMAGES], "species": pd.Categorical(LABELS)}),
    "series": lambda folder: (pd.Series(paths(folder))[::-1], pd.Series(LABELS)[::-1]),
    "polars": lambda folder: pl.DataFrame({"path": paths(folder), "label": LABELS, "boxes": [[1.5, 2]] * 30}),
    "bytes": lambda folder: pl.DataFrame({"image": [*map(encoded, IMAGES)], "label": LABELS}),
    "ImageFolder": lambda folder: torchvision.datasets.ImageFolder(folder, torchvision.transforms.RandomCrop(4)),
    "Subset": lambda folder: torch.utils.data.Subset(torchvision.datasets.ImageFolder(folder), range(29, -1, -1)),
    "Dataset": lambda folder: hub_set([*map(Image.fromarray, IMAGES)]).shuffle(0),
    "Dataset of files": lambda folder: hub_set(paths(folder)),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_tables_and_data_sets_in_memory_read_as_their_folder_does(read, contents, folder, kind):
    assert contents(read(SOURCES[kind](folder))) == contents(read(folder))


def test_splits_groups_and_missing_labels_of_tables_in_memory(read, folder):
    parts = {"train": hub_set(paths(folder), slice(24)), "test": hub_set(paths(folder), slice(24, None))}
    assert read(datasets.DatasetDict(parts)).splits["test"].tolist() == [*range(24, 30)]
    frame = pd.DataFrame({"file": paths(folder), "label": pd.array([None, *np.arange(1, 30) % 2], "Int64")})
    dataset = read(frame.assign(split=["train"] * 24 + ["test"] * 6, group=np.arange(30) // 3))
    assert (dataset.classes, len(dataset.skipped), len(dataset.splits["test"])) == (["0", "1"], 1, 6)
    assert {entry.group for entry in dataset.entries} == {*map(str, range(10))}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pd.DataFrame({"file": ["gone.jpg"], "label": ["a"]}), r"table\[0\]: gone.jpg not found"),
        (pd.DataFrame({"size": [1], "label": ["a"]}), "no column of images"),
        (pl.DataFrame({"file": ["a.jpg"]}).lazy(), "load it first"),
        ({"train": pd.DataFrame(), "extra": pd.DataFrame()}, "'extra' is no split"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_no_library_of_tables_is_needed():
    script = "import sys, archfront; sys.modules |= dict.fromkeys(sys.argv[1:]); archfront.inspect('digits')"
    subprocess.run([sys.executable, "-c", script, "pandas", "polars", "datasets", "torchvision"], check=True)


def as_files(root, name, content):
    return write_files(root, {f"{n}.png": image for n, image in enumerate(MARKED)} | {name: content.encode()})


def listed_in_hub_set(root):
    features = datasets.Features({"image": datasets.Image(), "labels": [datasets.ClassLabel(names=NAMES)]})
    columns = {"image": [*map(Image.fromarray, MARKED)], "labels": [np.flatnonzero(row).tolist() for row in HAS]}
    return datasets.Dataset.from_dict(columns, features)


SEVERAL = {
    "cells": lambda root: as_files(root, "a.csv", as_csv((f"{n}.png", "|".join(own)) for n, own in enumerate(SETS))),
    "indicator columns": lambda root: as_files(
        root, "a.csv", as_csv([("file", *NAMES), *((f"{n}.png", *row * 1) for n, row in enumerate(HAS))])
    ),
    "JSON": lambda root: as_files(root, "a.json", json.dumps({f"{n}.png": own for n, own in enumerate(SETS)})),
    "lists": lambda root: (MARKED, SETS),
    "named indicators": lambda root: (MARKED, pd.DataFrame(HAS, columns=NAMES)),
    "pandas": lambda root: pd.DataFrame({"image": [*MARKED], "tags": SETS}),
    "Dataset": listed_in_hub_set,
    "Parquet": lambda root: listed_in_hub_set(root).to_parquet(root / "a.parquet") and root / "a.parquet",
}


@pytest.mark.parametrize("kind", SEVERAL)
def test_several_labels_from_any_source(read, contents, tmp_path, kind):
    dataset = read(SEVERAL[kind](tmp_path))
    assert contents(dataset) == {("|".join(own), image.tobytes()) for own, image in zip(SETS, MARKED, strict=True)}
    assert all(dataset.targets[rows].any(0).all() for rows in dataset.splits.values())


def test_in_every_split_of_such_data_no_label_is_an_answer_unless_none_has_any(read, tmp_path):
    simple = HAS[40:] & (HAS[40:].cumsum(1) == 1)
    np.savez(tmp_path / "a.npz", x_train=MARKED[:40], y_train=HAS[:40], x_test=MARKED[40:], y_test=simple)
    for dataset in read(tmp_path / "a.npz"), read((MARKED[:40], HAS[:40]), test=(MARKED[40:], simple)):
        np.testing.assert_array_equal(dataset.targets[dataset.splits["test"]], simple)
    np.savez(tmp_path / "b.npz", x_train=MARKED[:40], y_train=HAS[:40], x_test=MARKED[40:], y_test=0 * simple)
    assert len(read(tmp_path / "b.npz").skipped) == 20


def test_a_rare_label_among_many_combinations_is_in_every_split(read):
    has = np.random.default_rng(0).random((60, 12)) < 0.5
    has[:, 11] = np.arange(60) < 5
    dataset = read((MARKED, has))
    assert [dataset.targets[rows, 11].sum() for rows in dataset.splits.values()] == [3, 1, 1]
