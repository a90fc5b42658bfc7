import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from hke_jax.data.items import load_items

RAMP = np.linspace(0, 1, 256)[None].repeat(4, axis=0)


def shown(path, picture, side=512, **options):
    picture.save(path, **options)
    result = load_items(path).picture(0, side)
    assert result.mode == "RGB"
    return np.asarray(result).astype(int)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("8.png", np.uint8(np.rint(RAMP * 255))),
        ("12.png", np.uint16(RAMP * 4095)),
        ("16.png", np.uint16(RAMP * 65535)),
        ("16.tif", (RAMP * 65535).astype(">u2")),
        ("32.tif", np.int32(RAMP * 1e6)),
        ("float.tif", np.float32(RAMP)),
    ],
)
def test_every_bit_depth_keeps_its_range_of_tones(tmp_path, name, values):
    assert shown(tmp_path / name, Image.fromarray(values))[0, :, 1].tolist() == list(range(256))


@pytest.mark.parametrize(("name", "mode"), [("a.gif", "P"), ("a.jpg", "CMYK"), ("a.webp", "RGBA")])
def test_every_mode_keeps_its_colour(tmp_path, name, mode):
    pixels = shown(tmp_path / name, Image.new("RGB", (8, 8), (255, 0, 0)).convert(mode))
    np.testing.assert_allclose(pixels[4, 4], [255, 0, 0], atol=3)


def test_transparency_shows_as_white(tmp_path):
    assert shown(tmp_path / "a.png", Image.new("LA", (2, 2), (0, 0))).min() == 255


@pytest.mark.parametrize("name", ["a.jpg", "a.heic", "a.tif"])
def test_a_rotated_photo_is_upright_and_bounded(tmp_path, name):
    pillow_heif.register_heif_opener()
    sideways = Image.new("RGB", (128, 64))
    sideways.paste("white", (0, 0, 64, 64))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # The left edge is the top.
    pixels = shown(tmp_path / name, sideways, side=32, exif=exif.tobytes())
    assert pixels.shape == (32, 16, 3)
    assert pixels[:12].min() > 240
    assert pixels[20:].max() < 15
