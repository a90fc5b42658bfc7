"""Statements as a person reads them."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from hke_jax.storage.statements import Statement
from hke_jax.study.curation.stated_groups import ROOT, StatedGroups


class Entry(NamedTuple):
    """One statement. `id` is what takes it back, and `stands` is false once that was done."""

    id: int
    action: str
    words: str
    author: str
    time: datetime.datetime
    stands: bool


def history(
    statements: Sequence[Statement], standing: Sequence[Statement], stated: StatedGroups
) -> list[Entry]:
    stands = {each.id for each in standing}
    return [
        Entry(
            each.id,
            each.action,
            in_words(each, stated),
            each.author,
            datetime.datetime.fromtimestamp(each.time, datetime.UTC),
            each.id in stands,
        )
        for each in statements
        if each.action != "withdraw"
    ]


def in_words(statement: Statement, stated: StatedGroups) -> str:
    """Groups go by the names that they have now."""
    detail = statement.detail

    def title(key: str) -> str:
        number = stated.heir(detail[key])
        name = stated.groups[number].name if number in stated.groups else ""
        return f"“{name}”" if name else "the top" if number == ROOT else "an unnamed group"

    count = len(detail.get("items", ()))
    items = f"{count:,} item{'s' * (count != 1)}"
    match statement.action:
        case "name":
            return f"Named a group “{detail['name']}”" if detail["name"] else "Removed a name"
        case "move_items":
            return f"Moved {items} to {title('group')}"
        case "move_node":
            return f"Moved {title('group')} to {title('parent')}"
        case "new_group":
            return f"Made {title('group')} of {items}"
        case "split":
            return f"Split {title('group')} from {title('source')}"
        case "merge":
            return f"Merged {len(detail['others']) + 1} groups into {title('group')}"
        case "labels":
            if not count:
                return f"Gave a taxonomy of {len(detail['groups']):,} names"
            return f"Gave {items} {'a known label' if count == 1 else 'known labels'}"
        case "release":
            return f"Took back the places of {items}"
        case "leave_out":
            return f"Left out item {detail['item']}"
    return f"Reaffirmed statement {detail['statement']}"
