"""Calibration, novelty and heat maps, on made-up predictions and on networks whose weights are set by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from archfront.data.pictures import PictureFormat
from archfront.model.calibration import fitted_sharpness, reliability
from archfront.model.contrast import fault_limits, fault_scores
from archfront.model.export import checked_onnx
from archfront.model.in_onnxruntime import OnnxModel
from archfront.model.in_torch import TorchModel
from archfront.model.int8 import int8_files, with_limit_kept
from archfront.model.novelty import Embedded, axes_for, fitted_novelty, novelty_bytes
from archfront.model.onnx_graph import onnx_file
from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.networks.layers import Activation, Conv, Dense, Features, Shape
from archfront.task import ONE_LABEL
from archfront.training.network import Network


def drawn(count, classes=5, seed=0):
    """Probabilities, and labels that follow them."""
    rng = np.random.default_rng(seed)
    probabilities = softmax(3 * rng.normal(size=(count, classes)), axis=1)
    return probabilities.astype(np.float32), rng.multinomial(1, probabilities).argmax(1)


@given(st.floats(0.3, 4))
def test_the_sharpness_undoes_a_temperature_and_changes_no_label(temperature):
    probabilities, targets = drawn(4000)
    skewed = ONE_LABEL.sharpened(probabilities, 1 / temperature)
    assert (sharpness := fitted_sharpness(skewed, targets)) == pytest.approx(temperature, rel=0.06)
    assert np.array_equal(ONE_LABEL.sharpened(skewed, sharpness).argmax(1), probabilities.argmax(1))


@pytest.mark.parametrize(("count", "confidence"), [(8, 0.9), (998, 0.999)])
def test_without_a_mistake_the_confidence_grows_with_the_evidence(count, confidence):
    probabilities = np.tile(np.float32([0.8, 0.2]), (count, 1))
    sure = ONE_LABEL.sharpened(probabilities, fitted_sharpness(probabilities, np.zeros(count, int)))[0, 0]
    assert 1 - sure == pytest.approx(1 - confidence, rel=0.02)


def test_the_calibration_error_and_the_thresholds_by_hand():
    figures = reliability([True, False, True, True], [0.55, 0.55, 0.85, 1.0])
    assert figures["calibration_error"] == pytest.approx((2 * 0.05 + 0.15 + 0) / 4)
    assert [each["images"] for each in figures["reliability"]] == [2, 1, 1]
    kept = {row["threshold"]: (row["coverage"], row["accuracy"]) for row in figures["thresholds"]}
    assert (kept[0.5], kept[0.8], kept[0.99]) == ((1, 0.75), (0.5, 1), (0.25, 1))


def ramps(count, shape, seed=0):
    rng = np.random.default_rng(seed)
    slopes = rng.uniform(80, 200, (count, 1, 1, 1)) * np.linspace(0, 1, shape.height)[:, None, None]
    return (slopes + rng.integers(30, size=(count, *shape))).astype(np.uint8)


@given(st.integers(0, 1000))
def test_about_one_new_image_in_twenty_is_unknown_and_so_is_one_between_the_classes(seed):
    rng, pixels = np.random.default_rng(seed), ramps(1, Shape(8, 8, 1))
    centres, targets = 6 * rng.normal(size=(3, 40)), np.arange(3000) % 3
    features, sure = np.float32(centres[targets] + rng.normal(size=(3000, 40))), np.full(1000, 0.99, np.float32)
    novelty = fitted_novelty(8, Embedded(features[:1000], targets[:1000], features[1000:2000]), sure, [9] * 3)
    assert 0.005 < np.mean(novelty(pixels.repeat(1000, 0), features[2000:], sure) > 1) < 0.085
    assert novelty(pixels, features[:1] + np.float32(centres[1] - centres[0]) / 2, sure[:1]) > 1


@given(st.sampled_from([0, 1, 100, 1e6]), st.sampled_from([0, 1e-4, 1, 1e5]), st.sampled_from([2, 30, 2000]))
def test_collapsed_or_huge_features_give_a_novelty_that_rounding_does_not_move(level, spread, width):
    rng, targets, sure = np.random.default_rng(0), np.arange(60) % 2, np.full(20, 0.5, np.float32)
    features = np.float32(level + spread * rng.normal(size=(2, width))[targets])
    novelty = fitted_novelty(min(8, width // 2), Embedded(features[:40], targets[:40], features[40:]), sure, [9] * 3)
    pixels, nudged = ramps(20, Shape(8, 8, 1)), np.nextafter(features[40:], np.float32(np.inf))
    np.testing.assert_allclose(novelty(pixels, features[40:], sure), novelty(pixels, nudged, sure), rtol=0.02)
    assert novelty(pixels, features[40:], sure).max() <= 1


def test_blank_frames_become_usual_as_a_class_but_not_as_strays():
    images, targets = ramps(100, Shape(16, 16, 1)), np.arange(100) % 10
    images[::10] = 0
    assert (fault_scores(images) < fault_limits(images, targets)).all()
    assert (fault_scores(images[:1]) > fault_limits(images, np.arange(100) // 10)).any()


def model_of(graph, weights=None):
    names = [*"abc"][: graph.shape(-1).channels]
    return SavedModel(graph, weights or Network(graph).weights(), names, PictureFormat(graph.image), np.empty(0, int))


def with_novelty(model, images):
    probabilities, features = (each.numpy() for each in TorchModel(model).module.predicted(torch.from_numpy(images)))
    embedded = Embedded(features[:40], np.arange(40) % 3, features[40:])
    limits = fault_limits(images, np.arange(len(images)) % 3)
    return replace(
        model,
        novelty=fitted_novelty(
            axes_for(model.graph), embedded, model.graph.task.confidences(probabilities[40:]), limits
        )._asdict(),
    )


@given(st.integers(2, 70), st.integers(1, 70), st.sampled_from([1, 3, 4]), st.booleans())
def test_the_file_computes_the_same_novelty_within_its_bytes_for_any_shape(height, width, channels, mirrored):
    (graph := Graph(Shape(height, width, channels))).chain(0, Conv(12, (3, 3)), Features("max"), Dense(3))
    plain = replace(model_of(graph.with_mirror() if mirrored else graph), sharpness=3)
    model = with_novelty(plain, images := ramps(80, graph.image))
    images[:3] = [[[[0]]], [[[255]]], [[[9]]]]
    expected = TorchModel(model).outputs(images[:8])
    content, session = checked_onnx(model, {}, images[:8], expected)
    np.testing.assert_allclose(session.outputs(images[:8])[1], expected.novelty, rtol=0.01)
    assert (expected.novelty[:3] > 1).all()
    assert 0 < len(content) - len(onnx_file(plain)) <= novelty_bytes(model.graph)


def test_in_8_bits_the_novelty_stays_and_is_not_cut_off_at_what_calibration_saw():
    (graph := Graph(Shape(16, 16, 3))).chain(0, Conv(48, (3, 3)), Activation("relu"), Features("mean"), Dense(3))
    model = with_novelty(model_of(graph), images := ramps(80, graph.image))
    files = [*int8_files(onnx_file(model), images)]
    assert len(files) == 2
    for file in files:
        outputs = (each.outputs(images[40:]) for each in (TorchModel(model), OnnxModel(file, model)))
        own = OnnxModel(with_limit_kept(file, *outputs), model)
        assert np.mean(own.novelty(images[40:]) > 1) <= 0.05
        assert own.novelty(np.zeros_like(images[:1])) > 2
        assert (own.novelty(images[:8] * np.uint8([0, 1, 0])) > 2).all()  # with the same contrasts


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("runtime", [TorchModel, lambda model: OnnxModel(onnx_file(model), model)])
def test_the_heat_lies_on_the_spot_that_decides_the_class(runtime, mirrored):
    (graph := Graph(Shape(36, 48, 3))).chain(0, Conv(2, (1, 1)), Activation("relu"), Features("mean"), Dense(2))
    graph, first = (graph.with_mirror(), 2) if mirrored else (graph, 1)
    weights = {
        f"{first}.weight": np.float32([[1, 0, 0], [0, 1, 0]])[:, :, None, None],
        f"{first}.bias": np.float32([-0.5] * 2),
    }
    weights |= {f"{first + 3}.weight": np.float32([[200, 0], [0, 100]]), f"{first + 3}.bias": np.zeros(2, np.float32)}
    image = np.zeros(graph.image, np.uint8)
    image[6:12, 32:40, 0] = image[24:30, 8:16, 1] = 255  # the red spot wins
    (heat,) = runtime(model_of(graph, weights)).explain(image)
    assert (heat.shape, heat.min(), heat.max()) == ((36, 48), 0, 1)
    assert heat[6:12, 32:40].max() == 1
    assert max(heat[18:].max(), heat[:, :24].max()) < 0.1
