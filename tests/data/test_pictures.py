import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, features

from hke_jax.data.items import load_items
from tests.picture_files import deep, tones, write_folder, write_zip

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


@pytest.mark.parametrize(
    ("inks", "ground"),
    [(["black"], 255), (["red"], 255), (["white"], 0), (["yellow"], 0), (["white", "black"], 128)],
)
@pytest.mark.parametrize(("name", "side"), [("a.png", 512), ("a.png", 64), ("a.tif", 512)])
def test_a_drawing_on_nothing_gets_a_ground_on_which_it_shows(tmp_path, inks, ground, name, side):
    drawing = Image.new("RGBA", (600, 600))
    for place, ink in enumerate(inks, start=1):
        drawing.paste(ink, (200 * place, 100, 200 * place + 2, 500))
    pixels = shown(tmp_path / name, drawing, side)
    assert pixels[0, 0].tolist() == [ground] * 3 and np.ptp(pixels) > 20


def test_a_white_shape_with_a_dark_outline_stays_on_white(tmp_path):
    drawing = Image.new("RGBA", (64, 64))
    drawing.paste("black", (8, 8, 56, 56)), drawing.paste("white", (10, 10, 54, 54))
    assert shown(tmp_path / "a.png", drawing)[0, 0].tolist() == [255] * 3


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


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([200, 4000, 4200], np.uint16, [12, 243, 255]),
        ([200, 1000, 4000], np.uint16, [12, 62, 249]),
        ([200, 4000, 60000], np.uint16, [1, 16, 233]),
        ([0.2, 0.99, 1.05], np.float32, [49, 240, 255]),
        ([1e-6, 2e-6, 5e-6], np.float32, [51, 102, 255]),
        ([-1000, 0, 500], np.int32, [0, 170, 255]),
        ([0, 0, np.nan], np.float32, [0, 0, 0]),
    ],
)
def test_a_collection_has_one_scale(tmp_path, values, dtype, expected):
    items = load_items(write_folder(tmp_path, {f"{n}.tif": deep(v, dtype) for n, v in enumerate(values)}))
    assert tones(items) == expected
    assert tones(items.subset([0])) == expected[:1]


def test_floats_and_whole_numbers_each_have_their_own_scale(tmp_path):
    files = {"a.tif": deep(0.6, np.float32), "b.tif": deep(2457), "c.tif": deep(153, np.uint8)}
    assert tones(load_items(write_folder(tmp_path, files))) == [153] * 3


def test_a_hot_pixel_does_not_darken_a_collection(tmp_path):
    values = np.full((64, 64), 2000, np.uint16)
    values[5, 5] = 65535
    assert shown(tmp_path / "a.png", Image.fromarray(values))[[0, 5], 5, 0].tolist() == [125, 255]


def chunk(name, data):
    return struct.pack(">I4s", len(data), name) + data + struct.pack(">I", zlib.crc32(name + data))


@pytest.mark.parametrize(
    "options",
    [None, {}, {"byteorder": ">"}, {"compression": "zlib", "predictor": True}, {"rowsperstrip": 1}],
    ids=["png", "tiff", "big-endian", "compressed", "strips"],
)
def test_twelve_bit_colour_keeps_its_range_of_tones(tmp_path, options):
    colours = np.stack([RAMP, RAMP[:, ::-1], 0 * RAMP], axis=-1)
    values = np.uint16(np.rint(colours * 4095))
    if options is None:
        header = chunk(b"IHDR", struct.pack(">2I5B", 256, 4, 16, 2, 0, 0, 0))
        rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
        png = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
        write_folder(tmp_path, {"a.png": png})
    else:
        tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", **options)
    np.testing.assert_array_equal(load_items(tmp_path).picture(0), np.rint(colours * 255))


COLOURS = np.stack([RAMP, RAMP[:, ::-1], 0 * RAMP], axis=-1)
GREYS = np.dstack([RAMP] * 3)
HOLED = np.where(np.arange(256) < 100, 0, RAMP)


def no_data(value):
    return {"extratags": [(42113, "s", 0, str(value), True)]}


def sixteen(shares):
    return np.uint16(np.rint(shares * 65535))


TIFFS = {
    "planar": (sixteen(COLOURS).transpose(2, 0, 1), {"planarconfig": "separate"}, COLOURS),
    "tiled": (sixteen(COLOURS), {"tile": (16, 16), "compression": "lzw"}, COLOURS),
    "big-endian float": (np.float32(RAMP), {"byteorder": ">", "compression": "lzw", "predictor": 3}, GREYS),
    "float colour": (np.float32(COLOURS), {}, COLOURS),
    "double": (RAMP, {"bigtiff": True}, GREYS),
    "white is zero": (sixteen(RAMP), {"photometric": "miniswhite"}, 1 - GREYS),
    "no data": (np.float32(np.where(HOLED, RAMP, -9999)), no_data(-9999), np.dstack([HOLED] * 3)),
    "white as no data": (
        np.uint16(np.where(HOLED, np.rint(RAMP * 4095), 65535)),
        no_data(65535),
        np.dstack([HOLED] * 3),
    ),
    "least float": (np.float32(np.where(HOLED, RAMP, -3.4e38)), {}, np.dstack([HOLED] * 3)),
    "opaque": (sixteen(np.dstack([COLOURS, RAMP**0])), {"extrasamples": ["assocalpha"]}, COLOURS),
    "turned": (sixteen(RAMP), {"extratags": [(274, "H", 1, 6, True)]}, np.rot90(GREYS, -1)),
}


