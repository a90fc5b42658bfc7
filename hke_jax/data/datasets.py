"""Image sets known by name: `digits`, `shapes` and `tfds:NAME`."""

from typing import Any

import numpy as np
from jaxtyping import Shaped, UInt8

from hke_jax.data.shapes import draw_shapes

Dataset = tuple[UInt8[np.ndarray, "items height width channels"], Shaped[np.ndarray, " items"] | None]


def is_dataset(source: Any) -> bool:
    return isinstance(source, str) and (source in ("digits", "shapes") or source.startswith("tfds:"))


def load_dataset(name: str) -> Dataset:
    """The images, and the name of each one's class."""
    if name == "shapes":
        return draw_shapes()
    return _digits()


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return np.rint(digits.images[..., None] * (255 / 16)).astype(np.uint8), digits.target.astype(str)
