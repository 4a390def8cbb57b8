import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import textures
from scipy import ndimage

from archfront.training.augmentation import augmented_batch, warped
from archfront.training.recipe import Recipe

IMAGE = textures(1, (11, 14, 3))
RANGES = {
    "angle": (-6, 6),
    "down": (-11, 11),
    "right": (-14, 14),
    "shear": (-0.8, 0.8),
    "zoom_rows": (0, 2),
    "zoom_columns": (0, 2),
}
IDENTITY = dict.fromkeys(RANGES, 0.0) | {"zoom_rows": 1.0, "zoom_columns": 1.0}


def augmented(count=400, image=IMAGE, **settings):
    torch.manual_seed(0)
    batch = augmented_batch(torch.from_numpy(image.copy()), torch.zeros(count, dtype=torch.long), Recipe(**settings))
    return (batch * 255).permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize("mode", ["constant", "nearest", "reflect", "wrap"])
@pytest.mark.parametrize("varied", [*([name] for name in RANGES), list(RANGES)], ids="+".join)
@given(seed=st.integers(0, 10**6))
def test_each_warp_agrees_with_scipy(mode, varied, seed):
    rng = np.random.default_rng(seed)
    values = IDENTITY | {name: rng.uniform(*RANGES[name]) for name in varied}
    angle, down, right, shear, zoom_rows, zoom_columns = values.values()
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = rotation @ np.array([[1, -np.sin(shear)], [0, np.cos(shear)]]) @ np.diag([zoom_rows, zoom_columns])
    centre = np.array([5, 6.5])
    offset = centre + rotation @ [down, right] - matrix @ centre
    planes = IMAGE[0].transpose(2, 0, 1) / 255
    expected = [ndimage.affine_transform(plane, matrix, offset, order=1, mode=mode, cval=0.25) for plane in planes]
    tensors = (torch.tensor([value], dtype=torch.float64) for value in values.values())
    np.testing.assert_allclose(warped(torch.from_numpy(planes)[None], *tensors, mode, 0.25)[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("setting", "axis", "reach"),
    [
        ({"height_shift_range": 0.25}, 0, 10),
        ({"width_shift_range": 0.1}, 1, 6),
        ({"rotation_range": 30}, 0, 10 * 0.5),
        ({"shear_range": 30}, 0, 10 * np.tan(np.pi / 6)),
    ],
)
def test_ranges_are_in_the_published_units(setting, axis, reach):
    dot = np.zeros((1, 41, 61, 1), np.uint8)
    dot[0, 20, 40] = 255  # ten pixels right of the centre
    positions = np.array([ndimage.center_of_mass(image[..., 0]) for image in augmented(image=dot, **setting)])
    moves = positions[:, axis] - (20, 40)[axis]
    assert (moves.min(), moves.max()) == pytest.approx((-reach, reach), rel=0.08)


@pytest.mark.parametrize(("fill", "mode"), [("reflect", "mirror"), ("black", "constant")])
def test_whole_pixel_shifts_take_every_offset_and_agree_with_scipy(fill, mode):
    expected = {
        ndimage.shift(IMAGE[0], (y, x, 0), order=0, mode=mode).tobytes() for y in range(-1, 2) for x in range(-2, 3)
    }
    assert {image.round().astype(np.uint8).tobytes() for image in augmented(shift=1 / 8, shift_fill=fill)} == expected


@pytest.mark.parametrize(("name", "axis"), [("horizontal_flip", 1), ("vertical_flip", 0)])
def test_half_of_the_images_are_flipped(name, axis):
    batch = augmented(**{name: True}).round()
    plain, flipped = ((batch == wanted).all((1, 2, 3)) for wanted in (IMAGE[0], np.flip(IMAGE[0], axis)))
    assert (plain | flipped).all()
    assert flipped.mean() == pytest.approx(0.5, abs=0.08)


def test_a_channel_shift_is_one_offset_clipped_to_the_image_s_own_range():
    ramp = np.arange(50, 200, dtype=np.uint8).reshape(1, 5, 10, 3)
    batch = augmented(image=ramp, channel_shift_range=0.2).reshape(400, -1)
    offsets = batch[:, 75] - 125
    np.testing.assert_allclose(batch, np.clip(ramp.ravel() + offsets[:, None], 50, 199), atol=1e-3)
    assert (offsets.min(), offsets.max()) == pytest.approx((-51, 51), abs=2)


def test_cutout_hides_one_box():
    hidden = (np.abs(augmented(cutout=0.5) - IMAGE) > 1e-3).any(3).sum((1, 2))
    assert hidden.min() > 0
    assert hidden.max() == 6 * 7


def test_lighting_changes_each_image_in_its_own_way_and_moves_no_pixel():
    batch = augmented(lighting=1)
    assert batch.mean((1, 2, 3)).std() > 20
    assert 0 <= batch.min() < batch.max() <= 255
    order = IMAGE[0, ..., 0].argsort(axis=None)
    assert (np.diff(batch[..., 0].reshape(len(batch), -1)[:, order]) >= -1e-3).all()


def test_a_warp_is_a_turn_and_a_zoom():
    np.testing.assert_array_equal(augmented(warp=0.5), augmented(rotation_range=10, zoom_range=0.15))
