"""People's answers held against a tree, one judgement at a time."""

import collections
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.core.lapses import RATES
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.answers import Answers
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.screens.kinds.check import concept_of
from hke_jax.screens.kinds.sort import MOST_OFFERS
from hke_jax.screens.transcript import Transcript

_SUREST = 0.98


class Judgements(NamedTuple):
    """Those that the tree decides.

    Attributes:
        item: the item that was judged.
        agrees: whether the tree would have said the same.
        chance: the probability that a guess agrees.
    """

    person: Int[np.ndarray, " rows"]
    item: Int[np.ndarray, " rows"]
    agrees: Bool[np.ndarray, " rows"]
    chance: Float[np.ndarray, " rows"]
    weight: Float[np.ndarray, " rows"]

    @classmethod
    def of_triplets(cls, tree: Tree, answers: Answers) -> Self:
        depths = tree.pair_depths(answers.triplets)
        depths[:, 0] = np.where(answers.anchored, depths[:, 1:].min(axis=1), depths[:, 0])
        columns = answers.participant, answers.triplets[:, 2], depths.argmax(axis=1) == 2
        return cls._where(np.ptp(depths, axis=1) > 0, *columns, 1 / (3 - answers.anchored), 1.0)

    @classmethod
    def of_checks(cls, tree: Tree, screens: ScreenAnswers) -> Self:
        """Leaving the examples alone takes no judgement, so only the other items count.

        A person's members and strangers weigh the same in all. Whoever marks without looking, however often
        or seldom, then agrees half of the time.
        """
        nodes = tree.node_of_item[screens.items]
        concept = concept_of(nodes, screens.examples)
        is_member, meeting = nodes == concept, tree.common_node(nodes, concept)
        is_decided = np.where(is_member, nodes > 0, (meeting != nodes) & (meeting != concept))
        counts = is_decided & (screens.items >= 0) & ~screens.is_example & (screens.examples > 0)[:, None]
        person, side = screens.participant[counts.nonzero()[0]], is_member[counts].astype(int)
        sizes = np.zeros((person.max(initial=0) + 1, 2))
        np.add.at(sizes, (person, side), 1)
        weight = sizes.min(axis=1)[person] / sizes[person, side]
        agrees = (is_member != screens.marked)[counts]
        return cls._where(weight > 0, person, screens.items[counts], agrees, 1 / 2, weight)

    @classmethod
    def of_sorts(cls, tree: Tree, told: Transcript, common: Transcript, only_moved: bool = False) -> Self:
        """A node's label is the commonest that its other items have in the `common` answers."""
        rows, voters = _labelled(told), _labelled(common)
        if only_moved:
            rows = rows[rows["label"] != rows["first_offer"]]
        by_node = collections.defaultdict[int, collections.Counter[object]](collections.Counter)
        by_item = collections.defaultdict[int, collections.Counter[object]](collections.Counter)
        for item, label in voters[["item", "label"]].tolist():
            by_node[tree.node_of_item[item]][label] += 1
            by_item[item][label] += 1
        is_decided, agrees = np.zeros((2, len(rows)), bool)
        for row, (item, label) in enumerate(rows[["item", "label"]].tolist()):
            if (node := tree.node_of_item[item]) and (votes := by_node[node] - by_item[item]):
                is_decided[row], agrees[row] = True, label == votes.most_common(1)[0][0]
        offers = np.clip(len(set(voters["label"])), 2, MOST_OFFERS) - only_moved
        person = told.participant[told.rows_of(rows["answer"])]
        return cls._where(is_decided & (offers > 1), person, rows["item"], agrees, 1 / offers, 1.0)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def _where(cls, kept: Bool[np.ndarray, " rows"], *columns: np.ndarray | float) -> Self:
        return cls._make(np.broadcast_to(column, kept.shape)[kept] for column in columns)

    def beyond_chance(self) -> float:
        """Their agreement, from 0 for guessing to 1; NaN if there are none."""
        if not len(self.agrees):
            return np.nan
        return max(0.0, float(self.weight @ (self.agrees - self.chance) / (self.weight @ (1 - self.chance))))

    def fits(self, tree: Tree, people: int) -> Float[np.ndarray, "people rates"]:
        """Each person's log-likelihood at each lapse rate. The tree must not have seen these answers."""
        sure = np.nan_to_num(tree.confidence[self.item], nan=1).clip(self.chance, _SUREST)
        agreeing = sure[:, None] + RATES * (self.chance - sure)[:, None]
        by_row = self.weight[:, None] * np.log(np.where(self.agrees[:, None], agreeing, 1 - agreeing))
        np.add.at(fits := np.zeros((people, len(RATES))), self.person, by_row)
        return fits


def _labelled(told: Transcript) -> np.ndarray:
    return told.labels[told.labels["label"].astype(bool)]
