"""What a table holds of items: texts, pictures or features, and their names."""

import fnmatch
import logging
import numbers
import os
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from jaxtyping import Float, UInt8

from hke_jax.data import arrays
from hke_jax.data.columns import (
    FEATURE_TITLES,
    LABEL_TITLES,
    NAME_TITLES,
    PICTURE_TITLES,
    TEXT_TITLES,
    listed,
    named_titles,
    no_column,
)
from hke_jax.data.files import Files, HeldFiles, kind_of
from hke_jax.data.table import Table, plain_title
from hke_jax.data.tables import Source
from hke_jax.errors import InputError

_UNNAMED_INDEXES = ("index", "__index_level_0__")

_log = logging.getLogger("hke_jax")


class NoContentError(InputError):
    """No column of a table holds items."""


class Content(NamedTuple):
    """The positions of a table's columns. It has texts or pictures, or else features."""

    table: Table
    text: int | None = None
    picture: int | None = None
    features: Sequence[int] = ()
    name: int | None = None


class ItemTable(NamedTuple):
    """The user's own table, the name of the item on each row, and any column of pictures' bytes."""

    table: Table
    names: Sequence[str | None]
    held: int | None = None

    def files(self) -> Files | None:
        if self.held is None:
            return None
        pairs = zip(self.names, self.table.values(self.held), strict=True)
        return HeldFiles({name: bytes_of(value) for name, value in pairs if name})

    def packed(self) -> UInt8[np.ndarray, " bytes"]:
        """An Arrow stream. A last column has the names, and `held` as its title."""
        arrow = self.table.arrow().append_column(str(self.held), pa.array(self.names, pa.string()))
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), arrow.schema) as writer:
            writer.write_table(arrow)
        return np.frombuffer(sink.getvalue(), np.uint8)

    @classmethod
    def unpacked(cls, packed: UInt8[np.ndarray, " bytes"]) -> Self:
        arrow = pa.ipc.open_stream(pa.py_buffer(packed)).read_all()
        last, held = arrow.num_columns - 1, arrow.column_names[-1]
        table = Table.of_arrow("the table", arrow.remove_column(last))
        return cls(table, arrow[last].to_pylist(), int(held) if held.isdecimal() else None)


def bytes_of(value: Any) -> bytes:
    """Hugging Face keeps a picture as its `bytes` and its `path`, either of which may be missing."""
    content = value.get("bytes") if isinstance(value, dict) else value
    return content if isinstance(content, bytes) else b""


def path_of(value: Any) -> str:
    path = value.get("path") if isinstance(value, dict) else value
    return "" if not isinstance(path, str | os.PathLike) else str(path).strip().replace("\\", "/")


def find_content(source: Source, columns: str) -> Content:
    named = named_titles(columns)
    role = next((role for role in ("text", "picture") if any(named.get(role, ()))), "")
    table = source.headed(TEXT_TITLES if role or "text" not in named else (), role, columns)
    if table is None:
        table = source.typed or source.headed((*PICTURE_TITLES, *FEATURE_TITLES))
    if table is None and any(named.get("features", ())):
        table = source.with_header(lambda titles: bool(_matching(titles, named["features"])))
    if table is not None and (content := _content(table, columns, role, source.typed is not None)):
        return content
    if len((table := source.headless()).columns) > 1 or source.typed is not None or "text" in named:
        raise NoContentError(
            f"{source} has no column of pictures or features, and none headed 'text'; give"
            f" --columns=text=TITLE, picture=TITLE or features=TITLE with one of"
            f" {listed(source.likeliest_header())}."
        )
    _log.warning("%s has no header 'text', so its first row is an item too.", source)
    return Content(Table(str(source), ["text"], table.columns or [()], table.places, table.unit), text=0)


