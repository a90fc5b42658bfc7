"""The things that a participant compares, from wherever they come. They carry no labels."""

import collections
import contextlib
import dataclasses
import io
import itertools
import logging
import numbers
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, UnidentifiedImageError

from hke_jax.bars import progress_bar
from hke_jax.data import arrays, datasets, pictures, tables, text_files
from hke_jax.data.columns import NoColumnError, named_titles
from hke_jax.data.files import (
    MAX_ITEMS,
    Files,
    HeldFiles,
    ItemKind,
    digest,
    files_at,
    kind_of,
    report_left_out,
)
from hke_jax.data.item_tables import (
    Content,
    ItemTable,
    NoContentError,
    bytes_of,
    find_content,
    path_of,
    read_features,
)
from hke_jax.data.tones import Tones, depth_of
from hke_jax.data.typed_tables import index_names
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import is_text

MAX_TEXT_LENGTH = 20_000
_DECODED_AT_ONCE = 32 << 20


class UnreadableItemError(InputError):
    """An item's file is damaged or gone."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Items by number. Each has a name of its own, which for a file is its relative path."""

    kind: ItemKind
    names: Sequence[str]
    images: UInt8[np.ndarray, "items height width channels"] | None = None
    features: Float[np.ndarray, "items features"] | None = None
    texts: Sequence[str] | None = None
    files: Files | None = None
    # The folder, zip or text file of which these are all the items, and where more may appear.
    origin: Path | None = None
    tones: Tones = dataclasses.field(default_factory=Tones)
    # What `images` was made from, if that was not bytes.
    deep_images: np.ndarray | None = None
    table: ItemTable | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Items({len(self)}, kind={self.kind!r})"

    @property
    def has_names(self) -> bool:
        return any(name != str(item) for item, name in enumerate(self.names))

    @property
    def place(self) -> Path | None:
        """Where they can be found again."""
        return self.origin if self.files is None or isinstance(self.files, HeldFiles) else self.files.root

    def picture(self, item: int, side: int = 512) -> Image.Image:
        """Upright and RGB, shrunk to fit a square of `side` pixels but never enlarged."""
        if self.images is not None:
            return pictures.picture_from_array(self.images[item], side)
        with self.open(item) as file:
            try:
                return pictures.decode_picture(file, side, self.tones.scales)
            except Exception as error:  # Decoders fail in many ways on a damaged file.
                raise UnreadableItemError(_unreadable(self.names[item], error)) from error

    def text(self, item: int) -> str:
        """The item's text, or its name if it has none."""
        return (self.texts or self.names)[item]

    def open(self, item: int) -> IO[bytes]:
        """The item's own file, such as a clip to play."""
        if self.files is None:
            raise InputError(f"These {self.kind} items have no files; give a folder or a zip.")
        try:
            return self.files.open(self.names[item])
        except Exception as error:
            raise UnreadableItemError(_unreadable(self.names[item], error)) from error

    def subset(self, rows: Iterable[int]) -> Self:
        """These items alone, which files added later do not join."""
        rows = list(rows)
        return dataclasses.replace(
            self,
            names=[self.names[row] for row in rows],
            images=None if self.images is None else self.images[rows],
            deep_images=None if self.deep_images is None else self.deep_images[rows],
            features=None if self.features is None else self.features[rows],
            texts=None if self.texts is None else [self.texts[row] for row in rows],
            origin=None,
        )

    def on_scales(self, tones: Tones) -> Self:
        """These pictures as part of a collection with those tones."""
        if self.deep_images is None:
            return dataclasses.replace(self, tones=tones.joined_by(self.tones))
        [(depth, current)] = self.tones.scales.items()
        scale = tones.scales.get(depth, current)
        if {current.white, scale.white} <= {1, 255}:  # Arrays of ordinary pictures come either way.
            return self
        images = arrays.as_images(self.deep_images, scale)
        return dataclasses.replace(self, images=images, tones=tones.joined_by(self.tones))

    def digests(self) -> list[str]:
        """Each item's content in short; empty where it has none."""
        if self.files is not None:
            return [self.files.digest(name) for name in self.names]
        if self.texts is not None:
            return [digest(text.encode()) for text in self.texts]
        array = self.features if self.images is None else self.images
        if array is not None:
            shape = str(array.shape[1:]).encode()
            return [digest(shape + row.tobytes()) for row in array]
        return [""] * len(self)


