"""The things that a participant compares, from wherever they come. They carry no labels."""

import collections
import dataclasses
import logging
import numbers
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, UnidentifiedImageError

from hke_jax.data import arrays, datasets, pictures, tables
from hke_jax.data.columns import named_titles
from hke_jax.data.files import MAX_ITEMS, Files, ItemKind, digest, files_at, is_text, kind_of, report_left_out
from hke_jax.data.text_tables import read_texts
from hke_jax.data.tones import Tones, depth_of
from hke_jax.errors import InputError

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

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Items({len(self)}, kind={self.kind!r})"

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
            return [digest(str(row.shape).encode() + row.tobytes()) for row in array]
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

    That is a path (folder, zip, .npz, .npy, CSV, text file or one picture), images `[N, H, W, C]`, features
    `[N, F]`, a list, array or Series of texts or of paths, a count, 'digits', 'shapes' or 'tfds:NAME'.
    `columns` names a table's roles, as in "text=body,name=ticket".
    """
    named_titles(columns)  # Refuses a misspelling, which a study would otherwise keep.
    if isinstance(source, Items):
        return source
    if isinstance(source, numbers.Integral):
        return Items("abstract", _numbered(int(source)))
    if datasets.is_dataset(source):
        return _from_array(datasets.load_dataset(source)[0])
    if isinstance(source, str | os.PathLike):
        if not os.fspath(source):
            raise InputError("No items are given; give a path, 'digits', 'shapes' or 'tfds:NAME'.")
        return _from_path(Path(source).expanduser(), columns)
    if (strings := arrays.as_strings(source)) is not None:
        return _from_strings(strings)
    return _from_array(arrays.as_array(source))


def named_items(names: Sequence[str]) -> Items:
    """Items of which nothing is known but their names."""
    numbers = _numbered(len(names))
    return Items("abstract", _distinct([name or number for name, number in zip(names, numbers, strict=True)]))


def _numbered(count: int) -> list[str]:
    if not 0 <= count <= MAX_ITEMS:
        raise InputError(f"There cannot be {count:,} items; give between 3 and {MAX_ITEMS:,}.")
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
    paths = [Path(os.path.normpath(Path(each).expanduser().absolute())) for each in strings]
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file {path}; check the path.")
    root = Path(os.path.commonpath([path.parent for path in paths]))
    files, names = files_at(root), [path.relative_to(root).as_posix() for path in paths]
    return file_items(files, kind, names)


def _from_texts(texts: Sequence[str], names: Sequence[str] | None = None) -> Items:
    _numbered(len(texts))
    for text in texts:
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"The text {text[:40]!r} has over {MAX_TEXT_LENGTH:,} characters; shorten it.")
    names = [name or text for name, text in zip(names or texts, texts, strict=True)]
    return Items("text", _distinct(names), texts=list(texts))


def _distinct(names: Sequence[str]) -> list[str]:
    """Repeats become 'name (2)', 'name (3)' and so on."""
    taken, distinct = set(names), []
    seen: collections.Counter[str] = collections.Counter()
    for name in names:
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
    if suffix in (".txt", ".csv", ".tsv"):
        texts, names = (tables.read_lines(path), None) if suffix == ".txt" else read_texts(path, columns)
        return dataclasses.replace(_from_texts(texts, names), origin=path.resolve())
    if kind_of(path.name):
        return _from_strings([str(path)])
    raise InputError(
        f"Cannot read items from {path}; give a folder, or a .zip, .npz, .npy, .csv or .txt file."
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
    for name in names:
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
