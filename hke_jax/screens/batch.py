"""Screens of any kinds as arrays of fixed shapes."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from hke_jax.core.shapes import check_shapes
from hke_jax.hierarchy.labels import Label
from hke_jax.screens.clock import GLANCE_SECONDS
from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.kinds.triplet import FREE, OFFERED, PATTERNS, TRIPLET_KINDS, answer_numbers
from hke_jax.screens.marking import MOST_EXAMPLES, MOST_OTHERS, WIDTH, MarkingKind
from hke_jax.screens.screen import Screen

# In the order of their numbers.
ALL_KINDS: dict[str, MarkingKind] = {**TRIPLET_KINDS, CHECK.name: CHECK}
SORTS = len(ALL_KINDS)


def full_width(rows: Array, fill: int) -> Array:
    return jnp.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, WIDTH - rows.shape[-1])], constant_values=fill)


def _is_new(items: Int[Array, "... width"]) -> Bool[Array, "... width"]:
    earlier = np.tri(items.shape[-1], k=-1, dtype=bool)
    return (items >= 0) & ~jnp.any((items[..., None] == items[..., None, :]) & earlier, axis=-1)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ScreenBatch:
    """Screens as a pytree of arrays, with any batch axes. Make one with `triplets`, `checks` or `sorts`.

    Their answers are a separate array, `odd`: bool `[..., 11]`, true at the positions that do not belong.
    Columns that would be all false may be left off its end. In a batch that can hold sorts, the answers are
    integers: 1 for true, and on a sort the number of each item's label, or -1 for *unsure*.

    Attributes:
        kind: 0 for "triplet", 1 for "odd_one_out", 2 for "anchored", 3 for "check", 4 for "sort", and -1
            for padding.
        items: item numbers in the order shown, and then -1.
        examples: how many of the first items show the concept. An anchor counts as one.
        offers: the label under which each item of a sort stands, or -1. None if the batch can hold no sort.

    >>> checks = ScreenBatch.checks(examples=jnp.array([[4, -1]]), others=jnp.array([[7, 4, 2]]))
    >>> screens = ScreenBatch.concatenate([checks, ScreenBatch.triplets(jnp.array([[0, 1, 2]]))])
    >>> screens.items[:, :4].tolist(), screens.examples.tolist(), round(float(screens.seconds.sum()))
    ([[4, 7, 2, -1], [0, 1, 2, -1]], [1, 0], 6)
    """

    kind: Int[Array, " *screens"]
    items: Int[Array, "*screens 11"]
    examples: Int[Array, " *screens"]
    offers: Int[Array, "*screens 11"] | None = None

    @classmethod
    def _padded(cls, kind: int, items: Array, examples: ArrayLike, stands: Array) -> Self:
        return cls(
            jnp.where(stands, kind, -1).astype(int),
            jnp.where(stands[..., None], full_width(items, -1), -1),
            jnp.where(stands, examples, 0).astype(int),
        )

    @classmethod
    def triplets(cls, items: Int[ArrayLike, "*screens 3"], kind: str = "triplet") -> Self:
        """A row that holds -1, or an item twice, is padding.

        A "triplet" may have one position marked, none or all; an "odd_one_out" has one. If "anchored", the
        anchor is first, and the item that is farther from it is marked.
        """
        if kind not in TRIPLET_KINDS:
            raise ValueError(f"`kind` must be one of {', '.join(map(repr, TRIPLET_KINDS))}, not {kind!r}.")
        record, items = TRIPLET_KINDS[kind], jnp.asarray(items, int)
        check_shapes(items=(items, "... 3"))
        return cls._padded(record.number, items, record.anchors, _is_new(items).all(axis=-1))

    @classmethod
    def checks(
        cls, examples: Int[ArrayLike, "*screens examples"], others: Int[ArrayLike, "*screens others"]
    ) -> Self:
        """Up to three examples and eight others. Repeats and -1 drop out, and the later items move up.

        A row with no example, or with only one item, is padding.
        """
        examples, others = jnp.asarray(examples, int), jnp.asarray(others, int)
        check_shapes(examples=(examples, "... examples"), others=(others, "... others"))
        if examples.shape[-1] > MOST_EXAMPLES or others.shape[-1] > MOST_OTHERS:
            raise ValueError(
                f"A check has at most {MOST_EXAMPLES} examples and {MOST_OTHERS} others;"
                f" got examples {examples.shape}, others {others.shape}."
            )
        items = jnp.concatenate([examples, others], axis=-1)
        kept = _is_new(items)
        items = jnp.take_along_axis(jnp.where(kept, items, -1), jnp.argsort(~kept, stable=True), axis=-1)
        count = kept[..., : examples.shape[-1]].sum(axis=-1)
        return cls._padded(CHECK.number, items, count, (count > 0) & (kept.sum(axis=-1) > 1))

    @classmethod
    def sorts(
        cls, items: Int[ArrayLike, "*screens shown"], offers: Int[ArrayLike, "*screens shown"] | None = None
    ) -> Self:
        """Up to eleven items, each with its first offer. A longer sort takes several rows. -1 is no item."""
        items = jnp.asarray(items, int)
        offers = jnp.full_like(items, -1) if offers is None else jnp.asarray(offers, int)
        check_shapes(items=(items, "... shown"), offers=(offers, "... shown"))
        if items.shape[-1] > WIDTH:
            raise ValueError(f"A row holds at most {WIDTH} items of a sort; got items {items.shape}.")
        batch = cls._padded(SORTS, items, 0, (items >= 0).any(axis=-1))
        return dataclasses.replace(batch, offers=full_width(jnp.where(items >= 0, offers, -1), -1))

    @classmethod
    def empty(cls, *shape: int) -> Self:
        """Padding, to be filled in as answers come."""
        return cls.triplets(jnp.full((*shape, 3), -1))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        if any(each.offers is not None for each in batches):
            batches = [dataclasses.replace(each, offers=each.first_offers) for each in batches]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), *batches)

    @classmethod
    def from_lists(
        cls, screens: Sequence[Screen], odd: Sequence[Collection[Any]], labels: Sequence[Label] | None = None
    ) -> tuple[Self, Shaped[Array, "screens 11"]]:
        """On the host, the batch and its answers from the two lists that `Study.screen_answers` gives.

        A label's number is its place in `labels`, which by default are all those given, sorted.
        """
        pairs = list(zip(screens, odd, strict=True))
        if labels is None:
            labels = sorted(
                {label for screen, given in pairs if screen.kind == "sort" for label in given if label}
            )
        numbers, rows = {label: number for number, label in enumerate(labels)}, []
        for screen, given in pairs:
            if screen.kind == "sort":
                said = [numbers.get(label, -1) for label in given]
            else:
                said = [position in given for position in range(len(screen.items))]
            first = [numbers.get(offered[0], -1) if offered else -1 for offered in screen.offers]
            kind = SORTS if screen.kind == "sort" else ALL_KINDS[screen.kind].number
            for start in range(0, len(said), WIDTH):
                parts = (part[start : start + WIDTH] for part in (screen.items, first, said))
                rows.append(
                    [
                        kind,
                        screen.examples,
                        *(value for part in parts for value in (*part, *[-1] * (WIDTH - len(part)))),
                    ]
                )
        table = jnp.asarray(np.reshape(rows, (-1, 2 + 3 * WIDTH)), int)
        (kinds, examples), (items, offers, answers) = table.T[:2], jnp.split(table[:, 2:], 3, axis=1)
        if any(screen.kind == "sort" for screen in screens):
            return cls(kinds, items, examples, offers), jnp.where(
                kinds[:, None] == SORTS, answers, answers > 0
            )
        return cls(kinds, items, examples), answers > 0

    def __getitem__(self, index: Any) -> Self:
        """Indexes the batch axes."""
        index = index if isinstance(index, tuple) else (index,)
        offers = None if self.offers is None else self.offers[*index, :]
        return type(self)(self.kind[index], self.items[*index, :], self.examples[index], offers)

    @property
    def first_offers(self) -> Int[Array, "*screens 11"]:
        return jnp.full_like(self.items, -1) if self.offers is None else self.offers

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def seconds(self) -> Float[Array, " *screens"]:
        """What it costs to look at each screen's pictures, on the reading clock; nothing for padding."""
        return GLANCE_SECONDS * jnp.sum(self.items >= 0, axis=-1)