def _unreadable(name: str, error: Exception) -> str:
    return f"Cannot read {name} ({_cause(error)}); replace or remove it."


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return "too many pixels"
    if isinstance(error, UnidentifiedImageError):
        return "not a picture"
    return getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__


def load_items(source: Any, columns: str = "") -> Items:
    """Items from any source.

    That is a path (folder, zip, .npz, .npy, table, text file or one picture), a table in memory, images
    `[N, H, W, C]`, features `[N, F]`, a list, array or Series of texts or of paths, a count, 'digits',
    'shapes' or 'tfds:NAME'.
    `columns` names a table's roles, as in "text=body,name=ticket".
    """
    named_titles(columns)  # Refuses a misspelling, which a study would otherwise keep.
    if isinstance(source, Items):
        return source
    with progress_bar(desc="Reading the items"):
        return _from_anything(source, columns)


def _from_anything(source: Any, columns: str) -> Items:
    if isinstance(source, numbers.Integral):
        return Items("abstract", _numbered(int(source)))
    if datasets.is_dataset(source):
        return _from_array(datasets.load_dataset(source)[0])
    if isinstance(source, str | os.PathLike):
        if not os.fspath(source):
            raise InputError("No items are given; give a path, 'digits', 'shapes' or 'tfds:NAME'.")
        return _from_path(Path(source).expanduser(), columns)
    if tables.is_table(source):
        return _from_table(find_content(tables.Source(source), columns), Path())
    strings, names = arrays.as_strings(source), index_names(source)
    items = _from_array(arrays.as_array(source)) if strings is None else _from_strings(strings)
    return (
        dataclasses.replace(items, names=_named(names, items.names)) if names and not items.files else items
    )


def load_new_items(source: Any, columns: str) -> Items:
    """A table is read by a study's own `columns` if it has them, and else by the usual titles."""
    try:
        return load_items(source, columns)
    except NoColumnError:
        return load_items(source)


def named_items(names: Sequence[str]) -> Items:
    """Items of which nothing is known but their names."""
    return Items("abstract", _named(names, _numbered(len(names))))


def _named(names: Sequence[str], defaults: Sequence[str]) -> list[str]:
    return _distinct([name or default for name, default in zip(names, defaults, strict=True)])


def _numbered(count: int) -> list[str]:
    if not 0 <= count <= MAX_ITEMS:
        raise InputError(
            f"There are too {'few' if count < 0 else 'many'} items; give between 3 and {MAX_ITEMS:,}."
        )
    return [str(number) for number in range(count)]


def _from_array(array: np.ndarray) -> Items:
    if (strings := arrays.as_strings(array)) is not None:
        return _from_strings(strings)
    if array.ndim < 2:
        raise InputError(
            f"Cannot make items of {array.dtype} values of shape {array.shape}; give a path, "
            "images [N, H, W, C], features [N, F], a list of texts or a count."
        )
    if array.ndim == 2:
        return Items("abstract", _numbered(len(array)), features=arrays.as_features(array))
    items = Items("picture", _numbered(len(array)), images=arrays.as_images(array))
    if array.dtype == np.uint8:
        return items
    return dataclasses.replace(
        items, tones=Tones({depth_of(array): arrays.scale_of(array)}), deep_images=array
    )


