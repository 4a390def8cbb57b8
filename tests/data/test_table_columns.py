"""What a table's columns and cells are taken to mean."""

from itertools import combinations, cycle, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from listings import as_csv, listed, written

from archfront import InputError

COUNT = 24
FILES = [f"shots/s{n}.jpg" for n in range(COUNT)]
BIRDS = ["wren", "rook", "coot"] * 8


def repeated(*cells):
    return list(islice(cycle(cells), COUNT))


def thirds(most, some, rest):
    return [most] * 16 + [some] * 4 + [rest] * 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return written(tmp_path_factory.mktemp("columns"), FILES)


@pytest.fixture(scope="module")
def text(folder):
    def text(content, **hints):
        return listed(written(folder, [], {"sheet.csv": content}) / "sheet.csv", **hints)

    return text


@pytest.fixture(scope="module")
def table(text):
    def table(columns, **hints):
        return text(as_csv([["file", *columns], *zip(FILES, *columns.values(), strict=True)]), **hints)

    return table


def labels(listing):
    return [entry.label for entry in listing.entries]


def splits(listing):
    return [entry.split for entry in listing.entries]


def one_hot(yes=1, no=0, names=BIRDS):
    return {name: [yes if label == name else no for label in names] for name in dict.fromkeys(names)}


@pytest.mark.parametrize(
    "columns",
    [
        {"y": repeated(4, 9), "bird": BIRDS},
        {"Group": repeated("fed", "unfed"), "age": repeated("young", "old", "old")},
        {"kind": repeated("night train", "toy train"), "paint": BIRDS},
        {"kind": repeated("toy train", "crash test"), "paint": BIRDS},
        {"breed_id": repeated(1, 2), "sex": repeated("F", "F", "M")},
        {"test": repeated(0, 1), "sex": repeated("F", "F", "M")},
        {"subject_id": repeated(*"abcd"), "sex": repeated("F", "F", "M")},
        {"group": [f"class{n % 8}" for n in range(COUNT)], "sex": repeated("F", "F", "M")},
    ],
)
def test_between_plausible_label_columns_the_user_chooses(table, columns):
    with pytest.raises(InputError) as refusal:
        table(columns)
    for name, cells in columns.items():
        assert f"--label-column {name!r}" in str(refusal.value)
        chosen = table(columns, label_column=name, split_column="none")
        assert (labels(chosen), chosen.columns["label"]) == (list(map(str, cells)), name)


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("y", {}),
        ("group", {}),
        ("is_valid", {}),
        ("Label", {"y": repeated(1, 2), "sex": repeated("F", "M")}),
        ("bird", {"id": range(COUNT), "patient_id": range(COUNT), "notes": repeated("", "far")}),
        ("label", {"group": [f"farm {n // 2}" for n in range(COUNT)]}),
    ],
)
def test_an_evident_label_column_is_used_and_named(table, name, others):
    listing = table(others | {name: BIRDS})
    assert (labels(listing), listing.columns["label"]) == (BIRDS, name)
    assert any(entry.group for entry in listing.entries) == ("group" in others)


