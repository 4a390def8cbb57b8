import pytest
from parquets import IMAGES, NAMES, parquet
from pictures import write_files

from archfront import InputError
from archfront.data.listing import Hints
from archfront.data.readers.sources import list_source


def expected(rows, shift=0):
    return {(NAMES[(n + shift) % 3], IMAGES[n].tobytes()) for n in rows}


FILES = {
    "train-00000-of-00002.parquet": parquet(range(12)),
    "train-00001-of-00002.parquet": parquet(range(12, 24)),
    "test-00000-of-00001.parquet": parquet(range(24, 30)),
}


def test_shards_splits_and_class_names(read, contents, tmp_path):
    dataset = read(write_files(tmp_path / "data", FILES).parent)
    assert (contents(dataset), contents(dataset, "test")) == (expected(range(30)), expected(range(24, 30)))


def test_two_label_columns_need_a_choice(read, contents, tmp_path):
    path = write_files(tmp_path, {"all.parquet": parquet(range(30), ["fine_label", "coarse_label"])}) / "all.parquet"
    with pytest.raises(InputError, match="--label-column 'fine_label' or --label-column 'coarse_label'"):
        read(path)
    assert contents(read(path, label_column="coarse_label")) == expected(range(30), shift=1)


def test_a_test_split_with_withheld_labels_gives_way_to_a_held_out_one(read, tmp_path):
    dataset = read(
        write_files(tmp_path, FILES | {"test-00000-of-00001.parquet": parquet(range(24, 30), label=[-1] * 6)})
    )
    assert (len(dataset.skipped), dataset.held_out) == (6, ["test", "validation"])


def test_a_cut_file_is_refused(read, tmp_path):
    with pytest.raises(InputError, match=r"train\.parquet is not a whole Parquet file"):
        read(write_files(tmp_path, {"train.parquet": parquet(range(30))[:-20]}))


@pytest.fixture
def listed(tmp_path):
    def listed(train, test=None, **hints):
        files = {"train.parquet": train} | ({"test.parquet": test} if test else {})
        return list_source(write_files(tmp_path / "set", files), Hints(**hints), tmp_path, lambda *_: None)

    return listed


@pytest.mark.parametrize(
    ("class_labels", "columns", "chosen", "labels"),
    [
        (["sex"], {"label": ["a", "b", "c"]}, "label", "a b c"),
        (["category"], {"label": [7, 8, 9]}, "label", "7 8 9"),
        (["sex", "label"], {"category": ["a", "b", "c"]}, "label", "car bird plane"),
        (["species"], {"y": [4, 5, 6], "farm": ["a", "b", "c"]}, "species", "plane car bird"),
        ([], {"y": [1.0, 2.0, 1.0], "patient_id": [4, 5, 6], "boxes": [[1, 2]] * 3}, "y", "1 2 1"),
        (["labels"], {"labels": [[2], [], [0]]}, "labels", "bird plane"),
        ([], {"label": [[0, 1], [1, 0], None]}, "label", "1 0"),
        ([], {"meta": [{"kind": 1}] * 3, "meta.kind": ["a ", "b", " "]}, "meta.kind", "a b"),
        ([], {"cat": [1, 0, 1], "dog": [0, 1, 0]}, "cat, dog", "cat dog cat"),
    ],
)
def test_the_label_column(listed, class_labels, columns, chosen, labels):
    listing = listed(parquet(range(3), class_labels, **columns))
    assert listing.columns == {"image": "img", "label": chosen}
    assert [entry.label for entry in listing.entries] == labels.split()


@pytest.mark.parametrize(
    ("class_labels", "cells", "labels"),
    [
        (["label"], [[0, 1], [2], []], ["car|plane", "bird", ""]),
        ([], [[0, 1], [2], [1]], ["0|1", "2", "1"]),
        ([], [['12" pipe', "a\\b"], ['12" pipe'], []], ['a\\b|12" pipe', '12" pipe', ""]),
        ([], [[0, 1, 1], [0, 0, 0], [1, 0, 0]], ["1|2", "", "0"]),
        ([], [["b, c", "a"], ["b, c"], None], ["a|b, c", "b, c", ""]),
    ],
)
def test_lists_give_an_image_several_labels(listed, class_labels, cells, labels):
    assert [entry.label for entry in listed(parquet(range(3), class_labels, label=cells)).entries] == labels


def test_files_without_labels_are_refused(listed):
    with pytest.raises(InputError, match="no column that holds labels among img, boxes"):
        listed(parquet(class_labels=(), boxes=[[1, 2]] * 3))


def test_a_file_without_class_names_takes_those_of_the_others(listed):
    listing = listed(parquet(), parquet(class_labels=(), label=[2, 1, 0]))
    assert [entry.label for entry in listing.entries if entry.split == "test"] == NAMES[::-1]


def test_a_test_file_without_the_label_column_is_skipped(listed):
    listing = listed(parquet(), parquet(class_labels=(), id=[0, 1, 2]))
    assert [skipped.reason for skipped in listing.skipped] == ["it has no label"] * 3


@pytest.mark.parametrize(
    ("columns", "hints", "splits"),
    [
        ({"split": ["train", "val", "test"]}, {}, ["train", "validation", "test"]),
        ({"is_valid": [False, True, False]}, {}, ["train", "validation", "train"]),
        ({"part": [0, 0, 1]}, {"split_column": "part"}, ["train", "train", "test"]),
        ({"split": ["train", "val", "test"]}, {"split_column": "none"}, ["train"] * 3),
    ],
)
def test_a_split_column(listed, columns, hints, splits):
    assert [entry.split for entry in listed(parquet(label=[0] * 3, **columns), **hints).entries] == splits


def test_a_guessed_split_column_does_not_bring_a_test_file_into_training(listed):
    content = parquet(split=["train"] * 3)
    assert [entry.split for entry in listed(content, content).entries] == ["test"] * 3 + ["train"] * 3


def test_the_other_short_columns_are_kept_for_grouping(listed):
    listing = listed(parquet(group=["x", "y", None], patient_id=[7, 7, 8], caption=["long " * 99] * 3))
    assert listing.columns["group"] == "group"
    assert [(entry.group, dict(entry.fields)) for entry in listing.entries] == [
        ("x", {"patient_id": "7"}),
        ("y", {"patient_id": "7"}),
        (None, {"patient_id": "8"}),
    ]
