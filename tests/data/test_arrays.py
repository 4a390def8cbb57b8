import gzip
import io
import struct

import numpy as np
import pytest
import torch
from picture_files import decoded, noise
from pictures import encoded, textures, write_files
from PIL import Image

from archfront import InputError

IMAGES = textures(30, (8, 10, 3))
LABELS = np.arange(30) % 3
EXPECTED = {(str(label), image.tobytes()) for label, image in zip(LABELS, IMAGES, strict=True)}
TENSORS = torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255, torch.from_numpy(LABELS)
SOURCES = {
    "arrays": (IMAGES, LABELS),
    "floats to 255": (IMAGES.astype(float), LABELS.astype(float)),
    "integers, labels in a column": (IMAGES.astype(int), LABELS[:, None]),
    "one-hot": (IMAGES, np.eye(3)[LABELS]),
    "channels-first tensors": TENSORS,
    "torch data set": torch.utils.data.TensorDataset(*TENSORS),
    "pairs": [(Image.fromarray(image), str(label)) for image, label in zip(IMAGES, LABELS, strict=True)],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_data_from_python(read, contents, kind):
    assert contents(read(SOURCES[kind])) == EXPECTED


def test_pairs_of_paths_and_labels(read, contents, tmp_path):
    write_files(tmp_path, {f"{n}.png": image for n, image in enumerate(IMAGES)})
    assert contents(read([(tmp_path / f"{n}.png", label) for n, label in enumerate(LABELS)])) == EXPECTED


def test_normalised_values_keep_their_whole_range(read):
    dataset = read((IMAGES / 127.5 - 1, LABELS))
    np.testing.assert_array_equal(dataset.images, IMAGES)
    np.testing.assert_array_equal(dataset.format.read(IMAGES[0] / 127.5 - 1), IMAGES[0])


def test_the_digits(read):
    dataset = read("digits")
    assert (dataset.images.shape, dataset.images.max(), dataset.classes) == ((1797, 8, 8, 1), 255, list("0123456789"))


def test_an_npz_with_a_test_split_and_groups(read, contents, tmp_path):
    groups = np.arange(24) // 3
    np.savez(
        tmp_path / "d.npz",
        x_train=IMAGES[:24],
        y_train=LABELS[:24],
        groups_train=groups,
        x_test=IMAGES[24:],
        y_test=LABELS[24:],
    )
    dataset = read(tmp_path / "d.npz")
    assert contents(dataset) == EXPECTED
    assert dataset.splits["test"].tolist() == list(range(24, 30))
    assert not set(groups[dataset.splits["train"]]) & set(groups[dataset.splits["validation"]])


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_an_npz_never_unpickles(read, tmp_path):
    np.savez(tmp_path / "d.npz", x_train=IMAGES, y_train=np.array([Touches(tmp_path / "ran")] * 30))
    with pytest.raises(InputError, match="plain arrays"):
        read(tmp_path / "d.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"pixels": IMAGES}, "holds pixels: it needs x_train"),
        ({"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES}, "both x_test and y_test"),
        ({"x_train": IMAGES, "y_train": LABELS[1:]}, "30 images but 29 labels"),
        ({"x_train": IMAGES.reshape(30, -1), "y_train": LABELS}, r"shape \(240,\)"),
        ({"x_train": IMAGES, "y_train": np.full((30, 3), 0.3)}, "not a list of classes, or of zeros and ones"),
    ],
)
def test_a_faulty_npz_is_refused_with_the_cause(read, tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "d.npz")


def idx(array):
    return struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def test_idx_files_packed_or_not(read, contents, tmp_path):
    grey = IMAGES[..., 0]
    files = {
        "train-images-idx3-ubyte.gz": gzip.compress(idx(grey[:24])),
        "train-labels-idx1-ubyte.gz": gzip.compress(idx(LABELS[:24])),
        "t10k-images.idx3-ubyte": idx(grey[24:]),
        "t10k-labels.idx1-ubyte": idx(LABELS[24:]),
    }
    dataset = read(write_files(tmp_path, files))
    assert contents(dataset, "test") == {(str(LABELS[n]), grey[n].tobytes()) for n in range(24, 30)}
    assert len(contents(dataset)) == 30
    with pytest.raises(InputError, match=r"t10k-images\.idx3-ubyte is damaged"):
        read(write_files(tmp_path, {"t10k-images.idx3-ubyte": idx(grey[24:])[:-1]}))


@pytest.mark.parametrize("white", [1.0000001, 6.5, 255.0001])
def test_floats_a_little_off_the_usual_range_keep_their_contrast(read, white):
    np.testing.assert_array_equal(read((IMAGES * (white / 255), LABELS)).images, IMAGES)


def test_a_damaged_pillow_image_is_skipped(read):
    cut = Image.open(io.BytesIO(encoded(IMAGES[0])[:100]))
    assert [skipped.path for skipped in read([*SOURCES["pairs"], (cut, "0")]).skipped] == ["images[30]"]


@pytest.mark.parametrize("shape", [(8, 10, 2), (8, 10, 4), (8, 10, 5), (8, 8, 13), (40, 48, 32)])
def test_bands_first_or_last(tmp_path, shape):
    pixels = noise(*shape)
    np.testing.assert_array_equal(decoded([pixels, pixels.transpose(2, 0, 1) / 255], tmp_path).images, [pixels] * 2)


def test_too_many_bands_are_refused(tmp_path):
    with pytest.raises(InputError, match="up to 32 channels"):
        decoded([noise(20, 20, 33)], tmp_path)


@pytest.mark.parametrize("white", [1.0, 255])
def test_an_opaque_fourth_channel_is_no_band(tmp_path, white):
    rgba = np.dstack([IMAGES[0] * (white / 255), np.full((8, 10), white)])
    np.testing.assert_array_equal(decoded([rgba], tmp_path).images, IMAGES[:1])


@pytest.mark.parametrize("white", [1.0, 255])
def test_real_transparency_shows_over_white(tmp_path, white):
    rgba, expected = np.dstack([IMAGES[0], np.full((8, 10), 255)]), IMAGES[0].copy()
    rgba[:6, :, 3], expected[:6] = 0, 255
    np.testing.assert_array_equal(decoded([rgba * (white / 255)], tmp_path).images[0], expected)


def test_a_bright_fourth_channel_is_a_band(tmp_path):
    values = noise(8, 10, 4) / 255 + [0, 0, 0, 1]
    assert decoded([values * 0.9 + 0.1], tmp_path).format.shape.channels == 4


def test_overshoot_in_training_data_does_not_move_the_levels(tmp_path):
    assert decoded([np.linspace(-0.03, 1.06, 64).reshape(8, 8)], tmp_path).format.levels == (0, 1)
