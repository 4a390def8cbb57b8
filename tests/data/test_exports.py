"""Labels as other tools write them: JSON, workbooks, a table per split, and tables beside class folders."""

import datetime
import io
import json
import shutil
from urllib.parse import quote

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from listings import as_csv, labelled, listed, written

from archfront import InputError
from archfront.data.readers.tables import cells, records, workbooks

BIRDS = ["wren", "rook", "coot"] * 4
PAIRS = [(f"shot {n}.jpg", bird) for n, bird in enumerate(BIRDS)]
FILES = [f"all/{file}" for file, _ in PAIRS]
EXPECTED = {f"all/{file}": (bird, "train") for file, bird in PAIRS}
RECORDS = [{"file_name": file, "label": bird} for file, bird in PAIRS]
SPLITS = {"train": "train", "valid": "validation", "test": "test"}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(change=lambda book: None, **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content)
    return content.getvalue()


def annotation(*choices, **rest):
    return {"id": 1, "result": [{"from_name": "kind", "type": "choices", "value": {"choices": choices}}]} | rest


def tasks(annotations):
    return json.dumps(
        [
            {"id": n, "file_upload": file, "data": {"image": file}, "annotations": annotations(bird), "predictions": []}
            for n, (file, bird) in enumerate(PAIRS)
        ]
    )


FORMATS = {
    "metadata.jsonl": json_lines(RECORDS),
    "lines.json": json_lines(RECORDS),
    "pairs.ndjson": json_lines(PAIRS),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 2, "items": RECORDS}),
    "mapping.json": json.dumps(dict(PAIRS)),
    "nested.jsonl": json_lines({"image": {"path": file}, "labels": [bird]} for file, bird in PAIRS),
    "studio.json": tasks(lambda bird: [annotation("swan", was_cancelled=True), annotation(bird), annotation(bird)]),
    "book.xlsx": workbook(
        About=[["The best one is shot 3.jpg"]], Birds=[[], [None, "May"], *([None, *pair] for pair in PAIRS)]
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_listing(tmp_path, name):
    clutter = {"~$book.xlsx": b"lock", "info.json": '{"classes": ["wren"]}', "README.txt": 'See "shot 1.jpg\nand\nso'}
    root = written(tmp_path / "set", FILES, {name: FORMATS[name]} | clutter)
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", "zip", root)
    for source in (root, root / name, archive):
        listing = listed(source)
        assert (labelled(listing), len(listing.entries), listing.skipped, listing.notes) == (EXPECTED, 12, [], [])


@pytest.mark.parametrize(
    ("stored", "cell"),
    [
        ("all/0badc0de-{plain}", "/data/upload/3/0badc0de-{plain}"),
        ("3/{name}", "/data/upload/7/0badc0de-{plain}"),
        ("{name}", "/data/local-files/?d={quoted}"),
        ("all/{name}", "/data/local-files/?d=home/all/{quoted}"),
        ("all/{name}", "https://example.org/all/{quoted}?expires=5"),
    ],
)
def test_label_studio_s_addresses_lead_to_the_files(tmp_path, stored, cell):
    spellings = [{"name": file, "plain": file.replace(" ", "_"), "quoted": quote(file)} for file, _ in PAIRS]
    rows = [[n, 1, BIRDS[n], n, cell.format(**spelled), n / 3] for n, spelled in enumerate(spellings)]
    content = as_csv([["annotation_id", "annotator", "kind", "id", "image", "lead_time"], *rows])
    files = [stored.format(**spelled) for spelled in spellings]
    listing = listed(written(tmp_path, files, {"project.csv": content}))
    assert [(entry.name, entry.label) for entry in listing.entries] == list(zip(files, BIRDS, strict=True))


def test_a_task_without_an_annotation_is_skipped(tmp_path):
    listing = listed(written(tmp_path, FILES, {"p.json": tasks(lambda b: [] if b == "coot" else [annotation(b)])}))
    assert [skipped.path for skipped in listing.skipped] == FILES[2::3]


def test_numbers_in_json_stay_as_typed(tmp_path):
    content = "".join(f'{{"file": "{file}", "label": {n}}}\n' for file, n in zip(FILES, ["1.1", "1.10"], strict=False))
    assert [entry.label for entry in listed(written(tmp_path, FILES, {"a.jsonl": content})).entries] == ["1.1", "1.10"]


def test_a_workbook_s_numbers_dates_merged_cells_and_hidden_sheets(tmp_path):
    def change(book):
        book["Now"].merge_cells("B2:B3")
        book["Old"].sheet_state = "hidden"

    rows = [["photo", "label"], [101, 7], [102, None], [103, 2.5], [104, datetime.date(2020, 5, 1)], [105, "007"]]
    root = written(tmp_path, [f"{n}.png" for n in range(101, 106)], {"a.xlsx": workbook(change, Now=rows, Old=rows)})
    assert [entry.label for entry in listed(root).entries] == ["7", "7", "2.5", "2020-05-01", "007"]


def test_sheets_named_by_split_are_the_splits(tmp_path):
    root = written(tmp_path, FILES, {"blood_test.xlsx": workbook(Train=PAIRS[:9], Test=PAIRS[9:])})
    assert [entry.split for entry in listed(root / "blood_test.xlsx").entries] == ["train"] * 9 + ["test"] * 3


def test_a_text_table_wins_over_the_workbook_that_it_was_saved_from(tmp_path):
    root = written(tmp_path, FILES, {"a.csv": as_csv(PAIRS), "b.xlsx": workbook(B=[(f, "old") for f, _ in PAIRS])})
    assert labelled(listed(root)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", json_lines(RECORDS).replace("rook", 'ro"ok'), "line 2, column .* not valid JSON"),
        ("a.json", "[" * 100_000, "nested over the limit"),
        ("a.json", "[" + '{"a":' * 200 + "1" + "}" * 200 + "]", "nested over the limit"),
        ("a.json", tasks(lambda bird: [annotation(bird, "a|b")]), "holds a [|]"),
        ("a.json", tasks(lambda bird: [{"result": [{"value": {"x": 5}}]}]), "no column of labels"),
        ("a.xlsx", b"not a workbook", "cannot read the workbook"),
        ("a.xlsx", workbook(lambda book: book["A"].cell(2**20, 2**14, "far"), A=PAIRS), "limit"),
        ("a.xlsx", workbook(May=PAIRS[:6], June=PAIRS[6:]), "sheet May.*sheet June.*hide"),
    ],
    ids=range(8),
)
def test_a_faulty_export_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        listed(written(tmp_path, FILES, {name: content}))


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (records, "MAX_BYTES", "list.json"),
        (cells, "MAX_CELLS", "list.json"),
        (workbooks, "MAX_UNPACKED_BYTES", "book.xlsx"),
    ],
)
def test_an_export_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(InputError, match="the limit of"):
        listed(written(tmp_path, FILES, {name: FORMATS[name]}))


