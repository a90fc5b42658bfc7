"""Reading what a person knows already: labels of some items, and a taxonomy of names."""

import collections
import dataclasses
import functools
import itertools
import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hke_jax.bars import progress_bar
from hke_jax.data.columns import LABEL_TITLES, TEXT_TITLES, listed, named_titles
from hke_jax.data.item_column import NAMING_TITLES, ItemColumn, item_column, rows_of_items
from hke_jax.data.items import Items
from hke_jax.data.label_cells import LabelReader, level_columns
from hke_jax.data.table import Table, tidy
from hke_jax.data.tables import Source, is_table
from hke_jax.data.taxonomy.reading import read_taxonomy
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, checked_label

_log = logging.getLogger("hke_jax")

_LABEL_TITLES = (*LABEL_TITLES, "category_name", "intent", "topic")
_LIKE_LABEL = re.compile(r"(label|class|category|domain|topic|intent)s?(_name|_?\d)?")
_MOST_LISTED = 6
_TRUTHS = dict.fromkeys(["true", "yes", "1", "accept"], True) | dict.fromkeys(
    ["false", "no", "0", "reject", "ignore", ""], False
)


class Guess(tuple[str, ...]):
    """A label that no person gave: an export's row that a model or a program filled in."""


class Known(NamedTuple):
    """Labels by item number, and the labels of a taxonomy, which need have no items."""

    labels: dict[int, Label]
    taxonomy: list[Label]


def taxonomy_labels(given: Any) -> list[Label]:
    """Of a file, a table or nested groups; or else the labels themselves."""
    is_source = isinstance(given, str | os.PathLike | dict) or is_table(given)
    return read_taxonomy(given) if is_source else list(map(checked_label, given))


def must_be_read(labels: Any) -> bool:
    """Whether they are a file, a table or a Series. A mapping is from item numbers to labels."""
    is_source = isinstance(labels, str | os.PathLike) or is_table(labels) or _is_series(labels)
    return is_source and not isinstance(labels, Mapping)


def _is_series(given: Any) -> bool:
    return hasattr(type(given), "to_frame")


def read_known(items: Items, labels: Any, taxonomy: Any, columns: str = "") -> Known:
    """From files or tables, or None. A label that is one name of the taxonomy stands for its path."""
    with progress_bar(desc="Reading the known labels"):
        paths = [] if taxonomy is None else read_taxonomy(taxonomy)
        known = Known({} if labels is None else read_labels(labels, items, paths, columns), paths)
        _warn_of_likely_slips(known)
    return known


def read_labels(
    given: Any, items: Items, taxonomy: Sequence[Label] = (), columns: str = ""
) -> dict[int, Label]:
    """From a table of items and labels. A row with no label says nothing. A Series' index names its items."""
    source = Source(given.to_frame("label").rename_axis("item") if _is_series(given) else given)
    table = source.headed(_LABEL_TITLES, "label", columns)
    table = table or source.with_header(lambda titles: bool(level_columns(titles))) or _headless(source)
    member = _member_column(table, columns)
    usual = [title for title in _LABEL_TITLES if member is None or title != table.header[member]]
    whole = table.position("label", usual, columns)
    levels = [] if any(named_titles(columns).get("label", ())) else level_columns(table.header)
    whole = None if whole in levels else whole
    if whole is None and not levels:
        raise InputError(f"{table} has no column of labels left; give --columns=label=TITLE.")
    others = [at for at in (whole, member, *levels) if at is not None]
    column = _item_column(table, items, others, columns)
    labels = list(_labels(table, whole, levels, taxonomy))
    truths = ["true"] * len(table) if member is None else table.cells(member)
    rows = [row for row, label in enumerate(labels) if label and _TRUTHS[tidy(truths[row].lower())]]
    if not rows:
        raise InputError(f"{table} has no row with a label; check its column 'label'.")
    for row in rows:
        if not column.items[row]:
            raise InputError(
                f"{table.place(row)} names {column.cells[row][:80]!r}, which is none of the study's items;"
                " correct it, or give --columns=item=TITLE."
            )
    found = {}
    for item, own in rows_of_items(column, rows).items():
        first, *more = [row for row in own if not isinstance(labels[row], Guess)] or own[-1:]
        for row in (row for row in more if labels[row] != labels[first]):
            raise InputError(
                f"{table.place(row)} gives {column.cells[row][:80]!r} another label than"
                f" {table.unit.lower()} {table.places[first]}; keep one."
            )
        found[item] = labels[first]
    return found


