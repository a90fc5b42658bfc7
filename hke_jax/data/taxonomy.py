"""Reading a taxonomy: names, and which lies inside which."""

import itertools
import json
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hke_jax.data import tables
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import MAX_DEPTH, MAX_NAME_LENGTH, Label

# Names from the root down.

BETWEEN_NAMES = re.compile(r"/|\s>\s")
_BULLET = re.compile(r"^([-*•]|#{1,6})\s+")
_HEADING = re.compile(r"#{1,6}(?=\s)")
_LEVEL_TITLE = re.compile(
    r"(?P<sub>(sub[ _-]?)*)"
    r"(level|category|domain|topic|group|path|(?P<last>label|class|intent|name))[ _]?(?P<number>\d*)"
)
_OTHER_TITLE = re.compile(r"id|code|number|count|(description|definition|example|note|comment|remark)s?")


def read_taxonomy(path: Path) -> list[Label]:
    """From nested JSON, an indented text, or rows of paths. Each label follows the one above it."""
    text, suffix = tables.read_text(path), path.suffix.lower()
    if suffix == ".json":
        try:
            labels = list(_of_json(path, json.loads(text)))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not JSON ({error}); correct it.") from error
    else:
        labels = list(_rows_of_paths(path) if suffix in (".csv", ".tsv") else _outline(path, text))
    if not any(labels):
        raise InputError(f"{path} holds no names; check it.")
    return list(dict.fromkeys(label[:depth] for label in labels for depth in range(1, len(label) + 1)))


def tidy_label(names: Sequence[str], where: str) -> Label:
    """Without empty names and stray spaces, and with one spelling of each accent."""
    label = tuple(filter(None, (unicodedata.normalize("NFC", " ".join(name.split())) for name in names)))
    if len(label) > MAX_DEPTH or any(len(name) > MAX_NAME_LENGTH for name in label):
        raise InputError(
            f"{where} has over {MAX_DEPTH} levels, or a name of over {MAX_NAME_LENGTH} characters;"
            " shorten it."
        )
    return label


def _of_json(path: Path, content: Any) -> Iterator[Label]:
    if isinstance(content, dict) and {"parent", "node_of_item"} <= content.keys():
        raise InputError(f"{path} is a study's tree; give the labels.csv of its export instead.")
    if isinstance(content, list) and all(map(_is_path, content)):
        paths = (BETWEEN_NAMES.split(each) if isinstance(each, str) else each for each in content)
        return (tidy_label(names, str(path)) for names in paths)
    return _nested(path, content, ())


def _is_path(entry: Any) -> bool:
    return isinstance(entry, str) or (isinstance(entry, list) and all(isinstance(e, str) for e in entry))


def _nested(path: Path, content: Any, above: Label) -> Iterator[Label]:
    """An object names groups, a list holds siblings, and a string or number is a name."""
    if isinstance(content, list):
        for each in content:
            yield from _nested(path, each, above)
    elif isinstance(content, dict):
        is_record = isinstance(content.get("name"), str)
        for name, inside in [(content["name"], content.get("children"))] if is_record else content.items():
            yield (label := tidy_label([*above, name], str(path)))
            yield from _nested(path, inside, label)
    elif isinstance(content, bool):
        raise InputError(f"{path} has {json.dumps(content)} where a name belongs; give text.")
    elif content is not None:
        yield tidy_label([*above, str(content)], str(path))


def _outline(path: Path, text: str) -> Iterator[Label]:
    """Each line is inside the last one that is indented less. With no indentation at all, lines are paths."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if _has_names(line)]
    indents = [_indent(line) for _, line in lines]
    is_flat, open_groups = len(set(indents)) <= 1, [(-1.0, Label())]
    for (number, line), indent in zip(lines, indents, strict=True):
        while open_groups[-1][0] >= indent:
            open_groups.pop()
        name = _BULLET.sub("", line.strip())
        names = BETWEEN_NAMES.split(name.replace("\t", "/")) if is_flat else [name]
        open_groups.append((indent, tidy_label([*open_groups[-1][1], *names], f"Line {number} of {path}")))
        yield open_groups[-1][1]


def _has_names(line: str) -> bool:
    return bool(line.strip()) and not tables.MARKUP.fullmatch(line.strip())


def _indent(line: str) -> float:
    """Markdown's headings stand further out than any other line, each level in its place."""
    if heading := _HEADING.match(line):
        return -1 / (1 + len(heading[0]))
    return len(line[: -len(line.lstrip())].expandtabs(4))


def _rows_of_paths(path: Path) -> Iterator[Label]:
    """A level a column, or a path in one. Empty cells at a row's start repeat the row above."""
    rows = _level_cells(path, tables.read_numbered_rows(path, ragged=True))
    rows = [(line, row) for line, row in rows if any(row)]
    _warn_of_titles(path, rows)
    label, is_one_column = Label(), all(not any(row[1:]) for _, row in rows)
    for line, row in rows:
        start = next(index for index, cell in enumerate(row) if cell)
        names = BETWEEN_NAMES.split(as_written(row[0])) if is_one_column else map(as_written, row[start:])
        yield (label := tidy_label([*label[:start], *names], f"Line {line} of {path}"))


def _warn_of_titles(path: Path, rows: list[tuple[int, list[str]]]) -> None:
    """With no header below it, a title cannot be told from a name that has none inside it."""
    lone = list(itertools.takewhile(lambda each: not any(each[1][1:]), rows))
    table = [row for _, row in rows[len(lone) :]]
    if table and all(row[0] and any(row[1:]) for row in table):
        for line, (name, *_) in lone:
            if all(name != row[0] for row in table):
                logging.getLogger("hke_jax").warning(
                    "Line %d of %s, %r, is taken as a name; delete it if it is a title.", line, path, name
                )


def _level_cells(path: Path, rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """The rows below any header, cut down to the columns of names, the broadest first."""
    for index, (line, row) in enumerate(rows[: tables.HEADER_WITHIN]):
        titles = {column: cell.lower() for column, cell in enumerate(row) if cell}
        if "parent" in titles.values():
            raise InputError(
                f"Line {line} of {path} heads a list of parents; give each name's whole path in a row."
            )
        levels = {
            column: found for column, title in titles.items() if (found := _LEVEL_TITLE.fullmatch(title))
        }
        columns = [column for column, title in titles.items() if not _OTHER_TITLE.fullmatch(title)]
        # In a lone column, such a word further down is as likely a name as a title.
        if levels and (len(titles) > 1 or index <= 2):
            if numbered := [column for column in levels if levels[column]["number"]]:
                columns = sorted(numbered, key=lambda column: int(levels[column]["number"]))
            elif len(levels) == len(columns):
                columns.sort(key=lambda column: (bool(levels[column]["last"]), len(levels[column]["sub"])))
            elif columns[0] not in levels:
                break
            return [(line, [row[column] for column in columns]) for line, row in rows[index + 1 :]]
        if len(titles) > 1:
            break
    return rows
