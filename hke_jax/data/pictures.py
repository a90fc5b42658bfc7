"""One way from any picture to upright RGB, shared by the page and the encoders."""

import functools
from typing import IO

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

# Decoders are chosen by content, so only these are let near a file: some others run outside programs.
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")


@functools.cache
def _formats() -> list[str]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def open_picture(file: IO[bytes]) -> Image.Image:
    """Reads the header alone, and refuses a picture of too many pixels."""
    return Image.open(file, formats=_formats())


def decode_picture(file: IO[bytes], side: int) -> Image.Image:
    picture = open_picture(file)
    picture.draft(None, (side, side))  # A JPEG decodes several times faster at a fraction of its size.
    ImageOps.exif_transpose(picture, in_place=True)
    return _bounded_rgb(picture, side)


def picture_from_array(image: UInt8[np.ndarray, "height width channels"], side: int) -> Image.Image:
    return _bounded_rgb(Image.fromarray(image[..., 0] if image.shape[2] == 1 else image), side)


def _bounded_rgb(picture: Image.Image, side: int) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        picture = _eight_bits(np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("RGB")
    picture.thumbnail((side, side))
    picture.info.clear()
    return picture


def _eight_bits(tones: np.ndarray) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    black, brightest = min(tones.min(), 0), tones.max()
    # Instruments store 8 or 12 bits in a 16-bit file. Fixed whites keep pictures comparable.
    white = next((level for level in (1, 255, 4095, 65535) if brightest <= level), brightest)
    return Image.fromarray(np.rint((tones - black) / (white - black) * 255).astype(np.uint8))
