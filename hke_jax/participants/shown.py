"""A screen as a program gets it."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from hke_jax.data.items import Items, UnreadableItemError
from hke_jax.hierarchy.labels import Label
from hke_jax.screens.screen import Screen

_PICTURE_SIDE = 512
_TASKS = {
    "triplet": "Give the position of the one that is least like the other two; no position if all three are"
    " of one concept; or all three positions if no two are more alike than the others.",
    "odd_one_out": "Give the position of the one that is least like the other two.",
    "anchored": "Of the last two, give the position of the one that is less like the first.",
    "check": "The {examples} of one concept. Give the positions of all the items that are not of that"
    " concept. There may be none, and an example may be among them.",
    "sort": "Give each item the label of its concept. Use a known label wherever one fits, and follow its"
    " examples, which a person gave. Otherwise give a new name of one to four words, as general as the known"
    " ones. Give no label if you cannot tell.",
}
KINDS = tuple(_TASKS)


@dataclasses.dataclass(frozen=True)
class Shown:
    """What a program's function is called with.

    Attributes:
        kind: "triplet" or "check"; or "sort", if the program takes sorts.
        items: in the order shown: texts, RGB pictures of Pillow's, or the bytes of clips' files. An item
            that is only a row of features comes as its name.
        examples: how many of the first items show a check's concept; 0 in a triplet.
        instructions: the task in words, with positions from 0. They hold no item's text, and no label.
        numbers: the items' numbers in the study.
        names: their names, such as those of their files.
        labels: the study's labels, each with a few other items that people gave it.
    """

    kind: str
    items: tuple[Any, ...]
    examples: int
    instructions: str
    numbers: tuple[int, ...]
    names: tuple[str, ...]
    labels: Mapping[Label, tuple[Any, ...]] = dataclasses.field(default_factory=dict)


def content(items: Items, item: int) -> Any:
    if items.kind == "picture":
        return items.picture(item, _PICTURE_SIDE)
    if items.files is None:
        return items.text(item)
    with items.open(item) as file:
        return file.read()


def readable(items: Items, numbers: Sequence[int]) -> dict[int, Any]:
    contents = {}
    for item in numbers:
        with contextlib.suppress(UnreadableItemError):
            contents[item] = content(items, item)
    return contents


class Showing:
    """`criterion` has the user's own words, and `labels` the numbers of each label's examples."""

    def __init__(self, items: Items, criterion: str, labels: Mapping[Label, Sequence[int]]) -> None:
        self._items, self._criterion = items, criterion
        self._labels = {label: readable(items, examples) for label, examples in labels.items()}

    def __call__(self, screen: Screen) -> Shown:
        count, shown = len(screen.items), screen.items
        examples = "first is an example" if screen.examples == 1 else f"first {screen.examples} are examples"
        task = _TASKS[screen.kind].format(examples=examples)
        # An item that is asked about is no example, or its agreement with people would mean nothing.
        labels = {
            label: tuple(each for item, each in contents.items() if item not in shown)
            for label, contents in self._labels.items()
        }
        return Shown(
            screen.kind,
            tuple(content(self._items, item) for item in shown),
            screen.examples,
            f"The {count} items are at positions 0 to {count - 1}. {task} {self._criterion}".strip(),
            shown,
            tuple(self._items.names[item] for item in shown),
            labels,
        )
