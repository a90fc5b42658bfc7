"""Pictures of over 8 bits a channel, and TIFFs that are no one picture. Pillow would misread both."""

import logging
import math
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
from jaxtyping import Real, UInt8
from PIL import ExifTags, Image, UnidentifiedImageError

from hke_jax.data.picture_metadata import split_metadata
from hke_jax.data.tones import Depth, Scale, depth_of

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Programs that declare no value for *no data* mark it with the greatest or the least float.
_NO_MEASUREMENT = 1e30
_GDAL_NO_DATA = 42113


class Samples(NamedTuple):
    """A picture's own values, which are NaN where it has none.

    Attributes:
        values: in 1 or 3 channels.
        is_premultiplied: whether they have been multiplied by `alpha`.
        is_inverted: whether zero is white.
    """

    values: Real[np.ndarray, "height width channels"]
    alpha: UInt8[np.ndarray, "height width"] | None = None
    is_premultiplied: bool = False
    is_inverted: bool = False
    exif: bytes = b""

    def picture(self, scale: Scale) -> Image.Image:
        tones = scale.eight_bits(self.values)
        tones = np.broadcast_to(255 - tones if self.is_inverted else tones, (*tones.shape[:2], 3))
        if self.alpha is None:
            picture = Image.fromarray(tones)
        else:
            mode, size = "RGBa" if self.is_premultiplied else "RGBA", self.alpha.shape[::-1]
            picture = Image.frombytes(mode, size, np.dstack([tones, self.alpha]).tobytes()).convert("RGBA")
        picture.info["exif"] = self.exif
        return picture


class Deep(NamedTuple):
    """What a header says. `read` decodes the picture, from a file that is still open."""

    depth: Depth
    pixels: int
    read: Callable[[], Samples]


def deep_tiff(file: IO[bytes]) -> Deep | None:
    """None for an ordinary picture of 8 bits or fewer. A form that has no one look is refused by name."""
    import tifffile
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # Its complaints about tags name no file.
    tiff = tifffile.TiffFile(file, name="picture.tif")
    page = _only_plane(tiff)
    is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    colours, extra = 1 if is_grey else 3, next(iter(page.extrasamples), EXTRASAMPLE.UNSPECIFIED)
    has_alpha = extra != EXTRASAMPLE.UNSPECIFIED
    if is_grey and page.samplesperpixel > 1 + has_alpha:
        raise ValueError(f"a TIFF of {page.samplesperpixel} channels that are not colours; save it as RGB")
    bits, dtype = np.max(page.bitspersample), np.dtype(page.dtype)
    if (bits <= 8 and dtype.kind != "i") or page.photometric == PHOTOMETRIC.SEPARATED:
        return None
    if dtype.kind not in "uif" or not (is_grey or page.photometric == PHOTOMETRIC.RGB):
        form = getattr(page.photometric, "name", page.photometric)
        raise ValueError(f"a {form} TIFF of {dtype.name}; save it as grey or RGB, in real numbers")
    pixels = page.imagewidth * page.imagelength
    if max(pixels, page.size / 4, math.prod(page.chunks) / 4) > 2 * (Image.MAX_IMAGE_PIXELS or math.inf):
        raise Image.DecompressionBombError

    def read() -> Samples:
        apart, _, height, width, _ = page.shaped
        planes = page.asarray(maxworkers=1).reshape(apart, height, width, -1)
        channels = np.moveaxis(planes, 0, -1).reshape(height, width, -1)
        opaque = 1.0 if dtype.kind == "f" else 2.0**bits - 1
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(page.tags.valueof(ExifTags.Base.Orientation, 1))
        return Samples(
            _measured(channels[..., :colours], float(page.tags.valueof(_GDAL_NO_DATA) or "nan")),
            Scale(0, opaque).eight_bits(channels[..., colours]) if has_alpha else None,
            is_premultiplied=extra == EXTRASAMPLE.ASSOCALPHA,
            is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
            exif=exif.tobytes(),
        )

    return Deep(depth_of(np.empty(0, dtype)), pixels, read)


def _only_plane(tiff: Any) -> Any:
    """Masks and smaller copies, such as a thumbnail, are no planes."""
    if not tiff.pages:
        raise UnidentifiedImageError
    first = tiff.pages.first
    others = (page for page in tiff.pages if page.index and not (page.is_reduced or page.is_mask))
    planes = max(first.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))
    if planes > 1 or any(4 * page.size > first.size for page in others):
        raise ValueError(
            f"a TIFF of {max(planes, len(tiff.pages))} planes, channels or pages; save one, or a composite"
        )
    return first


def png_samples(file: IO[bytes]) -> Samples:
    """Of 16 bits a channel."""
    import imagecodecs

    file.seek(0)
    bare, exif = split_metadata(file.read())
    channels = np.atleast_3d(imagecodecs.png_decode(bare))
    if channels.shape[2] % 2:
        return Samples(channels, exif=exif)
    return Samples(channels[..., :-1], Scale(0, 65535).eight_bits(channels[..., -1]), exif=exif)


def _measured(values: Real[np.ndarray, "*shape"], no_data: float = np.nan) -> Real[np.ndarray, "*shape"]:
    with np.errstate(over="ignore"):
        is_missing = (values == no_data) | ~(np.abs(values) < _NO_MEASUREMENT)
    return np.where(is_missing, np.nan, values) if is_missing.any() else values
