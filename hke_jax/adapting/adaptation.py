"""An encoder that was trained for a study, and the training of one."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Int

from hke_jax.adapting import batches
from hke_jax.adapting.held_out import Verdict
from hke_jax.adapting.lessons import Lessons
from hke_jax.adapting.networks import HEAD, Features, Network, Pieces, network_of
from hke_jax.data.files import digest
from hke_jax.data.items import Items
from hke_jax.encoders.pretrained import Params
from hke_jax.encoders.spec import BackboneSpec
from hke_jax.errors import InputError

# In half precision these fill a gigabyte: some 5,000 pictures, or 100,000 short texts.
_MOST_CACHED = 2**29
_CHUNK = 256
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.15, 400
# A classifier is calibrated on items that the encoder never saw. Without so many, the held-out ones stay out.
_LEAST_FRESH = 100

Rows = Int[np.ndarray, " rows"]


def pieces_of(network: Network, items: Items, rows: Iterable[int]) -> list[Pieces]:
    return [network.pieces(items, row) for row in rows]


def _chunks(count: int) -> Iterator[range]:
    return (range(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))


def encoded(network: Network, params: Params, items: Items) -> Features:
    chunks = (pieces_of(network, items, rows) for rows in _chunks(len(items)))
    return np.concatenate(
        [batches.features(network, params, batches.lowered(network, params, each)) for each in chunks]
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Adaptation:
    """The `trained` parameters of the backbone `spec`, or else of a head, and the items' features.

    `is_fresh` is true for the items on which it was not trained.
    """

    spec: BackboneSpec | None
    trained: Params
    features: Features
    is_fresh: Bool[np.ndarray, " items"]
    _names: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def version(self) -> str:
        return digest(np.ascontiguousarray(self.features).tobytes())[:16]

    def arrays(self) -> dict[str, Any]:
        return {"trained": self.trained, "features": self.features, "is_fresh": self.is_fresh}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], spec: BackboneSpec | None) -> Self:
        return cls(None if "head" in arrays["trained"] else spec, **arrays)

    @functools.cached_property
    def _network(self) -> tuple[Network, Params, Callable[..., jax.Array]]:
        network = network_of(self.spec)
        return network, network.params | jax.device_put(self.trained), _compiled(network)

    def encode(self, items: Items) -> Features:
        """Here and below, items come with their frozen features, which a head needs."""
        if self.spec and items.kind != self.spec.kind:
            raise InputError(
                f"This study has trained its encoder; give {self.spec.kind} items, not features."
            )
        return encoded(*self._network[:2], items)

    def encode_names(self, names: Items) -> Features:
        """Each alone and once, so that it gets the very same features in a study that is opened again."""
        network, params, apply = self._network
        for row, name in enumerate(names.names):
            if name not in self._names:
                pieces = pieces_of(network, names, [row])
                self._names[name] = np.asarray(apply(params, network.inputs(pieces)))[0]
        return np.array([self._names[name] for name in names.names])


@functools.lru_cache(maxsize=2)
def _compiled(network: Network) -> Callable[..., jax.Array]:
    return jax.jit(network.apply)


def trains_head(spec: BackboneSpec | None, items: Items) -> bool:
    network = network_of(spec)
    return network is HEAD or (jax.default_backend() == "cpu" and network.activations(items) > _MOST_CACHED)


class Trainer:
    """Trains encoders for some items, each from the pretrained weights.

    It keeps the activations of the network's lower part. Where those would not fit in memory, an accelerator
    computes them again, and a CPU trains only a head.
    """

    def __init__(self, spec: BackboneSpec | None, items: Items) -> None:
        self._fits = network_of(spec).activations(items) <= _MOST_CACHED
        self._network = HEAD if trains_head(spec, items) else network_of(spec)
        self._spec, self._items = None if self._network is HEAD else spec, items
        self._cache: dict[int, Pieces] = {}

    def __call__(
        self,
        rows: Rows,
        names: Items,
        lessons: Lessons,
        seed: int,
        report: Callable[[float], None],
    ) -> tuple[Adaptation | None, Verdict]:
        """The examples of `lessons` are these `rows`, and then the names. `report` gets the share done."""
        network, examples = self._network, []
        for chunk in _chunks(len(rows)):
            examples += self._lowered(rows[chunk])
            report(0.1 * chunk.stop / len(rows))
        if names:
            examples += self._halved(pieces_of(network, names, range(len(names))))
        rng = np.random.default_rng([seed, lessons.size])
        held_out = rng.permutation(len(rows))[: min(int(_HELD_OUT_SHARE * len(rows)), _MOST_HELD_OUT)]
        is_fresh = ~np.isin(np.arange(len(self._items)), rows)
        is_fresh[rows[held_out]] = is_fresh.sum() < _LEAST_FRESH
        late = held_out[~is_fresh[rows[held_out]]]
        from hke_jax.adapting.training import train  # It loads Optax.

        first = network.trainable(seed, self._items)
        trained, verdict = train(
            network, first, examples, lessons, held_out, late, rng, lambda done: report(0.1 + 0.6 * done)
        )
        if trained is None:
            return None, verdict
        params, features = network.params | jax.device_put(trained), []
        for chunk in _chunks(len(self._items)):
            features.append(batches.features(network, params, self._lowered(chunk)))
            report(0.7 + 0.3 * chunk.stop / len(self._items))
        return Adaptation(self._spec, trained, np.concatenate(features), is_fresh), verdict

    def _lowered(self, rows: Rows | range) -> list[Pieces]:
        cache = self._cache if self._fits else {}
        if new := [row for row in rows if row not in cache]:
            pieces = pieces_of(self._network, self._items, new)
            cache.update(zip(new, self._halved(pieces), strict=True))
        return [cache[row] for row in rows]

    def _halved(self, by_item: list[Pieces]) -> list[Pieces]:
        """After the lower part, in half precision. A head has none."""
        if self._network is HEAD:
            return by_item
        lowered = batches.lowered(self._network, self._network.params, by_item)
        return [[piece.astype(np.float16) for piece in pieces] for pieces in lowered]
