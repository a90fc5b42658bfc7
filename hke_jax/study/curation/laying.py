"""Laying a record over a tree: a model's, or the one that was last shown."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Mapping

import numpy as np
from jaxtyping import Float

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.padding import padded
from hke_jax.storage.log import Position
from hke_jax.storage.statements import ShownTree
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.groups import ROOT
from hke_jax.study.curation.inferring import Homes, inferred_homes
from hke_jax.study.curation.overlay import overlaid
from hke_jax.study.curation.record import Record
from hke_jax.study.curation.stated_groups import Mask, Said, StatedGroups
from hke_jax.study.learning.model import Model


def over_model(
    participant: str,
    record: Record,
    left_out: Mask,
    model: Model,
    reliability: Callable[[Model], Mapping[str, float]],
    upgraded: ShownTree | None = None,
) -> CuratedTree:
    """With `upgraded`, a tree of an earlier format, items keep the groups that they were last shown in."""
    usable, weights = model.known & ~left_out, functools.cache(lambda: reliability(model))
    learned = model.position._replace(answer=model.learned_answer)
    if upgraded and len(upgraded.tree.node_of_item):
        learned = Position(*upgraded.position)

    def infer(stated: StatedGroups) -> None:
        if len(stated.groups) == 1:
            return
        if upgraded is None:
            stated.adopt(inferred_homes(stated, model, usable))
        elif len(upgraded.tree.node_of_item):
            is_older = np.isin(stated.shown, upgraded.tree.id)
            stated.keep(np.where(is_older, _groups_in(upgraded.tree, stated), stated.shown))
        else:  # Formats 1 and 2 kept only the items that each edit spoke of.
            stated.keep(np.where(stated.shown == ROOT, inferred_homes(stated, model, usable), stated.shown))

    basis = weakref.ref(model), upgraded and weakref.ref(upgraded.tree), np.flatnonzero(left_out).tolist()
    stated = record.inferred(learned, infer, basis, weights)
    tree = _laid(stated, model.tree, usable, left_out, model.strategy.reads_stated)
    weighed = weights() if weights.cache_info().currsize else {}
    return CuratedTree(participant, tree, record, stated, model.known, left_out, weighed, lambda: model)


def over_shown(
    shown: ShownTree,
    learn: Callable[[], Model],
    participant: str,
    record: Record,
    left_out: Mask,
    is_outdated: bool = False,
) -> CuratedTree:
    """It is the very tree that was shown, but for the items that were spoken of since."""
    position, tree = Position(*shown.position), shown.tree
    known = ~np.isin(np.arange(record.size), shown.unknown)
    stated = record.inferred(
        position,
        lambda stated: stated.keep(_groups_in(tree, stated)),
        weakref.ref(tree),
        lambda: shown.reliability,
    )
    is_edited = any(each.id > position.statement for each in record.statements.standing[-1:])
    if is_outdated or is_edited or np.any(left_out & (tree.confidence != 0)):
        tree = _laid(stated, tree, known & ~left_out, left_out, reads_labels=True)
    stated.forget(np.flatnonzero(left_out))
    model = functools.cache(lambda: learn().for_items(record.size))
    return CuratedTree(participant, tree, record, stated, known, left_out, shown.reliability, model)


def _groups_in(tree: Tree, stated: StatedGroups) -> Homes:
    groups = tree.without(~np.isin(tree.id, list(stated.groups)))
    return padded(np.r_[ROOT, groups.id[1:]][groups.node_of_item], len(stated.home))


def _laid(stated: StatedGroups, learned: Tree, usable: Mask, left_out: Mask, reads_labels: bool) -> Tree:
    stated.forget(np.flatnonzero(left_out))
    confidence = _confidence(stated, learned.confidence, usable, reads_labels)
    return dataclasses.replace(overlaid(stated, learned, usable), confidence=confidence)


def _confidence(
    stated: StatedGroups, learned: Float[np.ndarray, " items"], usable: Mask, reads_labels: bool
) -> Float[np.ndarray, " items"]:
    """A label from a sort may be a slip, which only a model that has learned that label can judge.

    Where the model would have an item elsewhere, what it leaves over is the most that this place can have.
    """
    is_judged = reads_labels & usable & (stated.said_at <= stated.inferred_at) & ~np.isnan(learned)
    is_sure = (stated.said >= Said.KNOWN) | ((stated.said >= Said.LEFT) & ~is_judged)
    return np.select([is_sure, ~usable, stated.overruled], [1, 0, 1 - learned], learned)