def _from_strings(strings: Sequence[str]) -> Items:
    kinds = {kind_of(each) for each in strings if each.strip()}
    kind = kinds.pop() if len(kinds) == 1 else None
    if blank := [row for row, each in enumerate(strings) if not each.strip()]:
        fact = f"Row {blank[0]}, counting from 0, is blank ({len(blank):,} of {len(strings):,} rows in all)"
        if kind:
            raise InputError(f"{fact}; give each row a path.")
        logging.getLogger("hke_jax").warning("%s. Blank texts are items too, unless you remove them.", fact)
    if kind is None:
        return _from_texts(strings)
    paths = list(map(_absolute, strings))
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file {path}; check the path.")
    files, names = _in_common_folder(paths)
    return file_items(files, kind, names)


def _absolute(path: str, folder: Path = Path()) -> Path:
    return Path(os.path.normpath((folder / os.path.expanduser(path)).absolute()))  # noqa: PTH111


def _in_common_folder(paths: Sequence[Path]) -> tuple[Files, list[str]]:
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return files_at(root), [path.relative_to(root).as_posix() for path in paths]


def _from_table(content: Content, folder: Path) -> Items:
    """`folder` is where relative paths start. A row without an item stays in the table."""
    table, held = content.table, None
    _numbered(len(table))
    given = [""] * len(table) if content.name is None else table.cells(content.name)
    names: dict[int, str]
    if content.text is not None:
        texts = table.cells(content.text)
        rows = [row for row, text in enumerate(texts) if text]
        items = _from_texts([texts[row] for row in rows], [given[row] for row in rows])
        names = dict(zip(rows, items.names, strict=True))
    elif content.picture is None:
        items = named_items(given)
        names = dict(enumerate(items.names))
    else:
        values = table.values(content.picture)
        if any(map(bytes_of, values)):
            files, names = _held_files(values, given)
            held = content.picture
        else:
            given = list(map(path_of, values))
            files, names = _listed_files(given, folder, table.source)
        kind = collections.Counter(map(kind_of, names.values())).most_common(1)[0][0] or "picture"
        items = file_items(files, kind, list(dict.fromkeys(names.values())))
    empty = [given[row] or table.place(row) for row in range(len(table)) if row not in names]
    report_left_out(empty, "with no text" if items.texts is not None else "with no file")
    if content.features:
        row_of = {name: row for row, name in reversed(names.items())}
        features = read_features(table, content.features, [row_of[name] for name in items.names])
        items = dataclasses.replace(items, features=features)
    return dataclasses.replace(items, table=ItemTable(table, list(map(names.get, range(len(table)))), held))


def _listed_files(cells: Sequence[str], folder: Path, source: str) -> tuple[Files, dict[int, str]]:
    paths = {row: _absolute(cell, folder) for row, cell in enumerate(cells) if kind_of(cell)}
    if not (found := {row: path for row, path in paths.items() if os.path.isfile(path)}):  # noqa: PTH113
        first = next(iter(paths.values()), "with the ending of a picture")
        raise NoContentError(
            f"{source} names no file that exists, such as {first}; give paths from {folder.absolute()}."
        )
    files, names = _in_common_folder(list(found.values()))
    return files, dict(zip(found, names, strict=True))


def _held_files(values: Sequence[Any], given: Sequence[str]) -> tuple[Files, dict[int, str]]:
    """Each is named as a file would be, with its format's ending."""
    contents = {row: content for row, content in enumerate(map(bytes_of, values)) if content}
    stems, suffixes = [], []
    for row, content in contents.items():
        path = path_of(values[row]).rpartition("/")[2]
        name = given[row] or path or str(row)
        suffix = next((Path(each).suffix for each in (name, path) if kind_of(each)), "")
        with contextlib.suppress(Exception):  # It is named later, as unreadable.
            suffix = suffix or f".{Image.open(io.BytesIO(content)).format}".lower()
        stems.append(name.removesuffix(suffix))
        suffixes.append(suffix)
    names = dict(zip(contents, map(str.__add__, _distinct(stems), suffixes), strict=True))
    return HeldFiles({name: contents[row] for row, name in names.items()}), names


