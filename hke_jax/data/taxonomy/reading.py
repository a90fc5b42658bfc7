"""A taxonomy from a file or a table, or from nested JSON."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hke_jax.data import tables, text_files, typed_tables
from hke_jax.data.files import MAX_ITEMS
from hke_jax.data.label_cells import separator_of, tidy_label
from hke_jax.data.table import Table, plain_title
from hke_jax.data.taxonomy.outlines import CHILDREN_KEYS, FORMS, check_no_pairs, is_delimited, of_outline
from hke_jax.data.taxonomy.rows import NAME_TITLES, OTHER_TITLE, has_links, of_source, shows_tree
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label

# The keys under which tools put their records, beside others such as a version.
_WRAPPERS = ("items", "categories", "taxonomy", "nodes", "labels", "classes", "data", "results", "children")


def read_taxonomy(source: Any) -> list[Label]:
    """Every label of a taxonomy, each after the one above it.

    It is a file or a table in one of the forms that `--taxonomy` takes, or what such a JSON file holds.
    """
    labels = list(itertools.islice(_labels(source), MAX_ITEMS + 1))
    name = source if isinstance(source, str | os.PathLike) else "The taxonomy"
    if not any(labels) or len(labels) > MAX_ITEMS:
        raise InputError(f"{name} holds {f'over {MAX_ITEMS:,}' if any(labels) else 'no'} names; check it.")
    return list(dict.fromkeys(label[:depth] for label in labels for depth in range(1, len(label) + 1)))


def _labels(source: Any) -> Iterable[Label]:
    if not isinstance(source, str | os.PathLike):
        return (
            _of_json("The taxonomy", source)
            if isinstance(source, dict | list)
            else of_source(tables.Source(source))
        )
    if text_files.suffix_of(path := Path(source).expanduser()) == ".json":
        return _of_json(str(path), typed_tables.read_json(path))
    if tables.is_table(path) or is_delimited(lines := dict(text_files.read_lines(path))):
        return of_source(tables.Source(path))
    return of_outline(str(path), lines, "Line", text_files.suffix_of(path) == ".md")


def _of_json(source: str, content: Any) -> Iterable[Label]:
    if isinstance(content, dict) and {"parent", "node_of_item"} <= content.keys():
        raise InputError(f"{source} is a study's tree; give the labels.csv of its export instead.")
    if isinstance(content, dict) and _name_key(content) is None:
        wrapped = (content[key] for key in _WRAPPERS if typed_tables.is_in_memory(content.get(key)))
        content = next((each for each in wrapped if isinstance(each, list) and _name_key(each[0])), content)
    if isinstance(content, list) and all(map(_is_path, content)):
        if all(isinstance(each, list) and each for each in content):
            check_no_pairs(source, content)
        separator = separator_of((each for each in content if isinstance(each, str)), source)
        return (
            tidy_label(separator.split(each) if isinstance(each, str) else each, source) for each in content
        )
    if isinstance(content, list) and all(isinstance(each, dict) and _is_record(each) for each in content):
        table = Table.of_records(source, content)
        if has_links(table) or (
            shows_tree(table) and not any(key in CHILDREN_KEYS[:2] for key in table.header)
        ):
            return of_source(tables.Source(table))
    return _nested(source, content, ())


def _is_path(entry: Any) -> bool:
    return isinstance(entry, str) or (
        isinstance(entry, list | tuple) and all(isinstance(e, str) for e in entry)
    )


def _is_record(content: dict[str, Any]) -> bool:
    """Else its keys are the names of groups."""
    return any(isinstance(value, str | int | float) for value in content.values())


def _name_key(content: dict[str, Any]) -> str | None:
    keys = {plain_title(key): key for key, value in content.items() if not isinstance(value, list | dict)}
    return next((keys[title] for title in NAME_TITLES if title in keys), None)


def _children(record: dict[str, Any]) -> dict[str, Any]:
    """Under a usual key, or else any lists that may be such."""
    filled = {key: value for key, value in record.items() if value}
    usual = {key: value for key, value in filled.items() if plain_title(key) in CHILDREN_KEYS}
    lists = {key: value for key, value in filled.items() if isinstance(value, list)}
    return usual or {
        key: value for key, value in lists.items() if not OTHER_TITLE.fullmatch(plain_title(key))
    }


def _nested(source: str, content: Any, above: Label) -> Iterator[Label]:
    """An object names groups or is a record, a list holds siblings, and a string or number is a name."""

    def refusal(value: Any) -> InputError:
        shown = json.dumps(value, ensure_ascii=False, default=str)[:80]
        return InputError(f"{source} has {shown} where a name belongs; {FORMS}.")

    if isinstance(content, list):
        for each in content:
            if isinstance(each, list):
                raise refusal(each)
            yield from _nested(source, each, above)
    elif isinstance(content, dict) and (key := _name_key(content)) is not None:
        children = _children(content)
        if content[key] in (None, "") or any(plain_title(each) not in CHILDREN_KEYS for each in children):
            raise refusal(content)
        yield (label := next(_nested(source, content[key], above)))
        for inside in children.values():
            yield from _nested(source, inside, label)
    elif isinstance(content, dict):
        for name, inside in content.items():
            is_group = (
                inside is None
                or isinstance(inside, list)
                or (isinstance(inside, dict) and not _is_record(inside))
            )
            if not is_group or (name == "children" and len(content) == 1):
                raise refusal({name: inside})
            yield (label := tidy_label([*above, str(name)], source))
            yield from _nested(source, inside, label)
    elif isinstance(content, bool):
        raise refusal(content)
    elif content is not None:
        yield tidy_label([*above, str(content)], source)
