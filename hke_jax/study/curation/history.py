"""Statements as a person reads them, and which of them depend on which."""

import datetime
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hke_jax.storage.statements import Statement, standing
from hke_jax.study.curation.groups import ROOT

# Only these have dependents.
FOUNDING = ("new_group", "split", "merge")


class Entry(NamedTuple):
    """One statement. `id` is what takes it back, and `stands` is false once that was done."""

    id: int
    action: str
    words: str
    author: str
    time: datetime.datetime
    stands: bool


def history(rows: Sequence[Statement]) -> Iterator[Entry]:
    """Groups go by the names that they had then, so an entry's words never change."""
    stands, names = {each.id for each in standing(rows)}, dict[int, str]()
    for each in (each for each in rows if each.action != "withdraw"):
        for group in each.detail.get("groups", ()):
            names[group["id"]] = group.get("title", group.get("name", names.get(group["id"], "")))
        time = datetime.datetime.fromtimestamp(each.time, datetime.UTC)
        yield Entry(each.id, each.action, _in_words(each, names), each.author, time, each.id in stands)
        if each.action == "name":
            names[each.detail["group"]] = each.detail["name"]


def dependents(statements: Sequence[Statement], numbers: Collection[int]) -> list[int]:
    """The later ones that speak of a group that these made or merged, and would keep it in being."""
    made, merged, known, found = set[int](), set[int](), set[int](), []
    for each in statements:
        spoken_of = {group["id"] for group in each.detail.get("groups", ())}
        subjects = {each.detail.get("group"), each.detail.get("source"), *each.detail.get("others", ())}
        is_reshaping = each.action in ("name", "split", "merge", "move_node") and subjects & merged
        if each.id not in numbers and each.action != "labels" and (spoken_of & made or is_reshaping):
            found.append(each.id)
        if each.id in numbers or each.id in found:
            if each.action in ("new_group", "split"):
                made.add(each.detail["group"])
            elif each.action == "merge":
                is_known = each.detail["group"] in known or each.detail["groups"][0].get("title")
                (merged if is_known else made).add(each.detail["group"])
        known |= spoken_of
    return found


def _in_words(statement: Statement, names: dict[int, str]) -> str:
    detail = statement.detail

    def title(*numbers: int) -> str:
        name = next(filter(None, map(names.get, numbers)), "")
        return f"“{name}”" if name else "the top" if numbers == (ROOT,) else "an unnamed group"

    count, group = len(detail.get("items", ())) + len(detail.get("hinted", ())), detail.get("group", ROOT)
    items = f"{count:,} item{'s' * (count != 1)}"
    match statement.action:
        case "name" if not detail["name"]:
            return f"Removed the name of {title(group)}"
        case "name" if names[group] not in ("", detail["name"]):
            return f"Renamed {title(group)} to “{detail['name']}”"
        case "name":
            return f"Named a group “{detail['name']}”"
        case "move_items":
            return f"Moved {items} to {title(group)}"
        case "move_node":
            return f"Moved {title(group)} to {title(detail['parent'])}"
        case "new_group":
            return f"Made {title(group)} of {items}"
        case "split":
            return f"Split {title(group)} from {title(detail['source'])}"
        case "merge":
            return f"Merged {len(detail['others']) + 1} groups into {title(group, *detail['others'])}"
        case "delete":
            return f"Deleted {title(group)}"
        case "confirm":
            return f"Confirmed {items}"
        case "labels" if not count:
            return f"Gave a taxonomy of {len(detail['groups']):,} names"
        case "labels":
            return f"Gave {items} {'a known label' if count == 1 else 'known labels'}"
        case "release":
            return f"Took back the places of {items}"
        case "leave_out":
            return f"Left out item {detail['item']}"
    return f"Reaffirmed statement {detail['statement']}"