def test_the_columns_without_a_part_are_each_entry_s_fields(table):
    listing = table({"label": BIRDS, "set": thirds("train", "val", "test"), "group": BIRDS, "nest": range(COUNT)})
    assert listing.columns == {"image": "file", "label": "label", "split": "set", "group": "group"}
    assert [dict(entry.fields) for entry in listing.entries] == [{"nest": str(n)} for n in range(COUNT)]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"is_valid": thirds(False, True, True)}, ("validation", "validation")),
        ({"isTest": thirds("", "", "x")}, ("train", "test")),
        ({"is_training_image": thirds(1, "1.0", 0)}, ("train", "test")),
        ({"Hold-out": thirds("no", "yes", "yes")}, ("test", "test")),
        ({"train": thirds(1, 0, 0), "val": thirds(0, 1, 0), "test": thirds(0, 0, 1)}, ("validation", "test")),
        ({"set": thirds("train", "train", "held out")}, ("train", "test")),
        ({"stage": thirds("train", "eval", "test")}, ("validation", "test")),
        ({"stage": thirds("Training set", "eval", "holdout")}, ("validation", "test")),
        ({"source": thirds("coast_train", "coast_val", "coast_test")}, ("validation", "test")),
        ({"split": thirds("train", "test_a", "test_b")}, ("test", "test")),
        ({"subset": thirds("train (old)", "train (old)", "test (new)")}, ("train", "test")),
        ({"in_test": thirds(0, 0, 1)}, ("train", "test")),
        ({"train": thirds(1, 1, 0)}, ("train", "test")),
        ({"kind": repeated("freight train", "steam train")}, ("train", "train")),
        ({"partition": thirds(0, "1.0", 2)}, ("validation", "test")),
        ({"assay": repeated("skin test", "stress test")}, ("train", "train")),
        ({"set": repeated("skin test", "stress test")}, ("train", "train")),
        ({"kind": repeated("test")}, ("train", "train")),
        ({"status": thirds("valid", "valid", "invalid")}, ("train", "train")),
        ({"is_valid": repeated(True)}, ("train", "train")),
        ({"invalid": thirds(0, 0, 1)}, ("train", "train")),
    ],
)
def test_splits_as_people_state_them(table, columns, expected):
    assert splits(table({"label": BIRDS} | columns)) == thirds("train", *expected)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("partition", thirds(1, 2, 3), thirds("train", "validation", "test")),
        ("split", thirds(1, 0, 0), thirds("train", "test", "test")),
        ("test", thirds(1, 0, 0), thirds("test", "train", "train")),
        ("test", thirds("no", "no", "yes"), thirds("train", "train", "test")),
        ("mode", thirds("train_a", "train_a", "test_b"), thirds("train", "train", "test")),
        ("is_valid", thirds(1, 0, 0), thirds("validation", "train", "train")),
    ],
)
def test_a_doubtful_split_column_is_put_to_the_user(table, name, cells, expected):
    columns = {"label": BIRDS, name: cells}
    with pytest.raises(InputError, match=f"--split-column '{name}'.*--split-column none"):
        table(columns)
    assert splits(table(columns, split_column=name)) == expected
    assert set(splits(table(columns, split_column="none"))) == {"train"}