def is_triplet(screens: ScreenBatch) -> Bool[Array, " *screens"]:
    return (screens.kind >= 0) & (screens.kind < CHECK.number)


def triplet_kinds(screens: ScreenBatch) -> Int[Array, " *screens"]:
    """Numbers that are safe to look up in tables of the triplets' kinds."""
    return jnp.where(is_triplet(screens), screens.kind, FREE)


def flattened(screens: ScreenBatch) -> ScreenBatch:
    return jax.tree.map(lambda values: values.reshape(-1, *values.shape[screens.kind.ndim :]), screens)


def checked_odd(screens: ScreenBatch, odd: Bool[ArrayLike, "*screens positions"]) -> Bool[Array, "... 11"]:
    """At full width, and false on padding."""
    odd, shape = jnp.asarray(odd, bool), screens.kind.shape
    if not odd.ndim or odd.shape[:-1] != shape or odd.shape[-1] > WIDTH:
        raise ValueError(
            f"`odd` must have the shape {[*shape, WIDTH]}, with a flag for each position; got {odd.shape}."
        )
    return full_width(odd, False) & (screens.items >= 0)


def given_labels(
    screens: ScreenBatch, answers: Shaped[ArrayLike, "*screens positions"]
) -> Int[Array, "... 11"]:
    """The label of each item of a sort, and -1 everywhere else."""
    labels = full_width(jnp.asarray(answers, int), -1)
    return jnp.where((screens.kind == SORTS)[..., None] & (screens.items >= 0), labels, -1)


def triplet_answers(screens: ScreenBatch, odd: Bool[Array, "*screens 11"]) -> Int[Array, " *screens"]:
    """Each answer's number; -1 for a screen that is no triplet, or an answer that is not on offer."""
    numbers = answer_numbers(odd)
    is_offered = jnp.any(jnp.asarray(OFFERED)[triplet_kinds(screens)] * jax.nn.one_hot(numbers, PATTERNS), -1)
    return jnp.where(is_triplet(screens) & is_offered, numbers, -1)
