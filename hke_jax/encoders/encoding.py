"""Running a backbone over many items: in the background, through the caches, and resumably."""

import atexit
import functools
import io
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Int

from hke_jax import devices
from hke_jax.bars import progress_bar
from hke_jax.data.cache import Cache
from hke_jax.data.items import Items, UnreadableItemError
from hke_jax.data.mapped import mapped, read_mapped
from hke_jax.encoders.backbones import Backbone

FIRST_SUBSET = 32
_CHUNK = 8192
# Each write to a cache rewrites much of its index, so results are gathered for this long.
_SAVING_SECONDS = 2

Encoded = tuple[Int[np.ndarray, " rows"], np.ndarray]


class _Results:
    """One row for each distinct item, in an array that takes up memory only as it fills."""

    def __init__(self, digests: Sequence[str]) -> None:
        self.row_of: dict[str, int] = {}
        self._row_of_item = np.array(
            [self.row_of.setdefault(each, len(self.row_of)) for each in digests], int
        )
        self._is_done, self._array = np.zeros(len(self.row_of), bool), np.zeros(0)

    def add(self, digests: Iterable[str], arrays: np.ndarray) -> None:
        if not len(self._array):
            self._array = np.empty((len(self.row_of), *arrays.shape[1:]), arrays.dtype)
        rows = [self.row_of[each] for each in digests]
        self._array[rows], self._is_done[rows] = arrays, True

    def count(self) -> int:
        return int(np.count_nonzero(self._is_done))

    def has_item(self) -> Bool[np.ndarray, " items"]:
        return self._is_done[self._row_of_item]

    def parts(self, items: Int[np.ndarray, " rows"]) -> Iterator[np.ndarray]:
        for start in range(0, len(items), _CHUNK):
            yield self._array[self._row_of_item[items[start : start + _CHUNK]]]