KEYS = st.sampled_from(["data", "annotations", "result", "value", "choices", "label", "image", FILES[0]])
SCALARS = st.sampled_from([None, True, 1, "", "wren", *FILES[:2]])


@given(st.lists(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)), max_size=4))
def test_any_json_is_read_or_refused_with_a_message(tmp_path, values):
    try:
        listing = listed(written(tmp_path, FILES[:2], {"a.json": json_lines(values)}) / "a.json")
    except InputError:
        return
    assert all(entry.name in FILES for entry in listing.entries)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("{0}/metadata.csv", as_csv([("file_name", "label"), *PAIRS])),
        ("{0}/metadata.jsonl", json_lines(RECORDS)),
        (
            "{0}/_classes.csv",
            as_csv([["filename", *BIRDS[:3]], *([f, *(b == c for c in BIRDS[:3])] for f, b in PAIRS)]),
        ),
        ("{0}_labels.csv", as_csv(PAIRS)),
        ("lists/eye_test_{0}.csv", as_csv((f"{{0}}/{file}", bird) for file, bird in PAIRS)),
    ],
    ids=range(5),
)
def test_a_table_for_each_split_whose_files_share_their_names(tmp_path, name, content):
    expected = {f"{folder}/{file}": (bird, split) for folder, split in SPLITS.items() for file, bird in PAIRS}
    tables = {name.format(folder): content.replace("{0}", folder) for folder in SPLITS}
    assert labelled(listed(written(tmp_path, expected, tables))) == expected


def test_a_missing_file_is_not_taken_from_another_split(tmp_path):
    files = [f"{folder}/{file}" for folder in ("train", "test") for file, _ in PAIRS]
    with pytest.raises(InputError, match=r"test/a\.csv, row 12: shot 11\.jpg not found"):
        listed(written(tmp_path, files[:-1], {"train/a.csv": as_csv(PAIRS), "test/a.csv": as_csv(PAIRS)}))


