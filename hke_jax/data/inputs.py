"""All that a learner may know of the items."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, UInt8


class Inputs(NamedTuple):
    """Features, pixels, both or neither, one row an item."""

    size: int
    features: Float[np.ndarray, "items features"] | None = None
    images: UInt8[np.ndarray, "items height width channels"] | None = None

    def take(self, rows: Int[np.ndarray, " rows"]) -> Self:
        return type(self)(len(rows), *(None if each is None else each[rows] for each in self[1:]))

    def vectors(self) -> Float[np.ndarray, "items features"] | None:
        """The features, or else the flattened pixels."""
        if self.features is not None or self.images is None:
            return self.features
        return self.images.reshape(self.size, -1).astype(np.float32) / 255
