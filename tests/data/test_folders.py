import io
import os
import tarfile
import unicodedata
import zipfile

import pytest
from listings import listed, written
from pictures import encoded, textures, write_files

from archfront import InputError
from archfront.data import limits

IMAGES = textures(30, (10, 12, 3))
LABELS = ["007", "NA", "Größe"] * 10
EXPECTED = {(label, image.tobytes()) for label, image in zip(LABELS, IMAGES, strict=True)}
CLUTTER = {
    ".DS_Store": b"x",
    "007/Thumbs.db": b"x",
    "007/._0.png": b"x",
    "notes/readme.txt": b"Pictures, such as 0.png",
    "__MACOSX/007/0.png": IMAGES[0],
    ".ipynb_checkpoints/0-checkpoint.png": IMAGES[0],
    "NA/.ipynb_checkpoints/1.png": IMAGES[2],
}


def laid_out(pattern, labels=LABELS, splits=("train", "train", "train", "val", "test")):
    names = (
        pattern.format(label=label, n=n, half=n % 2, split=splits[n % len(splits)]) for n, label in enumerate(labels)
    )
    return {name: encoded(image) for name, image in zip(names, IMAGES, strict=True)}


@pytest.mark.parametrize(
    "pattern", ["{label}/{n}.png", "{label}/{n}.PNG", "data/v2/{label}/{n}.png", "{label}/day{half}/{n}.png"]
)
def test_a_folder_per_class(read, contents, tmp_path, pattern):
    dataset = read(write_files(tmp_path, laid_out(pattern) | CLUTTER))
    assert contents(dataset) == EXPECTED
    assert (dataset.classes, dataset.skipped, dataset.held_out) == (["Größe", "NA", "007"], [], ["test", "validation"])


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}/{label}/{n}.png",
        "set/Final_{split}/Images/{label}/{n}.png",
        "{label}/{split}/{n}.png",
        "seg_{split}/seg_{split}/{label}/{n}.png",
    ],
)
def test_the_user_s_own_splits_are_kept(read, contents, tmp_path, pattern):
    dataset = read(write_files(tmp_path, laid_out(pattern)))
    assert contents(dataset) == EXPECTED
    assert contents(dataset, "test") == {(LABELS[n], IMAGES[n].tobytes()) for n in range(4, 30, 5)}
    assert (len(dataset.splits["validation"]), dataset.held_out) == (6, [])


@pytest.mark.parametrize("pattern", ["{label}/{n}.png", "{split}/{label}/{n}.png"])
def test_classes_may_be_named_like_splits(read, tmp_path, pattern):
    assert read(write_files(tmp_path, laid_out(pattern, ["bus", "train", "test_tube"] * 10))).classes == [
        "bus",
        "test_tube",
        "train",
    ]


def test_classes_are_matched_by_name_when_a_split_lacks_one(read, tmp_path):
    files = {
        name: content for name, content in laid_out("{split}/{label}/{n}.png").items() if not name.startswith("test/G")
    }
    dataset = read(write_files(tmp_path, files | {"test/new/0.png": textures(1, (10, 12, 3), seed=5)[0]}))
    named = {dataset.entries[row].label: dataset.targets[row] for row in dataset.splits["test"]}
    assert named == {"NA": 1, "007": 2, "new": -1}


def test_what_cannot_be_used_is_skipped_and_named(read, contents, tmp_path):
    whole = encoded(textures(1, (64, 64, 3))[0], "JPEG")
    broken = {
        "NA/cut.jpg": whole[: len(whole) * 3 // 4],
        "NA/empty.png": b"",
        "NA/phone.heic": b"x",
        "NA/header.png": encoded(IMAGES[0])[:33] + encoded(IMAGES[0])[-12:],
        "cover.png": IMAGES[0],
    }
    dataset = read(write_files(tmp_path, laid_out("{label}/{n}.png") | broken))
    assert contents(dataset) == EXPECTED
    assert {skipped.path for skipped in dataset.skipped} == broken.keys()


@pytest.mark.skipif(os.name == "nt", reason="making a link takes a privilege there")
def test_a_link_back_up_the_tree_adds_nothing(read, tmp_path):
    write_files(tmp_path, laid_out("{label}/{n}.png"))
    (tmp_path / "NA/loop").symlink_to(tmp_path)
    assert len(read(tmp_path).entries) == 30


def test_classes_that_differ_only_in_letter_case_are_refused(read, tmp_path):
    """In an archive, since few file systems of a Mac or of Windows could hold both."""
    zipped(tmp_path / "set.zip", laid_out("{label}/{n}.png", ["cat", "Cat", "dog"] * 10))
    with pytest.raises(InputError, match="differ only in letter case"):
        read(tmp_path / "set.zip")


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else encoded(content))
    return path


