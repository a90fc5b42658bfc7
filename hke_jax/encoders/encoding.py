"""Running a backbone over many items: in the background, through the caches, and resumably."""

import atexit
import io
import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Int

from hke_jax import devices
from hke_jax.bars import progress_bar
from hke_jax.data.cache import Cache
from hke_jax.data.items import Items, UnreadableItemError
from hke_jax.encoders.backbones import Backbone

FIRST_SUBSET = 32

Encoded = tuple[Int[np.ndarray, " rows"], np.ndarray]


class Encoding:
    """Starts at once on the `wanted` items that no cache holds. Identical items are encoded once."""

    def __init__(
        self,
        backbone: Backbone,
        items: Items,
        digests: Sequence[str],
        wanted: Bool[np.ndarray, " items"],
        caches: Sequence[Cache],
        on_unreadable: Callable[[int, UnreadableItemError], None],
    ) -> None:
        self._backbone, self._items, self._digests = backbone, items, digests
        self._caches, self._on_unreadable = caches, on_unreadable
        # In random order, so that an early subset stands for the whole.
        order = np.random.default_rng(0).permutation(np.flatnonzero(wanted)).tolist()
        self._results = self._cached()
        # Hosts encode each batch together, whatever their own caches hold.
        missing = devices.on_any_host(np.array([digest not in self._results for digest in digests], bool))
        self._queue = list({digests[item]: item for item in order if missing[item]}.values())
        self._total, self._left = len(order), len(self._queue)
        self._error: Exception | None = None
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._running = bool(self._queue)
        self._publish()
        self._thread = threading.Thread(target=self._run, name="hke-encoding", daemon=True)
        if self._running:
            atexit.register(self.close)  # The interpreter aborts if it exits while a thread is inside XLA.
            self._thread.start()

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

    def _cached(self) -> dict[str, np.ndarray]:
        """What a farther cache has is copied to the nearer ones."""
        found: dict[str, bytes] = {}
        for position, cache in enumerate(self._caches):
            more = cache.get(self._backbone.recipe, set(self._digests) - found.keys())
            for nearer in self._caches[:position]:
                nearer.put(self._backbone.recipe, more)
            found |= more
        return _loaded(found)

    def _publish(self) -> None:
        rows = [item for item, digest in enumerate(self._digests) if digest in self._results]
        encoded = np.array(rows, int), np.array([self._results[self._digests[item]] for item in rows])
        with self._changed:
            self._encoded, self._published = encoded, len(self._results)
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
                    if self._left and len(self._results) >= due:
                        self._publish()
            if self._queue:
                self._publish()
        except Exception as error:  # Raised again in whichever thread asks for the result.
            self._error = error
        finally:
            atexit.unregister(self.close)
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
            results = dict(zip(prepared, self._backbone.encode(list(prepared.values())), strict=True))
            for cache in self._caches:
                cache.put(self._backbone.recipe, {digest: _saved(row) for digest, row in results.items()})
            self._results |= results


def _loaded(saved: dict[str, bytes]) -> dict[str, np.ndarray]:
    """One recipe's arrays all have one header, and parsing it is the slow part of `np.load`."""
    if not saved:
        return {}
    like = np.load(io.BytesIO(next(iter(saved.values()))))
    rows = np.frombuffer(b"".join(data[-like.nbytes :] for data in saved.values()), like.dtype)
    return dict(zip(saved, rows.reshape(-1, *like.shape), strict=True))


def _saved(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
