"""A taxonomy as a table: a column for each level, a column of paths, or names with links to their parents."""

import collections
import itertools
import json
import logging
import re
from collections.abc import Iterator, Sequence

from hke_jax.data.columns import listed
from hke_jax.data.label_cells import level_columns, tidy_label
from hke_jax.data.table import Table, as_word, tidy
from hke_jax.data.tables import Source
from hke_jax.data.taxonomy.extras import check_no_notes, without_numbering
from hke_jax.data.taxonomy.outlines import FORMS, check_are_paths, of_outline
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label

NAME_TITLES = ("name", "label", "title", "value", "text")

_PARENT = re.compile(r"parent(_\w+|id|name)?|broader|pid")
_CHILDREN = re.compile(r"child(ren)?_?ids|children")
_PATH = re.compile(r"(\w+_)?path|full_?name|hierarchy")
_LEVEL = re.compile(
    r"(?P<first>super_?|main_|top_)?(?P<sub>(sub_?)*)"
    r"(category|domain|topic|group|theme|kind|type|(?P<last>label|class|intent|child|name|title|value|term|concept))"
    r"(_name)?_?\d*"
)
OTHER_TITLE = re.compile(
    r"(.*_)?(id|idx|index|code|key|number|count|colou?r|url|description|definition|example|note|comment|remark|synonym)s?|"
)
_NO_PARENT = ("", "0", "-1", "-", "null", "none", "na", "root")


def of_source(source: Source) -> Iterator[Label]:
    def is_header(titles: list[str]) -> bool:
        """After a word that is no title, a title's word is as likely a name."""
        others = [title for title in titles if not OTHER_TITLE.fullmatch(title)]
        is_told = len(others) < len([*filter(None, titles)]) or any(
            re.match("parent_|(level|tier)$", title) for title in titles
        )
        usual = (_LEVEL, _PATH, _PARENT) if is_told or others[1:] else (_LEVEL, _PATH)
        return len(level_columns(titles)) >= min(max(len(others), 1), 2) or any(
            each.fullmatch(title) for each in usual for title in others[: None if is_told else 1]
        )

    if (table := source.typed or source.with_header(is_header)) is None:
        return _headless(source.headless(ragged=True))
    header, levels = table.header, level_columns(table.header)
    paths = [at for at, title in enumerate(header) if _PATH.fullmatch(title)]
    if levels and not any(_PARENT.fullmatch(header[at]) for at in levels):
        # Beside `category` and `subcategory`, a `name` is one level more.
        last = [
            at for at, title in enumerate(header) if title in ("name", "label", "intent") and at not in levels
        ]
        return _of_levels(table, levels + last[:1] * (not re.search(r"\d", header[levels[0]])))
    if has_links(table):
        return _of_links(table)
    found = {at: level for at, title in enumerate(header) if (level := _LEVEL.fullmatch(title))}
    unknown = [
        title for at, title in enumerate(header) if at not in found and not OTHER_TITLE.fullmatch(title)
    ]
    unknown = [
        title for title in unknown if any(table.cells(header.index(title))) and not _PARENT.fullmatch(title)
    ]
    if not paths and len(header) > 1 and (unknown or not found):
        raise InputError(
            f"{table} has the columns {listed(unknown or header)}, which may be levels or not; {FORMS}."
        )
    order = sorted(
        found, key=lambda at: (not found[at]["first"], bool(found[at]["last"]), len(found[at]["sub"]))
    )
    return _of_levels(table, paths[:1] or order or [0])


def _headless(table: Table) -> Iterator[Label]:
    levels = list(range(len(table.columns)))
    if len(levels) > 1 and all(tidy(cell).isdecimal() for cell in table.cells(0)):
        levels = levels[len({*table.cells(0)}) == len(table) :]  # An id before each path.
    levels = without_numbering(table, levels)
    if len(levels) > 1:
        rows = list(zip(*map(table.cells, levels), strict=True))
        lone = list(itertools.takewhile(lambda row: not any(row[1:]), rows))
        below = rows[len(lone) :]
        if all(row[0] and any(row[1:]) for row in below):
            check_are_paths(table.source, [list(filter(None, row)) for row in below])
            # A title, or a header of unknown words, cannot be told from a name that no other row has.
            tops = collections.Counter(row[0] for row in rows)
            doubtful = len(lone) + (len(below) > 2 and tops[below[1][0]] > 1)
            for at in (at for at in range(doubtful) if tops[rows[at][0]] == 1):
                logging.getLogger("hke_jax").warning(
                    "%s, %r, is taken as a name; delete it if it is a title.", table.place(at), rows[at][0]
                )
    check_no_notes(table, levels)
    return _of_levels(table, levels)


