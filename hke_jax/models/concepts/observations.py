"""All that was said, in arrays of fixed shapes, NumPy's or JAX's. An item number of -1 is padding."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from hke_jax.models.concepts.state import State
from hke_jax.screens.batch import (
    ScreenBatch,
    checked_odd,
    flattened,
    given_labels,
    triplet_answers,
    triplet_kinds,
)
from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.marking import WIDTH, AnyArray


class Checks(NamedTuple):
    """`items` has the examples first. `weight` is what each judgement counts for."""

    items: Int[AnyArray, "checks positions"]
    weight: Float[AnyArray, "checks positions"]
    person: Int[AnyArray, " checks"]
    examples: Int[AnyArray, " checks"]
    marked: Bool[AnyArray, "checks positions"]

    @property
    def is_example(self) -> Bool[Array, "checks positions"]:
        return jnp.arange(self.items.shape[1]) < self.examples[:, None]

    @property
    def is_judged(self) -> Bool[Array, "checks positions"]:
        return (self.items >= 0) & ~self.is_example

    @property
    def is_refusal(self) -> Bool[Array, " checks"]:
        """Whether only examples were shown, and all of them marked."""
        return ((self.items < 0) | (self.is_example & self.marked)).all(axis=1)


class Triplets(NamedTuple):
    """`kind` is `FREE`, `FORCED` or `ANCHORED`, and `answer` the odd position, `TIED` or `ALIKE`.

    `apparent_odd` is the position that is odd by the features, or -1.
    """

    items: Int[AnyArray, "triplets 3"]
    weight: Float[AnyArray, "triplets 3"]
    person: Int[AnyArray, " triplets"]
    kind: Int[AnyArray, " triplets"]
    answer: Int[AnyArray, " triplets"]
    apparent_odd: Int[AnyArray, " triplets"]


class Labels(NamedTuple):
    """One row for each label given. `name` is a row of `Names`.

    `stood` marks a first offer that was left standing. `is_exception` marks an item that a person took out of
    its leaf, which says nothing of the rest of that leaf.
    """

    items: Int[AnyArray, "labels 1"]
    weight: Float[AnyArray, "labels 1"]
    person: Int[AnyArray, " labels"]
    name: Int[AnyArray, " labels"]
    stood: Bool[AnyArray, " labels"]
    is_exception: Bool[AnyArray, " labels"]


class Names(NamedTuple):
    """The groups that labels speak of. Row 0 is the root, and a parent comes before its children.

    Attributes:
        parent: -1 at the root.
        together: the log odds that the group is one concept; 0 if it is known to hold several.
        points: the name encoded as the items are, or zero.
    """

    parent: Int[AnyArray, " names"]
    together: Float[AnyArray, " names"]
    points: Float[AnyArray, "names dim"]


class People(NamedTuple):
    """`outlier` is the prior probability of a lapse rate of one's own; `known_lapse` is 0 if unknown."""

    outlier: Float[AnyArray, " people"]
    known_lapse: Float[AnyArray, " people"]


# The log odds that a name is one concept. Checks may yet show that it is broader.
NAMED_TOGETHER = 6.0


class Observations(NamedTuple):
    """`revised` are the items whose leaves a step infers anew. They include all on checks and triplets.

    Where they are not all the items, `revised_labels` has their rows of `labels`.
    """

    checks: Checks
    triplets: Triplets
    labels: Labels
    names: Names
    people: People
    revised: Int[AnyArray, " revised"]
    revised_labels: Labels | None = None

    @classmethod
    def of(cls, state: State, screens: ScreenBatch, answers: Shaped[ArrayLike, "*screens positions"]) -> Self:
        """One person's answers. One that is not on offer, or a label past the capacity, is left out."""
        odd, labels = (each(screens, answers).reshape(-1, WIDTH) for each in (checked_odd, given_labels))
        screens, names = flattened(screens), jnp.arange(state.slots)
        if not len(screens):
            return cls.of(state, ScreenBatch.empty(1), jnp.zeros((1, WIDTH), bool))
        given, person, whole = (
            triplet_answers(screens, odd),
            jnp.zeros(len(screens), int),
            jnp.ones(odd.shape),
        )
        kinds = triplet_kinds(screens)
        checked = jnp.where((screens.kind == CHECK.number)[:, None], screens.items, -1)
        compared = jnp.where(given[:, None] >= 0, screens.items[:, :3], -1)
        labelled = jnp.where((labels >= 0) & (labels < state.slots - 1), screens.items, -1).reshape(-1, 1)
        stood = (labels == screens.first_offers).ravel()
        of_sorts = Labels(
            labelled, whole.reshape(-1, 1), jnp.zeros(odd.size, int), labels.ravel() + 1, stood, stood & False
        )
        return cls(
            Checks(checked, whole, person, screens.examples, odd),
            Triplets(
                compared,
                whole[:, :3],
                person,
                kinds,
                given.clip(0),
                state.items.odd_by_appearance(compared, kinds),
            ),
            jax.tree.map(lambda column: column[:1], of_sorts) if screens.offers is None else of_sorts,
            Names(-1 * (names == 0), NAMED_TOGETHER * (names > 0), jnp.zeros_like(state.centres)),
            People(*jnp.zeros((2, 1))),
            jnp.arange(len(state.is_placed)),
        )

    def is_labelled(self, count: int) -> Bool[Array, " revised"]:
        return jnp.zeros(count + 1, bool).at[self.labels.items].set(True)[self.revised]

    def shown(self, count: int) -> tuple[Bool[Array, " items"], Bool[Array, " items"]]:
        """For each of `count` items: whether it was judged, and whether it was shown at all."""
        checks = self.checks
        judged = (
            jnp.where(checks.is_judged | checks.marked, checks.items, -1),
            self.triplets.items,
            self.labels.items,
        )
        is_judged = (
            jnp.zeros(count + 1, bool).at[jnp.concatenate([each.ravel() for each in judged])].set(True)
        )
        return is_judged[:-1], is_judged.at[checks.items].set(True)[:-1]
