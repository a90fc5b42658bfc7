"""A simulated participant who answers from a tree."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from hke_jax.errors import InputError
from hke_jax.hierarchy import measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.concepts import Concepts, concept_tree, spelling
from hke_jax.screens.answers import ForcedKind, checked_questions, forced_kind
from hke_jax.screens.checking import checked_screens
from hke_jax.screens.kind import KINDS
from hke_jax.screens.kinds.triplet import check_manner
from hke_jax.screens.screen import Screen

_ROWS_AT_ONCE = 4096


class VirtualParticipant:
    """Keeps together the pair with the deepest common ancestor.

    Args:
        concepts: a JSON file, a shipped name such as "cifar10_p1", or the nested objects and lists.
        classes: each item's class.
        noise: the probability that an answer is replaced by a uniformly random one.
        manner: "exact" breaks ties at random; "appearance" breaks them by keeping together the pair
            nearest in `features`; "graded" keeps a pair with probability proportional to `exp(2 * depth)`.
        misread: the probability that an item, each time it is shown, is taken for its rival: the other
            class whose mean centred `features` are nearest to the item's, by cosine.
        overlook: the probability that a wrongly placed item is left under its first offer on a sort.

    Attributes:
        tree: the participant's own tree over the items.
        node_names: its nodes' names.
    """

    def __init__(
        self,
        concepts: Concepts,
        classes: Sequence[Any] | np.ndarray,
        noise: float = 0.0,
        manner: str = "exact",
        features: Float[np.ndarray, "items features"] | None = None,
        misread: float = 0.0,
        overlook: float = 0.0,
    ) -> None:
        for name, share in (("noise", noise), ("misread", misread), ("overlook", overlook)):
            if not 0 <= share <= 1:
                raise InputError(f"`{name}` must be from 0 to 1, not {share}.")
        check_manner(manner, features is not None, misread > 0)
        if features is not None and len(features) != len(classes):
            raise InputError(
                f"There are {len(features)} rows of features for {len(classes)} items; give one each."
            )
        self.tree, self.node_names = concept_tree(concepts, classes)
        self.manner, self.overlook, self._noise, self._misread = manner, overlook, noise, misread
        nodes = self.tree.node_of_item
        leaves, firsts = np.unique(nodes, return_index=True)
        self.class_names = dict(zip(leaves.tolist(), map(spelling, np.asarray(classes)[firsts]), strict=True))
        self._rivals = _rivals(np.asarray(features, np.float32), nodes) if misread else nodes
        self._features = np.asarray(features, np.float32) if manner == "appearance" else None

    def answer(
        self, questions: ArrayLike, rng: np.random.Generator, kind: ForcedKind = "odd_one_out"
    ) -> Int[np.ndarray, " rows"]:
        """The positions chosen, as `Study.tell` takes them."""
        forced, rows = forced_kind(kind), checked_questions(questions, len(self.tree.node_of_item))
        odd = forced.answer(forced.seen(rows, forced.anchors, self.read(rows, rng), self, rng))
        is_lapse = rng.random((len(rows), 1)) < self._noise
        return forced.choices(np.asarray(np.where(is_lapse, forced.guess(rng, rows.shape), odd)))

    def answer_screens(self, screens: Iterable[Screen], rng: np.random.Generator) -> list[Any]:
        """An answer for each screen, as `Study.tell_screens` takes them.

        A triplet of one class is *all alike*, and one with no deepest pair is *no two alike*, unless the
        participant goes by appearance. A check's concept is the commonest class among its examples, the
        first on a tie. On a sort an item gets the offer whose last name is its class's, or else that name.
        """
        checked = checked_screens(screens, len(self.tree.node_of_item))
        return [KINDS[screen.kind].simulated(screen, self, rng) for screen in checked]

    def read(self, items: Int[np.ndarray, "..."], rng: np.random.Generator) -> Int[np.ndarray, "..."]:
        """The class that each item is taken for, as its node."""
        slips = rng.random(items.shape) < self._misread if self._misread else False
        return np.where(slips, self._rivals[items], self.tree.node_of_item[items])

    def lapses(self, rng: np.random.Generator) -> bool:
        return rng.random() < self._noise

    def appearance(self, items: Int[np.ndarray, "..."]) -> Float[np.ndarray, "... features"] | None:
        return None if self._features is None else self._features[items]


def _rivals(
    features: Float[np.ndarray, "items features"], classes: Int[np.ndarray, " items"]
) -> Int[np.ndarray, " items"]:
    distinct, class_of_item = np.unique(classes, return_inverse=True)
    chunks = np.array_split(np.arange(len(class_of_item)), len(class_of_item) // _ROWS_AT_ONCE + 1)
    mean, totals = features.mean(axis=0), np.zeros((len(distinct), features.shape[1]), features.dtype)
    for rows in chunks:
        np.add.at(totals, class_of_item[rows], features[rows] - mean)
    directions, rivals = normalize(totals), []
    for rows in chunks:
        nearness = (features[rows] - mean) @ directions.T
        nearness[np.arange(len(rows)), class_of_item[rows]] = -np.inf
        rivals.append(nearness.argmax(axis=1))
    return distinct[np.concatenate(rivals)]


def captions(tree: Tree, participants: Sequence[VirtualParticipant]) -> list[str]:
    """Each node's best match among the participants' concepts, with its node accuracy."""
    best = np.argmax([measures.jaccard(tree, each.tree).max(axis=1) for each in participants], axis=0)
    matches = [measures.best_matches(tree, each.tree) for each in participants]
    accuracies = [measures.node_accuracy(tree, each.tree) for each in participants]
    return [
        f"{participants[who].node_names[match] or '(unnamed)'} {accuracies[who][node]:.0f}%"
        if (match := matches[who][node])
        else ""
        for node, who in enumerate(best)
    ]
