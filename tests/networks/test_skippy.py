import csv
import json

import pytest
from configs import random_config

from archfront.networks.families import build
from archfront.networks.files import describe_network, read_network
from archfront.networks.layers import Activation, Add, Concat, Conv, Dropout, Shape

COUNTS = ("parameters", "conv_layers", "features", "forward_macs")


def test_every_reference_network_agrees_exactly(shared, tmp_path):
    cases = [json.loads(line) for line in (shared / "skippy/networks.jsonl").read_text("utf-8").splitlines()]
    assert len(cases) == 300
    for case in cases:
        config = case["config"] | {key: case[key] for key in ("merge", "max_width_ratio", "prune")}
        path = tmp_path / "network.json"
        path.write_text(
            json.dumps({"family": "skippy", "input": case["input"], "classes": case["classes"], "config": config})
        )
        described = describe_network(path)
        assert [described[key] for key in COUNTS] == [case[key] for key in COUNTS], case["name"]


@pytest.mark.parametrize(
    ("name", "parameters"),
    {
        "table3-skippy": 23_972_930,
        "table3-no-skips": 21_626_242,
        "table3-dense-1": 33_691_778,
        "table3-dense-1-no-dropout": 33_691_778,
        "table3-dense-3": 55_841_410,
        "table3-dense-7": 75_740_290,
        "table3-add": 21_799_170,
        "table3-add-no-dropout": 21_799_170,
        "table9": 443_424_247,
        "table9-pruned": 20_107_401,
        "table16": 90_128_311,
        "table21-augmented": 90_128_311,
        "table21-fine-tuned": 139_157_139,
        "skippy2": 23_972_930,
    }.items(),
)
def test_the_thesis_s_networks_have_its_parameter_counts(name, parameters):
    assert read_network(name).graph().parameters == parameters


def test_the_network_of_figure_24_is_the_best_recorded_trial(shared):
    with (shared / "skippy/trials/fine_tuned.csv").open() as file:
        best = min(csv.DictReader(file), key=lambda row: float(row["loss"]))
    config = read_network("table21-fine-tuned").config
    assert best.items() - {(key, str(value)) for key, value in config.items()} == {
        (key, best[key]) for key in ("time", "loss", "failed")
    }


@pytest.mark.parametrize(
    ("name", "merged", "next_layer"), [("table3-skippy", Conv, Activation), ("skippy2", Activation, Conv)]
)
def test_only_skippy2_activates_before_it_merges(name, merged, next_layer):
    nodes = read_network(name).graph().nodes
    first = next(number for number, node in enumerate(nodes) if isinstance(node.layer, Concat))
    assert type(nodes[nodes[first].inputs[0]].layer) is merged
    assert [type(node.layer) for node in nodes[first + 1 : first + 3]] == [Conv, next_layer]


@pytest.mark.parametrize(("skip_dropout", "rates"), [(True, [0.1, None, 0.3]), (False, [None] * 3)])
def test_a_link_gets_the_last_dropout_that_it_passes(skip_dropout, rates):
    # Points 1 to 4 lie in the first stack, 5 in the second and 6 in the third. The chain links 0, 2, 4 and 6.
    config = random_config("skippy", merge="add", max_pooling=True, prune=False, skip_dropout=skip_dropout)
    config |= {f"stack_{n}": size for n, size in enumerate([4, 1, 1, 0, 0, 0, 0])}
    config |= {f"filters_{n}": 3 for n in range(14)} | {f"dropout_{n}": (n + 1) / 10 for n in range(3)}
    config |= {f"skstep_{n}": 1 for n in range(5)} | {"skstart_0": 0, "skstep_0": 2}
    graph = build("skippy", config, Shape(8, 8, 3), 2)
    arrivals = [graph.nodes[node.inputs[1]].layer for node in graph.nodes if isinstance(node.layer, Add)]
    assert [layer.rate if isinstance(layer, Dropout) else None for layer in arrivals] == rates