def _member_column(table: Table, columns: str) -> int | None:
    """It says whether an item is of its row's category: a true or false `label`, or Prodigy's answer."""

    @functools.cache
    def words(at: int) -> set[str]:
        return {tidy(cell.lower()) for cell in set(table.cells(at))}

    if "member" in named_titles(columns):
        member = table.position("member", (), columns)
        if member is not None and (odd := words(member) - {*_TRUTHS}):
            raise InputError(
                f"{table} has {min(odd)[:60]!r} in {table.titles[member]!r}; give true or false."
            )
        return member
    plain = [
        at
        for at in range(len(table.titles))
        if not isinstance(table.sample(at), list | dict | bytes | np.ndarray)
    ]
    truths = [
        at
        for at in plain
        if all(tidy(cell.lower()) in _TRUTHS for cell in table.cells(at)) and any(words(at))
    ]
    label = table.position("label", _LABEL_TITLES, columns)
    member = next(
        (at for at in truths if "accept" in words(at)), table.position("member", ["label"], columns)
    )
    category = table.position("label", _LABEL_TITLES[1:], columns) if member == label else label
    if member is None or member not in truths or category is None or category == member:
        for at in (
            at
            for at in truths
            if at != label and words(at) & {"false", "no", "0"} and "basis" not in table.header
        ):
            title = table.titles[at]
            _log.warning(
                "Rows count whatever their %r; --columns=member=%s takes only the true ones.", title, title
            )
        return None
    title = table.titles[category]
    if {"0", "1"} & words(member):
        raise InputError(
            f"In {table}, the 0 and 1 of 'label' may be classes, or say whether a row is of its {title!r};"
            f" give --columns=label=label or label={title},member= for the first, or member=label for the"
            " second."
        )
    _log.warning(
        "The labels of %s are the %r of the rows whose %r is true.", table, title, table.titles[member]
    )
    return member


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


def _headless(source: Source) -> Table:
    if len((table := source.headless()).columns) != 2 or source.typed is not None:
        raise InputError(
            f"{source} has no column headed 'label'; give it the columns 'item' and 'label', or name two of"
            f" {listed(source.likeliest_header())} as in --columns=item=TITLE,label=TITLE."
        )
    return dataclasses.replace(table, titles=["item", "label"])


def _item_column(table: Table, items: Items, others: list[int], columns: str) -> ItemColumn:
    if (column := item_column(table, items, others, columns)) is None:
        raise InputError(
            f"{table} has no column headed 'item', and none that names the items; add one with their names or"
            f" texts, or give --columns=item=TITLE with one of {listed(table.titles)}."
        )
    named, title = named_titles(columns), table.header[column.position]
    if title not in (*NAMING_TITLES, *TEXT_TITLES, "number", "index") and "item" not in named:
        _log.warning("The column %r of %s is taken to name the items.", title, table)
    unused = [
        title for at, title in enumerate(table.header) if _LIKE_LABEL.fullmatch(title) and at not in others
    ]
    if unused and "label" not in named:
        _log.warning(
            "The labels of %s are not its %s; for levels, head them level_1, level_2.", table, listed(unused)
        )
    return column


def _labels(
    table: Table, whole: int | None, levels: Sequence[int], taxonomy: Sequence[Label]
) -> Iterator[Label]:
    """An export has both a label and its levels, which keep a name with a slash whole.

    Either may have been edited, which its `exported_label` tells. What nobody gave or edited is a `Guess`.
    """

    def column(at: int | None) -> list[str]:
        return [""] * len(table) if at is None else list(map(as_written, table.cells(at)))

    was, bases = (table.position(title, [title], "") for title in ("exported_label", "basis"))
    reader = LabelReader(sorted({*column(whole)} - {*column(was)}), taxonomy, table)
    rows = zip(column(whole), column(was), column(bases), *map(column, levels), strict=True)
    for row, (cell, exported, basis, *names) in enumerate(rows):
        where = table.place(row)
        if not taxonomy and any(name and not above for above, name in itertools.pairwise(names)):
            raise InputError(f"{where} has a level with none above it; fill in that one.")
        names = [name for name in names if name and (was is not None or not reader.is_missing(name))]
        joined = "/".join(names)
        cell = joined if whole is None else cell
        exported = cell if was is None else exported
        agrees = not names or cell in (joined, " > ".join(names), names[-1])
        if was is not None and joined == exported != cell:
            names = []
        elif not agrees and (was is None or cell != exported):
            raise InputError(
                f"{where} has the label {cell!r}, and other names in its levels;"
                " make them agree, or delete the columns that you did not edit."
            )
        label = reader.label(names or reader.names(cell, where), where)
        basis = basis if (joined if names else cell) == exported else "edited"
        yield () if basis == "offered" else Guess(label) if basis in ("inferred", "model-labelled") else label
    reader.report_missing()
