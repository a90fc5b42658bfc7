"""The items that stand for a leaf on a screen."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from hke_jax.hierarchy.ranks import ranks_within
from hke_jax.screens.marking import MOST_EXAMPLES

KEPT = 16
# Beyond the first three, an exemplar is at least this share as sure as its group's surest.
_NEARLY_AS_SURE = 0.9


def best_by_group(
    groups: Int[np.ndarray, " entries"], values: Float[np.ndarray, " entries"], count: int, size: int
) -> Int[np.ndarray, "size count"]:
    """For each of `size` groups, the indices of its `count` largest positive values, and then -1."""
    order = np.flatnonzero(values > 0)
    # One key sorts by group and then by value, several times faster than two.
    order = order[np.argsort(groups[order] + 1 / (2 + values[order].astype(float)))]
    ranks, table = (
        ranks_within(groups[order]),
        np.full((size, count), -1),
    )
    kept = ranks < count
    table[groups[order[kept]], ranks[kept]] = order[kept]
    return table


class Exemplars(NamedTuple):
    """Each group's surest items, surest first, and then -1."""

    table: Int[np.ndarray, "groups kept"]

    @classmethod
    def of(
        cls,
        rng: np.random.Generator,
        groups: Int[np.ndarray, " items"],
        sureness: Float[np.ndarray, " items"],
        size: int,
    ) -> Self:
        table = best_by_group(groups, sureness * rng.uniform(0.97, 1, len(groups)), KEPT, size)
        values = np.where(table >= 0, sureness[table], 0)
        is_sure = (values >= _NEARLY_AS_SURE * values[:, :1]) | (np.arange(KEPT) < MOST_EXAMPLES)
        return cls(np.where(is_sure, table, -1))

    def draw(
        self, rng: np.random.Generator, groups: Int[np.ndarray, "*rows"], count: int = 1
    ) -> Int[np.ndarray, "*rows count"]:
        """Different items of each of these groups, mostly its first; -1 where it has too few."""
        options = self.table[groups]
        ranks = np.where(options < 0, np.inf, rng.random(options.shape) * (1 + np.arange(KEPT)))
        return np.take_along_axis(options, np.argsort(ranks, axis=-1)[..., :count], axis=-1)
