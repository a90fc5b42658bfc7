"""Reading what a person knows already: labels of some items, and a taxonomy of names."""

import collections
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hke_jax.data import tables
from hke_jax.data.columns import LABEL_TITLES, TEXT_TITLES, listed, named_titles
from hke_jax.data.item_column import NAMING_TITLES, ItemColumn, item_column
from hke_jax.data.items import Items
from hke_jax.data.tables import Table, tidy
from hke_jax.data.taxonomy import BETWEEN_NAMES, read_taxonomy, tidy_label
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label

_log = logging.getLogger("hke_jax")

_LABEL_TITLES = (*LABEL_TITLES, "intent")
_MOST_LISTED = 6
_LEVEL = re.compile(r"level[ _]?\d+")


class Guess(tuple[str, ...]):
    """A label that no person gave: an export's row that a model or a program filled in."""


class Known(NamedTuple):
    """Labels by item number, and the labels of a taxonomy, which need have no items."""

    labels: dict[int, Label]
    taxonomy: list[Label]


def read_known(items: Items, labels: Path | None, taxonomy: Path | None, columns: str = "") -> Known:
    """A label that is just one name of the taxonomy stands for that name's whole path."""
    paths = read_taxonomy(taxonomy) if taxonomy else []
    known = Known(read_labels(labels, items, paths, columns) if labels else {}, paths)
    _warn_of_likely_slips(known)
    return known


def read_labels(
    path: Path, items: Items, taxonomy: Sequence[Label] = (), columns: str = ""
) -> dict[int, Label]:
    """From a table of items and labels. A row with no label says nothing."""
    titles = (*_LABEL_TITLES, "level_1", "level 1", "level1")
    table = tables.read_table(path, titles, "label", columns) or _headless(path)
    whole = tables.position_of(path, table, "label", _LABEL_TITLES, columns)
    levels = _levels(table) if not any(named_titles(columns).get("label", ())) else []
    column = _item_column(path, table, items, [*levels, *([] if whole is None else [whole])], columns)
    found: dict[int, tuple[Label, int]] = {}
    labels, paths_of_name = _labels(path, table, whole, levels), _paths_by_name(taxonomy)
    for (line, row), numbers, label in zip(table.rows, column.items, labels, strict=True):
        cell = row[column.position]
        if not label:
            continue
        if len(meant := paths_of_name.get(label, [label])) > 1:
            raise InputError(
                f"Line {line} of {path} has {label[0]!r}, which the taxonomy has twice; give its whole path."
            )
        if not numbers:
            raise InputError(
                f"Line {line} of {path} names {cell[:80]!r}, which is none of the study's items; correct it."
            )
        for item in numbers:
            is_guess = isinstance(label, Guess)
            if item not in found or isinstance(found[item][0], Guess):
                found[item] = Guess(meant[0]) if is_guess else meant[0], line
            earlier, earlier_line = found[item]
            if earlier != meant[0] and not is_guess:
                raise InputError(
                    f"Line {line} of {path} gives {cell[:80]!r} another label than line {earlier_line};"
                    " keep one."
                )
    if not found:
        raise InputError(f"{path} has no row with a label; check its column 'label'.")
    return {item: label for item, (label, _) in found.items()}


def _warn_of_likely_slips(known: Known) -> None:
    """Either may be meant, as with the letters "A" and "a", so neither is refused."""
    labels = dict.fromkeys(known.labels.values())
    if known.taxonomy and (strangers := labels.keys() - set(known.taxonomy)):
        _log.warning("These labels are not in the taxonomy, and are added to it: %s.", _listed(strangers))
    spellings = collections.defaultdict[Label, set[Label]](set)
    for label in (*known.taxonomy, *labels):
        for depth, name in enumerate(label):
            folded = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(".")
            spellings[(*label[:depth], folded)].add(label[: depth + 1])
    if alike := [label for same in spellings.values() if len(same) > 1 for label in same]:
        _log.warning("These names are spelt nearly alike, and stay different groups: %s.", _listed(alike))


def _listed(labels: Iterable[Label]) -> str:
    texts = sorted(("/".join(label) for label in labels), key=lambda text: (text.casefold(), text))
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(map(repr, texts[:_MOST_LISTED])) + more


def _headless(path: Path) -> Table:
    rows = tables.read_numbered_rows(path)
    if not rows or {len(row) for _, row in rows} != {2}:
        raise InputError(
            f"{path} has no column headed 'label'; give it the columns 'item' and 'label', or name them as in"
            " --columns=item=TITLE,label=TITLE."
        )
    return Table(["item", "label"], rows)


def _item_column(path: Path, table: Table, items: Items, others: list[int], columns: str) -> ItemColumn:
    if (column := item_column(path, table, items, others, columns)) is None:
        raise InputError(
            f"{path} has no column headed 'item', and none that names the items; add one with their names or"
            f" texts, or give --columns=item=TITLE with one of {listed(table.header)}."
        )
    title = table.header[column.position]
    if title not in (*NAMING_TITLES, *TEXT_TITLES, "number") and "item" not in named_titles(columns):
        _log.warning("The column %r of %s is taken to name the items.", title, path)
    return column


def _levels(table: Table) -> list[int]:
    titles = sorted(filter(_LEVEL.fullmatch, table.header), key=lambda title: int(re.sub(r"\D", "", title)))
    return list(map(table.header.index, titles))


def _labels(path: Path, table: Table, whole: int | None, levels: Sequence[int]) -> Iterator[Label]:
    """An export has both a label and its levels, which keep a name with a slash whole.

    Either may have been edited, which its `exported_label` tells. What nobody gave or edited is a `Guess`.
    """
    for line, row in table.rows:
        names, cells = (
            [as_written(row[level]) for level in levels if row[level]],
            dict(zip(table.header, row, strict=False)),
        )
        cell = "/".join(names) if whole is None else as_written(row[whole])
        exported = as_written(cells["exported_label"]) if "exported_label" in cells else cell
        if "exported_label" in cells and "/".join(names) == exported != cell:
            names = []
        elif names and "/".join(names) != cell and ("exported_label" not in cells or cell != exported):
            raise InputError(
                f"Line {line} of {path} has the label {cell!r}, and other names in its levels;"
                " make them agree, or delete the columns that you did not edit."
            )
        label = tidy_label(names or BETWEEN_NAMES.split(tidy(cell)), f"Line {line} of {path}")
        basis = cells.get("basis") if ("/".join(names) or cell) == exported else "edited"
        yield () if basis == "offered" else Guess(label) if basis in ("inferred", "model-labelled") else label


def _paths_by_name(taxonomy: Sequence[Label]) -> dict[Label, list[Label]]:
    """What a cell may stand for. It is cut at a slash, even at one inside a name."""

    def cut(names: Label) -> Label:
        return tidy_label(BETWEEN_NAMES.split("/".join(names)), "The taxonomy")

    paths = collections.defaultdict[Label, list[Label]](list)
    for label in taxonomy:
        for key in {label[-1:], cut(label[-1:])}:
            paths[key].append(label)
    return paths | {cut(label): [label] for label in taxonomy} | {label: [label] for label in taxonomy}
