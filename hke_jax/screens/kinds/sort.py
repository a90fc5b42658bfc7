"""The sort: items stand under their likeliest labels, and each gets a label back."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, checked_label
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.checking import about
from hke_jax.screens.clock import Clock
from hke_jax.screens.kind import Kind, Labelling, Mind, register
from hke_jax.screens.screen import Screen, plain

MOST_ITEMS = 48
MOST_OFFERS = 5
_DRAWN_ITEMS = 12

Labels = list[Label | None]


class Sort(Kind):
    """An answer has a label for each item: its first offer, another, a new one, or None for *unsure*."""

    name, script = "sort", "sort.js"
    examples, sizes = range(1), range(1, MOST_ITEMS + 1)

    def checked(self, screen: Screen) -> Screen:
        items, offers = super().checked(screen).items, screen.offers
        if not isinstance(offers, tuple) or len(offers) != len(items):
            raise InputError(f"shows {len(items)} items; give as many lists of offers, or none.")
        checked = []
        for item, offered in zip(items, offers, strict=True):
            if not isinstance(offered, tuple) or len(offered) > MOST_OFFERS:
                raise InputError(
                    f"has bad offers for item {item}; give a list of up to {MOST_OFFERS} labels."
                )
            with about(f"has a bad offer for item {item}."):
                checked.append(list(dict.fromkeys(map(checked_label, offered))))
        return Screen(self.name, items, 0, checked)

    def checked_answer(self, screen: Screen, given: Any) -> Labels:
        given = plain(given, keeps_sets=True)
        if not isinstance(given, tuple) or len(given) != len(screen.items):
            count = f"has {len(given)} labels" if isinstance(given, tuple) else "is no list of labels"
            raise InputError(f"{count}; give one, or None, for each of the sort's {len(screen.items)} items.")
        labels: Labels = []
        for item, offered, label in zip(screen.items, screen.offers, given, strict=True):
            with about(f"has a bad label for item {item}."):
                labels.append(label if label is None or label in offered else checked_label(label))
        return labels

    def evidence(self, screen: Screen, answer: Labels) -> Iterable[Labelling]:
        return [
            Labelling(item, label, next(iter(offered), None), label in offered)
            for item, offered, label in zip(screen.items, screen.offers, answer, strict=True)
        ]

    def seconds(self, screen: Screen, clock: Clock, answer: Labels | None = None) -> float:
        """Its items, each different first offer once, and for a wrongly placed item what it takes to move."""
        headings = {offered[0] for offered in screen.offers if offered}
        seconds = super().seconds(screen, clock) + clock.label * len(headings)
        for offered, label in zip(screen.offers, answer or (), strict=False):
            if label in offered:
                seconds += clock.label * (rank := offered.index(label)) + clock.pick * (rank > 0)
            else:
                seconds += clock.label * len(offered[1:]) + clock.typing * (label is not None)
        return seconds

    def simulated(self, screen: Screen, mind: Mind, rng: np.random.Generator) -> Labels:
        """The offer whose last name is that of the item's class, or else that one name, typed."""
        nodes = mind.read(np.array(screen.items), rng)
        if mind.lapses(rng):
            return [offered[rng.integers(len(offered))] if offered else None for offered in screen.offers]
        labels: Labels = []
        is_overlooked = rng.random(len(nodes)) < mind.overlook
        for node, offered, stays in zip(nodes, screen.offers, is_overlooked, strict=True):
            name = _spoken(mind.class_names[node])
            right = next((label for label in offered if _spoken(label[-1]) == name), (name,))
            labels.append(offered[0] if stays and offered else right)
        return labels

    def drawn(
        self,
        rng: np.random.Generator,
        tree: Tree,
        labels: Sequence[Label],
        askable: Bool[np.ndarray, " items"],
    ) -> Iterator[Screen]:
        """The least sure items first, with the labels of the nodes nearest to theirs."""
        items = rng.permutation(np.flatnonzero(askable))
        items = items[np.argsort(np.nan_to_num(tree.confidence[items]).round(1), kind="stable")]
        named = np.flatnonzero([bool(label) for label in labels])

        def offers(node: int) -> list[Label]:
            kinship = tree.depth[tree.common_node(named, node)]
            nearest = named[np.lexsort([~tree.is_leaf[named], named != node, -kinship])]
            return list(itertools.islice(dict.fromkeys(labels[each] for each in nearest), MOST_OFFERS))

        for start in range(0, len(items), _DRAWN_ITEMS):
            shown = items[start : start + _DRAWN_ITEMS]
            yield Screen(self.name, shown, offers=map(offers, tree.node_of_item[shown]))

    def shuffled(self, screen: Screen, rng: np.random.Generator) -> Screen:
        """Items under one heading stand together, and the headings in the order given."""
        headings = [offered[:1] for offered in screen.offers]
        order = rng.permutation(len(headings)).tolist()
        return screen.at(sorted(order, key=lambda position: headings.index(headings[position])))

    def without(
        self, screen: Screen, answer: Labels, positions: Collection[int]
    ) -> tuple[Screen, Labels] | None:
        kept = [position for position in range(len(screen.items)) if position not in positions]
        return (screen.at(kept), [answer[position] for position in kept]) if kept else None

    def cells(self, screen: Screen, answer: Labels, shown: Sequence[int]) -> dict[str, Any]:
        given = {shown.index(each.item) + 1: each for each in self.evidence(screen, answer)}
        moved = [position for position, each in given.items() if each.label not in (None, each.first_offer)]
        labels = {f"label_{position}": " > ".join(each.label or ()) for position, each in given.items()}
        return {"marked": " ".join(map(str, moved)), **labels}

    def restored(self, stored: Any) -> Labels:
        return [label and tuple(label) for label in stored]


def _spoken(name: str) -> str:
    return " ".join(name.replace("_", " ").split())


SORT = register(Sort())
