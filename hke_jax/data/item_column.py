"""Finding the items that the rows of a table name."""

import collections
import functools
import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hke_jax.data.columns import NAME_TITLES, PICTURE_TITLES, TEXT_TITLES, named_titles
from hke_jax.data.files import kind_of
from hke_jax.data.item_tables import path_of
from hke_jax.data.items import Items
from hke_jax.data.spellings import SPELLINGS, before_upload, unpadded
from hke_jax.data.table import Table, plain_title, tidy
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError

NAMING_TITLES = (*NAME_TITLES, "item", *PICTURE_TITLES)
INDEX_TITLES = ("", "unnamed: 0", "index", "row", "number", "no", "#")

# The items that a cell stands for.
_Finder = Callable[[str], Sequence[int]]


class ItemColumn(NamedTuple):
    """Its position in the table, its cells, and the items that each of them stands for."""

    position: int
    cells: list[str]
    items: list[Sequence[int]]

    @property
    def named(self) -> int:
        """How many different items it names."""
        return len({item for matches in self.items for item in matches})


def are_numbers(cells: Iterable[str]) -> bool:
    return all(tidy(cell).isdecimal() for cell in cells if cell)


def counts_rows(table: Table, position: int) -> bool:
    numbers = list(map(tidy, table.cells(position))) if table.header[position] in INDEX_TITLES else None
    return any(numbers == list(map(str, range(first, first + len(table)))) for first in (0, 1))


def _key(name: str) -> str:
    return tidy(" ".join(name.split()))


class _Matcher:
    def __init__(self, table: Table, items: Items) -> None:
        self._table, self._items = table, items
        self._by_name = {_key(name): item for item, name in enumerate(items.names)}
        self._by_name |= {name: item for item, name in enumerate(items.names)}
        self._by_text = collections.defaultdict[str, list[int]](list)
        for item, text in enumerate(items.texts or ()):
            self._by_text[_key(text)].append(item)
        self._spelt = functools.cache(self._by_spelling)

    def column(self, position: int, as_texts: bool = False, as_names: bool = False) -> ItemColumn:
        """A whole column has one spelling, the strictest that fits most of it."""
        cells = self._table.cells(position)
        if isinstance(self._table.sample(position), dict):
            cells = list(map(path_of, self._table.values(position)))
        exact = ItemColumn(position, cells, self._exactly(cells, as_texts, as_names))
        # The number of a row is not the name of 10.png.
        if self.fits(exact) or as_texts or counts_rows(self._table, position):
            return exact
        for spelling in SPELLINGS[1:]:
            loose = exact._replace(items=[self._loosely(spelling, cell) for cell in cells])
            if self.fits(loose):
                return loose
        return exact

    def fits(self, column: ItemColumn) -> bool:
        return 2 * column.named > min(len({*column.cells} - {""}), len(self._items))

    def _exactly(self, cells: Sequence[str], as_texts: bool, as_names: bool) -> list[Sequence[int]]:
        """A name stands for its item, and a text for every item that has it and is not named elsewhere."""
        keys = [cell if cell in self._by_name else _key(as_written(cell)) for cell in cells]
        named = {self._by_name.get(key) for key in keys}

        def find(key: str) -> Sequence[int]:
            item, alike = self._by_name.get(key), self._by_text.get(_key(key), [])
            if item is None or (as_texts and alike):
                return alike or self._loosely(str, key)
            twins = alike if item in alike and not as_names else [item]
            return [each for each in twins if each == item or each not in named]

        found = {key: find(key) if key else () for key in dict.fromkeys(keys)}
        return [found[key] for key in keys]

    def _loosely(self, spelling: Callable[[str], str], cell: str) -> Sequence[int]:
        found, key = self._spelt(spelling), _key(as_written(cell))
        return found.get(spelling(key), found.get(spelling(before_upload(key)), ())) if cell else ()

    def _by_spelling(self, spelling: Callable[[str], str]) -> dict[str, Sequence[int]]:
        """A spelling that two items share names neither."""
        found = collections.defaultdict[str, list[int]](list)
        for item, name in enumerate(self._items.names):
            for key in {(spelt := spelling(_key(name))), unpadded(spelt)}:
                found[key].append(item)
        return {key: items if len(items) == 1 else () for key, items in found.items()}