@pytest.mark.oldest
@pytest.mark.parametrize(("values", "options", "expected"), TIFFS.values(), ids=TIFFS)
def test_a_tiff_looks_as_its_author_sees_it(tmp_path, values, options, expected):
    options = {"photometric": "rgb" if values.ndim == 3 else "minisblack"} | options
    tifffile.imwrite(content := io.BytesIO(), values, **options)
    for write in (write_folder, write_zip):
        items = load_items(write(tmp_path / "pictures", {"a.tif": content.getvalue()}))
        np.testing.assert_array_equal(items.picture(0), np.rint(expected * 255))


@pytest.mark.oldest
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("shape", "options", "form"),
    [
        ((5, 8, 8), {}, "5 planes"),
        ((2, 8, 8), {"imagej": True, "truncate": True}, "2 planes"),
        ((2, 8, 8), {"ome": True}, "2 planes"),
        ((8, 8, 3), {"planarconfig": "contig"}, "3 channels"),
        ((2, 8, 8), {"planarconfig": "separate"}, "2 channels"),
    ],
)
def test_a_tiff_of_several_planes_is_named_and_never_shown_by_its_first(
    tmp_path, caplog, dtype, shape, options, form
):
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros(shape, dtype), photometric="minisblack", **options)
    with tifffile.TiffWriter(tmp_path / "with a thumbnail.tif") as tiff:
        tiff.write(np.zeros((8, 8), dtype)), tiff.write(np.zeros((6, 6), dtype), subfiletype=1)
    assert list(load_items(tmp_path).names) == ["with a thumbnail.tif"]
    assert f"stack.tif (a TIFF of {form}" in caplog.text


def test_deep_greys_in_other_formats_keep_their_tones(tmp_path):
    twelve = np.uint16(np.rint(RAMP * 4095))
    files = {
        "a.pgm": b"P5 256 4 65535\n" + twelve.astype(">u2").tobytes(),
        "b.png": imagecodecs.png_encode(np.dstack([twelve, sixteen(RAMP**0)])),
    }
    items = load_items(write_folder(tmp_path, files))
    np.testing.assert_array_equal([items.picture(0), items.picture(1)], [np.rint(GREYS * 255)] * 2)


def exif_block(*entries):
    """Each entry is a tag, its type, a count and four bytes."""
    fields = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + fields + bytes(4)


def wide(format, **options):
    buffer = io.BytesIO()
    Image.new("RGB", (16, 8), (90, 90, 90)).save(buffer, format, **options)
    return buffer.getvalue()


def jpeg_with(marker, data, **options):
    sound = wide("JPEG", **options)
    return sound[:2] + struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data + sound[2:]


def png_with(extra, at=33, **options):
    sound = wide("PNG", **options)
    return sound[:at] + extra + sound[at:]


def tiff_pointing_nowhere():
    """Its EXIF tags lie past its end, and lack the ones that it says they have."""
    content = wide("TIFF", tiffinfo={40000: 1 << 30, 40001: 1 << 30, 274: 6})
    for stand_in, pointer in ((40000, ExifTags.IFD.Exif), (40001, ExifTags.IFD.Interop)):
        content = content.replace(struct.pack("<H", stand_in), struct.pack("<H", pointer), 1)
    return content


TURNED = (274, 3, 1, b"\6")
SIDEWAYS = exif_block(TURNED)


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize(
    ("content", "is_turned"),
    [
        (jpeg_with(0xE1, b"Exif\0\0not a TIFF header"), False),
        (jpeg_with(0xE1, SIDEWAYS[:20]), False),
        (jpeg_with(0xE1, exif_block(TURNED, (282, 2, 4, b"abc"))), True),
        (jpeg_with(0xE1, exif_block(TURNED, (282, 2, 1, b""), (296, 3, 1, b"\2"))), True),
        (jpeg_with(0xE1, exif_block(TURNED, (34665, 4, 1, b"\xff\xff\xff"))), True),
        (jpeg_with(0xE2, b"ICC_PROFILE\0", exif=SIDEWAYS), True),
        (wide("JPEG", icc_profile=b"no profile"), False),
        (png_with(chunk(b"eXIf", b"not a TIFF header")), False),
        (png_with(chunk(b"iCCP", b"sRGB\0\1abc"), exif=SIDEWAYS), True),
        (png_with(chunk(b"iCCP", b"sRGB\0\0" + zlib.compress(bytes(2 << 20)))), False),
        (png_with(chunk(b"iCCP", b"sRGB\0\0abc")[:-4] + b"sum?"), False),
        (png_with(chunk(b"zTXt", b"Raw profile type exif\0\1abc"), at=-12), False),
        (wide("WEBP", exif=b"not a TIFF header", lossless=True), False),
        (tiff_pointing_nowhere(), True),
    ],
    ids=lambda value: "" if isinstance(value, bool) else value[1:3].hex(),
)
def test_a_sound_picture_with_damaged_metadata_is_shown(tmp_path, content, is_turned):
    items = load_items(write_folder(tmp_path, {"a.png": content}))
    assert (tones(items), items.picture(0).size) == ([90], (8, 16) if is_turned else (16, 8))


@pytest.mark.skipif(not features.check("avif"), reason="this Pillow reads no AVIF")
def test_an_avif_with_a_damaged_exif_block_is_shown_upright(tmp_path):
    content = wide("AVIF", exif=exif_block((271, 2, 4, b"abc"), TURNED))
    damaged = content.replace(b"II*\0", b"????")
    assert damaged != content
    assert load_items(write_folder(tmp_path, {"a.avif": damaged})).picture(0).size == (8, 16)