@pytest.mark.parametrize(
    ("name", "others", "split"),
    [
        ("eye_test_labels.csv", ["train.csv"], "train"),
        ("test.csv", [], "train"),
        ("test_labels.csv", ["train_labels.csv"], "test"),
    ],
)
def test_a_table_s_name_gives_a_split_only_beside_its_twin(tmp_path, name, others, split):
    root = written(tmp_path, FILES, dict.fromkeys([name, *others], as_csv(PAIRS)))
    assert {entry.split for entry in listed(root / name).entries} == {split}


def test_a_competition_s_test_list_and_sample_submission_give_no_labels(tmp_path):
    tables = {
        "train.csv": as_csv([("image", "hurt", "target"), *((f, 1, n % 2) for n, f in enumerate(FILES[:8]))]),
        "test.csv": as_csv([("image", "hurt"), *((f, 1) for f in FILES[8:])]),
        "sample_submission.csv": as_csv([("image", "target"), *((f, 0) for f in FILES[8:])]),
    }
    listing = listed(written(tmp_path, FILES, tables))
    assert (list(labelled(listing)), {skipped.path for skipped in listing.skipped}) == (FILES[:8], set(FILES[8:]))


def test_a_list_of_class_numbers_is_no_label_table(tmp_path):
    tables = {"a.csv": as_csv((f"{n}.png", n % 3) for n in range(12)), "names.json": json_lines(enumerate(BIRDS[:3]))}
    assert len(listed(written(tmp_path, [f"{n}.png" for n in range(12)], tables)).entries) == 12


def test_a_table_of_patients_does_not_contradict_the_folders(tmp_path):
    table = {"a.csv": as_csv([("file", "patient_id"), *((file, f"P{n // 2}") for n, (file, _) in enumerate(PAIRS))])}
    listing = listed(written(tmp_path, [f"{bird}/{file}" for file, bird in PAIRS], table))
    assert len({entry.fields["patient_id"] for entry in listing.entries}) == 6


def test_classes_match_between_splits_however_a_number_is_written(tmp_path):
    tables = {"train.csv": as_csv((f, 1) for f in FILES[:8]), "test.csv": as_csv((f, 1.0) for f in FILES[8:])}
    assert len(listed(written(tmp_path, FILES, tables)).entries) == 12


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        ("val", "val.csv", as_csv([("Id", "Bird", "Size"), *((file[:-4], bird, 5) for file, bird in PAIRS)])),
        ("val/images", "val/boxes.txt", as_csv(((*pair, 3, 40) for pair in PAIRS), delimiter="\t")),
        ("val", "val/metadata.jsonl", json_lines(RECORDS)),
    ],
    ids=range(3),
)
def test_a_table_labels_a_flat_split_beside_class_folders(tmp_path, folder, name, content):
    expected = {f"train/{bird}/{file}": (bird, "train") for file, bird in PAIRS}
    expected |= {f"{folder}/{file}": (bird, "validation") for file, bird in PAIRS}
    unlabelled = {"test.csv": "file,width\nq.jpg,5\n"}
    listing = listed(written(tmp_path, [*expected, "test/q.jpg"], {name: content} | unlabelled))
    assert (labelled(listing), [skipped.path for skipped in listing.skipped]) == (expected, ["test/q.jpg"])


def test_folders_that_each_hold_their_own_table_are_not_the_classes(tmp_path):
    files = [f"day{day}/{file}" for day in (1, 2) for file, _ in PAIRS]
    root = written(tmp_path, files, {f"day{day}/metadata.jsonl": json_lines(RECORDS) for day in (1, 2)})
    with pytest.raises(InputError, match="--label-column NAME"):
        listed(root)
    assert [entry.label for entry in listed(root, label_column="label").entries] == BIRDS * 2


def test_a_table_that_agrees_with_the_folders_adds_its_columns(tmp_path):
    rows = [(file, bird, f"n{n // 2}", "test" if n > 9 else "train") for n, (file, bird) in enumerate(PAIRS)]
    table = {"birds.csv": as_csv([("file", "label", "nest", "split"), *rows])}
    root = written(tmp_path, [f"{bird}/{file}" for file, bird in PAIRS], table)
    listing = listed(root, group_column="nest")
    found = {(entry.name.partition("/")[2], entry.fields["nest"], entry.group) for entry in listing.entries}
    assert found == {(file, nest, nest) for file, _, nest, _ in rows}
    assert "--split-column 'split'" in listing.notes[0]
    assert sum(entry.split == "test" for entry in listed(root, split_column="split").entries) == 2
