"""Which of a study's items a model knows, and which of those its strategy sees."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.adapting.adaptation import Adaptation
from hke_jax.data.inputs import Inputs
from hke_jax.screens.clock import Clock
from hke_jax.study.learning.working_set import Items, WorkingSet


@dataclasses.dataclass(frozen=True, eq=False)
class Scope:
    """An item has a number in the study, a *place* among the known items, and a *row* in the strategy.

    Attributes:
        known: true for the items that have inputs. The others are not yet encoded, or cannot be read.
        frozen: the known items' inputs, as the study encodes them.
        clock: of all the items.
        working: where there is one, the strategy sees only its members.
    """

    known: Bool[np.ndarray, " items"]
    frozen: Inputs
    clock: Clock
    adaptation: Adaptation | None = None
    working: WorkingSet | None = None

    @property
    def has_vectors(self) -> bool:
        return self.frozen.features is not None or self.frozen.images is not None

    @property
    def inputs(self) -> Inputs:
        """After any adaptation."""
        return self.frozen._replace(features=self.adaptation.features) if self.adaptation else self.frozen

    @functools.cached_property
    def known_items(self) -> Items:
        return np.flatnonzero(self.known)

    @property
    def item_of_row(self) -> Items:
        return self.working.members if self.working else self.known_items

    @functools.cached_property
    def row_of_item(self) -> Int[np.ndarray, " items"]:
        """-1 for an item that the strategy does not see."""
        rows = np.full(len(self.known), -1)
        rows[self.item_of_row] = np.arange(len(self.item_of_row))
        return rows

    @property
    def has_outsiders(self) -> bool:
        return len(self.item_of_row) < self.frozen.size

    def places(self, items: Items) -> Items:
        return np.searchsorted(self.known_items, items)

    def inputs_of(self, items: Items) -> Inputs:
        return self.inputs if items is self.known_items else self.inputs.take(self.places(items))

    def is_fresh(self, items: Items) -> Bool[np.ndarray, " rows"]:
        """True for those on which no encoder was trained."""
        return self.adaptation.is_fresh[self.places(items)] if self.adaptation else np.ones(len(items), bool)

    def by_item(self, values: np.ndarray, otherwise: float) -> np.ndarray:
        """From values by row or, where there are outsiders, by place."""
        items = self.known_items if self.has_outsiders else self.item_of_row
        found = np.full((len(self.known), *values.shape[1:]), otherwise, np.result_type(values, otherwise))
        found[items] = values[: len(items)]
        return found

    def rows_like(
        self, items: Int[np.ndarray, "*shape"], among: Items | None = None
    ) -> Int[np.ndarray, "*shape"]:
        """Each known item's row or, for an outsider, the nearest of all the rows or of those `among` them."""
        rows = self.row_of_item[items]
        if np.any(rows < 0):
            from sklearn.metrics import pairwise_distances_argmin

            among = np.arange(len(self.item_of_row)) if among is None else among
            outside, number = np.unique(items[rows < 0], return_inverse=True)
            both = (self.inputs_of(each).vectors() for each in (outside, self.item_of_row[among]))
            rows[rows < 0] = among[pairwise_distances_argmin(*both)][number]
        return rows
