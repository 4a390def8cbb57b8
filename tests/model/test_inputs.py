"""The forms and ranges in which pictures reach a model."""

import io
from functools import cache

import numpy as np
import pytest
import torch
from configs import lived_in, random_config
from hypothesis import given
from hypothesis import strategies as st
from pictures import encoded, textures

from archfront import InputError
from archfront.data.pictures import PictureFormat
from archfront.model.in_torch import TorchModel
from archfront.model.saved import SavedModel
from archfront.networks.families import build
from archfront.networks.layers import Shape

IMAGES = textures(6, (12, 16, 3))
USUAL_LEVELS = [None, (0, 1), (0, 255)]


@cache
def model_for(levels=None, shape=(12, 16, 3), version=2):
    graph = build("resnet", random_config("resnet"), Shape(*shape), 3)
    weights = lived_in(graph, np.random.default_rng(0).integers(256, size=(8, *shape), dtype=np.uint8)).weights()
    return TorchModel(
        SavedModel(graph, weights, list("abc"), PictureFormat(shape, levels, version), np.zeros(0, np.int64))
    )


@pytest.fixture
def seen(monkeypatch):
    """The pixels that the network is given."""

    def seen(images, *settings):
        batches, model = [], model_for(*settings)
        monkeypatch.setattr(
            model, "outputs", lambda pixels: batches.append(pixels) or (np.ones((len(pixels), 3)), None)
        )
        model.predict(images)
        return np.concatenate(batches).astype(int)

    return seen


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("levels", USUAL_LEVELS)
@pytest.mark.parametrize("white", [1, 255])
def test_either_usual_range_is_read_despite_overshoot(seen, version, levels, white):
    values, expected = IMAGES * (white / 255), IMAGES.copy()
    values[:, 0, :2, 0], expected[:, 0, :2, 0] = (1.01 * white, -0.02 * white), (255, 0)
    for form in (values, list(values), iter(values), torch.from_numpy(values).permute(0, 3, 1, 2)):
        np.testing.assert_array_equal(seen(form, levels, (12, 16, 3), version), expected)


@given(seed=st.integers(0, 99), white=st.sampled_from([1, 255]), share=st.floats(0.02, 0.98))
def test_bicubic_ringing_at_hard_edges_is_accepted(seed, white, share):
    blocks = np.kron(np.random.default_rng(seed).random((1, 3, 6, 6)) < share, np.ones((4, 4))) * white
    model_for().predict(torch.nn.functional.interpolate(torch.from_numpy(blocks), (37, 41), mode="bicubic"))


def test_a_dark_picture_takes_the_range_of_its_batch(seen):
    values = IMAGES.astype(np.float32)
    values[0], values[1] = IMAGES[0] > 128, IMAGES[1] / 100
    np.testing.assert_array_equal(seen(values), np.rint(values))
    np.testing.assert_array_equal(seen(list(values)), np.rint(values))


def test_a_list_may_mix_ranges(seen):
    np.testing.assert_array_equal(seen([IMAGES[0] / 255, IMAGES[1] * 1.0, IMAGES[2]]), IMAGES[:3])


@pytest.mark.parametrize("levels", [*USUAL_LEVELS, (0, 4095)])
@pytest.mark.parametrize(
    "normalise",
    [lambda x: 2 * x - 1, lambda x: (x - 0.45) / 0.225, lambda x: ((x > 0.8) - 0.13) / 0.31, lambda x: 255 * x - 120],
)
def test_normalised_arrays_are_refused(levels, normalise):
    for form in (normalise(IMAGES / 255), normalise(IMAGES[0] / 255), [IMAGES[1] * 1.0, normalise(IMAGES[0] / 255)]):
        with pytest.raises(InputError, match="If it was normalised"):
            model_for(levels).predict(form)


def test_a_model_trained_on_normalised_values_takes_those(seen):
    np.testing.assert_array_equal(seen(IMAGES / 127.5 - 1, (-1, 1)), IMAGES)
    with pytest.raises(InputError, match="from -1 to 1, as in training"):
        model_for((-1, 1)).predict(IMAGES * 1.0)


def test_no_data_does_not_decide_the_range(seen):
    values, expected = IMAGES / 255, IMAGES.copy()
    values[:, 0, :3, 0], expected[:, 0, :3, 0] = (np.nan, -9999, 3.4e38), 0
    np.testing.assert_array_equal(seen(values), expected)


@pytest.mark.parametrize("count", [1, 5, 64, 300])
@pytest.mark.parametrize("shape", [(8, 8, 1), (28, 28, 1), (12, 16, 3)])
def test_flattened_images_are_refused(count, shape):
    rows = textures(count, shape).reshape(count, -1)
    for form in (rows, rows / 255, rows[0], list(rows), rows.tolist()):
        with pytest.raises(InputError, match=r"[Rr]eshape"):
            model_for(None, shape).predict(form)


def test_a_grey_picture_as_wide_as_a_flattened_one_is_a_picture():
    assert len(model_for(None, (8, 8, 1)).predict(textures(1, (48, 64, 1))[0, ..., 0])) == 1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_tensors_of_half_precision(seen, dtype):
    tensor = (torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255).to(dtype).requires_grad_()
    for form, count in ((tensor, 6), (list(tensor), 6), (tensor[0], 1)):
        np.testing.assert_allclose(seen(form), IMAGES[:count], atol=1)


def test_open_files(seen, tmp_path):
    (path := tmp_path / "a.png").write_bytes(content := encoded(IMAGES[0]))
    (written := io.BytesIO()).write(content)
    with path.open("rb") as file:
        for form in (file, written, bytearray(content)):
            np.testing.assert_array_equal(seen(form), IMAGES[:1])
            np.testing.assert_array_equal(seen([form, path]), IMAGES[[0, 0]])
    with pytest.raises(InputError, match="closed file"):
        model_for().predict(file)
    with path.open() as text, pytest.raises(InputError, match="'rb'"):
        model_for().predict(text)


@pytest.mark.parametrize("bands", [2, 4, 13])
def test_bands_first_or_last(seen, bands):
    images = np.random.default_rng(0).integers(256, size=(2, 8, 9, bands), dtype=np.uint8)
    for form, count in ((images, 2), (images.transpose(0, 3, 1, 2) / 255, 2), (images[0].transpose(2, 0, 1), 1)):
        np.testing.assert_array_equal(seen(form, None, (8, 9, bands)), images[:count])
    with pytest.raises(InputError, match=f"3 bands and the training pictures have {bands}"):
        model_for(None, (8, 9, bands)).predict(IMAGES)


def test_a_colour_model_takes_a_fourth_channel_as_alpha(seen):
    image = np.dstack([IMAGES[0], np.zeros((12, 16), np.uint8)])
    assert (seen([image, image / 255]) == 255).all()


@pytest.mark.parametrize(
    "given", [None, 3, [None], [{}], np.zeros((2, 2, 4, 4, 3)), np.zeros((4, 4), complex), [[[1], []]]]
)
def test_what_is_no_picture_is_refused(given):
    with pytest.raises(InputError):
        model_for().predict(given)
