import pytest
from hypothesis import given
from hypothesis import strategies as st

from archfront.errors import InputError
from archfront.report.tables import MAX_TRIALS, read_trials

CLEAN = """lr,act,flip,time,loss,failed
0.001,relu,True,1200.5,0.25,False
0.125,elu,False,30.25,1.5,False
1e-05,relu,True,80000.0,2.9957,True
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "trials.csv"

    def from_text(text, objectives=("time", "loss"), encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_trials(path, objectives)

    return from_text


def test_rows_become_trials_counted_from_zero(read):
    first, _, last = read(CLEAN).trials
    assert (first.number, first.state, first.values) == (0, "complete", {"time": 1200.5, "loss": 0.25})
    assert first.config == {"lr": 0.001, "act": "relu", "flip": True}
    assert (last.number, last.state, last.values) == (2, "failed", {})


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").replace("True", "WAHR"),
        CLEAN.replace("1200.5", '"1,200.5"').replace("0.25,", "25%,", 1),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,,,\n"),
        "Loss of my trials\nloss\n\n" + CLEAN + "Exported on Monday\n",
        CLEAN.replace("time,loss,failed", "Time,LOSS,Failed").replace("False", "FALSE").replace("05,relu", "05,ReLU"),
        CLEAN.replace("80000.0,2.9957,True", ",crashed,yes").replace(",False\n", ",\n"),
        CLEAN.replace("0.125,", CLEAN.splitlines()[0] + "\n0.125,"),
        "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, saved):
    assert read(saved).trials == read(CLEAN).trials


def test_utf_16_reads_alike(read):
    assert read(CLEAN, encoding="utf-16").trials == read(CLEAN).trials


@given(st.lists(st.floats(-1e20, 1e20), min_size=1, max_size=8), st.sampled_from(".,"))
def test_numbers_come_back_exactly(read, values, mark):
    text = "\n".join(["x;loss", *(f"0.5;{value!r}".replace(".", mark) for value in values)])
    assert [trial.values["loss"] for trial in read(text, ["loss"]).trials] == values


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (CLEAN.replace("loss", "lost"), r"header row \(line 1\): there is no column 'loss'.*'lost'"),
        (CLEAN.replace("1.5", "oops"), r"row 1 \(line 3\), column 'loss': 'oops' is not a number"),
        (CLEAN.replace("1.5", "nan"), r"row 1 .*column 'loss': 'nan' is not a number"),
        (CLEAN.replace("1.5", "1e999"), r"row 1 .*column 'loss': 1e999 is over the limit"),
        (CLEAN.replace(",1.5,False", ""), r"row 1 .*column 'loss': the value is missing"),
        (CLEAN.replace("1.5,False", "1.5,maybe"), r"row 1 .*column 'failed': 'maybe' is neither"),
        (CLEAN.replace("1.5", "1,5"), r"row 1 .* has 7 cells where the header has 6"),
        (CLEAN.replace("act", "LR"), "2 columns are named 'lr'"),
        (CLEAN + "Total,,,81230.75,4.7457,\n", r"row 3 .* is a total"),
        ("time;loss\n1,200;1\n", r"row 0 .*column 'time': cannot tell what the comma in '1,200' means"),
        ("x,time,loss\n#DIV/0!,1,1\n" + "".join(f"{n},1,1\n" for n in range(12)), "row 0 .*'x'.*among numbers"),
        ("\n\n", "is empty"),
        pytest.param("time,loss\n" + "1,2\n" * (MAX_TRIALS + 1), "over the limit", id="too long"),
    ],
)
def test_a_fault_is_named_with_its_row_and_column(read, text, named):
    with pytest.raises(InputError, match=named):
        read(text)


def test_a_parameter_may_be_absent_or_mix_a_word_with_a_few_numbers(read):
    record = read("depth,batch,loss\nNone,auto,1\n3,16,1\n,32,1\n", ["loss"])
    assert [t.config for t in record.trials] == [{"batch": "auto"}, {"depth": 3, "batch": "16"}, {"batch": "32"}]


def test_an_accuracy_and_what_is_asked_for_are_maximised(read):
    text = "val_acc,speed,size\n0.9,1,5\n0.8,1,5\n0.8,2,5\n0.8,2,6\n"
    record = read(text, ["val_acc", "max:speed", "size"])
    assert [trial.number for trial in record.front] == [0, 2]
    assert record.ranked[0].number == 0
    assert [trial.number for trial in read(text, ["min:val_acc", "size"]).front] == [1, 2]


def test_without_objectives_the_time_and_the_error_are_taken(read):
    assert read(CLEAN, ()).objectives == ["time", "loss"]
    with pytest.raises(InputError, match="--objectives"):
        read("a,b\n1,2\n", ())


def test_parameters_keep_their_spelling_where_it_matters(read):
    trials = read("c,C,size,%,time,loss\n1,2,M,5,1,1\n3,4,m,6,1,1\n5,6,null,7,1,1\n").trials
    assert [trial.config["size"] for trial in trials] == ["M", "m", "null"]
    assert trials[0].config == {"c": 1, "C": 2, "size": "M", "%": 5}


@pytest.mark.parametrize(
    ("text", "named"),
    [("name,time,loss\nrun a,1,1\nrun b,,\n", "row 1 .*missing"), ('layers,time,loss\n"64,128",1.5,1\n', "the comma")],
)
def test_what_is_ambiguous_is_never_read_silently(read, text, named):
    with pytest.raises(InputError, match=named):
        read(text)
