"""Padding to a few sizes, so that growing arrays compile a bounded number of times."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Shaped


def bucket(size: int, least: int = 256) -> int:
    """The first of `least`, `2 * least`, `4 * least`, ... that holds `size`."""
    return least << max(-(-size // least) - 1, 0).bit_length()


def padded(array: Shaped[np.ndarray, "rows ..."], size: int) -> Shaped[np.ndarray, "size ..."]:
    """The array with rows of zeros appended."""
    return np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1))


def fine_bucket(size: int, least: int, steps: int = 2) -> int:
    """Like `bucket`, with this many sizes to each doubling, for arrays whose padding is costly."""
    step = bucket(size, least) // (2 * steps)
    return max(-(-size // step) * step, least)


def in_chunks(function: Callable[..., Any], size: int, *columns: Shaped[np.ndarray, "rows ..."]) -> Any:
    """`function` of the columns, given `size` rows at a time so that it compiles once."""
    count = len(columns[0])
    found = [
        jax.device_get(function(*(padded(column[start : start + size], size) for column in columns)))
        for start in range(0, max(count, 1), size)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *found)
