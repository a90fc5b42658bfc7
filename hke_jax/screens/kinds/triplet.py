"""Screens of three items: free, forced and anchored. They differ only in the answers on offer.

Three items show one of five patterns: position 0, 1 or 2 lies outside the deepest pair; their three leaves
tie; or they share a leaf. Answers have the same numbers: an odd position, *no two alike* and *all alike*.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.kind import Mind, register
from hke_jax.screens.marking import AnyArray, Believed, Chance, MarkingKind, Seen
from hke_jax.screens.screen import Screen

TIED, ALIKE, PATTERNS = 3, 4, 5
FREE, FORCED, ANCHORED = range(3)
# For each position, the other two.
FIRST, SECOND = np.array([1, 0, 0]), np.array([2, 2, 1])

_MARKS = np.r_[np.eye(3, dtype=bool), [[True] * 3, [False] * 3]]
_GRADED_SHARPNESS = 2.0
# A key has 21 bits for each item, and all are flipped if the first item is an anchor.
MOST_ITEMS, _KEY_SHIFTS = 1 << 21, np.array([42, 21, 0])


def answer_numbers(odd: Bool[Array, "... width"]) -> Int[Array, "..."]:
    """-1 where two of the three are marked."""
    matches = jnp.all(odd[..., None, :3] == _MARKS, axis=-1)
    return jnp.where(matches.any(axis=-1), matches.argmax(axis=-1), -1)


def renumbered_keys(
    keys: Int[np.ndarray, " keys"], row_of_item: Int[np.ndarray, " items"]
) -> Int[np.ndarray, " kept"]:
    """Of any screens' keys, those of triplets, in other item numbers of the same order. -1 drops one."""
    flip = keys >> 63
    items = (keys ^ flip)[:, None] >> _KEY_SHIFTS & MOST_ITEMS - 1
    rows = np.r_[row_of_item, -1][np.minimum(items, len(row_of_item))]
    return (np.sum(rows << _KEY_SHIFTS, axis=1) ^ flip)[np.all(rows >= 0, axis=1)]


def check_manner(manner: str, has_features: bool, misreads: bool) -> None:
    if misreads and not has_features:
        raise InputError("A participant who misreads needs features; give some, or set `misread` to 0.")
    if manner not in ("exact", "appearance", "graded"):
        raise InputError(f"`manner` must be exact, appearance or graded, not {manner!r}.")
    if manner == "appearance" and not has_features:
        raise InputError("A participant who goes by appearance needs features; give some, or another manner.")


def oddness(
    manner: str, depths: Float[AnyArray, "... 3"], points: Float[AnyArray, "... 3 dim"] | None, chance: Chance
) -> Float[AnyArray, "... 3"]:
    """How odd each position seems. Only the graded manner ever parts the deepest pair."""
    if manner == "graded":
        return _GRADED_SHARPNESS * depths + chance.gumbel(size=depths.shape)
    if manner == "exact" or points is None:
        return depths + chance.random(size=depths.shape) / 2
    differences = points[..., FIRST, :] - points[..., SECOND, :]
    gaps = points.__array_namespace__().linalg.norm(differences, axis=-1).astype(depths.dtype)
    return depths - gaps / (2 * gaps.max(axis=-1, keepdims=True) + 1e-30)


def _patterns(believed: Believed) -> Float[Array, "... 5"]:
    """An item is outside the deepest pair if a concept holds the other two, and its parent all three."""
    under = believed.under
    odd = jnp.sum(under[..., FIRST, :] * under[..., SECOND, :] * believed.beside, axis=-1)
    alike = jnp.sum(believed.membership[..., :3, :].prod(axis=-2), axis=-1, keepdims=True)
    return jnp.concatenate([odd, jax.nn.relu(1 - odd.sum(axis=-1, keepdims=True) - alike), alike], axis=-1)


