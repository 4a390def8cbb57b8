import json
from dataclasses import replace
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pytest
from configs import SPACES, graphs, lived_in, random_config
from hypothesis import given, settings
from hypothesis import strategies as st
from picture_files import noise
from pictures import textures

import archfront
from archfront.data.pictures import PictureFormat
from archfront.model.ensemble import combined, greedy_selection
from archfront.model.export import checked_onnx
from archfront.model.in_onnxruntime import Session
from archfront.model.in_torch import TorchModel
from archfront.model.int8 import int8_files
from archfront.model.onnx_graph import onnx_model
from archfront.model.saved import SavedModel, renumbered
from archfront.networks.blocks import Branch, Join
from archfront.networks.families import build
from archfront.networks.layers import ActivationName, Shape
from archfront.networks.skips import Merge
from archfront.searching.candidates.baseline import baseline_config
from archfront.training.outcome import Outputs

IMAGE = Shape(21, 14, 3)


def examples(count, shape, seed=0):
    return textures(count, shape, seed) if shape.channels in (1, 3) else noise(count, *shape, seed=seed)


def saved(graph):
    weights = lived_in(graph, examples(40, graph.image)).weights()
    classes = [str(n) for n in range(graph.shape(-1).channels)]
    return SavedModel(graph, weights, classes, PictureFormat(graph.image), np.zeros(0, np.int64))


def assert_agreement(model):
    proto = onnx_model(model.graph, model.weights)
    onnx.checker.check_model(proto, full_check=True)
    images = examples(5, model.graph.image, seed=1)
    (result,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(["probabilities"], {"images": images})
    np.testing.assert_allclose(result, TorchModel(model).predict_proba(images), atol=1e-4)
    return result


@pytest.mark.parametrize("family", SPACES)
@given(data=st.data())
def test_onnx_agrees_with_predict_for_every_builder(family, data):
    assert_agreement(saved(data.draw(graphs(family))))


@pytest.mark.parametrize(
    ("family", "fixed"),
    [
        *(
            (family, {"merge": merge, "skip_step": 2, "skstep_0": 2, "skstart_0": 0, "depth": 3})
            for family in ("skippy", "auto")
            for merge in get_args(Merge)
        ),
        *(("blocks", {"branch_0": branch, "join": join}) for branch in get_args(Branch) for join in get_args(Join)),
        *(("auto", {"activation": activation}) for activation in get_args(ActivationName)),
    ],
    ids=str,
)
def test_onnx_agrees_with_predict_for_every_merge_operation_and_activation(family, fixed):
    assert_agreement(saved(build(family, random_config(family, **fixed), IMAGE, 4)))


@pytest.mark.parametrize("family", SPACES)
@pytest.mark.parametrize("bands", [2, 4, 13])
def test_onnx_agrees_with_predict_for_any_number_of_bands(family, bands):
    assert_agreement(saved(build(family, random_config(family, bands), Shape(4, 5, bands), 4)))


@given(graph=graphs("auto"))
def test_averaging_over_the_mirror_image_is_in_the_file_and_counts_as_work(graph, tmp_path_factory):
    plain = saved(graph)
    weights = renumbered(plain.weights, range(1, len(graph.nodes) + 1))
    replace(plain, graph=graph.with_mirror(), weights=weights).save(folder := tmp_path_factory.mktemp("model"))
    mirrored, images = SavedModel.load(folder), textures(5, graph.image, seed=1)
    both = np.sqrt(TorchModel(plain).predict_proba(images) * TorchModel(plain).predict_proba(images[:, :, ::-1]))
    np.testing.assert_allclose(assert_agreement(mirrored), both / both.sum(1, keepdims=True), atol=1e-3)
    assert (mirrored.graph.macs, mirrored.graph.parameters) == (2 * graph.macs, graph.parameters)


def test_batch_normalisation_is_folded_away(run):
    kinds = [node.op_type for node in onnx.load(run.path / "model.onnx").graph.node]
    assert "BatchNormalization" not in kinds
    blocks = saved(build("blocks", random_config("blocks", join="concat"), IMAGE, 4))
    assert "Mul" not in [node.op_type for node in onnx_model(blocks.graph, blocks.weights).graph.node]


def test_an_ensemble_gives_the_mean_of_its_members(tmp_path):
    members = [saved(build(family, random_config(family), IMAGE, 4)) for family in SPACES]
    mean = np.mean([assert_agreement(member) for member in members], axis=0)
    np.testing.assert_allclose(assert_agreement(combined(members, tmp_path)), mean, atol=1e-5)


def test_an_ensemble_may_have_members_of_different_input_sizes(tmp_path):
    members = [saved(build("auto", random_config("auto"), image, 4)) for image in (Shape(20, 13, 3), Shape(48, 32, 3))]
    mean = np.mean([TorchModel(member).predict_proba(textures(5, (48, 32, 3), seed=1)) for member in members], axis=0)
    np.testing.assert_allclose(assert_agreement(combined(members, tmp_path)), mean, atol=0.02)


def test_greedy_selection_takes_what_complements_and_leaves_what_harms():
    outputs = [np.array([value]) for value in (1.0, 1.1, -1.2, 9.0)]
    assert greedy_selection(outputs, lambda mean: (abs(mean[0]),), most=4) == [0, 2]


def test_an_export_that_disagrees_is_refused():
    model, images = saved(build("resnet", random_config("resnet"), IMAGE, 4)), examples(3, IMAGE)
    with pytest.raises(archfront.SearchError, match="differ by"):
        checked_onnx(model, {}, images, Outputs(TorchModel(model).outputs(images).probabilities + 2e-4))


def test_latency_grows_with_the_network():
    graphs = [build("resnet", {"width": width, "repeats": 2}, Shape(32, 32, 3), 4) for width in (1, 128)]
    small, large = (Session(onnx_model(g, None).SerializeToString()).latency(examples(1, g.image)) for g in graphs)
    assert 0 < small < large


@settings(max_examples=10)
@given(graph=graphs("auto"))
def test_no_file_is_larger_than_was_planned_for(graph):
    content = onnx_model(graph, saved(graph).weights).SerializeToString()
    assert len(content) <= graph.file_bytes() < 1.1 * len(content) + 250 * len(graph.nodes)
    for file in int8_files(content, examples(8, graph.image)):
        assert len(file) <= graph.file_bytes(int8=True)


def test_both_kinds_of_int8_file_take_a_third_of_the_bytes_and_predict_alike():
    config = baseline_config(21, 100) | {"enlarge": 1.5}
    model, images = saved(build("auto", config, IMAGE, 4)), examples(64, IMAGE)
    content = onnx_model(model.graph, model.weights).SerializeToString()
    files = list(int8_files(content, images[:32]))
    assert len(files) == 2
    for file in files:
        onnx.checker.check_model(proto := onnx.load_from_string(file), full_check=True)
        assert not proto.metadata_props
        assert len(file) < len(content) / 3
        np.testing.assert_allclose(Session(file)(images[32:]), Session(content)(images[32:]), atol=0.05)


def test_the_file_s_interface(run):
    session = onnxruntime.InferenceSession(run.path / "model.onnx")
    (given,), (output, novelty) = session.get_inputs(), session.get_outputs()
    assert (novelty.name, novelty.type, novelty.shape) == ("novelty", "tensor(float)", ["N"])
    assert (given.name, given.type, given.shape) == ("images", "tensor(uint8)", ["N", *run.model["input"]])
    assert output.name == "probabilities"
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == archfront.load(run).classes
