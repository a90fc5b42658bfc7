"""Statements in the model's terms: a leaf for each stated concept, and the items pinned there."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float, Int

from hke_jax.data.stated import NO_GROUP, Stated
from hke_jax.models.concepts.exemplars import best_by_group
from hke_jax.models.concepts.pure.placements import CERTAIN, NAMED_TOGETHER, Placements
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.features import MOST_LEAVES
from hke_jax.models.neighbours import Points
from hke_jax.models.padding import padded
from hke_jax.screens.answers import Triplets

ByItem = Int[np.ndarray, " items"]

_DRAWS_A_LEAF, _MOST_ROWS = 2, 4096


class Seating(NamedTuple):
    """Each item's leaf, and the group to which it is pinned, or `NO_GROUP`."""

    home: ByItem
    pinned: ByItem


def _table(
    groups: ByItem, home: ByItem, among: Bool[np.ndarray, " items"], shape: tuple[int, int]
) -> np.ndarray:
    """The items of each group in each leaf."""
    return scipy.sparse.coo_array(
        (np.ones(among.sum(), np.float32), (groups[among], home[among])), shape
    ).toarray()


def _centres(points: Points, groups: ByItem, count: int) -> Float[np.ndarray, "groups dim"]:
    from sklearn.preprocessing import normalize

    items = np.flatnonzero(groups != NO_GROUP)
    members = scipy.sparse.csr_array(
        (np.ones(len(items), np.float32), (groups[items], items)), (count, len(groups))
    )
    return normalize(members @ points)


def seated(stated: Stated, pinned_ids: ByItem, readout: Readout, points: Points) -> Seating:
    """Gives each stated concept a leaf, and moves its newly placed items there.

    `pinned_ids` are the groups to which items were pinned before; only what is new since is changed. A new
    leaf's number may exceed the slots, which the caller then adds.
    """
    home, shape = readout.home.copy(), (len(stated.id), len(readout.sizes))
    is_placed = stated.group_of_item != NO_GROUP
    group = np.where(is_placed, stated.group_of_item, stated.seen_in)
    concept = np.where(stated.is_inner[group] | (group == NO_GROUP), NO_GROUP, group)
    is_member, was_pinned = concept != NO_GROUP, pinned_ids == stated.id[group]
    is_new = is_member & is_placed & ~was_pinned
    centres = _centres(points, concept, shape[0])

    # A concept keeps the leaf that it has. Otherwise it takes the one where most of its items are.
    held = _table(concept, home, is_member & ~(is_new & stated.is_moved), shape)
    kept = _table(concept, home, is_member & was_pinned, shape)
    votes = np.where(kept.any(axis=1, keepdims=True), kept, held)
    votes += (votes > 0) * (centres @ np.asarray(readout.state.centres).T) / 4
    leaf_of = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
    owner = np.full(shape[1] + 1, NO_GROUP)
    claimants = np.argsort(votes.max(axis=1) + readout.size * kept.any(axis=1), kind="stable")
    owner[leaf_of[claimants]], owner[-1] = claimants, NO_GROUP

    homeless = [each for each in np.unique(concept[is_member]) if owner[leaf_of[each]] != each]
    claimed, free = leaf_of.copy(), np.flatnonzero(padded(readout.sizes, MOST_LEAVES) == 0)[: len(homeless)]
    leaf_of[homeless[: len(free)]] = free
    for leaf in np.setdiff1d(claimed[homeless], -1):
        rivals, items = np.flatnonzero(claimed == leaf), np.flatnonzero(readout.home == leaf)
        nearest = rivals[np.argmax(points[items] @ centres[rivals].T, axis=1)]
        home[items] = leaf_of[np.where(np.isin(concept[items], rivals), concept[items], nearest)]

    # Further leaves that are mostly a concept's are pieces of it, which the model will merge.
    leader, most = held.argmax(axis=0), held.max(axis=0)
    is_piece = (owner[:-1] == NO_GROUP) & (most >= 2) & (2 * most > held.sum(axis=0))
    in_piece = is_member & is_piece[readout.home] & (leader[readout.home] == concept)
    moves = is_new & (stated.is_moved | ~in_piece) & (leaf_of[concept] >= 0)
    home[moves] = leaf_of[concept[moves]]

    # Items that were merely in a group when it was stated may be wrong, so only a leaf's surest is pinned.
    stands = is_member & ((home == leaf_of[concept]) | (in_piece & stated.is_undivided[concept]))
    stands &= ~is_placed
    sureness = 3 + np.tanh(readout.home_log_ratio / 4) + np.sum(points * centres[concept], axis=1)
    surest = best_by_group(home, sureness * stands, 1, home.max() + 1)
    is_pinned = is_placed | np.isin(np.arange(len(home)), surest)
    return Seating(home, np.where(is_pinned, group, NO_GROUP))


def _preorder(
    parent: Int[np.ndarray, " groups"],
) -> tuple[Int[np.ndarray, " groups"], Int[np.ndarray, " groups"]]:
    """Each group's number, and the groups in its branch."""
    size, number, taken = np.ones(len(parent), int), np.zeros(len(parent), int), np.ones(len(parent), int)
    for group in range(len(parent) - 1, 0, -1):
        size[parent[group]] += size[group]
    for group, above in list(enumerate(parent))[1:]:
        number[group] = number[above] + taken[above]
        taken[above] += size[group]
    return number, size


def placements(stated: Stated, pinned: ByItem) -> Placements:
    (number, size), group = _preorder(stated.parent), np.maximum(pinned, 0)
    together = np.select([stated.is_inner, stated.is_undivided], [0, CERTAIN], NAMED_TOGETHER)
    return Placements._make([number[group], (size[group] - 1) * (group > 0), together[group]])


def nesting_triplets(stated: Stated, seating: Seating, certainty: Float[np.ndarray, " items"]) -> Triplets:
    """Rows of `a, b, odd` that say which leaves lie together in each group of several concepts."""
    (number, size), (home, pinned) = _preorder(stated.parent), seating
    group = np.maximum(np.where(pinned == NO_GROUP, stated.seen_in, pinned), 0)
    # A leaf is in a group by an item pinned there, or if most of its items were seen there.
    _, pair, counts = np.unique(home * len(size) + group, return_inverse=True, return_counts=True)
    is_typical = 2 * counts[pair] > np.bincount(home)[home]
    representatives = best_by_group(home, certainty * is_typical + 2 * (pinned > 0), 1, home.max() + 1)
    representatives = representatives[representatives >= 0]
    place, rng, rows = number[group[representatives]], np.random.default_rng(0), [np.zeros((0, 3), int)]

    def under(each: int) -> Bool[np.ndarray, " representatives"]:
        return (number[each] <= place) & (place < number[each] + size[each])

    for each in np.flatnonzero(stated.is_inner)[1:]:
        inside, outside = (
            representatives[under(each)],
            representatives[under(stated.parent[each]) & ~under(each) & (place > 0)],
        )
        outside = outside if len(outside) else representatives[~under(each)]
        for _ in range(_DRAWS_A_LEAF * (len(inside) > 1) * (len(outside) > 0)):
            ring = rng.permutation(inside)
            rows.append(np.c_[ring, np.roll(ring, 1), rng.choice(outside, len(ring))])
    return rng.permutation(np.concatenate(rows))[:_MOST_ROWS]