class Encoding:
    """Starts at once on the `wanted` items that no cache holds. Identical items are encoded once.

    Large results are mapped from a file whose path begins with `stem`. If it has all, no cache is read.
    """

    def __init__(
        self,
        backbone: Backbone,
        items: Items,
        digests: Sequence[str],
        wanted: Bool[np.ndarray, " items"],
        caches: Sequence[Cache],
        on_unreadable: Callable[[int, UnreadableItemError], None],
        stem: Path | None = None,
    ) -> None:
        self._backbone, self._items, self._digests = backbone, items, digests
        self._caches, self._on_unreadable, self._stem = caches, on_unreadable, stem
        self._total, self._left = int(wanted.sum()), 0
        self._error: Exception | None = None
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hke-encoding", daemon=True)
        whole = read_mapped(stem, self._recipe(digests)) if stem else None
        # Hosts encode each batch together, whatever their own caches hold.
        if not devices.on_any_host(np.array([whole is None])).any():
            assert whole is not None
            self._encoded, self._published, self._running = (np.arange(len(whole)), whole), len(whole), False
            return
        self._results, self._unsaved, self._saved_at = self._cached(), dict[str, bytes](), time.monotonic()
        missing = devices.on_any_host(~self._results.has_item())
        # In random order, so that an early subset stands for the whole.
        order = np.random.default_rng(0).permutation(np.flatnonzero(wanted))
        self._queue = list({digests[item]: item for item in order[missing[order]].tolist()}.values())
        self._left, self._running = len(self._queue), bool(self._queue)
        self._publish()
        if self._running:
            atexit.register(self.close)  # The interpreter aborts if it exits while a thread is inside XLA.
            self._thread.start()
        else:
            del self._results

    def result(self, wait: bool = True) -> Encoded:
        """The numbers of the items encoded, ascending, and their arrays.

        Without `wait`, a subset that stays the very same object until it can double or is complete.
        """
        with self._changed:
            self._changed.wait_for(
                lambda: not self._running or (not wait and self._published >= FIRST_SUBSET)
            )
            if self._error:
                raise self._error
            return self._encoded

    def progress(self) -> tuple[int, int]:
        return self._total - self._left, self._total

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _cached(self) -> _Results:
        """What a farther cache has is copied to the nearer ones."""
        results, recipe = _Results(self._digests), self._backbone.recipe
        distinct = list(results.row_of)
        for start in progress_bar(range(0, len(distinct), _CHUNK), "Reading the cache", unit="part"):
            lacking = set(distinct[start : start + _CHUNK])
            for position, cache in enumerate(self._caches):
                if found := cache.get(recipe, lacking):
                    for nearer in self._caches[:position]:
                        nearer.put(recipe, found)
                    results.add(found, _loaded(list(found.values())))
                    lacking -= found.keys()
        return results

    def _recipe(self, digests: Sequence[str]) -> str:
        return " ".join([self._backbone.recipe, *digests])

    def _publish(self) -> None:
        items = np.flatnonzero(self._results.has_item())
        recipe = self._recipe([self._digests[item] for item in items.tolist()])
        parts = functools.partial(self._results.parts, items)
        array = mapped(self._stem, recipe, len(items), parts) if len(items) else np.zeros(0)
        with self._changed:
            self._encoded, self._published = (items, array), self._results.count()
            self._changed.notify_all()

    def _batches(self) -> Iterator[list[int]]:
        """Small at first, so that the first subset comes soon."""
        batch, weight = [], 0.0
        for done, item in enumerate(self._queue, start=1):
            batch.append(item)
            weight += self._backbone.weight(self._items, item)
            is_due = done >= FIRST_SUBSET and done.bit_count() == 1
            if weight >= self._backbone.batch_size or is_due or done == len(self._queue):
                yield batch
                batch, weight = [], 0.0

    def _run(self) -> None:
        try:
            with progress_bar(
                desc="Encoding the items", total=self._total, initial=self.progress()[0], unit="item"
            ) as bar:
                for batch in self._batches():
                    if self._stopping.is_set():
                        break
                    self._encode(batch)
                    self._left -= len(batch)
                    bar.update(len(batch))
                    due = FIRST_SUBSET if self._published < FIRST_SUBSET else 2 * self._published
                    if self._left and self._results.count() >= due:
                        self._publish()
            self._publish()
        except Exception as error:  # Raised again in whichever thread asks for the result.
            self._error = error
        finally:
            self._save()
            atexit.unregister(self.close)
            del self._results
            with self._changed:
                self._running = False
                self._changed.notify_all()

    def _encode(self, batch: Sequence[int]) -> None:
        prepared = {}
        for item in batch:
            try:
                prepared[self._digests[item]] = self._backbone.prepare(self._items, item)
            except UnreadableItemError as error:
                self._on_unreadable(item, error)
        if prepared:
            arrays = np.asarray(self._backbone.encode(list(prepared.values())))
            self._unsaved.update(zip(prepared, _saved(arrays), strict=True))
            self._results.add(prepared, arrays)
        if time.monotonic() >= self._saved_at + _SAVING_SECONDS:
            self._save()

    def _save(self) -> None:
        for cache in self._caches:
            cache.put(self._backbone.recipe, self._unsaved)
        self._unsaved, self._saved_at = {}, time.monotonic()


def _loaded(saved: Sequence[bytes]) -> np.ndarray:
    """One recipe's arrays all have one header, and parsing it is the slow part of `np.load`."""
    like = np.load(io.BytesIO(saved[0]))
    return np.frombuffer(b"".join(data[-like.nbytes :] for data in saved), like.dtype).reshape(
        -1, *like.shape
    )


def _saved(arrays: np.ndarray) -> list[bytes]:
    """Each row in the .npy format."""
    np.save(buffer := io.BytesIO(), np.ascontiguousarray(arrays[0]))
    header = buffer.getvalue()[: -arrays[0].nbytes]
    return [header + row.tobytes() for row in arrays]