def test_a_zip_from_macos(read, contents, tmp_path):
    # Its names are decomposed UTF-8, and the flag that says so is missing.
    name = unicodedata.normalize("NFD", "Größe").encode()
    path = zipped(
        tmp_path / "Photos.ZIP", laid_out("photos/{label}/{n}.png", ["007", "NA", "#" * len(name)] * 10) | CLUTTER
    )
    path.write_bytes(path.read_bytes().replace(b"#" * len(name), name))
    assert contents(read(path)) == EXPECTED


def test_a_tar_is_read_without_writing_where_its_entries_point(read, contents, tmp_path):
    (tmp_path / "inner").mkdir()
    with tarfile.open(tmp_path / "inner/set.tar.gz", "w:gz") as archive:
        for name, content in (
            laid_out("./{label}/{n}.png") | {f"{tmp_path}/escaped.txt": b"x", "../escaped.txt": b"x"}
        ).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    assert contents(read(tmp_path / "inner/set.tar.gz")) == EXPECTED
    assert not list(tmp_path.parent.rglob("escaped.txt"))


@pytest.mark.parametrize("name", ["cut.zip", "cut.tar.gz"])
def test_a_broken_archive_is_refused(read, tmp_path, name):
    (tmp_path / name).write_bytes(zipped(tmp_path / "whole.zip", laid_out("{label}/{n}.png")).read_bytes()[:3000])
    with pytest.raises(InputError, match=f"cannot unpack .*{name}"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("FREE_EXPANSION", 2**20, "200 times its size"),
        ("MAX_IMAGES", 20, "limit of 20 images"),
        ("MAX_CLASSES", 2, "limit of 2"),
    ],
)
def test_data_past_a_limit_is_refused(read, tmp_path, monkeypatch, limit, value, cause):
    path = zipped(tmp_path / "set.zip", laid_out("{label}/{n}.png") | {"blank.bin": bytes(2**24)})
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=cause):
        read(path)


