"""One scale from black to white for all the deep pictures of a collection: those of over 8 bits a channel.

A scale for each picture would make a bright one and a dim one look alike, or two alike ones differ.
"""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Real, UInt8

from hke_jax.data.files import digest

# Whole numbers and floats are in different units, so each has a scale.
Depth = Literal["integer", "float"]

# Floats, and 8, 12 or 16 bits. One of these is white if the pictures reach a quarter of it.
_USUAL_WHITES = (1, 255, 4095, 65535)
_OUTLYING_SHARE = 0.001


class Scale(NamedTuple):
    black: float
    white: float

    @classmethod
    def fit(cls, pictures: Iterable[Real[np.ndarray, "..."]]) -> Self:
        black = white = 0.0
        for values in (each[~np.isnan(each)] for each in pictures if not np.isnan(each).all()):
            white = max(white, _brightest(values))
            if values.min() < 0:
                black = min(black, -_brightest(-values.astype(np.float64)))
        white = next((usual for usual in _USUAL_WHITES if usual / 4 <= white <= usual), white)
        return cls(black, float(white) if white > black else 1.0)

    def eight_bits(self, values: Real[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
        """NaN is black."""
        shares = (values.astype(np.float64) - self.black) / (self.white - self.black)
        return np.rint(np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8)


def _brightest(values: Real[np.ndarray, "..."]) -> float:
    """But at most twice the brightest of all but a few, so that a hot pixel does not darken a collection."""
    most, usual = float(values.max()), float(np.quantile(values, 1 - _OUTLYING_SHARE, method="higher"))
    return min(most, 2 * usual) if usual > 0 else most


def depth_of(values: np.ndarray) -> Depth:
    return "float" if values.dtype.kind == "f" else "integer"


@dataclasses.dataclass(frozen=True)
class Tones:
    """A collection's scales, and the depth of each of its deep picture files by its digest."""

    scales: Mapping[Depth, Scale] = dataclasses.field(default_factory=dict)
    depths: Mapping[str, Depth] = dataclasses.field(default_factory=dict)

    def joined_by(self, new: "Tones") -> "Tones":
        """A scale stays as it is, since people have answered about pictures shown on it."""
        for depth, (black, white) in new.scales.items():
            fixed = self.scales.get(depth)
            if fixed and (black < fixed.black or white > fixed.white):
                logging.getLogger("hke_jax").warning(
                    "The study's pictures run from %g to %g, and the new ones from %g to %g;"
                    " tones past the study's are clipped.",
                    *fixed,
                    black,
                    white,
                )
        return Tones({**new.scales, **self.scales}, {**self.depths, **new.depths})

    def shown_digest(self, file_digest: str) -> str:
        """Stands for a picture as it is shown, which for a deep one depends on its collection."""
        if file_digest not in self.depths:
            return file_digest
        return digest(f"{file_digest}:{[*map(float, self.scales[self.depths[file_digest]])]}".encode())
