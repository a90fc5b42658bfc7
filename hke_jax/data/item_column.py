"""Finding the column of a table that names the items, whatever its title."""

import collections
import itertools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from hke_jax.data import tables
from hke_jax.data.columns import NAME_TITLES, TEXT_TITLES
from hke_jax.data.items import Items
from hke_jax.data.spellings import SPELLINGS
from hke_jax.data.tables import Table, tidy
from hke_jax.data.writing import as_written

NAMING_TITLES = (*NAME_TITLES, "item", "image")
_INDEX_TITLES = ("", "unnamed: 0", "index", "row", "number", "no", "#")

# The items that a cell stands for.
_Finder = Callable[[str], Sequence[int]]


class ItemColumn(NamedTuple):
    """Its position in the table, and the items that each of its cells stands for."""

    position: int
    items: list[Sequence[int]]

    @property
    def named(self) -> int:
        """How many different items it names."""
        return len({item for matches in self.items for item in matches})


def _key(name: str) -> str:
    return tidy(" ".join(name.split()))


def _exact_finder(items: Items) -> _Finder:
    """A name stands for its item, and a text for every item that has it."""
    found = collections.defaultdict[str, list[int]](list)
    for item, text in enumerate(items.texts or ()):
        found[_key(text)].append(item)
    found |= {_key(name): [item] for item, name in enumerate(items.names)}
    found |= {name: [item] for item, name in enumerate(items.names)}
    return lambda cell: found.get(cell) or found.get(_key(cell)) or found.get(_key(as_written(cell)), ())


def _loose_finder(items: Items, spelling: Callable[[str], str]) -> _Finder:
    """A spelling that two items share names neither."""
    found: dict[str, Sequence[int]] = {}
    for item, name in enumerate(items.names):
        key = spelling(_key(name))
        found[key] = () if key in found else [item]
    return lambda cell: found.get(spelling(_key(as_written(cell))), ())


def are_numbers(cells: Sequence[str]) -> bool:
    return all(tidy(cell).isdecimal() for cell in cells if cell)


def _counts_rows(cells: Sequence[str]) -> bool:
    numbers = list(map(tidy, cells))
    return any(numbers == list(map(str, range(first, first + len(cells)))) for first in (0, 1))


def item_column(
    path: Path, table: Table, items: Items, others: Collection[int], columns: str = ""
) -> ItemColumn | None:
    """The column that `columns` names, or else the one that names the most items, or has a usual title.

    A whole column has one spelling, the strictest that fits most of it. `others` have other roles.
    """
    named = tables.position_of(path, table, "item", (), columns)
    positions = [at for at in range(len(table.header)) if at not in others] if named is None else [named]
    titled = [at for at in positions if at == named or table.header[at] in (*NAMING_TITLES, *TEXT_TITLES)]
    cells = {at: table.cells(at) for at in positions}
    numeric = [at for at in positions if at not in titled and are_numbers(cells[at])]
    indexes = [at for at in numeric if table.header[at] in _INDEX_TITLES and _counts_rows(cells[at])]
    groups = [[at for at in positions if at not in numeric]]
    # Numbers match any numbered items, so under other titles they are the last resort.
    if not any(table.header[at] in NAMING_TITLES or at == named for at in titled):
        groups += [[at for at in numeric if at not in indexes], indexes]

    def read(group: Sequence[int], find: _Finder) -> list[ItemColumn]:
        return [ItemColumn(at, [find(cell) if cell else () for cell in cells[at]]) for at in group]

    def fits(column: ItemColumn) -> bool:
        return 2 * column.named > min(sum(map(bool, cells[column.position])), len(items))

    exact = _exact_finder(items)
    for group in filter(None, groups):
        # The number of a row is not the name of 10.png.
        loose = (_loose_finder(items, spelling) for spelling in SPELLINGS[1:] if group is not indexes)
        for find in itertools.chain([exact], loose):
            if fitting := list(filter(fits, read(group, find))):
                return max(fitting, key=lambda column: (column.named, column.position in titled))
    return max(read(titled, exact), key=lambda column: column.named, default=None)
