"""Turning the edits of formats 1 and 2 into statements. An edit knew a node only by its items."""

import collections
import json
import sqlite3
from collections.abc import Collection
from typing import Any

# The overlap, as intersection over union, from which a move took a node for a remembered group.
_SAME = 2 / 3


def convert_edits(connection: sqlite3.Connection) -> None:
    """Each edit that stands becomes a statement of the same number and time.

    Its time tells which answers followed it, and those go on refining a name's items, as they did before.
    """
    edits = connection.execute(
        "SELECT id, action, detail, participant, time FROM edits WHERE action != 'withdraw' AND id NOT IN"
        " (SELECT json_extract(detail, '$.edit') FROM edits WHERE action = 'withdraw') ORDER BY id"
    ).fetchall()
    trees = collections.defaultdict[str, _Groups](_Groups)
    for number, action, text, participant, time in edits:
        detail = json.loads(text)
        if action == "name":
            detail = trees[participant].name(number, detail)
        elif action == "move":
            action = "move_node" if detail["whole_node"] else "move_items"
            detail = trees[participant].move(detail)
        connection.execute(
            "INSERT INTO statements VALUES (?1, ?2, ?3, ?4, ?4,"
            " (SELECT coalesce(max(id), 0) FROM answers WHERE time <= ?5),"
            " (SELECT coalesce(max(id), 0) FROM screen_answers WHERE time <= ?5), ?5)",
            [number, action, json.dumps(detail), participant, time],
        )


class _Groups:
    """The items of each group that one tree's edits have spoken of so far."""

    def __init__(self) -> None:
        self._items: dict[int, set[int]] = {}
        self._group_of_name: dict[int, int] = {}

    def name(self, number: int, edit: dict[str, Any]) -> dict[str, Any]:
        # It must label just the items that it was given to.
        group = self._described(edit["group"], edit.get("joins", []), set(self._group_of_name.values()), 1)
        self._group_of_name[number] = group["id"]
        return {"groups": [group], "group": group["id"], "name": edit["name"]}

    def move(self, edit: dict[str, Any]) -> dict[str, Any]:
        items, target = set(edit["group"]["items"]), self._described(edit["target"], edit["joins"])
        moved = self._described(edit["group"], [], taken={target["id"]}) if edit["whole_node"] else None
        for number, members in self._items.items():
            if number in (target["id"], *target["above"]):
                members |= items
            elif moved is None or number not in (moved["id"], *moved["below"]):
                members -= items
        if moved is None:
            return {"groups": [target], "group": target["id"], "items": sorted(items)}
        return {"groups": [target, moved], "group": moved["id"], "parent": target["id"]}

    def _described(
        self, stored: dict[str, Any], names_above: list[int], taken: Collection[int] = (), same: float = _SAME
    ) -> dict[str, Any]:
        items, unplaced = set(stored["items"]), set(stored["unplaced"])
        if len(items) + len(unplaced) == stored["of"] and 0 not in taken:
            return {"id": 0, "above": [], "below": []}
        known = {number: members - unplaced for number, members in self._items.items()}
        overlap = {
            number: len(items & members) / max(len(items | members), 1)
            for number, members in known.items()
            if number not in taken
        }
        number = max(overlap, key=overlap.__getitem__, default=0)
        if overlap.get(number, 0) < same:
            number = len(self._items) + 1
            self._items[number] = items
        named_above = {self._group_of_name.get(name) for name in names_above}
        others = sorted(known.keys() - {number}, key=lambda other: (len(known[other]), -other))
        above = [other for other in others if other in named_above or items < known[other]]
        below = [
            other
            for other in others
            if other not in above and 2 * len(known[other] & items) > len(known[other])
        ]
        return {"id": number, "above": above, "below": below, "items": sorted(items), "among": stored["of"]}
