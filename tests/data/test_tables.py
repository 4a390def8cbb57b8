import pytest
from pictures import textures, write_files

from archfront import InputError

IMAGES = textures(24, (8, 8, 3))
LABELS = ["007", "NA", "0.33", "Größe"] * 6
EXPECTED = {(label, image.tobytes()) for label, image in zip(LABELS, IMAGES, strict=True)}
SPLITS = ["Train"] * 16 + ["val"] * 4 + ["TEST"] * 4


def table(header, row):
    rows = [row.format(n=n, label=label, split=SPLITS[n], group=n // 2) for n, label in enumerate(LABELS)]
    return "\n".join([header, *rows] if header else rows) + "\n"


CLEAN = table("path,label", "img/p{n}.png,{label}")
VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "spaces, no header": table("", "img/p{n}.png   {label}").encode(),
    "no header": table("", "img/p{n}.png,{label}").encode(),
    "label first": table("", "{label},img/p{n}.png").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "padded with NUL": CLEAN.replace("NA", "NA\0").encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,\n").encode(),
    "title": f"Labels of May, second try\n\n{CLEAN}".encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "another machine": CLEAN.replace("img/", "C:\\Users\\me\\IMG\\").encode(),
    "bare names": CLEAN.replace("img/", "").encode(),
    "no extensions": table("id,breed", "p{n},{label}").encode(),
    "quotes and padding": table('"File" , "Class"', '"img/p{n}.png", "{label}" ').encode(),
    "index and notes": table(",file,label,notes", "{n},img/p{n}.png,{label},seen twice").encode(),
}


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="labels.csv"):
        write_files(tmp_path, {f"img/p{n}.png": image for n, image in enumerate(IMAGES)})
        return write_files(tmp_path, {name: content if isinstance(content, bytes) else content.encode()}) / name

    return saved


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_gives_the_same_data(read, contents, saved, variant):
    assert contents(read(saved(VARIANTS[variant]))) == EXPECTED


def test_a_few_chinese_labels_in_utf_8_are_not_taken_for_windows_text(read, saved):
    content = table("path,label,score", "img/p{n}.png,{label},0.98462529812392970").replace("Größe", "SGD")
    assert "烂绞击匠烂绞击" in read(saved(content.replace("NA", "烂绞击匠烂绞击", 2))).class_counts


def test_a_folder_with_one_label_table_stands_for_it(read, contents, saved):
    saved("About these pictures: see labels.csv", "README.txt")
    assert contents(read(saved(CLEAN).parent)) == EXPECTED


@pytest.mark.parametrize("header", ["file,label,split", ""])
def test_a_split_column(read, saved, header):
    splits = read(saved(table(header, "img/p{n}.png,{label},{split}"))).splits
    assert (splits["validation"].tolist(), splits["test"].tolist()) == ([16, 17, 18, 19], [20, 21, 22, 23])


def test_a_table_for_each_split(read, saved):
    header, *rows = CLEAN.splitlines()
    saved("\n".join([header, *rows[20:]]), "test.csv")
    dataset = read(saved("\n".join([header, *rows[:20]]), "train.csv").parent)
    assert [dataset.entries[row].name for row in dataset.splits["test"]] == [f"img/p{n}.png" for n in range(20, 24)]


@pytest.mark.parametrize(("column", "hints"), [("Group", {}), ("patient", {"group_column": "patient"})])
def test_a_group_column_keeps_its_groups_whole(read, saved, column, hints):
    path = saved(table(f"file,label,{column}", "img/p{n}.png,{label},{group}"))
    for seed in range(5):
        for rows in read(path, seed, **hints).splits.values():
            assert {row ^ 1 for row in rows} == set(rows)


def test_two_possible_label_columns_need_a_choice(read, contents, saved):
    path = saved(table("file,coarse,fine", "img/p{n}.png,g{group},{label}"))
    with pytest.raises(InputError, match="--label-column 'coarse' or --label-column 'fine'"):
        read(path)
    assert contents(read(path, label_column="fine")) == EXPECTED


def test_a_row_without_a_label_is_skipped_and_named(read, saved):
    (skipped,) = read(saved(CLEAN.replace("p1.png,NA", "p1.png,"))).skipped
    assert skipped.path == "img/p1.png"


def test_a_column_of_pixels_as_in_fer2013(read, contents, tmp_path):
    grey = IMAGES[..., 0]
    usage = ["Training"] * 16 + ["PublicTest"] * 4 + ["PrivateTest"] * 4
    rows = [f"{n % 3},{' '.join(map(str, image.ravel()))},{usage[n]}" for n, image in enumerate(grey)]
    (tmp_path / "fer2013.csv").write_text("\n".join(["emotion,pixels,Usage", *rows]))
    dataset = read(tmp_path / "fer2013.csv")
    assert contents(dataset, "test") == {(str(n % 3), grey[n].tobytes()) for n in range(20, 24)}
    assert (dataset.format.shape, dataset.held_out) == ((8, 8, 1), [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("p12.png", "gone.png"), "row 14: img/gone.png not found"),
        (CLEAN.replace("p1.png,NA", "p1.png,NA,really"), "row 3 has 3 cells"),
        (
            table("file,label,split", "img/p{n}.png,{label},{split}").replace("val", "spare", 1),
            "row 18: the split 'spare'",
        ),
        (table("file", "img/p{n}.png"), "no column of labels"),
        (table("file,split", "img/p{n}.png,{split}"), "no column of labels"),
        (table("file,label,notes", "img/p{n}.png,,{label}"), "no column of labels"),
        ("a,b\n1,2\n", "names no pictures"),
        ("", "names no pictures"),
    ],
    ids=range(8),
)
def test_a_faulty_table_is_refused_with_its_row(read, saved, content, cause):
    with pytest.raises(InputError, match=rf"labels\.csv.* {cause}"):
        read(saved(content))


def test_a_missing_file_is_not_taken_for_its_namesake_in_another_folder(read, saved, tmp_path):
    write_files(tmp_path, {"other/q.png": IMAGES[0]})
    with pytest.raises(InputError, match=r"other/p1\.png not found"):
        read(saved(CLEAN.replace("img/p1.png", "other/p1.png")))


def test_a_table_that_contradicts_the_folders_needs_a_choice(read, contents, tmp_path):
    write_files(tmp_path, {f"part_{n // 12}/p{n}.png": image for n, image in enumerate(IMAGES)})
    (tmp_path / "labels.csv").write_text(table("id,dx", "p{n},{label}"), "utf-8")
    with pytest.raises(InputError, match=r"--label-column NAME.*--exclude 'labels\.csv'"):
        read(tmp_path)
    assert contents(read(tmp_path, label_column="dx")) == EXPECTED
    assert read(tmp_path, exclude=["labels.csv"]).classes == ["part_0", "part_1"]
    (tmp_path / "labels.csv").write_text("\n".join(f"p{n}.png,{n // 12}" for n in range(24)))
    assert read(tmp_path).classes == ["part_0", "part_1"]
