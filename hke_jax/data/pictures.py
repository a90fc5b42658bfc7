"""One way from any picture to upright RGB, shared by the page and the encoders."""

import contextlib
import functools
import io
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
from jaxtyping import Real, UInt8
from PIL import ExifTags, Image, ImageFile

from hke_jax.data.files import Files
from hke_jax.data.picture_metadata import split_metadata
from hke_jax.data.tones import Depth, Scale, Tones, depth_of

# Decoders are chosen by content, so only these are let near a file: some others run outside programs.
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
_MAYBE_DEEP = (".png", ".tif", ".tiff", ".pgm")
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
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
    _read(file, None, most_pixels)


def decode_picture(file: IO[bytes], side: int, scales: Mapping[Depth, Scale]) -> Image.Image:
    picture, values = _decoded(file, side)
    turn = _turn(picture)
    if values is not None:
        scale = scales.get(depth_of(values)) or Scale.fit([values])
        alpha = picture.getchannel("A") if picture.mode == "RGBA" else None
        picture = Image.fromarray(scale.eight_bits(values))
        if alpha:
            picture.putalpha(alpha)
    picture = _bounded_rgb(picture, side)
    return picture if turn is None else picture.transpose(turn)


def picture_from_array(image: UInt8[np.ndarray, "height width channels"], side: int) -> Image.Image:
    return _bounded_rgb(Image.fromarray(image[..., 0] if image.shape[2] == 1 else image), side)


def measure_tones(files: Files, names: Sequence[str]) -> Tones:
    """The scales that suit these pictures. One that cannot be read is reported elsewhere."""
    deep: dict[Depth, dict[str, int]] = {}
    for name in names:
        if name.lower().endswith(_MAYBE_DEEP):
            with contextlib.suppress(Exception), files.open(name) as file:
                header = _read(file, None, most_pixels=0)
                if _is_deep_grey(header) or _is_deep_colour(header):
                    depth: Depth = "float" if header.mode == "F" else "integer"
                    deep.setdefault(depth, {})[name] = header.width * header.height
    return Tones(
        {depth: Scale.fit(_sample(files, pixels)) for depth, pixels in deep.items()},
        {files.digest(name): depth for depth, pixels in deep.items() for name in pixels},
    )


def _sample(files: Files, pixels: Mapping[str, int]) -> Iterator[np.ndarray]:
    names = list(pixels)
    count = max(len(names) * _FITTED_PIXELS // sum(pixels.values()), _FITTED_PICTURES)
    for index in np.random.default_rng(0).permutation(len(names))[:count]:
        with contextlib.suppress(Exception), files.open(names[index]) as file:
            if (values := _decoded(file, None)[1]) is not None:
                yield values


def _decoded(file: IO[bytes], side: int | None) -> tuple[Image.Image, Real[np.ndarray, "..."] | None]:
    """Also a deep picture's own values, which Pillow's conversion would clip or cut to their high byte."""
    header = _read(file, None, most_pixels=0)
    low_bytes = _low_bytes(header) if _is_deep_colour(header) else None
    picture = _read(file, side)
    if low_bytes is not None:
        return picture, (np.asarray(picture, np.uint16) << 8 | low_bytes)[..., :3]
    if _is_deep_grey(picture):
        return picture, np.nan_to_num(np.asarray(picture), posinf=0, neginf=0)
    return picture, None


def _is_deep_grey(picture: Image.Image) -> bool:
    return picture.mode.startswith(("I", "F"))


def _is_deep_colour(header: Image.Image) -> bool:
    tiles = getattr(header, "tile", ())
    return bool(tiles) and all(_DEEP_COLOUR.fullmatch(str(_arguments(tile)[0])) for tile in tiles)


def _arguments(tile: Any) -> tuple[Any, ...]:
    """The decoder's, of which the first is the layout of the file's bytes."""
    return tile[3] if isinstance(tile[3], tuple) and tile[3] else (tile[3],)


def _low_bytes(header: Any) -> UInt8[np.ndarray, "height width channels"]:
    """Pillow keeps only the high byte of 16-bit colour; told the other byte order, it keeps the low one."""

    def swapped(tile: Any) -> Any:
        layout, *rest = _arguments(tile)
        return tile._replace(args=(layout[:-1] + _OTHER_BYTE_ORDER[layout[-1]], *rest))

    header.tile = [swapped(tile) for tile in header.tile]
    return np.asarray(header)


def _turn(picture: Image.Image) -> Image.Transpose | None:
    """`ImageOps.exif_transpose` writes all the other tags again, and fails if any is damaged."""
    try:
        return _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # The parser fails in many ways on a damaged block.
        return None


def _bounded_rgb(picture: Image.Image, side: int) -> Image.Image:
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("RGB")
    picture.thumbnail((side, side))
    picture.info.clear()
    return picture