def _from_texts(texts: Sequence[str], names: Sequence[str] | None = None) -> Items:
    _numbered(len(texts))
    for text in texts:
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"The text {text[:40]!r} has over {MAX_TEXT_LENGTH:,} characters; shorten it.")
    return Items("text", _named(names or texts, texts), texts=list(texts))


def _distinct(names: Sequence[str]) -> list[str]:
    """Repeats become 'name (2)', 'name (3)' and so on."""
    taken, distinct = set(names), []
    seen: collections.Counter[str] = collections.Counter()
    for name in names:
        if not is_text(name):
            raise InputError(f"{name[:40]!a} holds half a character (a lone surrogate); mend its encoding.")
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _from_path(path: Path, columns: str) -> Items:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"There is no {path}; give a file, a folder, 'digits', 'shapes' or 'tfds:NAME'.")
    if path.is_dir() or suffix == ".zip":
        return _from_files(files_at(path))
    if suffix in (".npz", ".npy"):
        return _from_array_file(path)
    if suffix == ".txt":
        lines = itertools.islice(text_files.read_lines(path), MAX_ITEMS + 1)
        return dataclasses.replace(_from_texts([line.strip() for _, line in lines]), origin=path.resolve())
    if tables.is_table(path):
        items = _from_table(find_content(tables.Source(path), columns), path.parent)
        return dataclasses.replace(items, origin=path.resolve()) if items.kind == "text" else items
    if kind_of(path.name):
        return _from_strings([str(path)])
    raise InputError(
        f"Cannot read items from {path}; give a folder, or a file that ends in .zip, .npz, .npy, .txt,"
        f" {', '.join(tables.TABLE_SUFFIXES)}."
    )


def _from_array_file(path: Path) -> Items:
    found = arrays.read_arrays(path, "images", "features", "names", lone="images")
    if "images" not in found and "features" not in found:
        raise InputError(f"{path} has no array named 'images' or 'features'; save the items under one.")
    items = _from_array(found["images" if "images" in found else "features"])
    if "features" in found:
        items = dataclasses.replace(items, features=arrays.as_features(found["features"], len(items)))
    if "names" in found:
        if found["names"].shape != (len(items),):
            raise InputError(f"{path} has {found['names'].size} names for {len(items)} items; give one each.")
        items = dataclasses.replace(items, names=_distinct(found["names"].astype(str).tolist()))
    return items


def _from_files(files: Files) -> Items:
    kind, names, others = files.scan()
    if not names and not all(map(is_text, others)):
        raise InputError(f"The names in {files.root} are not UTF-8; convert them, as `convmv` does.")
    if not names:
        raise InputError(f"{files.root} holds no pictures, audio or video; check the path.")
    report_left_out([name for name in others if is_text(name)], f"as empty or not {kind} files")
    report_left_out([ascii(name) for name in others if not is_text(name)], "until renamed in UTF-8")
    return dataclasses.replace(file_items(files, kind, names), origin=files.root)


def file_items(files: Files, kind: ItemKind, names: Sequence[str]) -> Items:
    """The files that open; a notice names the rest.

    Where decoding them all would keep a person waiting only headers are read, and other damage shows later.
    """
    decode = sum(files.entry(name).size for name in names) <= _DECODED_AT_ONCE
    readable, damaged = [], []
    for name in progress_bar(names, "Checking the files", unit="file"):
        try:
            files.digest(name)
            with files.open(name) as file:
                if kind == "picture":
                    pictures.check_picture(file, most_pixels=1 << 20 if decode else 0)
            readable.append(name)
        except Exception as error:  # Decoders fail in many ways on a damaged file.
            damaged.append(f"{name} ({_cause(error)})")
    report_left_out(damaged, "as unreadable", most=20)
    return Items(kind, readable, files=files, tones=pictures.measure_tones(files, readable))
