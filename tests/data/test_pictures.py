import io
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from picture_files import decoded, dicom, heic, tiff
from pictures import encoded, textures, write_files
from PIL import ExifTags, Image, ImageOps

from archfront.data import decoding, limits
from archfront.data.pictures import PictureFormat, Unreadable, is_picture, natural_shape
from archfront.networks.layers import Shape

RGB = textures(1, (32, 48, 3))[0]
GREY = np.asarray(Image.fromarray(RGB).convert("L"))
COLOUR = PictureFormat(Shape(32, 48, 3))
AVIF = encoded(RGB, "AVIF", quality=100, subsampling="4:4:4")
FILES = {"PNG": encoded(RGB), "AVIF": AVIF, "HEIC": heic(RGB), "TIFF": tiff(RGB), "DICOM": dicom(GREY)}


def png_48_bit(values):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def tiff_48_bit(values, deflate=False):
    height, width, _ = values.shape
    pixels = zlib.compress(values.astype("<u2").tobytes()) if deflate else values.astype("<u2").tobytes()
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 8 if deflate else 1,
        262: 2,
        273: 122,
        277: 3,
        278: height,
        279: len(pixels),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + pixels


@pytest.mark.parametrize(
    ("format", "options", "tolerance"),
    [
        ("PNG", {}, 0),
        ("BMP", {}, 0),
        ("TIFF", {}, 0),
        ("PPM", {}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("JPEG", {"quality": 98, "subsampling": 0}, 6),
    ],
)
def test_each_format(format, options, tolerance):
    np.testing.assert_allclose(COLOUR.read(encoded(RGB, format, **options)).astype(int), RGB, atol=tolerance)


@pytest.mark.parametrize(("mode", "format"), [("L", "PNG"), ("P", "PNG"), ("P", "GIF"), ("1", "PNG"), ("CMYK", "TIFF")])
def test_each_mode(mode, format):
    image = Image.fromarray(RGB).convert(mode)
    np.testing.assert_array_equal(COLOUR.read(encoded(image, format)), RGB if mode == "CMYK" else image.convert("RGB"))


def test_a_cmyk_jpeg_is_not_a_negative():
    content = encoded(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=98)
    np.testing.assert_allclose(COLOUR.read(content).astype(int), RGB, atol=6)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_what_is_transparent_shows_white(mode):
    image = Image.new(mode, (48, 32))
    image.paste(Image.new(mode, (24, 32), "black"))
    np.testing.assert_array_equal(COLOUR.read(encoded(image))[0, :, 0], [0] * 24 + [255] * 24)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied(format, orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    large = np.asarray(ImageOps.scale(Image.fromarray(RGB), 4))
    content = encoded(np.rot90(large, turns), format, exif=exif, **({} if format == "TIFF" else {"quality": 95}))
    assert natural_shape(content) == (128, 192, 3)
    assert np.abs(COLOUR.read(content).astype(int) - RGB).mean() < 4


@pytest.mark.parametrize(
    ("encode", "channels"),
    [
        (encoded, 1),
        (lambda values: encoded(values, "TIFF"), 1),
        (png_48_bit, 3),
        (tiff_48_bit, 3),
        (lambda v: tiff_48_bit(v, True), 3),
    ],
)
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_one_scale_for_a_whole_16_bit_set(read, tmp_path, encode, channels, white):
    images = textures(12, (8, 8, channels))
    images[1::2] //= 4  # a dark frame must stay dark
    deep = np.rint(images * (white / 255)).astype(np.uint16)
    dataset = read(write_files(tmp_path, {f"{n // 6}/{n}.tif": encode(image) for n, image in enumerate(deep)}))
    assert dataset.format.levels == (0, white)
    np.testing.assert_array_equal(dataset.images, images)


def test_a_model_of_8_bit_files_takes_65535_as_white():
    np.testing.assert_array_equal(COLOUR.read(encoded(GREY.astype(np.uint16) * 257))[..., 1], GREY)


def test_mixed_sizes_are_resized_whole_to_the_median_shape(read, tmp_path):
    def framed(height, width, n):
        return ImageOps.expand(Image.new("L", (width - 4, height - 4), n), 2, 255)

    sizes = [(20, 30), (20, 30), (20, 30), (40, 16), (16, 50)] * 2
    dataset = read(write_files(tmp_path, {f"{n % 2}/{n}.png": framed(*size, n) for n, size in enumerate(sizes)}))
    assert dataset.format.shape == (20, 30, 1)
    assert dataset.images[:, [0, -1]].min() > 180 < dataset.images[:, :, [0, -1]].min()
    assert read(tmp_path, image_size=[15]).format.shape == (10, 15, 1)
    assert read(tmp_path, image_size=[64, 8]).format.shape == (64, 8, 1)


def test_a_file_of_another_format_under_a_picture_s_name_is_not_opened():
    with pytest.raises(Unreadable, match="not a JPEG"):
        COLOUR.read(encoded(RGB, "EPS"))


def test_processes_decode_as_threads_do(read, tmp_path, monkeypatch):
    images = textures(40, (8, 8, 3))
    write_files(tmp_path, {f"{n // 20}/{n}.png": image for n, image in enumerate(images)} | {"1/zz.png": b"x"})
    monkeypatch.setattr(decoding, "FILES_WORTH_PROCESSES", 1)
    dataset = read(tmp_path)
    np.testing.assert_array_equal(dataset.images[[e.name != "1/zz.png" for e in dataset.entries]], images)
    assert [skipped.path for skipped in dataset.skipped] == ["1/zz.png"]


@pytest.mark.parametrize("version", [1, 2])
def test_what_phones_and_browsers_save_is_read_whatever_its_name(tmp_path, version):
    mpo = encoded(RGB, "MPO", quality=98, subsampling=0, save_all=True, append_images=[Image.new("RGB", (8, 8))])
    files = {"a.HEIC": heic(RGB), "b.jpg": heic(RGB), "c.avif": AVIF, "d.jpg": AVIF, "e.MPO": mpo}
    assert all(map(is_picture, files))
    result = decoded([write_files(tmp_path, files) / name for name in files], tmp_path, version=version)
    assert not result.faults
    assert np.abs(result.images.astype(int) - RGB).mean((1, 2, 3)).max() < 2


@pytest.mark.parametrize("write", [heic, lambda pixels, exif: encoded(pixels, "AVIF", quality=95, exif=exif)])
def test_a_phone_held_upright_is_turned_once(write):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = write(np.rot90(RGB), exif=exif.tobytes())
    assert natural_shape(content) == RGB.shape
    assert np.abs(COLOUR.read(content).astype(int) - RGB).mean() < 6


def test_a_default_install_reads_heic_and_leaves_pillow_as_it_was(tmp_path):
    write_files(tmp_path, {"a.heic": heic(RGB), "a.png": RGB})
    script = """
import sys
from PIL import Image
Image.init()
before = Image.MAX_IMAGE_PIXELS, dict(Image.OPEN)
sys.modules["pillow_heif"] = None
from archfront.data.pictures import PictureFormat
PictureFormat((4, 4, 3)).read("a.png")
assert not {"pi_heif", "pydicom", "tifffile", "imagecodecs"} & set(sys.modules)
PictureFormat((4, 4, 3)).read("a.heic")
assert before == (Image.MAX_IMAGE_PIXELS, Image.OPEN)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("format", "mode"), [("JPEG", "RGB"), ("PNG", "RGB"), ("TIFF", "RGB"), ("TIFF", "P")])
@pytest.mark.parametrize("version", [1, 2])
def test_the_host_program_s_limit_of_pixels_is_neither_applied_nor_changed(monkeypatch, format, mode, version):
    content = encoded(Image.fromarray(RGB).convert(mode), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    PictureFormat(COLOUR.shape, version=version).read(content)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))


@pytest.mark.parametrize("kind", FILES)
def test_the_limit_of_pixels_holds_for_every_reader(monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(Unreadable, match="48x32 pixels are over the limit"):
        natural_shape(FILES[kind])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FILES)
@given(share=st.floats(0, 1))
def test_a_file_that_was_cut_short_is_unreadable_and_no_worse(kind, share):
    with suppress(Unreadable):
        assert COLOUR.read(FILES[kind][: int(share * len(FILES[kind]))]).shape == COLOUR.shape


def test_version_1_keeps_to_its_own_rules(tmp_path):
    pages = tiff(RGB.transpose(2, 0, 1), photometric="minisblack")
    np.testing.assert_array_equal(decoded([pages], tmp_path, version=1).images[0], RGB[..., :1])
    clear = np.dstack([RGB, np.zeros_like(GREY)])
    assert decoded([clear], tmp_path, version=1).images.tolist() == [np.full_like(RGB, 255).tolist()]
    values = np.array([[[-9999, 1]], [[np.nan, 0]]], np.float32)
    result = decoded(list(values), tmp_path, version=1)
    assert (result.format.levels, result.faults) == ((-9999, 1), {1: "it holds NaN or infinite values"})
