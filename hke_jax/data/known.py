"""Reading what a person knows already: labels of some items, and a taxonomy of names."""

import collections
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hke_jax.data import tables
from hke_jax.data.items import NAME_TITLES, TEXT_TITLES, Items
from hke_jax.data.tables import Table, tidy
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError

Label = tuple[str, ...]

MAX_NAME_LENGTH = 200
MAX_DEPTH = 50
_LABEL_TITLES = ("label", "labels", "class", "class_name", "category", "intent")
_ITEM_TITLES = tuple(dict.fromkeys(("item", *NAME_TITLES, "image", *TEXT_TITLES)))
_LEVEL = re.compile(r"level[ _]?\d+")
_TAXONOMY_TITLE = re.compile(
    r"(sub[ _-]?)*(level|label|class|category|intent|domain|topic|group|path|name)[ _]?\d*"
)
_BETWEEN_NAMES = re.compile(r"/|\s>\s|\t")
_BULLET = re.compile(r"^[-*•]\s+")


class Known(NamedTuple):
    """Labels by item number, and the labels of a taxonomy, which need have no items."""

    labels: dict[int, Label]
    taxonomy: list[Label]


def read_known(items: Items, labels: Path | None, taxonomy: Path | None) -> Known:
    """A label that is just one name of the taxonomy stands for that name's whole path."""
    paths = read_taxonomy(taxonomy) if taxonomy else []
    return Known(read_labels(labels, items, paths) if labels else {}, paths)


def read_labels(path: Path, items: Items, taxonomy: Sequence[Label] = ()) -> dict[int, Label]:
    """From a table of items and labels. A row with no label says nothing."""
    table = tables.read_table(path, (*_LABEL_TITLES, "level_1", "level 1", "level1")) or _headless(path)
    found: dict[int, tuple[Label, int]] = {}
    by_name = _item_numbers(items)
    cells, paths_of_name = _item_column(path, table, by_name), _paths_by_name(taxonomy)
    for (line, _), cell, label in zip(table.rows, cells, _labels(path, table), strict=True):
        if not label:
            continue
        if len(meant := paths_of_name.get(label, [label])) > 1:
            raise InputError(
                f"Line {line} of {path} has {label[0]!r}, which the taxonomy has twice; give its whole path."
            )
        if not (numbers := _numbers_of(cell, by_name)):
            raise InputError(
                f"Line {line} of {path} names {cell[:80]!r}, which is none of the study's items; correct it."
            )
        for item in numbers:
            earlier, earlier_line = found.setdefault(item, (meant[0], line))
            if earlier != meant[0]:
                raise InputError(
                    f"Line {line} of {path} gives {cell[:80]!r} another label than line {earlier_line};"
                    " keep one."
                )
    if not found:
        raise InputError(f"{path} has no row with a label; check its column 'label'.")
    return {item: label for item, (label, _) in found.items()}


def read_taxonomy(path: Path) -> list[Label]:
    """From nested JSON, an indented text, or rows of paths. Each label follows the one above it."""
    text, suffix = tables.read_text(path), path.suffix.lower()
    if suffix == ".json":
        try:
            labels = list(_nested(path, json.loads(text), ()))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not JSON ({error}); correct it.") from error
    else:
        labels = list(_rows_of_paths(path) if suffix in (".csv", ".tsv") else _outline(path, text))
    if not labels:
        raise InputError(f"{path} holds no names; check it.")
    return list(dict.fromkeys(label[:depth] for label in labels for depth in range(1, len(label) + 1)))


def _headless(path: Path) -> Table:
    rows = tables.read_numbered_rows(path)
    if not rows or {len(row) for _, row in rows} != {2}:
        raise InputError(f"{path} has no column headed 'label'; give it the columns 'item' and 'label'.")
    return Table(["item", "label"], rows)


def _key(name: str) -> str:
    return tidy(" ".join(name.split()))


def _item_numbers(items: Items) -> dict[str, list[int]]:
    """A name stands for its item, and a text for every item that has it."""
    by_text = collections.defaultdict[str, list[int]](list)
    for item, text in enumerate(items.texts or ()):
        by_text[_key(text)].append(item)
    by_name = {_key(name): [item] for item, name in enumerate(items.names)}
    return by_text | by_name | {name: [item] for item, name in enumerate(items.names)}


def _numbers_of(cell: str, by_name: dict[str, list[int]]) -> list[int]:
    return next((by_name[key] for key in (cell, _key(cell), _key(as_written(cell))) if key in by_name), [])