def item_column(table: Table, items: Items, others: Collection[int], columns: str = "") -> ItemColumn | None:
    """The column that `columns` names, or else what its columns agree on. `others` have other roles.

    Any table has numbers, such as another tool's ids, so these count only where no words contradict them.
    """
    matcher, header = _Matcher(table, items), table.header
    text_titles = (*map(plain_title, named_titles(columns).get("text", ())), *TEXT_TITLES[:4])
    if (named := table.position("item", (), columns)) is not None:
        return matcher.column(named, header[named] in text_titles)
    if "item" in named_titles(columns):
        return None
    if {"number", "item", "node"} <= {*header}:  # An export, whose other columns describe the item.
        column = matcher.column(header.index("item"), as_names=True)
        if "text" not in header:
            return column
        return _agreed(table, items, column, matcher.column(header.index("text"), as_texts=True))
    words, numbers, content = list[int](), list[int](), list[int]()
    for at in range(len(header)):
        if at not in others and not isinstance(table.sample(at), list | bytes | np.ndarray):
            is_path = kind_of(before_upload(path_of(table.sample(at)))) and kind_of(items.names[0])
            is_content = is_path or (items.texts and header[at] in text_titles)
            (content if is_content else numbers if are_numbers(table.cells(at)) else words).append(at)
    titled = [
        at for at in (*words, *numbers) if header[at] in (*NAMING_TITLES, *TEXT_TITLES) or at == table.index
    ]

    def fitting(positions: Iterable[int]) -> list[ItemColumn]:
        found = (matcher.column(at, at in content and bool(items.texts)) for at in positions)
        return sorted(filter(matcher.fits, found), key=lambda column: -column.named)

    def best(positions: Iterable[int]) -> list[ItemColumn]:
        """Under no telling title, a column must name an item on most rows."""
        return [each for each in fitting(positions) if 2 * each.named > min(len(table), len(items))][:1]

    ids = fitting(at for at in numbers if at in titled)
    witnesses = fitting(content + [at for at in words if at in titled]) or best(words)
    witnesses = witnesses or [matcher.column(at, bool(items.texts)) for at in content[:1]]
    for column in ids * bool(witnesses):
        pairs = [
            (own, other) for own, other in zip(column.items, witnesses[0].items, strict=True) if own and other
        ]
        if pairs and all(own[0] in other for own, other in pairs):
            witnesses.append(column)
        else:
            logging.getLogger("hke_jax").warning(
                "The rows of %s go by %r, since the numbers in %r name other items.",
                *(table, table.titles[witnesses[0].position], table.titles[column.position]),
            )
    if ids and not witnesses and header[ids[0].position] == "id" and words:
        logging.getLogger("hke_jax").warning(
            "The rows of %s go by 'id', which no other column confirms; check that no other tool"
            " gave these ids.",
            table,
        )
    if not (witnesses := witnesses or ids) and not any(header[at] in NAMING_TITLES for at in titled):
        witnesses = best(at for at in numbers if not counts_rows(table, at)) or best(numbers)
    if witnesses:
        return functools.reduce(functools.partial(_agreed, table, items), witnesses)
    return max(map(matcher.column, titled), key=lambda column: column.named, default=None)


def _agreed(table: Table, items: Items, first: ItemColumn, second: ItemColumn) -> ItemColumn:
    found = []
    for row, (one, other) in enumerate(zip(first.items, second.items, strict=True)):
        few, many = sorted((one, other), key=len)
        found.append([item for item in few if item in many] if few else many)
        if many and not found[-1]:
            raise InputError(
                f"{table.place(row)} names {items.names[one[0]][:60]!r} in {table.titles[first.position]!r},"
                f" and {items.names[other[0]][:60]!r} in {table.titles[second.position]!r}; correct it, or"
                " give --columns=item=TITLE."
            )
    return first._replace(items=found)


def rows_of_items(column: ItemColumn, rows: Iterable[int]) -> dict[int, list[int]]:
    """Those of the rows that speak of each item. Equal texts that have a row each take them in order."""
    alike = collections.defaultdict[tuple[int, ...], list[int]](list)
    for row in rows:
        alike[tuple(column.items[row])].append(row)
    found = collections.defaultdict[int, list[int]](list)
    for items, their_rows in alike.items():
        for rank, item in enumerate(items):
            found[item] += their_rows[rank : rank + 1] if len(items) == len(their_rows) else their_rows
    return {item: sorted(found[item]) for item in sorted(found, key=lambda item: min(found[item]))}