@pytest.mark.parametrize(
    "cells", [(1, 0), ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", ""), ("1.0e+00", "NaN"), ("1,0", "0,0")]
)
@pytest.mark.parametrize("names", [BIRDS, repeated("bus", "train", "ship"), repeated("x", "y")])
def test_one_hot_columns(table, cells, names):
    listing = table(one_hot(*cells, names) | {"patient": range(COUNT), "is_test": thirds(0, 0, 1)})
    assert (labels(listing), splits(listing)) == (names, thirds("train", "train", "test"))
    assert list(listing.entries[0].fields) == ["patient"]


def test_a_doubtful_split_column_beside_class_folders_gets_a_note(tmp_path):
    files = [f"{bird}/{n}.jpg" for n, bird in enumerate(BIRDS)]
    rows = [("file", "label", "mode"), *zip(files, BIRDS, thirds("train_a", "train_a", "test_b"), strict=True)]
    (note,) = listed(written(tmp_path, files, {"sheet.csv": as_csv(rows)})).notes
    assert "--split-column 'mode'" in note
    assert not listed(tmp_path, split_column="none").notes


def test_a_one_hot_row_without_a_class_is_skipped(table):
    listing = table(one_hot(names=["Unlabeled", *BIRDS[1:]]) | {"coot": [0] * 3 + [0, 0, 1] * 7})
    assert [skipped.path for skipped in listing.skipped] == [FILES[0], FILES[2]]


def test_a_total_below_one_hot_columns_is_passed_over(text):
    rows = [["file", *one_hot()], *zip(FILES, *one_hot().values(), strict=True), ["Total", 8, 8, 8]]
    assert labels(text(as_csv(rows))) == BIRDS


@pytest.mark.parametrize(("columns", "name"), [(one_hot(), "rook"), ({"label": BIRDS}, "is_test")])
def test_a_slip_in_a_yes_or_no_column_is_named(table, columns, name):
    with pytest.raises(InputError, match=f"row 2: 'O' in the column '{name}'"):
        table(columns | {name: ["O", *one_hot()["rook"][1:]]})


@pytest.mark.parametrize(("name", "cells"), [("sex", repeated("F", "M")), ("age", range(20, 20 + COUNT))])
def test_one_hot_columns_beside_another_need_a_choice(table, name, cells):
    columns = one_hot() | {name: cells}
    with pytest.raises(InputError, match=f"--label-column 'wren,rook,coot' or --label-column '{name}'"):
        table(columns)
    assert labels(table(columns, label_column="wren,rook,coot")) == BIRDS


@pytest.mark.parametrize("count", [1, 24])
def test_several_ones_in_a_row_are_several_labels(table, count):
    columns = one_hot() | {"swan": [1] * count + [0] * (24 - count)}
    assert [label.split("|") for label in labels(table(columns))] == [
        sorted([bird, *["swan"] * (row < count)]) for row, bird in enumerate(BIRDS)
    ]
    with pytest.raises(InputError, match="row 2 has several labels, 'wren' and 'swan'"):
        table(columns, single_label=True)


@pytest.mark.parametrize(
    "cell",
    ["wren|rook", "wren; rook", "wren,rook", "['wren', 'rook']", '{"choices": ["wren", "rook"]}', "rook | wren|"],
)
def test_a_cell_may_hold_several_labels_and_then_an_empty_one_is_an_answer(table, cell):
    listing = table({"label": ["", *BIRDS[1:-1], cell]})
    assert labels(listing) == ["", *BIRDS[1:-1], "rook|wren"]
    assert "of 24, 1 have two or more, and 1 have none" in listing.notes[-1]
    assert labels(table({"label": ["", *BIRDS[1:-1], cell]}, single_label=True)) == [*BIRDS[1:-1], cell]


@pytest.mark.parametrize(("separator", "hints"), [("|", {}), (";", {}), (" ", {"label_separator": " "})])
def test_two_labels_in_every_row(text, separator, hints):
    pairs = [(BIRDS[n], BIRDS[n - 1]) for n in range(COUNT)]
    listing = text(as_csv(zip(FILES, map(separator.join, pairs), strict=True)), **hints)
    assert labels(listing) == ["|".join(sorted(pair)) for pair in pairs]


def test_spaces_that_may_part_labels_are_asked_about(table):
    tags = [" ".join(tags) for size in (2, 3, 4) for tags in combinations(["sun", "sea", "fog", "ice"], size)]
    for cells in repeated(*tags), [*BIRDS[:-1], "wren rook"]:
        with pytest.raises(InputError, match=r"one label or several\. Add --label-separator ' '.*--single-label"):
            table({"tags": cells})


def test_without_a_header_the_first_picture_may_have_no_label(text):
    cells = ["", "coot|wren", *BIRDS[2:]]
    assert labels(text(as_csv(zip(FILES, cells, strict=True)))) == cells


def test_overlapping_indicators_beside_another_column_are_offered_together(table):
    columns = {"miner": repeated(1, 1, 0, 0), "rust": repeated(1, 0, 0), "severity": repeated(1, 2, 3)}
    with pytest.raises(InputError, match="--label-column 'miner,rust' or --label-column 'severity'"):
        table(columns)


@pytest.mark.parametrize(
    "names",
    [
        ["hot dog", "dog", "red fox", "red\u00a0fox"],
        ["ripe fig", "fig", "ripe plum", "plum", "dry fig", "dry plum"],
        ["baseball", "bat", "baseball bat", "school bus", "palm tree"],
        ["Aves;Corvus", "Aves;Pica", "Mammalia;Vulpes"],
        ["tench, Tinca tinca", "goldfish", "[unknown]"],
        ["1", "1.0", "1.1", "1.10", "007"],
    ],
)
def test_names_with_separators_stay_as_typed(table, names):
    assert labels(table({"label": repeated(*names)})) == repeated(*names)


def test_a_list_of_one_label_is_that_label(table):
    assert labels(table({"label": repeated("['a b']", '["c"]', "[7]", "[0, 0, 1]")})) == repeated("a b", "c", "7", "2")


@given(
    st.integers(0, COUNT - 2), st.integers(1, COUNT), st.sampled_from([",", ";", "\t"]), st.booleans(), st.booleans()
)
def test_a_stray_quotation_mark_is_refused_with_its_row(text, opens, distance, separator, by_id, note_first):
    notes = ["fine"] * (2 * COUNT)
    notes[opens], notes[opens + distance] = '"dim', 'about 5"'
    files = [file[6:-4] if by_id else file for file in FILES]
    rows = [("file", "label", "notes"), *zip(files, BIRDS, notes, strict=False)]
    with pytest.raises(InputError, match=f"row {opens + 2}: a quotation mark"):
        text("".join(separator.join(row[::-1] if note_first else row) + "\n" for row in rows))


def test_a_stray_quotation_mark_above_a_long_table_is_refused_with_its_row(text):
    with pytest.raises(InputError, match="row 2: a quotation mark"):
        text(f'file,label\n{FILES[0]},"wren\n' + f"{FILES[1]},rook\n" * 10_000)


@given(
    st.lists(st.text(st.sampled_from('ab 1,;"\n\té'), max_size=12), min_size=COUNT, max_size=COUNT),
    st.sampled_from([",", ";", "\t"]),
    st.permutations(range(3)),
)
def test_properly_quoted_cells_change_no_row(text, notes, separator, order):
    rows = [("file", "label", "notes"), *zip(FILES, BIRDS, notes, strict=True)]
    listing = text(as_csv([[row[column] for column in order] for row in rows], delimiter=separator))
    assert labels(listing) == BIRDS
    assert [(entry.fields or {}).get("notes", "") for entry in listing.entries] == [note.strip() for note in notes]


@given(
    st.lists(st.lists(st.sampled_from([*FILES[:3], "", "0", "1", "test", "label", "split", '"', "a|b"]), max_size=4))
)
def test_any_rows_are_read_or_refused_with_a_message(text, rows):
    try:
        listing = text("\n".join(map(",".join, rows)))
    except InputError:
        return
    assert all(entry.name in FILES and entry.label for entry in listing.entries)


@pytest.mark.parametrize(("encoding", "names"), [("cp1251", ["грач", "сова"]), ("shift_jis", ["烏", "雀"])])
def test_another_encoding_is_named_by_the_user(text, encoding, names):
    content = as_csv(zip(FILES, repeated(*names), strict=True))
    listing = text(content.encode(encoding), encoding=encoding)
    assert (labels(listing), listing.notes, text(content).notes) == (repeated(*names), [], [])
    with pytest.raises(InputError, match="correct --encoding"):
        text(content.encode(encoding), encoding="utf-8")


def test_a_table_that_is_not_utf_8_gets_a_note(text):
    (note,) = text(as_csv(zip(FILES, repeated("грач", "сова"), strict=True)).encode("cp1251")).notes
    assert "not UTF-8" in note and "--encoding" in note


@pytest.mark.parametrize("name", ["cp12510", "hex", "utf\0"])
def test_an_unknown_encoding_is_refused(text, name):
    with pytest.raises(InputError, match=r"--encoding .* is unknown"):
        text("", encoding=name)