def _item_column(path: Path, table: Table, by_name: dict[str, list[int]]) -> list[str]:
    """Of the columns that may name items, the one that names the most."""
    columns = [table.column(title) for title in (*_ITEM_TITLES, "number") if title in table.header]
    if not columns:
        raise InputError(f"{path} has no column headed 'item'; add one, with the items' names or texts.")
    # Numbers match any study's numbered items, so they count only where nothing else names the items.
    named = columns[:-1] if "number" in table.header and len(columns) > 1 else columns
    return max(named, key=lambda cells: sum(bool(_numbers_of(cell, by_name)) for cell in cells))


def _labels(path: Path, table: Table) -> Iterator[Label]:
    """An export has both a label and its levels, which keep a name with a slash whole."""
    titles = sorted(filter(_LEVEL.fullmatch, table.header), key=lambda title: int(re.sub(r"\D", "", title)))
    levels = [table.column(title) for title in titles]
    whole = next((table.column(title) for title in _LABEL_TITLES if title in table.header), None)
    for row, (line, _) in enumerate(table.rows):
        names = [as_written(level[row]) for level in levels if level[row]]
        cell = as_written(whole[row]) if whole else "/".join(names)
        if names and "/".join(names) != cell:
            raise InputError(
                f"Line {line} of {path} has the label {cell!r}, and other names in its levels;"
                " make them agree, or delete the columns that you did not edit."
            )
        yield _checked(names or _BETWEEN_NAMES.split(tidy(cell)), f"Line {line} of {path}")


def _paths_by_name(taxonomy: Sequence[Label]) -> dict[Label, list[Label]]:
    paths = collections.defaultdict[Label, list[Label]](list)
    for label in taxonomy:
        paths[label[-1:]].append(label)
    return paths | {label: [label] for label in taxonomy}


def _checked(names: Sequence[str], where: str) -> Label:
    label = tuple(filter(None, (" ".join(name.split()) for name in names)))
    if len(label) > MAX_DEPTH or any(len(name) > MAX_NAME_LENGTH for name in label):
        raise InputError(
            f"{where} has over {MAX_DEPTH} levels, or a name of over {MAX_NAME_LENGTH} characters;"
            " shorten it."
        )
    return label


def _nested(path: Path, content: Any, above: Label) -> Iterator[Label]:
    """An object names groups, a list holds siblings, and a string or number is a name."""
    if isinstance(content, list):
        for each in content:
            yield from _nested(path, each, above)
    elif isinstance(content, dict):
        is_record = isinstance(content.get("name"), str)
        for name, inside in [(content["name"], content.get("children"))] if is_record else content.items():
            yield (label := _checked([*above, name], str(path)))
            yield from _nested(path, inside, label)
    elif isinstance(content, bool):
        raise InputError(f"{path} has {json.dumps(content)} where a name belongs; give text.")
    elif content is not None:
        yield _checked([*above, str(content)], str(path))


def _outline(path: Path, text: str) -> Iterator[Label]:
    """Each line is inside the last one that is indented less. With no indentation at all, lines are paths."""
    lines = [(number, line.rstrip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    indents = [len(line[: -len(line.lstrip())].expandtabs(4)) for _, line in lines]
    is_flat, open_groups = len(set(indents)) <= 1, [(-1, Label())]
    for (number, line), indent in zip(lines, indents, strict=True):
        while open_groups[-1][0] >= indent:
            open_groups.pop()
        name = _BULLET.sub("", line.strip())
        names = _BETWEEN_NAMES.split(name) if is_flat else [name]
        open_groups.append((indent, _checked([*open_groups[-1][1], *names], f"Line {number} of {path}")))
        yield open_groups[-1][1]


def _rows_of_paths(path: Path) -> Iterator[Label]:
    """A level a column, or a path in one. Empty cells at a row's start repeat the row above."""
    rows = tables.read_numbered_rows(path, ragged=True)
    for index, (line, row) in enumerate(rows[: tables.HEADER_WITHIN]):
        titles = [cell.lower() for cell in row if cell]
        if "parent" in titles:
            raise InputError(
                f"Line {line} of {path} heads a list of parents; give each name's whole path in a row."
            )
        if all(map(_TAXONOMY_TITLE.fullmatch, titles)) and (len(titles) > 1 or index <= 2):
            rows = rows[index + 1 :]
            break
    label, is_one_column = Label(), all(not any(row[1:]) for _, row in rows)
    for line, row in rows:
        start = next(index for index, cell in enumerate(row) if cell)
        names = _BETWEEN_NAMES.split(row[0]) if is_one_column else list(map(as_written, row[start:]))
        yield (label := _checked([*label[:start], *names], f"Line {line} of {path}"))
