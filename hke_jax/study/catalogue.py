"""A study's numbered items, and what a learner may know of them."""

import contextlib
import dataclasses
import functools
import io
import logging
import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.bars import progress_bar
from hke_jax.config import Config
from hke_jax.data import clips
from hke_jax.data.cache import Cache, user_cache_folder
from hke_jax.data.features import features_of
from hke_jax.data.files import Files, ItemKind, files_at
from hke_jax.data.inputs import Inputs
from hke_jax.data.items import Items, UnreadableItemError, load_items, load_new_items
from hke_jax.data.tones import Tones
from hke_jax.data.writing import replacing
from hke_jax.encoders import backbones
from hke_jax.encoders.encoding import Encoded, Encoding
from hke_jax.encoders.spec import settled, spec_of
from hke_jax.errors import InputError
from hke_jax.screens.clock import GLANCE_SECONDS, Clock
from hke_jax.storage import items as stored
from hke_jax.storage.database import Database
from hke_jax.study import rescan
from hke_jax.user_code import names_code

_log = logging.getLogger("hke_jax")

Rows = Int[np.ndarray, " rows"]

_TRIED_ITEMS = 3


class Catalogue:
    """An item's index is its number for good. Threads may share a catalogue."""

    def __init__(
        self,
        items: Items,
        digests: Sequence[str],
        present: Bool[np.ndarray, " items"],
        config: Config,
        workdir: Path,
    ) -> None:
        self.items = items
        # False for an item whose file was removed or proved unreadable. Replaced, never changed in place.
        self.present = present
        # The number of the first item that joined after the study was made.
        self.first_newcomer = len(items)
        self._digests = list(map(items.tones.shown_digest, digests)) if items.tones.depths else digests
        self.config, self._workdir = config, workdir
        # None where the items have features of their own, or get none.
        self.spec = spec_of(items, config)
        # The user's function that encodes the items, once the caller has named it.
        self.trusted: str | None = None
        self._cache = Cache(workdir / "cache")
        # Where the arrays of these items are mapped from; None for unseen items, which pass.
        self._arrays: Path | None = workdir / "cache"
        side = config.image_size
        self._image_shape = (side, side, 3) if items.images is None else items.images.shape[1:]
        self._lock = threading.Lock()
        self._encodings: dict[str, Encoding] = {}
        self._backbones: dict[str, backbones.Backbone] = {}
        self._given = {
            field: (np.arange(len(items)), array)
            for field, array in (("features", items.features), ("images", items.images))
            if array is not None
        }
        self._joined: dict[tuple[str, ...], tuple[list[Encoded], tuple[Rows, Inputs]]] = {}

    @classmethod
    def create(cls, database: Database, items: Any, features: Any, config: Config, workdir: Path) -> Self:
        """Checks and stores the items of a new study."""
        items = load_items(items, config.columns)
        if len(items) < 3:
            raise InputError(f"A question needs 3 items, and there are only {len(items)}; give more.")
        with progress_bar(desc="Checking the items"):
            features = items.features if features is None else features_of(items, features)
            records = rescan.records_of(items)
        with database.transaction():
            stored.write_source(
                database, stored.ItemSource(items.kind, items.place, whole=items.origin is not None)
            )
            stored.write_items(database, range(len(items)), records)
            stored.write_tones(database, items.tones)
            if items.table is not None and items.origin is None:
                stored.write_table(database, items.table)
            for name, array in (("images", items.images), ("features", features)):
                if array is not None:
                    stored.write_array(database, name, array)
        return cls._numbered(database, items.kind, records, items.files, items.tones, config, workdir)

    @classmethod
    def open(cls, database: Database, config: Config, workdir: Path, items: Any = None) -> Self:
        """The items as they are now. `items` is the new place of their folder, zip or text file."""
        has_features = stored.has_array(database, "features")
        (kind, place, _), records, tones = rescan.refresh(database, items, has_features, config.columns)
        files = files_at(place) if place and kind != "text" else None
        if place is None and kind not in ("text", "abstract") and (table := stored.read_table(database)):
            files = table.files()
        catalogue = cls._numbered(database, kind, records, files, tones, config, workdir)
        catalogue.first_newcomer = rescan.first_newcomer(database) or len(catalogue)
        return catalogue

    @classmethod
    def _numbered(
        cls,
        database: Database,
        kind: ItemKind,
        records: stored.ItemRecords,
        files: Files | None,
        tones: Tones,
        config: Config,
        workdir: Path,
    ) -> Self:
        size, cache = len(records.names), workdir / "cache"
        numbered = Items(
            kind,
            records.names,
            images=stored.mapped_array(database, "images", size, cache),
            features=stored.mapped_array(database, "features", size, cache),
            texts=[text or "" for text in records.texts] if kind == "text" else None,
            files=files,
            tones=tones,
        )
        return cls(numbered, records.digests, np.array(records.present, bool), config, workdir)

    def trusting(self, functions: Collection[str | None]) -> Self:
        self.trusted = self.spec.model if self.spec and self.spec.model in functions else None
        return self

    def choose_backbone(self, config: Config, trusted: Collection[str | None]) -> None:
        """Before any item is encoded. It tries the backbone on a few, and raises if that fails."""
        self.config = settled(self.items, config)
        self.spec = spec_of(self.items, self.config)
        if self.trusting(trusted).spec:
            with contextlib.closing(self._start_encoding("features", most=_TRIED_ITEMS)) as trial:
                trial.result()

    def __len__(self) -> int:
        return len(self.items)

    @functools.cached_property
    def clock(self) -> Clock:
        """What each item takes to look at, read or hear."""
        if self.items.kind in ("audio", "video"):
            clock = Clock(self._clip_seconds())
        else:
            texts = self.items.texts
            clock = Clock.of_pictures(len(self)) if texts is None else Clock.of_texts(texts)
        return clock._replace(typing=self.config.typing)

    def digest(self, item: int) -> str:
        """It changes with the item's content, as that is shown."""
        return self._digests[item]

    def is_like(self, other: Self) -> bool:
        same_files = (self._digests, list(self.items.names)) == (other._digests, list(other.items.names))
        return same_files and np.array_equal(self.present, other.present)

    def inputs(self, wait: bool = True, pixels: bool = False) -> tuple[Rows, Inputs]:
        """The numbers of the items that a learner can use, ascending, and their inputs.

        The result is the same object until there are more. Without `wait`, encoding goes on in the
        background, and the rows grow by doubling. `pixels` adds the images of pictures that have features.
        """
        fields = self._fields(pixels)
        # Pixels beside features are read in full, or the two subsets would hardly overlap.
        parts = [self._part(field, wait or field != fields[0]) for field in fields]
        with self._lock:
            last = self._joined.get(fields)
            if last is None or any(old is not new for old, new in zip(last[0], parts, strict=True)):
                last = self._joined[fields] = parts, _join(len(self), dict(zip(fields, parts, strict=True)))
        rows, _ = last[1]
        if len(rows) < 3:
            raise InputError(
                f"Only {len(rows)} of the items can be read; put their files back, or give --items."
            )
        return last[1]

    def row_of_item(self, rows: Rows) -> Int[np.ndarray, " items"]:
        """Each item's place among the `rows` that `inputs` gave; -1 for the others."""
        places = np.full(len(self), -1)
        places[rows] = np.arange(len(rows))
        return places

    def load_new(self, source: Any) -> Items:
        return load_new_items(source, self.config.columns)

    def encode(self, new_items: Any, pixels: bool = False) -> tuple[Items, Inputs]:
        """Unseen items, without any that cannot be read, and inputs made as the study's own are."""
        fields = self._fields(pixels)
        if not fields:
            raise InputError(
                "This study's items have no features, so it cannot place new ones; add features."
            )
        items = self._like_own(self.load_new(new_items), fields)
        unseen = Catalogue(items, items.digests(), np.ones(len(items), bool), self.config, self._workdir)
        unseen._image_shape, unseen._backbones = self._image_shape, self._backbones
        unseen.trusted, unseen._arrays = self.trusted, None
        try:
            parts = {field: unseen._part(field) for field in fields}
        finally:
            unseen.close()
        rows, inputs = _join(len(items), parts)
        if not len(rows):
            raise InputError("There is no readable item among the new ones; check them.")
        return items if len(rows) == len(items) else items.subset(rows), inputs

    def text_features(self, texts: Sequence[str]) -> Float[np.ndarray, "texts features"] | None:
        """Any texts as the items are encoded; None unless those are texts that the study encodes itself."""
        if self.items.kind != "text" or self.items.features is not None:
            return None
        return self.encode(Items("text", texts, texts=texts))[1].features

    def thumbnail(self, item: int, side: int) -> bytes:
        """A picture no larger than `side`: PNG if it is tiny, where JPEG would blur it, or else JPEG."""
        recipe, digest = f"thumbnail/2/{side}", self._digests[item]
        if self.items.files and (cached := self._cache.get(recipe, [digest])):
            return cached[digest]
        try:
            self.check_unchanged(item)
            picture = self.items.picture(item, side)
        except UnreadableItemError as error:
            self._lose(item, error)
            raise
        picture.info.clear()  # Pillow would write a comment or a colour profile again.
        buffer = io.BytesIO()
        picture.save(buffer, "PNG" if max(picture.size) <= 128 else "JPEG", quality=88)
        if self.items.files:
            self._cache.put(recipe, {digest: buffer.getvalue()})
        return buffer.getvalue()

    def untagged_clip(self, item: int) -> Path:
        """A copy with only the sound and the pictures. A clip that cannot be copied so is left out."""
        self.check_unchanged(item)
        if not (path := self._workdir / "cache" / "clips" / self._digests[item]).exists():
            try:
                with self.items.open(item) as file, replacing(path) as draft:
                    clips.copy_untagged(file, draft)
            except clips.ClipError as cause:
                error = UnreadableItemError(
                    f"Cannot take the tags off {self.items.names[item]} ({cause}); convert or remove it."
                )
                self._lose(item, error)
                raise error from cause
        return path

    def check_unchanged(self, item: int) -> None:
        """A file's name may by now belong to other content, which must not pass for this item."""
        files, name, is_same = self.items.files, self.items.names[item], self.present[item]
        if files and is_same:
            with self.items.open(item):
                is_same = self.items.tones.shown_digest(files.digest(name)) == self._digests[item]
        if not is_same:
            raise UnreadableItemError(f"{name} is gone, changed or unreadable; put it back.")

    def encoding_progress(self) -> tuple[int, int]:
        """How many items are encoded, and of how many."""
        with self._lock:
            return min((each.progress() for each in self._encodings.values()), default=(len(self), len(self)))

    def close(self) -> None:
        """Stops encoding. What is done stays in the caches."""
        with self._lock:
            encodings = list(self._encodings.values())
        for encoding in encodings:
            encoding.close()

    def _clip_seconds(self) -> Float[np.ndarray, " items"]:
        """A clip of unknown length costs what the median one does."""
        recipe, measured = "clip seconds/1", {}
        cached = self._cache.get(recipe, self._digests)
        for item, digest in enumerate(self._digests):
            if digest not in cached:
                with contextlib.suppress(UnreadableItemError):
                    self.check_unchanged(item)
                    with self.items.open(item) as file:
                        measured[digest] = b"%f" % clips.seconds(file)
        self._cache.put(recipe, measured)
        cached |= measured
        seconds = np.array([float(cached.get(digest, 0)) for digest in self._digests])
        is_known = seconds > 0
        return np.where(is_known, seconds, np.median(seconds[is_known]) if is_known.any() else GLANCE_SECONDS)

    def _fields(self, pixels: bool) -> tuple[str, ...]:
        """Which fields of `Inputs` this study fills."""
        is_picture = self.items.kind == "picture"
        if self.spec or self.items.features is not None:
            return ("features", "images") if is_picture and pixels else ("features",)
        return ("images",) if is_picture else ()

    def _part(self, field: str, wait: bool = True) -> Encoded:
        if field in self._given:
            return self._given[field]
        with self._lock:
            if field not in self._encodings:
                self._encodings[field] = self._start_encoding(field)
        return self._encodings[field].result(wait)

    def _start_encoding(self, field: str, most: int | None = None) -> Encoding:
        if field not in self._backbones:
            self._backbones[field] = self._backbone(field)
        # A function may read weights that its source does not show, so no other study takes its results.
        is_shared = field == "features" and self.spec and not names_code(self.spec.model)
        caches = [self._cache, Cache(user_cache_folder())] if is_shared else [self._cache]
        end = None if most is None else np.flatnonzero(self.present)[:most].max(initial=-1) + 1
        wanted = (self.present & self._is_reachable())[:end]
        digests, stem = self._digests[:end], self._arrays and self._arrays / field
        return Encoding(self._backbones[field], self.items, digests, wanted, caches, self._lose, stem)

    def _backbone(self, field: str) -> backbones.Backbone:
        if field == "images":
            return backbones.pixel_backbone(*self._image_shape)
        assert self.spec is not None
        return backbones.backbone_of(self.spec, self.trusted)

    def _like_own(self, new: Items, fields: tuple[str, ...]) -> Items:
        """New items in the form of the study's own, or an error that says how they differ."""
        existing = self.items
        if new.kind == "abstract" and new.features is not None and fields == ("features",):
            pass  # Features stand in for an item of any kind.
        elif existing.features is not None and new.features is None:
            raise InputError("This study learned from your own features; give the new items' features.")
        elif new.kind != existing.kind:
            raise InputError(f"The new items are of the kind '{new.kind}'; give {existing.kind} items.")
        elif existing.features is None:
            new = dataclasses.replace(new, features=None)
        if "features" in fields and new.features is not None:
            width = self._part("features", wait=False)[1].shape[1]
            if new.features.shape[1] != width:
                raise InputError(
                    f"The new items have {new.features.shape[1]} features and the study's have {width}; "
                    "compute both in the same way."
                )
        if "images" in fields and new.images is not None and new.images.shape[1:] != self._image_shape:
            raise InputError(
                f"The new images have shape {new.images.shape[1:]} and the study's have {self._image_shape}; "
                "resize them, or give picture files."
            )
        return new.on_scales(existing.tones)

    def _is_reachable(self) -> bool:
        return self.items.files is None or self.items.files.is_reachable()

    def _lose(self, item: int, error: UnreadableItemError) -> None:
        """Lasts until the study is next opened, so that a passing fault costs no item."""
        if self._is_reachable():
            with self._lock:
                if self.present[item]:
                    _log.warning("Left out an item. %s", error)
                self.present = self.present & (np.array(self._digests) != self._digests[item])


def _join(count: int, parts: dict[str, Encoded]) -> tuple[Rows, Inputs]:
    """The items that every part has."""
    rows = np.arange(count)
    for own_rows, _ in parts.values():
        rows = rows[np.isin(rows, own_rows)]
    arrays = {
        field: array if len(own_rows) == len(rows) else array[np.searchsorted(own_rows, rows)]
        for field, (own_rows, array) in parts.items()
    }
    return rows, Inputs(len(rows), **arrays)