def _of_levels(table: Table, levels: Sequence[int]) -> Iterator[Label]:
    """Empty cells at a row's start repeat the row above. A lone column is read as the lines of a text are."""
    columns = [list(map(as_written, table.cells(at))) for at in levels]
    if len(levels) == 1 and isinstance(table.sample(levels[0]), list | tuple):
        for row, names in enumerate(table.values(levels[0])):
            yield tidy_label(map(as_word, names or ()), table.place(row))
        return
    if len(levels) == 1 and not re.search(r"\d", table.header[levels[0]]):
        values = table.values(levels[0])
        lines = [
            value if isinstance(value, str) and value[:1].isspace() else cell
            for value, cell in zip(values, columns[0], strict=True)
        ]
        yield from of_outline(table.source, dict(zip(table.places, lines, strict=True)), table.unit)
        return
    label = Label()
    for row, names in enumerate(zip(*columns, strict=True)):
        if any(names) and not (names[0].startswith("# ") and not any(names[1:])):
            start = next(level for level, name in enumerate(names) if name)
            yield (label := tidy_label([*label[:start], *names[start:]], table.place(row)))


def has_links(table: Table) -> bool:
    """Whether its rows name their parents, or list their children by id."""
    at, children = _links(table, _CHILDREN, "id")
    ids = {*table.cells(table.header.index("id"))} if at is not None else set()
    firsts = (found[1] for cell in children if (found := re.match(r'\[\s*"?([^",\]]+)', cell)))
    return any(_links(table, _PARENT)[1]) or any(
        first in ids or table.header[at or 0] != "children" for first in firsts
    )


def shows_tree(table: Table) -> bool:
    """Whether its columns say more than each row's name."""
    levels = [title for title in table.header if _LEVEL.fullmatch(title) and title not in NAME_TITLES[1:]]
    return len(levels) > 1 or bool(level_columns(table.header)) or any(map(_PATH.fullmatch, table.header))


def _links(table: Table, title: re.Pattern[str], needs: str = "") -> tuple[int | None, list[str]]:
    at = next((at for at, each in enumerate(table.header) if title.fullmatch(each)), None)
    return (None, []) if at is None or (needs and needs not in table.header) else (at, table.cells(at))


def _of_links(table: Table) -> Iterator[Label]:
    """A name with several parents is found under each."""
    link, parents = _links(table, _PARENT)
    others = [
        at
        for at, title in enumerate(table.header)
        if not (_PARENT.fullmatch(title) or _CHILDREN.fullmatch(title))
    ]
    titled = [table.header.index(title) for title in NAME_TITLES if title in table.header]
    titled += [at for at in others if _LEVEL.fullmatch(table.header[at])] + others * (len(others) == 1)
    if not titled:
        raise InputError(f"{table} has links between its rows, and no column headed 'name'; add one.")
    names = list(map(as_written, table.cells(titled[0])))
    if any(parents):
        parents, columns = list(map(tidy, parents)), {at: list(map(tidy, table.cells(at))) for at in others}
        # The parents are given by whichever column has most of them.
        by = max(
            others,
            key=lambda at: (
                len({*parents} & {*columns[at]} - {""}),
                "id" in table.header[at],
                at == titled[0],
            ),
        )
        keys, by_name = columns[by], by == titled[0] and not table.header[link or 0].endswith("id")
        links = list(zip(parents, keys, strict=True))
    else:
        keys, by_name, links = table.cells(table.header.index("id")), False, []
        for row, cell in enumerate(_links(table, _CHILDREN)[1]):
            try:
                links += [(keys[row], str(child)) for child in json.loads(cell or "[]")]
            except (ValueError, TypeError) as error:
                raise InputError(
                    f'{table.place(row)} has the children {cell[:60]!r}; list ids as in ["a", "b"].'
                ) from error
    name_of = {key: name for key, name in zip(keys, names, strict=True) if key}
    children = collections.defaultdict[str, list[str]](list)
    for parent, child in dict.fromkeys(links):
        if child and parent != child and (parent in name_of or parent.lower() not in _NO_PARENT):
            if by_name:
                name_of.setdefault(parent, parent)
            for unknown in (each for each in (parent, child) if each not in name_of):
                raise InputError(f"{table} links to the id {unknown[:60]!r}, which no row has; add that row.")
            children[parent].append(child)
    for row, (key, name) in enumerate(zip(keys, names, strict=True)):
        if bool(key) != bool(name) or name != name_of.get(key, ""):
            raise InputError(f"{table.place(row)} lacks a name or an id of its own; give it both.")
    unreached = dict.fromkeys(name_of)

    def below(key: str, above: Label) -> Iterator[Label]:
        unreached.pop(key, None)
        yield (label := tidy_label([*above, name_of[key]], f"{table}, whose links may form a circle"))
        for child in children.get(key, ()):
            yield from below(child, label)

    inner = {child for each in children.values() for child in each}
    for root in dict.fromkeys(
        key for key in itertools.chain(*links, keys) if key in name_of and key not in inner
    ):
        yield from below(root, ())
    for key in unreached:
        raise InputError(f"In {table}, the parents of {name_of[key]!r} form a circle; correct them.")
