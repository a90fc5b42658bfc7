"""The check: examples of a concept, and then other items. Those that are not of the concept are marked."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.kind import register, span
from hke_jax.screens.marking import (
    MOST_EXAMPLES,
    MOST_OTHERS,
    WIDTH,
    AnyArray,
    Believed,
    Chance,
    MarkingKind,
    Seen,
)
from hke_jax.screens.screen import Screen


class Check(MarkingKind):
    """The concept is the commonest class among the examples, and the first on a tie."""

    name, number, script = "check", 3, "check.js"
    examples, sizes = range(1, MOST_EXAMPLES + 1), range(2, WIDTH + 1)

    def checked(self, screen: Screen) -> Screen:
        count, examples = len(super().checked(screen).items), screen.examples
        if count not in (allowed := range(max(examples, 2), examples + MOST_OTHERS + 1)):
            raise InputError(f"shows {count} items; a check with {examples} examples shows {span(allowed)}.")
        return screen

    def without(
        self, screen: Screen, answer: list[int], positions: Collection[int]
    ) -> tuple[Screen, list[int]] | None:
        """Marks on all the examples say only that those are not of one concept."""
        kept = [position for position in range(len(screen.items)) if position not in positions]
        examples = [position for position in kept if position < screen.examples]
        if set(examples) <= set(answer):
            kept = examples
        if len(kept) < 2:
            return None
        return screen.at(kept), [place for place, position in enumerate(kept) if position in answer]

    def forecast(self, screen: Screen, tree: Tree) -> Float[np.ndarray, " shown"]:
        leaves, doubt = tree.node_of_item[list(screen.items)], super().forecast(screen, tree)
        return np.where(leaves == concept_of(leaves, screen.examples), doubt, 1 - doubt)

    def drawn(
        self,
        rng: np.random.Generator,
        tree: Tree,
        labels: Sequence[Label],
        askable: Bool[np.ndarray, " items"],
    ) -> Iterator[Screen]:
        """Random checks, which may repeat, and then every check whose examples share a node."""
        items = np.flatnonzero(askable)
        if len(items) < 2:
            return
        homes = tree.node_of_item[items]
        for node in rng.choice(homes, len(items)):
            yield _leaf_check(rng, tree, items, node)
        for node in np.unique(homes):
            yield from _all_checks(items[homes == node].tolist(), items.tolist())

    def likelihood(
        self, believed: Believed, odd: Bool[Array, "*screens width"], lapse: Float[ArrayLike, "..."]
    ) -> Float[Array, " *screens"]:
        """Each judgement lapses by itself. The sum over the concept, on the last axis, is exact."""
        slip = jnp.asarray(lapse)[..., None] / 2
        if_member, if_not = (
            jnp.where(believed.shown, jnp.where(marks, slip, 1 - slip), 1)[..., None] for marks in (odd, ~odd)
        )
        member, stranger = believed.membership * if_member, (1 - believed.membership) * if_not
        (m0, m1, m2), (s0, s1, s2) = (jnp.unstack(each[..., :3, :], axis=-2) for each in (member, stranger))
        # The first example gives the concept, unless the second and third agree on another.
        can_outvote = (believed.examples == MOST_EXAMPLES)[..., None]
        agree = can_outvote * jnp.prod(believed.membership[..., 1:3, :] * if_not[..., 1:3, :], axis=-2)
        unopposed = jax.nn.relu(s1 * s2 - (agree.sum(axis=-1, keepdims=True) - agree))
        first_three = m0 * (m1 * m2 + m1 * s2 + s1 * m2 + unopposed) + can_outvote * s0 * m1 * m2
        return jnp.sum(first_three * jnp.prod((member + stranger)[..., 3:, :], axis=-2), axis=-1)

    def answer(self, seen: Seen) -> Bool[AnyArray, "*screens width"]:
        return seen.classes != concept_of(seen.classes, seen.examples)

    def guess(self, chance: Chance, shape: tuple[int, ...]) -> Bool[AnyArray, "*screens width"]:
        return chance.random(size=shape) < 1 / 2


def concept_of(classes: AnyArray, examples: AnyArray) -> AnyArray:
    """For classes `[..., width]`, that of each check's concept, as `[..., 1]`."""
    arrays, first = classes.__array_namespace__(), classes[..., :MOST_EXAMPLES]
    is_example = np.arange(first.shape[-1]) < arrays.asarray(examples)[..., None]
    votes = ((first[..., None] == first[..., None, :]) & is_example[..., None, :]).sum(axis=-1)
    return arrays.take_along_axis(first, votes.argmax(axis=-1, keepdims=True), axis=-1)


def _leaf_check(
    rng: np.random.Generator, tree: Tree, items: Int[np.ndarray, " members"], node: int
) -> Screen:
    """Sure examples, then the node's most doubtful items, and as many from the nodes nearest to it."""
    items = rng.permutation(items)
    homes = tree.node_of_item[items]
    inside, outside = items[homes == node], items[homes != node]
    inside = inside[np.argsort(-np.nan_to_num(tree.confidence[inside]).round(1), kind="stable")]
    # The items at the root need have nothing in common.
    examples = min(MOST_EXAMPLES if node else 1, len(inside), len(items) - 1)
    doubtful = inside[examples:][::-1][: max(MOST_OTHERS // 2, MOST_OTHERS - len(outside))]
    kinship = tree.depth[tree.common_node(np.arange(len(tree.parent)), node)]
    nearest = outside[np.argsort(-kinship[tree.node_of_item[outside]], kind="stable")]
    return Screen("check", np.r_[inside[:examples], doubtful, nearest][: examples + MOST_OTHERS], examples)


def _all_checks(members: list[int], items: list[int]) -> Iterator[Screen]:
    for count in range(MOST_EXAMPLES, 0, -1):
        for examples in itertools.combinations(members, count):
            rest = [item for item in items if item not in examples]
            for size in range(MOST_OTHERS, 0, -1):
                for others in itertools.combinations(rest, size):
                    yield Screen("check", examples + others, count)


CHECK = register(Check())
