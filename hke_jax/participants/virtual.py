"""A simulated participant who answers from a tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from hke_jax.data.answers import Kind, checked_questions, is_anchored
from hke_jax.errors import InputError
from hke_jax.hierarchy import measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.concepts import Concepts, concept_tree

_GRADED_SHARPNESS = 2.0


class VirtualParticipant:
    """Keeps together the pair with the deepest common ancestor.

    Args:
        concepts: a JSON file, a shipped name such as "cifar10_p1", or the nested objects and lists.
        classes: each item's class.
        noise: the probability that an answer is replaced by a uniformly random one.
        manner: "exact" breaks ties at random; "appearance" breaks them by keeping together the pair
            nearest in `features`; "graded" keeps a pair with probability proportional to `exp(2 * depth)`.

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
    ) -> None:
        if not 0 <= noise <= 1:
            raise InputError(f"`noise` must be from 0 to 1, not {noise}.")
        if manner not in ("exact", "appearance", "graded"):
            raise InputError(f"`manner` must be exact, appearance or graded, not {manner!r}.")
        if manner == "appearance" and features is None:
            raise InputError(
                "A participant who goes by appearance needs features; give some, or another manner."
            )
        if features is not None and len(features) != len(classes):
            raise InputError(
                f"There are {len(features)} rows of features for {len(classes)} items; give one each."
            )
        self.tree, self.node_names = concept_tree(concepts, classes)
        self._noise, self._manner = noise, manner
        self._features = np.asarray(features, np.float32) if manner == "appearance" else None

    def answer(
        self, questions: ArrayLike, rng: np.random.Generator, kind: Kind = "odd_one_out"
    ) -> Int[np.ndarray, " rows"]:
        """The positions chosen, as `Study.tell` takes them."""
        anchored = is_anchored(kind)
        rows = checked_questions(questions, len(self.tree.node_of_item))
        depths = self.tree.pair_depths(rows).astype(float)
        if self._manner == "graded":
            appeal = _GRADED_SHARPNESS * depths + rng.gumbel(size=depths.shape)
        elif self._features is not None:
            points = self._features[rows]
            gaps = np.linalg.norm(points[:, [1, 0, 0]] - points[:, [2, 2, 1]], axis=2).astype(float)
            appeal = depths - gaps / (2 * gaps.max(axis=1, keepdims=True) + 1e-30)
        else:
            appeal = depths + rng.random(depths.shape) / 2
        # The nearer option is the one that is not odd, given that the anchor cannot be.
        choices = 2 - appeal[:, 1:].argmax(axis=1) if anchored else appeal.argmax(axis=1)
        return np.where(rng.random(len(rows)) < self._noise, rng.integers(anchored, 3, len(rows)), choices)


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
