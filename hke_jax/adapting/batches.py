"""Running a network over pieces of any size, in batches of one shape."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Int

from hke_jax import devices
from hke_jax.adapting.networks import TOKENS_A_SLOT, Features, Network, Pieces
from hke_jax.encoders.packing import packed, rows_of
from hke_jax.encoders.pretrained import Params
from hke_jax.models.padding import bucket, padded

_SHORTEST_ROW = 64
_PIECES_A_STEP, _MOST_TOKENS = 32, 4096


class Batch(NamedTuple):
    """`mask` numbers the texts in a row from 1. `slots` has each output's piece, or -1."""

    x: np.ndarray
    mask: Int[np.ndarray, "rows tokens"]
    slots: Int[np.ndarray, " slots"]


class Layout(NamedTuple):
    """The rows of a batch. With a `length`, texts are packed into rows of so many tokens."""

    rows: int
    length: int | None

    @classmethod
    def for_encoding(cls, network: Network, pieces: Pieces) -> Self:
        if not network.is_packed:
            return cls(network.at_once, None)
        length = bucket(max(map(len, pieces)), _SHORTEST_ROW)
        return cls(-(-network.at_once // length), length)

    @classmethod
    def for_training(cls, network: Network, pieces: Pieces) -> Self:
        if (length := cls.for_encoding(network, pieces).length) is None:
            return cls(_PIECES_A_STEP, None)
        tokens = min(_PIECES_A_STEP * (np.mean([*map(len, pieces)]) + 2), _MOST_TOKENS)
        return cls(max(round(tokens / length), 1), length)

    def batches(self, pieces: Pieces) -> Iterator[Batch]:
        """In the pieces' order."""
        if self.length is None:
            for start in range(0, len(pieces), self.rows):
                x = np.stack(pieces[start : start + self.rows])
                slots = padded(start + 1 + np.arange(len(x)), self.rows) - 1
                yield Batch(padded(x, self.rows), np.zeros((self.rows, 0), int), slots)
            return
        rows = rows_of(pieces, self.length, most := self.length // TOKENS_A_SLOT, keeps_order=True)
        rows += [[]] * (-len(rows) % self.rows)
        for start in range(0, len(rows), self.rows):
            x, mask, slots = packed(pieces, rows[start : start + self.rows], self.length, most)
            yield Batch(x, mask, slots.ravel())


def in_float32(x: Array) -> Array:
    """Activations are cached in half precision."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run(network: Network, part: str, params: Params, x: Array, mask: Array) -> Array:
    mesh = devices.mesh()
    return devices.whole(getattr(network, part)(params, *devices.split((in_float32(x), mask), mesh)), mesh)


def _outputs(
    network: Network, part: str, params: Params, by_item: Sequence[Pieces]
) -> Iterator[tuple[Batch, np.ndarray]]:
    pieces, params = [*itertools.chain(*by_item)], devices.copied(params, devices.mesh())
    for batch in Layout.for_encoding(network, pieces).batches(pieces):
        yield batch, np.asarray(_run(network, part, params, batch.x, batch.mask))


def lowered(network: Network, params: Params, by_item: Sequence[Pieces]) -> list[Pieces]:
    """Each piece after the network's lower part."""
    found: Pieces = []
    for batch, x in _outputs(network, "lower", params, by_item):
        for row, slots in enumerate(batch.slots.reshape(len(x), -1)):
            for number in np.flatnonzero(slots >= 0):
                found.append(x[row, batch.mask[row] == number + 1] if batch.mask.size else x[row])
    remaining = iter(found)
    return [[next(remaining) for _ in pieces] for pieces in by_item]


def features(network: Network, params: Params, by_item: Sequence[Pieces]) -> Features:
    """Of items that are `lowered`."""
    outputs = _outputs(network, "upper", params, by_item)
    return network.joined(np.concatenate([x[batch.slots >= 0] for batch, x in outputs]), by_item)