class TripletKind(MarkingKind):
    """`answers` are those on offer. An anchor counts as an example: it is first, and is never marked."""

    sizes, script = range(3, 4), "triplet.js"

    def __init__(self, name: str, number: int, anchors: int, answers: tuple[int, ...], rule: str) -> None:
        self.name, self.number, self.anchors, self.answers, self._rule = name, number, anchors, answers, rule
        self.examples, self.is_forced = range(anchors, anchors + 1), TIED not in answers
        self.marks: Bool[np.ndarray, "answers 3"] = _MARKS[list(answers)]
        self._allowed = [np.flatnonzero(row).tolist() for row in self.marks]

    def checked_answer(self, screen: Screen, given: Any) -> list[int]:
        if (positions := super().checked_answer(screen, given)) not in self._allowed:
            raise InputError(f"marks the positions {positions} of a {self.name}; mark {self._rule}.")
        return positions

    def key(self, items: Sequence[int], examples: int) -> int:
        """Three items are one question, whether its answer is free or forced."""
        first, second, third = (*items[:examples], *sorted(items[examples:]))
        return (first << 42 | second << 21 | third) ^ -self.anchors

    def keys(self, questions: Int[np.ndarray, "rows 3"]) -> Int[np.ndarray, " rows"]:
        """`key` for many questions at once."""
        rows = np.array(questions, np.int64)
        rows[:, self.anchors :].sort(axis=1)
        return np.sum(rows << _KEY_SHIFTS, axis=1) ^ -self.anchors

    def screens(self, questions: Int[np.ndarray, "rows 3"]) -> list[Screen]:
        return [Screen.of_plain(self.name, items, self.anchors) for items in questions.tolist()]

    def choices(self, odd: Bool[np.ndarray, "rows 3"]) -> Int[np.ndarray, " rows"]:
        """Forced answers as one position each: the odd item's, or that of the one nearer the anchor."""
        return self.anchors + np.all(odd[:, None] == self.marks, axis=2).argmax(axis=1)

    def marked(self, choice: int) -> list[int]:
        """The answer that such a choice is."""
        return self._allowed[choice - self.anchors]

    def cells(self, screen: Screen, answer: list[int], shown: Sequence[int]) -> dict[str, Any]:
        """People are asked for the item that is nearer the anchor, so the table has that one."""
        return super().cells(screen, [3 - answer[0]] if self.anchors else answer, shown)

    def drawn(
        self,
        rng: np.random.Generator,
        tree: Tree,
        labels: Sequence[Label],
        askable: Bool[np.ndarray, " items"],
    ) -> Iterator[Screen]:
        """None: every strategy proposes triplets."""
        return iter(())

    def seen(
        self,
        items: Int[np.ndarray, "screens 3"],
        examples: int,
        classes: Int[np.ndarray, "screens 3"],
        mind: Mind,
        rng: np.random.Generator,
    ) -> Seen:
        depths = mind.tree.node_pair_depths(classes).astype(float)
        return Seen(
            classes, 0, depths, oddness(mind.manner, depths, mind.appearance(items), rng), mind.manner
        )

    def likelihood(
        self, believed: Believed, odd: Bool[Array, "*screens width"], lapse: Float[ArrayLike, "..."]
    ) -> Float[Array, " *screens"]:
        given = jax.nn.one_hot(answer_numbers(odd), PATTERNS)[..., None, :]
        return jnp.sum(_patterns(believed)[..., None] * answer_table(self.number, lapse) * given, (-2, -1))

    def answer(self, seen: Seen) -> Bool[AnyArray, "*screens 3"]:
        """The oddest item; or, if they are on offer, none for one class and all for no deepest pair."""
        odd = np.arange(3) == self.anchors + seen.oddness[..., self.anchors :].argmax(axis=-1)[..., None]
        if TIED in self.answers and seen.manner != "appearance":
            odd = odd | (seen.depths == seen.depths[..., :1]).all(axis=-1, keepdims=True)
        if ALIKE in self.answers:
            odd = odd & (seen.classes[..., :3] != seen.classes[..., :1]).any(axis=-1, keepdims=True)
        return odd

    def guess(self, chance: Chance, shape: tuple[int, ...]) -> Bool[AnyArray, "*screens 3"]:
        drawn = chance.integers(len(self.answers), size=shape[:-1])
        return drawn.__array_namespace__().asarray(self.marks)[drawn]


TRIPLET = register(TripletKind("triplet", FREE, 0, (0, 1, 2, ALIKE, TIED), "one, none or all three"))
ODD_ONE_OUT = register(TripletKind("odd_one_out", FORCED, 0, (0, 1, 2), "one"))
ANCHORED_TRIPLET = register(TripletKind("anchored", ANCHORED, 1, (2, 1), "the farther item, 1 or 2"))
TRIPLET_KINDS = {kind.name: kind for kind in (TRIPLET, ODD_ONE_OUT, ANCHORED_TRIPLET)}

OFFERED = np.array([np.isin(range(PATTERNS), kind.answers) for kind in TRIPLET_KINDS.values()], np.float32)


def answer_table(
    kind: Int[ArrayLike, "..."],
    lapse: Float[ArrayLike, "..."],
    apparent_odd: Int[ArrayLike, "..."] = -1,
    by_appearance: Float[ArrayLike, "..."] = 0.0,
) -> Float[Array, "... 5 5"]:
    """Each answer's probability, by pattern: the pattern itself if that is on offer, or else a guess.

    A share `by_appearance` of those guesses, and of the ties, goes to the position `apparent_odd`.
    """
    offered = jnp.asarray(OFFERED)[kind]
    guess = (offered / offered.sum(axis=-1, keepdims=True))[..., None, :]
    meant = jnp.where(offered[..., None], jnp.eye(PATTERNS), guess)
    is_torn = ((offered == 0) | (jnp.arange(PATTERNS) == TIED))[..., None]
    pull = (jnp.asarray(by_appearance)[..., None] * jax.nn.one_hot(apparent_odd, PATTERNS))[..., None, :]
    meant += is_torn * (pull - pull.sum(axis=-1, keepdims=True) * meant)
    return meant + jnp.asarray(lapse)[..., None, None] * (guess - meant)
