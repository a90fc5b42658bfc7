"""Screens of three items: free, forced and anchored. They differ only in the answers on offer.

Three items show one of five patterns: position 0, 1 or 2 lies outside the deepest pair; their three leaves
tie; or they share a leaf. Answers have the same numbers: an odd position, *no two alike* and *all alike*.
"""

import dataclasses
import functools
from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.errors import InputError
from hke_jax.screens.kind import AnyArray, Believed, Chance, ScreenKind, Seen

TIED, ALIKE, PATTERNS = 3, 4, 5
FREE, FORCED, ANCHORED = range(3)
# For each position, the other two.
FIRST, SECOND = np.array([1, 0, 0]), np.array([2, 2, 1])

_MARKS = np.r_[np.eye(3, dtype=bool), [[True] * 3, [False] * 3]]
_SECONDS = 3.06
_GRADED_SHARPNESS = 2.0


def answer_numbers(odd: Bool[Array, "... width"]) -> Int[Array, "..."]:
    """-1 where two of the three are marked."""
    matches = jnp.all(odd[..., None, :3] == _MARKS, axis=-1)
    return jnp.where(matches.any(axis=-1), matches.argmax(axis=-1), -1)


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


@dataclasses.dataclass(frozen=True)
class TripletKind(ScreenKind):
    """`answers` are those on offer. An anchor counts as an example: it is first, and is never marked."""

    answers: tuple[int, ...]

    @property
    def anchors(self) -> int:
        return self.examples.start

    @functools.cached_property
    def marks(self) -> Bool[np.ndarray, "answers 3"]:
        return _MARKS[list(self.answers)]

    def allows(self, positions: Collection[int]) -> bool:
        return [position in positions for position in range(3)] in self.marks.tolist()

    def keys(self, questions: Int[np.ndarray, "rows 3"]) -> Int[np.ndarray, " rows"]:
        """`key` for many questions at once, as one number each."""
        rows = np.array(questions, np.int64)
        rows[:, self.anchors :].sort(axis=1)
        return rows[:, 0] << 42 | rows[:, 1] << 21 | rows[:, 2]

    def choices(self, odd: Bool[np.ndarray, "rows 3"]) -> Int[np.ndarray, " rows"]:
        """Forced answers as one position each: the odd item's, or that of the one nearer the anchor."""
        return self.anchors + np.all(odd[:, None] == self.marks, axis=2).argmax(axis=1)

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


TRIPLET = TripletKind("triplet", FREE, _SECONDS, range(1), range(3, 4), (0, 1, 2, ALIKE, TIED))
ODD_ONE_OUT = TripletKind("odd_one_out", FORCED, _SECONDS, range(1), range(3, 4), (0, 1, 2))
ANCHORED_TRIPLET = TripletKind("anchored", ANCHORED, _SECONDS, range(1, 2), range(2, 3), (2, 1))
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