@pytest.mark.parametrize(
    ("masks", "remedy", "hints"),
    [
        ("{label}/{n}.bmp", r"--include '\*\.bmp' or with --include '\*\.png'", {"include": ["*.png"]}),
        ("{label}/{n}_mask.png", r"--exclude '\*_mask\.\*'", {"exclude": ["*_mask.*"]}),
        ("{label}/masks/{n}.png", r"--exclude 'masks/\*'", {"exclude": ["masks/*"]}),
    ],
)
def test_masks_beside_photos_are_ambiguous_until_the_named_pattern_is_given(
    read, contents, tmp_path, masks, remedy, hints
):
    write_files(tmp_path, laid_out("{label}/{n}.png") | dict.fromkeys(laid_out(masks), IMAGES[0] * 0))
    with pytest.raises(InputError, match=remedy):
        read(tmp_path)
    assert contents(read(tmp_path, **hints)) == EXPECTED


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (laid_out("cat/{n}.png"), "only one class, 'cat'"),
        (laid_out("{n}.png"), "no labels"),
        (laid_out("{split}/{label}/{n}.png", splits=["train", "unseen"]), "If unseen is a split"),
        (laid_out("{split}/{n}.png"), "none for classes"),
        ({"a.txt": b"x"}, "no pictures"),
        ({"a/1.png": IMAGES[0], "b/1.png": IMAGES[1]}, "too few"),
        ({"a/1.png": b"x", "b/1.png": b"x"}, "no readable.*a/1.png"),
    ],
)
def test_a_folder_that_is_no_data_set_is_refused_with_the_cause(read, tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read(write_files(tmp_path, files))


def test_an_unlabelled_test_folder_gives_way_to_a_held_out_split(read, contents, tmp_path):
    dataset = read(write_files(tmp_path, laid_out("train/{label}/{n}.png") | {"test/images/0.png": IMAGES[0]}))
    assert (contents(dataset), dataset.held_out, len(dataset.skipped)) == (EXPECTED, ["test", "validation"], 1)


PLANTS = ["fern", "flax", "moss"] * 10


def test_classes_filed_by_first_letter_need_a_level(read, tmp_path):
    write_files(tmp_path, laid_out("set/{label[0]}/{label}/{n}.png", PLANTS))
    with pytest.raises(InputError, match=r"f/fern, f/flax, m/moss .* --class-level 2"):
        read(tmp_path)
    assert read(tmp_path, class_level=2).classes == ["fern", "flax", "moss"]
    assert read(tmp_path, class_level=1).classes == ["f", "m"]


def test_subfolders_that_may_be_the_classes_are_named_in_a_note(read, tmp_path):
    write_files(tmp_path, laid_out("{label}/{n}.png", ["animals/cat", "animals/dog", "plants/fern"] * 10))
    dataset = read(tmp_path)
    (note,) = dataset.notes
    assert dataset.classes == ["animals", "plants"]
    assert "animals/cat, animals/dog, plants/fern" in note and "--class-level 2" in note


@pytest.mark.parametrize("below", ["batch{half}", "patient0{n}", "Imgs", "{split}"])
def test_other_subfolders_belong_to_their_class_without_a_word(read, tmp_path, below):
    dataset = read(write_files(tmp_path, laid_out(f"{{label}}/{below}/{{n}}.png", ["b", "p", "i"] * 10)))
    assert (dataset.classes, dataset.notes) == (["b", "i", "p"], [])


@pytest.mark.parametrize("pattern", ["{split}/site{half}/{label}/{n}.png", "site{half}/{label}/{split}/{n}.png"])
def test_the_class_level_is_counted_without_splits(read, contents, tmp_path, pattern):
    dataset = read(write_files(tmp_path, laid_out(pattern)), class_level=2)
    assert (contents(dataset), dataset.held_out) == (EXPECTED, [])
    assert "Folders of one name are one class" in dataset.notes[0]


@pytest.mark.parametrize(("level", "cause"), [(0, "from 1"), (3, "go 2 deep")])
def test_a_class_level_that_the_folders_lack_is_refused(read, tmp_path, level, cause):
    with pytest.raises(InputError, match=cause):
        read(write_files(tmp_path, laid_out("{label}/day{half}/{n}.png")), class_level=level)


@pytest.mark.parametrize("pattern", ["{split}/{label}/{n}.png", "{label}/{split}/{n}.png"])
@pytest.mark.parametrize(
    "splits", [{"hold-out": "test"}, {"eval": "test"}, {"eval": "validation", "test": "test"}], ids=str
)
def test_holdout_and_eval_folders_are_the_split_that_has_no_other(tmp_path, pattern, splits):
    splits = {"train": "train"} | splits
    files = {pattern.format(split=name, label=label, n=0): split for name, split in splits.items() for label in "ab"}
    assert {entry.name: entry.split for entry in listed(written(tmp_path, files)).entries} == files


@pytest.mark.parametrize("pattern", ["{label}/{n}.png", "{label}/batch{half}/{n}.png"])
def test_without_a_train_folder_eval_is_a_class(read, tmp_path, pattern):
    assert read(write_files(tmp_path, laid_out(pattern, ["eval", "eval", "test"] * 10))).classes == ["eval", "test"]


def test_a_class_level_takes_folders_named_like_splits_as_classes(read, tmp_path):
    write_files(tmp_path, laid_out("{label}/{n}.png", ["eval", "train"] * 15))
    with pytest.raises(InputError, match="--class-level 1"):
        read(tmp_path)
    assert read(tmp_path, class_level=1).classes == ["eval", "train"]


@pytest.mark.parametrize("inner", [["0", "1"], ["grade1", "grade2"], ["benign", "malignant"]])
def test_a_few_subfolders_under_many_folders_need_a_level(tmp_path, inner):
    written(tmp_path, [f"{patient}/{name}/a.png" for patient in range(10253, 10258) for name in inner])
    with pytest.raises(InputError, match=f"10253/{inner[0]}.*--class-level 2.*--class-level 1"):
        listed(tmp_path)
    assert sorted({entry.label for entry in listed(tmp_path, class_level=2).entries}) == inner
    assert len({entry.label for entry in listed(tmp_path, class_level=1).entries}) == 5


def test_many_classes_may_share_their_batches(tmp_path):
    classes = ["cat", "cow", "dog", "fox", "hen", "owl"]
    listing = listed(written(tmp_path, [f"{name}/batch{n}/a.png" for name in classes for n in (1, 2)]))
    assert (sorted({entry.label for entry in listing.entries}), listing.notes) == (classes, [])


def test_classes_may_all_contain_one_split_word(read, tmp_path):
    write_files(tmp_path, laid_out("{label}/{n}.png", ["night train", "toy train"] * 15))
    assert read(tmp_path).classes == ["night train", "toy train"]
