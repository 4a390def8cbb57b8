import csv

import pytest
from commands import command

from archfront import InputError
from archfront.networks.files import PUBLISHED, read_network, shipped
from archfront.optimize import Choice, Integer, Real, Space
from archfront.searching.presets import check_config, load_preset

TABLE_16 = read_network("table16")


@pytest.mark.parametrize(
    ("name", "count", "some"),
    [
        (
            "skippy-base",
            71,
            {"s_6": Integer(1, 5), "k_13": Integer(1, 8), "lr": Real(1e-4, 1), "dense_size_1": Integer(0, 2000)},
        ),
        ("skippy-fine-tuned", 71, {"s_6": Integer(1, 10), "k_13": Integer(1, 16), "lr": Real(1e-4, 1e-2)}),
        (
            "skippy-pruned",
            73,
            {"epoch_sp": Integer(5, 25), "batch_size_sp": Integer(50, 200), "dense_size_0": Integer(0, 4000)},
        ),
        ("skippy-augmented", 88, {"s_0": Integer(1, 4), "dropout_9": Real(0, 0.42), "rotation_range": Integer(0, 360)}),
        ("skippy-future", 93, {"max_width_ratio": Integer(1, 7), "epochs_drop": Integer(1, 40), "s_0": Integer(1, 4)}),
    ],
)
def test_the_thesis_s_spaces(name, count, some):
    preset = load_preset(name)[0]
    assert len(preset.parameters) == count
    assert some.items() <= preset.parameters.items()
    assert preset.fixed["prune"] == (name == "skippy-pruned")


@pytest.mark.parametrize("record", ["base", "fine_tuned", "schedule"])
def test_every_recorded_trial_lies_in_its_space(shared, record):
    network = ("skippy", TABLE_16.config) if record == "schedule" else None
    space = Space(load_preset(f"skippy-{record.replace('_', '-')}", network)[0].parameters)
    with (shared / f"skippy/trials/{record}.csv").open() as file:
        for row in csv.DictReader(file):
            assert row.keys() - {"time", "loss", "failed"} == space.parameters.keys()
            for name, parameter in space.parameters.items():
                if isinstance(parameter, Choice):
                    assert row[name] in map(str, parameter.options)
                else:
                    assert parameter.low <= float(row[name]) <= parameter.high


@pytest.mark.parametrize("name", shipped(PUBLISHED))
def test_every_shipped_network_has_a_recipe_that_can_be_followed(name):
    file = read_network(name)
    check_config(file.family, file.config | file.recipe)
    assert file.recipe["epochs"] >= 20


def test_a_printed_preset_can_be_edited_and_used(tmp_path):
    edited = command("presets", "blocks").stdout.replace('"branch_0..3"', '"branch_0..2"')
    (tmp_path / "three.toml").write_text(edited, "utf-8-sig", newline="\r\n")
    assert load_preset(tmp_path / "three.toml")[0].parameters.keys() == load_preset("blocks")[0].parameters.keys() - {
        "branch_3"
    }


def test_a_file_may_extend_a_preset(tmp_path):
    (tmp_path / "s.toml").write_text(
        'extends = "blocks"\n[fixed]\nwidth = 8\n[parameters]\nlr = { low = 0.01, high = 1 }'
    )
    preset, file = load_preset(tmp_path / "s.toml")
    assert (preset.fixed["width"], preset.parameters["lr"], file.trials) == (8, Real(0.01, 1), 50)
    assert "width" not in preset.parameters


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[parameters]\nwidht = [8]", "parameters.widht: .*Did you mean width"),
        ("[parameters]\nwidth = { low = 9, high = 8 }", "parameters.width: .*empty"),
        ("[parameters]\nwidth = []", "parameters.width: .*one or more"),
        ("[parameters]\nwidth = { low = 1, hihg = 8 }", "parameters.width.hihg"),
        ("[parameters]\nwidth = { low = 'a', high = 8 }", "parameters.width.low"),
        ("[parameters]\nwidth = { low = 1.0, high = 8.0 }", "width: .*integer"),
        ("[parameters]\nwidth = 8", r"parameters.width: .*\[fixed\]"),
        ("[parameters]\nmerge = ['add', 'sum']", "merge: .*'concat'"),
        ("[parameters]\nlr = { low = 0, high = 0.1, log = true }", "parameters.lr: .*above zero"),
        ("[fixed]\nlr = '0.1'", "lr: .*number"),
        ("[fixed]\nmomentum = 3", "momentum must lie between"),
        ("[fixed]\nlr = 0.1\n[parameters]\nlr = [0.1]", "lr: .*both"),
        ("[optimizer]\nmethod = 'tpe'", "optimizer.method"),
        ("objectives = ['speed']", "unknown objective 'speed'"),
        ("parameters = 3", "parameters"),
        ("trails = 3", "trails"),
        ("[parameters", "line 2|end of document"),
    ],
)
def test_a_faulty_space_file_is_named_with_its_key(tmp_path, content, cause):
    (tmp_path / "s.toml").write_text(f'extends = "auto"\n{content}')
    with pytest.raises(InputError, match=rf"s\.toml: .*({cause})"):
        load_preset(tmp_path / "s.toml")
