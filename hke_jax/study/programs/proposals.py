"""A language model's names for unnamed groups, and parents for named ones.

They are kept beside the study's answers, and no label changes until a person accepts one as an edit.
"""

import collections
import functools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from hke_jax.data.items import Items
from hke_jax.participants.calling import Caller, DeclinedError, MalformedReplyError
from hke_jax.participants.chat import Chat
from hke_jax.participants.shown import readable
from hke_jax.storage.database import Database
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.groups import spelling

_SETTING = "proposals"
_EXAMPLES = 5
# The most that one call is about: groups of texts, groups of pictures, and labels.
_TEXT_GROUPS, _PICTURE_GROUPS, _LABELS = 12, 2, 80
_MOST_KNOWN = 400


def proposal_count(database: Database) -> int:
    """Without loading them."""
    query = (
        "SELECT count(*) FROM settings, json_each(settings.value) AS kinds, json_each(kinds.value)"
        " WHERE settings.key = ?"
    )
    return int(database.query(query, [_SETTING])[0][0])


class Proposals:
    """A name is kept with the items that it was given for, and a parent with its group's identity."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: dict[str, Any] = database.setting(_SETTING, {"names": [], "parents": {}})

    def names(self, curated: CuratedTree) -> dict[int, str]:
        """By node, for the unnamed leaves that hold most of a name's items. Empty where there was none."""
        tree, found = curated.confirmed.tree, {}
        node_of_real = np.flatnonzero(~curated.tree.suggested | (curated.tree.parent < 0))
        for name, items in self._kept["names"]:
            homes = collections.Counter(tree.node_of_item[[i for i in items if i < len(curated.placed)]])
            for home, count in homes.items():
                if home and tree.is_leaf[home] and 2 * count > len(items):
                    found[int(node_of_real[home])] = name
        return {node: name for node, name in found.items() if node not in curated.node_names}

    def parents(self, curated: CuratedTree) -> dict[int, str]:
        """By node, for the named groups that still have no parent with a name."""
        ids, parents = curated.tree.id, self._kept["parents"]
        return {node: parents[str(ids[node])] for node in _orphans(curated) if str(ids[node]) in parents}

    def ask(self, chat: Chat, call: Caller, curated: CuratedTree, items: Items, criterion: str) -> None:
        """For the groups that have none yet. `curated` has no suggested nodes."""
        tree, names = curated.tree, curated.node_names
        done, known = {0, *names, *self.names(curated)}, [names[node] for node in names if tree.is_leaf[node]]
        unnamed = sorted({*np.flatnonzero(tree.is_leaf & (tree.sizes > 1)).tolist()} - done)
        size = _PICTURE_GROUPS if items.kind == "picture" else _TEXT_GROUPS
        for start in range(0, len(unnamed), size):
            typical = (
                curated.typical_items(node, _EXAMPLES).tolist() for node in unnamed[start : start + size]
            )
            groups = [readable(items, each) for each in typical]
            contents = [list(each.values()) for each in groups]
            given = _asked(call, functools.partial(chat.names, contents, known[:_MOST_KNOWN], criterion))
            self._kept["names"] += zip(given or [""] * len(groups), map(list, groups), strict=True)
            self._database.store_setting(_SETTING, self._kept)

        orphans = sorted(_orphans(curated) - self.parents(curated).keys(), key=names.__getitem__)
        inner = [name for node, name in names.items() if node and not tree.is_leaf[node]]
        # A parent must not be taken for a leaf that has the same name.
        leaves = set(map(spelling, known))
        for start in range(0, len(orphans) * (len(known) > 2), _LABELS):
            nodes = orphans[start : start + _LABELS]
            known = sorted({*inner, *self._kept["parents"].values()} - {""})[:_MOST_KNOWN]
            given = _asked(call, functools.partial(chat.parents, [names[n] for n in nodes], known, criterion))
            for node, parent in zip(nodes, given or [""] * len(nodes), strict=True):
                self._kept["parents"][str(tree.id[node])] = "" if spelling(parent) in leaves else parent
            self._database.store_setting(_SETTING, self._kept)


def _orphans(curated: CuratedTree) -> set[int]:
    groups, ids = curated.stated.groups, curated.tree.id.tolist()
    parents, depth = {each.parent for each in groups.values()}, 1 + (0 in curated.node_names)
    return {
        node
        for node in curated.node_names
        if node and ids[node] not in parents and len(groups.label(ids[node])) == depth
    }


def _asked(call: Caller, ask: Callable[[], list[str]]) -> list[str] | None:
    try:
        return call(ask)
    except (DeclinedError, MalformedReplyError) as error:
        logging.getLogger("hke_jax").warning("Some groups get no proposal. %s", error)
        return None
