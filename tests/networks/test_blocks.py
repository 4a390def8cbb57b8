import pytest
from hypothesis import given
from hypothesis import strategies as st

from archfront.networks.blocks import PUBLISHED
from archfront.networks.families import build
from archfront.networks.files import read_network
from archfront.networks.layers import Shape

BRANCHES = st.lists(
    st.tuples(st.sampled_from(["conv", "rc_conv", "sp_conv"]), st.sampled_from([1, 3, 5])), min_size=1, max_size=4
)


@given(BRANCHES, st.sampled_from(["concat", "add_det", "add_stc"]), st.integers(1, 4), st.sampled_from([16, 48, 80]))
def test_block_networks_have_the_parameters_worked_out_by_formula(branches, join, repeats, first):
    def block(given, width):
        q = width // 4
        weights = {
            "conv": lambda k: k * k * q * q,
            "rc_conv": lambda k: 2 * k * q * q,
            "sp_conv": lambda k: k * k * q + q * q,
        }
        joined = q * len(branches) if join == "concat" else q
        shortcut = 0 if given == width else (given + 2) * width
        return (given + 2) * q + sum(weights[kind](k) + 2 * q for kind, k in branches) + (joined + 2) * width + shortcut

    stages = [(first, first), (first, 2 * first), (2 * first, 4 * first)]
    body = sum(block(given, width) + (repeats - 1) * block(width, width) for given, width in stages)
    config = {f"branch_{n}": f"{kind}({k})" for n, (kind, k) in enumerate(branches)}
    graph = build("blocks", config | {"join": join, "repeats": repeats, "width": first}, Shape(32, 32, 3), 10)
    assert graph.parameters == (27 + 2) * first + body + (4 * first + 1) * 10
    assert graph.shape(-3) == (8, 8, 4 * first)


def test_the_cifar_block_has_the_paper_s_size():
    assert round(read_network("block-cifar10").graph().parameters / 1e6, 1) == 2.1


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_network_files_hold_the_blocks_that_the_default_space_uses(name):
    config = read_network(f"block-{name}").config
    assert ([config[f"branch_{n}"] for n in range(4)], config["join"]) == PUBLISHED[name]


def test_the_baseline_has_thirty_convolutions_in_its_blocks():
    graph = read_network("resnet30").graph()
    widths = [16] * 11 + [32] * 10 + [64] * 10
    convolutions = sum(9 * given * width for given, width in zip([3, *widths], widths, strict=False))
    norms, shortcuts = 2 * sum(widths), 16 * 32 + 32 * 64
    assert (graph.conv_layers, graph.parameters) == (1 + 30 + 2, convolutions + norms + shortcuts + 650)
