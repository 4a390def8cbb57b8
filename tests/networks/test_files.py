import json

import pytest
from configs import SPACES, graphs
from hypothesis import given
from hypothesis import strategies as st

from archfront import InputError
from archfront.networks.files import read_network
from archfront.networks.graph import Graph

GOOD = json.loads(read_network("table3-skippy").model_dump_json())


@given(st.sampled_from(list(SPACES)).flatmap(graphs))
def test_a_graph_survives_json(graph):
    assert Graph.from_json(json.loads(json.dumps(graph.to_json()))).nodes == graph.nodes


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "n.json").write_text(json.dumps(GOOD, indent=1), encoding, newline="\r\n")
    assert read_network(tmp_path / "n.json").graph().parameters == 23_972_930


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (" " * 2**21, "limit of 1 MiB"),
        (json.dumps(GOOD | {"family": "vgg"}), "family: .*'skippy'"),
        (json.dumps(GOOD | {"input": [32, 32]}), "input"),
        (json.dumps(GOOD | {"config": GOOD["config"] | {"k_3": 0}}), "k_3"),
        (json.dumps(GOOD | {"config": GOOD["config"] | {"merge": "sum"}}), "merge: .*'concat'"),
        (json.dumps(GOOD | {"config": GOOD["config"] | {"Prune": True}}), "config.Prune: .*Did you mean prune"),
        (json.dumps(GOOD | {"config": {}}), "required"),
    ],
    ids=range(9),
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, content, cause):
    (tmp_path / "n.json").write_text(content)
    with pytest.raises(InputError, match=rf"n\.json.*{cause}"):
        read_network(tmp_path / "n.json")
