"""One way from any picture to upright RGB, shared by the page and the encoders."""

import contextlib
import functools
import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageFile, ImageFilter

from hke_jax.data.deep_pictures import TIFF_STARTS, Deep, Samples, deep_tiff, png_samples
from hke_jax.data.files import Files
from hke_jax.data.picture_metadata import split_metadata
from hke_jax.data.tones import Depth, Scale, Tones

# Decoders are chosen by content, so only these are let near a file: some others run outside programs.
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
_MAYBE_DEEP = (".png", ".tif", ".tiff", ".pgm")
# The greys that a transparent picture may be put on, the usual one first.
_GROUNDS = (255, 0, 128)
# A ground hides the tones that are this near its own, and may hide this share of a drawing's outline.
_HIDDEN_WITHIN, _MOST_HIDDEN = 56, 0.2
# A scale is fitted to this many pixels, or pictures if that is more, so that nobody waits for it.
_FITTED_PIXELS, _FITTED_PICTURES = 1 << 27, 32
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@functools.cache
def _formats() -> list[str]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.init()
    # Its complaints about EXIF tags name no file, and concern nothing that is shown.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
    return [name for name in _FORMATS if name in Image.OPEN]


def _opened(file: IO[bytes]) -> ImageFile.ImageFile:
    """Reads the header alone, and refuses a picture of too many pixels."""
    picture = Image.open(file, formats=_formats())
    if picture.format == "TIFF":  # Loading one follows its pointers to further tags, which may be broken.
        for pointer in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.IFD.Interop):
            picture.getexif().pop(pointer, None)
    return picture


def _read(file: IO[bytes], side: int | None, most_pixels: float = np.inf) -> Image.Image:
    """A picture of more than `most_pixels` is not decoded. A JPEG is faster at about `side` pixels."""

    def read(source: IO[bytes]) -> Image.Image:
        picture = _opened(source)
        if picture.width * picture.height <= most_pixels:
            picture.draft(None, (side, side) if side else None)
            picture.load()
        return picture

    try:
        return read(file)
    except Exception:  # The fault may lie in the metadata alone.
        file.seek(0)
        bare, exif = split_metadata(file.read())
        picture = read(io.BytesIO(bare))
        picture.info.setdefault("exif", exif)
        return picture


def check_picture(file: IO[bytes], most_pixels: int) -> None:
    """Raises what the decoder does. Of a picture of more than `most_pixels`, only the header is read."""
    if (deep := _deep(file)) is None:
        _read(file, None, most_pixels)
    elif deep.pixels <= most_pixels:
        deep.read()


def decode_picture(file: IO[bytes], side: int, scales: Mapping[Depth, Scale]) -> Image.Image:
    if deep := _deep(file):
        samples = deep.read()
        picture = samples.picture(scales.get(deep.depth) or Scale.fit([samples.values]))
    else:
        picture = _read(file, side)
    orientation, picture = _orientation(picture), _bounded_rgb(picture, side)
    return picture.transpose(_TURNS[orientation]) if orientation in _TURNS else picture


def picture_from_array(image: UInt8[np.ndarray, "height width channels"], side: int) -> Image.Image:
    return _bounded_rgb(Image.fromarray(image[..., 0] if image.shape[2] == 1 else image), side)


def measure_tones(files: Files, names: Sequence[str]) -> Tones:
    """The scales that suit these pictures. One that cannot be read is reported elsewhere."""
    deep: dict[Depth, dict[str, int]] = {}
    for name in names:
        if name.lower().endswith(_MAYBE_DEEP):
            with contextlib.suppress(Exception), files.open(name) as file:
                if header := _deep(file):
                    deep.setdefault(header.depth, {})[name] = header.pixels
    return Tones(
        {depth: Scale.fit(_sample(files, pixels)) for depth, pixels in deep.items()},
        {files.digest(name): depth for depth, pixels in deep.items() for name in pixels},
    )


def _sample(files: Files, pixels: Mapping[str, int]) -> Iterator[np.ndarray]:
    names = list(pixels)
    count = max(len(names) * _FITTED_PIXELS // sum(pixels.values()), _FITTED_PICTURES)
    for index in np.random.default_rng(0).permutation(len(names))[:count]:
        with contextlib.suppress(Exception), files.open(names[index]) as file:
            if header := _deep(file):
                yield header.read().values


def _deep(file: IO[bytes]) -> Deep | None:
    """By the header, whether Pillow's conversion would clip its values or cut them to their high byte."""
    start = file.read(32)
    file.seek(0)
    if start.startswith(TIFF_STARTS):
        return deep_tiff(file)
    is_deep_png = start.startswith(b"\x89PNG") and start[24:25] == bytes([16])
    if not is_deep_png and not start.startswith((b"P2", b"P5")):
        return None
    header = _read(file, None, most_pixels=0)
    pixels = header.width * header.height
    if is_deep_png:
        return Deep("integer", pixels, lambda: png_samples(file))
    if header.mode != "I":
        return None
    return Deep("integer", pixels, lambda: Samples(np.atleast_3d(np.asarray(_read(file, None)))))


def _orientation(picture: Image.Image) -> int:
    """`ImageOps.exif_transpose` writes all the other tags again, and fails if any is damaged."""
    try:
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # The parser fails in many ways on a damaged block.
        return 1


def _ground(drawing: Image.Image) -> tuple[int, ...]:
    """The first on which its outline shows, or else the one that hides least of that."""
    small = drawing.reduce(math.ceil(max(drawing.size) / 256))
    alpha = small.getchannel("A")
    outline = np.asarray(alpha, int) - np.asarray(alpha.filter(ImageFilter.MinFilter(3)))
    tones = np.asarray(small.convert("L"), int)
    hidden = [outline[np.abs(tones - grey) < _HIDDEN_WITHIN].sum() for grey in _GROUNDS]
    return (_GROUNDS[np.maximum(hidden, _MOST_HIDDEN * outline.sum()).argmin()],) * 3


def _bounded_rgb(picture: Image.Image, side: int) -> Image.Image:
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, _ground(picture)), picture)
    picture = picture.convert("RGB")
    picture.thumbnail((side, side))
    picture.info.clear()
    return picture