def _content(table: Table, columns: str, role: str, is_typed: bool) -> Content | None:
    named, samples = named_titles(columns), [table.sample(at) for at in range(len(table.titles))]
    # The columns of a matrix may be words, with any title.
    is_matrix = is_typed and all(
        isinstance(each, numbers.Number) or at == table.index for at, each in enumerate(samples)
    )
    text = None if role == "picture" else table.position("text", () if is_matrix else TEXT_TITLES, columns)
    picture = None if role == "text" else table.position("picture", (), columns)
    if not role and "picture" not in named:
        held = [at for at, sample in enumerate(samples) if isinstance(sample, dict) and "bytes" in sample]
        held += [at for at, sample in enumerate(samples) if isinstance(sample, bytes) and len(sample) > 32]
        paths = [at for at, sample in enumerate(samples) if kind_of(path_of(sample)) and at != text]
        held, paths = (
            sorted(each, key=lambda at: table.header[at] not in PICTURE_TITLES) for each in (held, paths)
        )
        if found := [at for at in dict.fromkeys([*held, text, *paths]) if at is not None]:
            text, picture = (text, None) if found[0] == text else (None, found[0])
            if others := [at for at in found[1:] if table.header[at] not in NAME_TITLES]:
                _log.warning(
                    "The items of %s are %r, not %s; --columns=text=TITLE or picture=TITLE sets a"
                    " new study's.",
                    *(table, table.titles[found[0]], listed(table.titles[at] for at in others)),
                )
    name = table.position("name", ["id"] if is_matrix else NAME_TITLES, columns)
    if table.index is not None and "name" not in named:
        # An index of bare numbers is what is left of a filter, and says less than a column of ids.
        name = name if name is not None and table.header[table.index] in _UNNAMED_INDEXES else table.index
    labels = [*map(plain_title, named.get("label", ())), *(["label"] if is_matrix else LABEL_TITLES)]
    rest = [
        at for at, title in enumerate(table.header) if at not in (name, table.index) and title not in labels
    ]
    if text is None and picture is None and is_typed and len(samples) == 1 + (table.index is not None):
        text = next(
            (at for at, each in enumerate(samples) if isinstance(each, str) and at != table.index), None
        )
        name = table.index
    vectors = [at for at in rest if _is_vector(samples[at])]
    if "features" in named:
        features = _matching(table.header, named["features"])
        if not features and all(named["features"]):
            raise no_column(table, "features", named["features"], table.titles)
    elif titled := [at for at in vectors if table.header[at] in FEATURE_TITLES]:
        features = titled[:1]
    elif text is not None or picture is not None:
        features = []
    elif is_typed and all(isinstance(samples[at], numbers.Number) for at in rest):
        features = rest
    else:
        features = vectors if len(vectors) == 1 else []
    if text is not None and table.header[text] != "text" and not role:
        _report_wordier(table, text)
    is_found = text is not None or picture is not None or features
    return Content(table, text, picture, features, name) if is_found else None


def _is_vector(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | np.ndarray) and len(value) > 0 and isinstance(value[0], numbers.Real)
    )


def _matching(header: Sequence[str], patterns: Sequence[str]) -> list[int]:
    wanted = [plain_title(pattern) for pattern in patterns if pattern]
    return [at for at, title in enumerate(header) if any(fnmatch.fnmatchcase(title, each) for each in wanted)]


def _report_wordier(table: Table, position: int) -> None:
    """Beside a `title`, a `body` may be what was meant."""
    texts = [at for at in range(len(table.titles)) if at == position or isinstance(table.sample(at), str)]
    words = {at: sum(len(cell.split()) for cell in table.cells(at)) for at in texts}
    if words[longest := max(words, key=words.__getitem__)] > 2 * words[position]:
        _log.warning(
            "The texts of %s are %r, not the longer %r; --columns=text=TITLE sets a new study's.",
            *(table, table.header[position], table.header[longest]),
        )


def read_features(
    table: Table, positions: Sequence[int], rows: Sequence[int]
) -> Float[np.ndarray, "rows features"]:
    """Of columns of numbers, or of lists of numbers. In a text file, both are words."""
    return arrays.as_features(np.hstack([_numbers(table, at, rows) for at in positions]))


def _numbers(table: Table, position: int, rows: Sequence[int]) -> Float[np.ndarray, "rows width"]:
    column, found = table.columns[position], list[np.ndarray]()
    values = (
        column.to_numpy(zero_copy_only=False) if isinstance(column, pa.Array | pa.ChunkedArray) else column
    )
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values[rows, None]
    for row in rows:
        value = values[row]
        try:
            cell = value.strip("[] ").split(",") if isinstance(value, str) and "[" in value else value
            found.append(np.array(cell, np.float32).reshape(found[0].shape if found else -1))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{table.place(row)} has {reprlib.repr(value)} among the features in"
                f" {table.titles[position]!r}; give each row a number such as -1200.5, or a list of as many"
                " numbers as the others have."
            ) from error
    return np.stack(found) if found else np.zeros((0, 1))
